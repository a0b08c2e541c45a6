"""The members' forecasts from past origins, kept so that an update computes only the new ones."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Float, Int, UInt64

from jaxcast.data.panel import Origins, Panel

_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class Record:
    keys: pd.Index
    newest: Int[np.ndarray, " series"]
    """The step of each series' first origin. The others follow it back in time."""
    stride: int
    forecasts: Float[np.ndarray, "series origin horizon member"]
    digests: UInt64[np.ndarray, "series origin"]
    """Of the rows that each forecast was made from, by which a correction is noticed."""

    def find(self, history: Panel, origins: Origins) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        """Which of the origins it holds, and the index of those in its arrays."""
        series = history.positions_in(self.keys)[origins.series]
        number, rest = np.divmod(self.newest[series] - origins.step, self.stride)
        is_held = (series >= 0) & (rest == 0) & (number >= 0) & (number < self.digests.shape[1])
        return is_held, (series[is_held], number[is_held])


def digests(history: Panel, origins: Origins, horizon: int) -> UInt64[np.ndarray, " origin"]:
    """A checksum of the values before each origin, and of the covariates up to its horizon."""
    first = history.offsets[origins.series]
    length = np.diff(history.offsets)[origins.series]
    total = np.ones(origins.size, np.uint64)
    for number, column in enumerate([history.values, *history.covariates.T]):
        bits = np.ascontiguousarray(column).view(np.uint64)
        mixed = (bits ^ (bits >> np.uint64(29))) * _MIXER + history.row_steps.astype(np.uint64)
        mixed = (mixed ^ (mixed >> np.uint64(32))) * _MIXER
        sums = np.append(np.uint64(0), np.cumsum(np.where(np.isnan(column), np.uint64(0), mixed)))
        read = origins.step + horizon * (number > 0) - history.starts[origins.series]
        total = total * _MIXER + sums[first + np.clip(read, 0, length)] - sums[first]
    return total


def joint_digests(history: Panel, origins: Origins, horizon: int) -> UInt64[np.ndarray, " origin"]:
    """As `digests`, of every series: for members whose forecast of one reads the others."""
    steps, places = np.unique(origins.step, return_inverse=True)
    series, steps = np.meshgrid(np.arange(len(history)), steps)
    each = digests(history, Origins(series.ravel(), steps.ravel()), horizon)
    return each.reshape(series.shape).sum(axis=1)[places]
