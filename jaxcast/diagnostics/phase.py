"""Whether what is left after a cycle still depends on phase, and which period fits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from jaxcast.data.seasonality import detrend, explained_share
from jaxcast.errors import JaxcastError

Series = Float[np.ndarray, " step"]

MIN_CYCLES = 8


def _pink(random: np.random.Generator, steps: int) -> Series:
    spectrum = np.fft.rfft(random.normal(size=2 * steps))
    return np.fft.irfft(spectrum / np.sqrt(np.arange(len(spectrum)).clip(1)))[:steps]


CONTROLS: dict[str, Callable[[np.random.Generator, int], Series]] = {
    "Gaussian": lambda random, steps: random.normal(size=steps),
    "Gaussian mixture": lambda random, steps: random.normal(random.choice([-2.0, 2.0], steps)),
    "Laplace": lambda random, steps: random.laplace(size=steps),
    "Poisson": lambda random, steps: random.poisson(3.0, steps) - 3.0,
    "pink": _pink,
}


@dataclass(frozen=True)
class PhaseProfile:
    """The residual's mean and standard deviation at each phase."""

    mean: Float[np.ndarray, " phase"]
    spread: Float[np.ndarray, " phase"]
    p_value: float


def phase_test(values: Series, period: int, draws: int = 999, seed: int = 0) -> float:
    """The p-value of "the size of the residual does not depend on phase".

    The series is cut into blocks of whole cycles, and each block's phases are turned at random.
    That keeps the autocorrelation within a block, and breaks only the alignment between blocks.
    """
    cycles = _by_cycle(detrend(values, period), period)
    residual = cycles - _mean(cycles)
    # Robust like the absolute value, without its kink, which counts would turn into false alarms.
    size = np.hypot(residual, np.nanstd(residual))
    size = np.nan_to_num(size - np.nanmean(size))
    blocks = np.array([part.sum(axis=0) for part in np.array_split(size, min(len(size), 24))])
    # In the Fourier basis a turn is a factor, and the variance over phases is a sum of squares.
    spectra = np.fft.rfft(blocks)[:, 1:]
    turns = np.random.default_rng(seed).integers(period, size=(draws, len(blocks)))
    factors = np.exp(2j * np.pi * np.arange(period) / period)
    harmonics = np.arange(1, spectra.shape[1] + 1)
    null = sum(
        spectrum * factors[np.outer(turn, harmonics) % period]
        for spectrum, turn in zip(spectra, turns.T, strict=True)
    )
    observed = np.square(np.abs(spectra.sum(axis=0))).sum()
    return (1 + int(np.sum(np.square(np.abs(null)).sum(axis=1) >= observed))) / (draws + 1)


def phase_profiles(
    values: Series, period: int, start: int = 0, seed: int = 0
) -> dict[str, PhaseProfile]:
    """Of the "data", and of the same cycle plus each kind of noise, at the same overall spread.

    `start` is the phase of the first value. The residual is the series less a moving average and
    less the first half's mean cycle; its mean is taken over the second half, where it can differ
    from zero.
    """
    values = np.append(np.full(start % period, np.nan), values)

    def profile(series: Series) -> PhaseProfile:
        cycles = _by_cycle(detrend(series, period), period)
        first, second = np.array_split(cycles, 2)
        spread = np.sqrt(_mean(np.square(cycles - _mean(cycles))))
        return PhaseProfile(
            _mean(second) - _mean(first), spread, phase_test(series, period, seed=seed)
        )

    profiles, random = {"data": profile(values)}, np.random.default_rng(seed)
    cycle = np.resize(_mean(_by_cycle(detrend(values, period), period)), len(values))
    overall = np.sqrt(np.mean(profiles["data"].spread ** 2))
    for name, draw in CONTROLS.items():
        noise = draw(random, len(values))
        profiles[name] = profile(
            cycle + 0 * values + noise * overall / detrend(noise, period).std()
        )
    return profiles


def period_search(
    values: Float[np.ndarray, "*channel step"], periods: Sequence[int] = range(2, 201)
) -> tuple[dict[int, float], int]:
    """The error at each assumed period, as a share of the variance, and the period found.

    The error is that of a table of phase means on cycles left out of it, which is the part of
    Paloma that a wrong period hurts. Multiples of the true period fit as well, so the answer is
    the shortest period that gets nine tenths of the best one's gain.
    """
    series = [x for x in np.atleast_2d(np.asarray(values, float)) if np.isfinite(x).any()]
    gains = {period: explained_share(series, period, max(periods)) for period in periods}
    best = max(gains.values())
    found = min(period for period, gain in gains.items() if gain >= min(0.9 * best, best))
    return {period: 1 - gain for period, gain in gains.items()}, found


def _by_cycle(values: Series, period: int) -> Float[np.ndarray, "cycle phase"]:
    if period < 2 or len(values) < MIN_CYCLES * period:
        raise JaxcastError(f"the analysis of phase needs {MIN_CYCLES} cycles of 2 or more steps")
    return values[: len(values) // period * period].reshape(-1, period)


def _mean(cycles: Float[np.ndarray, "cycle phase"]) -> Float[np.ndarray, " phase"]:
    return np.nansum(cycles, axis=0) / np.maximum(np.isfinite(cycles).sum(axis=0), 1)
