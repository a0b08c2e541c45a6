"""Whether a record is deterministic over short times, by evidence that takes milliseconds.

Noise, walks, cycles and their sums are forecast best by a linear filter. In chaos, states that
were alike go on alike, so the analogues of a state explain much of what that filter leaves.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial.distance import cdist

from jaxcast.chaos.scales import Series, swing
from jaxcast.evaluation.review import even_sample

FEWEST_ROWS, _FEWEST_SWINGS = 600, 25
_WINDOWS, _JUDGED_SHARE, _ANALOGUES = 2_000, 0.25, 192
_LEADS = (0.15, 0.5, 1.5)
"""In swings. A map is deterministic for a step or two, and a weakly chaotic flow for cycles."""
_DELAYS, _DELAYS_PER_SWING, _EMBEDDINGS = 24, 6, (2, 8)
GAIN, GAIN_BESIDE_CALENDAR = 0.8, 0.5
"""The analogues must bring the linear filter's error down to this share. Data that follows the
calendar is seldom chaotic, and its peaks are somewhat nonlinear, so it needs more evidence."""
_MOST_ERROR, _LEAST_ERROR = 0.3, 0.01
"""In deviations. Above the first nothing is determined, and below the second nothing is left."""
_GAIN_TOGETHER = 0.97
_FEW_JUDGED = 3

Rows = Float[np.ndarray, "window feature"]


class Errors(NamedTuple):
    """Mean absolute errors on held-out rows."""

    linear: Float[np.ndarray, " lead"]
    analogues: Float[np.ndarray, " lead"]
    """With the best embedding."""


def is_deterministic(
    series: Sequence[Series], periods: Sequence[int], together: bool, gain: float = GAIN
) -> bool:
    """Whether the analogues win on most of a few series.

    Args:
        series: Each with a deviation of one.
        periods: Cycles that the linear filter is told of, so that a season cannot pass for chaos.
        together: Whether the series share their times, and may be one system's channels.
        gain: The share of the linear filter's error that counts as a win.
    """
    scale = swing(series)
    long_enough = max(FEWEST_ROWS, _FEWEST_SWINGS * scale)
    series = [values for values in series if np.isfinite(values).sum() >= long_enough]
    wins = []
    for own in series[:_FEW_JUDGED]:
        others = [values for values in series if together and values is not own]
        linear, analogues = _errors(np.stack([own, *others]), scale, periods)
        is_won = (analogues < gain * linear) & (analogues < _MOST_ERROR) & (linear > _LEAST_ERROR)
        wins.append(is_won.any())
    return 2 * sum(wins) > len(wins)


def inform_each_other(series: Sequence[Series]) -> bool:
    """Whether series that share their times are forecast better together than apart."""
    scale, gains = swing(series), []
    for own in series[:_FEW_JUDGED]:
        others = [values for values in series if values is not own]
        together, apart = (
            _errors(np.stack(x), scale, ()).analogues for x in ([own, *others], [own])
        )
        gains.append(np.log((together + 1e-9) / (apart + 1e-9)).mean())
    return bool(gains and np.mean(gains) < np.log(_GAIN_TOGETHER))


def _errors(
    channels: Float[np.ndarray, "channel step"], scale: float, periods: Sequence[int]
) -> Errors:
    """Of the first channel's forecasts."""
    spacing, length = max(round(scale / _DELAYS_PER_SWING), 1), channels.shape[1]
    leads = np.unique([max(round(share * scale), 1) for share in _LEADS])
    first, last = _DELAYS * spacing, length - leads[-1]
    origins = np.arange(first, last + 1)
    origins = origins[even_sample(len(origins), _WINDOWS)]
    smooth = _trailing_means(channels, spacing)
    delays = smooth[:, origins[:, None] - 1 - spacing * np.arange(_DELAYS)].swapaxes(0, 1)
    targets = channels[0, origins[:, None] + leads - 1]
    is_whole = np.isfinite(targets).all(axis=1) & np.isfinite(delays[:, :, 0]).all(axis=1)
    if is_whole.sum() < FEWEST_ROWS // 2:
        return Errors(*np.ones((2, len(leads))))
    origins, delays, targets = origins[is_whole], np.nan_to_num(delays[is_whole]), targets[is_whole]

    seasons = [_seasons(channels[0], p, origins[:, None] + leads - 1, leads) for p in periods]
    linear = np.hstack([delays[:, 0], delays[:, 1:, :2].reshape(len(delays), -1), *seasons])
    states = [delays[:, :1, :size] for size in _EMBEDDINGS]
    states += [delays[:, :, :2]] * (len(channels) > 1)
    tried = [_held_out_errors(np.hstack([linear, _likeness(state)]), targets) for state in states]
    return Errors(_held_out_errors(linear, targets), np.min(tried, axis=0))


def _trailing_means(channels: np.ndarray, span: int) -> np.ndarray:
    windows = sliding_window_view(np.pad(channels, [(0, 0), (span - 1, 0)], "edge"), span, axis=1)
    counts = np.isfinite(windows).sum(axis=-1)
    return np.nansum(windows, axis=-1) / np.where(counts > 0, counts, np.nan)


def _seasons(values: Series, period: int, steps: np.ndarray, leads: np.ndarray) -> Rows:
    """For each target and the latest row: its phase's mean, and its value some cycles before."""
    steps = np.hstack([steps, steps[:, :1] - leads[0]])
    back = period * math.ceil(leads[-1] / period)
    known = np.nan_to_num(values)
    phases = np.arange(len(values)) % period
    profile = np.bincount(phases, known, period) / np.bincount(phases, None, period).clip(1)
    earlier = [known[np.maximum(steps - back - cycles * period, 0)] for cycles in range(2)]
    return np.hstack([profile[steps % period], *earlier])


def _likeness(states: np.ndarray) -> Rows:
    """How much each state resembles some analogues, taken from the rows that are fitted on."""
    states = states.reshape(len(states), -1)
    last = (1 - _JUDGED_SHARE) * len(states)
    analogues = states[np.linspace(0, last, _ANALOGUES).astype(int)]
    distances = cdist(states, analogues, "sqeuclidean")
    return np.exp(-2 * distances / (distances.mean() + 1e-300))


def _held_out_errors(features: Rows, targets: Rows) -> Float[np.ndarray, " lead"]:
    """The mean absolute error of a ridge regression on the last windows, fitted on the others."""
    fitted = int((1 - _JUDGED_SHARE) * len(features))
    features = np.column_stack([features, np.ones(len(features))])
    known = features[:fitted]
    gram = known.T @ known + 1e-6 * fitted * np.eye(features.shape[1])
    weights = np.linalg.solve(gram, known.T @ targets[:fitted])
    return np.abs(features[fitted:] @ weights - targets[fitted:]).mean(axis=0)
