"""What can be measured of a record without a model: its time scale, its noise and its spikes."""

import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from jaxcast.data.dataset import Track

Series = Float[np.ndarray, " step"]

_MAX_SERIES, _MAX_STEPS = 8, 20_000
_SHORT_CHANGE = 0.05
"""Of the variance. Changes this large stand for the velocity, and are well above mild noise."""
_NOISE_ORDER = 4
_SPIKY_RANGE = 20
"""In interquartile ranges. A Gaussian record spans about five."""


def sampled_series(tracks: Sequence[Track]) -> list[Series]:
    """The latest rows of a few channels that vary, each with a deviation of one."""
    channels = [values[-_MAX_STEPS:] for track in tracks for values in track.values]
    channels = channels[:: math.ceil(len(channels) / _MAX_SERIES)]
    varying = [x for x in channels if np.isfinite(x).any() and np.nanmax(x) > np.nanmin(x)]
    return [(x - np.nanmean(x)) / np.nanstd(x) for x in varying]


def swing(series: Sequence[Series]) -> float:
    """The steps of one quick oscillation, in a typical channel. For a sine, that is its period.

    It is measured on the velocity, as slow switching between lobes dominates the values.
    """

    def of_channel(values: Series) -> float:
        lag = max(round(_lag_of_change(values, _SHORT_CHANGE)), 1)
        # A sine's autocorrelation falls to a half in a sixth of its period.
        return 6 * _lag_of_change(values[lag:] - values[:-lag], 0.5)

    return float(np.median([of_channel(values) for values in series] or [1]))


def roughness(series: Sequence[Series]) -> float:
    """The deviation of white noise, if the record is finely sampled; if not, more than that."""
    gain = math.sqrt(math.comb(2 * _NOISE_ORDER, _NOISE_ORDER))
    changes = [np.abs(np.diff(values, _NOISE_ORDER)) for values in series]
    typical = [np.median(x[np.isfinite(x)]) for x in changes if np.isfinite(x).any()]
    return float(np.median(typical or [np.inf]) / (0.6745 * gain))  # A Gaussian's median size.


def is_spiky(series: Sequence[Series]) -> bool:
    """Whether some channel does most of what it does in a sliver of its range."""
    spans = [np.nanquantile(values, [0.001, 0.25, 0.75, 0.999]) for values in series]
    return any(top - bottom > _SPIKY_RANGE * (upper - lower) for bottom, lower, upper, top in spans)


def _lag_of_change(values: Series, share: float) -> float:
    """The lag at which the autocorrelation has first fallen by `share`."""
    lags = np.unique(np.geomspace(1, max(len(values) // 8, 1), 48).astype(int))
    variance, falls = _mean_square(values), [0.0]
    for lag in lags:
        falls.append(_mean_square(values[lag:] - values[:-lag]) / (2 * variance + 1e-300))
        if falls[-1] >= share:
            break
    return float(np.interp(share, np.maximum.accumulate(falls), [0, *lags[: len(falls) - 1]]))


def _mean_square(values: Series) -> float:
    return np.nansum(values**2) / max(np.isfinite(values).sum(), 1)
