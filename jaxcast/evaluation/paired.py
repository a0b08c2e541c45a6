"""Whether two forecasters' errors on the same windows differ by more than noise.

Neighbouring windows share rows, so their errors are far from independent. The variance of their
mean is taken from the slowest cosines of the series (Lazarus, Lewis, Stock and Watson 2018), which
the overlap leaves nearly independent. Seeds add a variance of their own.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxcast.types import Task

Errors = Float[np.ndarray, "seed window"]


class Comparison(NamedTuple):
    difference: float
    """The first's mean error less the second's."""
    p_value: float
    """Two-sided. NaN if the windows are too few for their overlap."""


class _Variance(NamedTuple):
    """Of a mean, with the degrees of freedom of that estimate."""

    value: float
    freedom: int


def paired_test(first: Errors, second: Errors, task: Task) -> Comparison:
    """A t-test of the hypothesis that both have the same expected error.

    Args:
        first, second: Each seed's error on each window, with windows in order of time, one step
            apart. Equally many seeds are paired in order. A single seed shows no noise of its own.
        task: Its lookback and horizon say how far windows overlap.
    """
    from scipy.special import stdtr  # Slow to import.

    by_window = first.mean(axis=0) - second.mean(axis=0)
    difference = float(by_window.mean())
    cosines = _cosine_count(len(by_window), max(task.lookback, task.horizon))
    if not cosines:
        return Comparison(difference, np.nan)
    seeded = [first - second] if len(first) == len(second) else [first, second]
    parts = [_variance_over_windows(by_window, cosines)]
    parts += [_variance_over_seeds(errors) for errors in seeded if len(errors) > 1]
    variance = sum(part.value for part in parts)
    if variance == 0:
        return Comparison(difference, float(difference == 0))
    # Welch and Satterthwaite's degrees of freedom for a sum of variances.
    freedom = 1 / sum((part.value / variance) ** 2 / part.freedom for part in parts)
    return Comparison(difference, float(2 * stdtr(freedom, -abs(difference) / variance**0.5)))


def _cosine_count(windows: int, overlap: int) -> int:
    """Lazarus et al.'s rule, but with every half wave at least twice as long as the overlap."""
    return min(int(0.4 * windows ** (2 / 3)), windows // (2 * overlap))


def _variance_over_windows(series: Float[np.ndarray, " window"], cosines: int) -> _Variance:
    from scipy.fft import dct

    slowest = np.asarray(dct(series, norm="ortho"))[1 : cosines + 1]
    return _Variance(float(np.mean(slowest**2)) / len(series), cosines)


def _variance_over_seeds(errors: Errors) -> _Variance:
    return _Variance(float(errors.mean(axis=1).var(ddof=1)) / len(errors), len(errors) - 1)
