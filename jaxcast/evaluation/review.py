"""The past origins from which forecasts are replayed, to weigh and to calibrate them."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxcast.data.panel import Origins, Panel

_PANEL_ORIGINS, _FEWEST_ORIGINS, MOST_ORIGINS = 4096, 4, 192
"""For the whole panel, and the limits of that for each series."""
_HORIZONS, _WEEKS, _FEWEST_STEPS = 12, 8, 60
_FORGETTING = 1.5
"""The oldest origin counts e to this power times less than the newest."""
_YOUNGEST_SHARE = 1 / 3
"""A forecast made from less than this share of a series says little about one from all of it."""


@dataclass(frozen=True)
class Review:
    """Each series' last `count` multiples of `stride`.

    They are fixed in time, so the same ones come up however the rows arrived.
    """

    horizon: int
    stride: int
    count: int

    @classmethod
    def plan(cls, history: Panel, horizon: int, most: int = MOST_ORIGINS) -> Self:
        """Far enough back to meet every season: a year, or eight weeks of sub-daily data."""
        year = history.calendar.steps_per_year or 0
        seasons = year if year < 400 else min(year * _WEEKS / 52, 100 * horizon)
        wanted = max(_HORIZONS * horizon, seasons + horizon, _FEWEST_STEPS)
        reach = min(wanted, (1 - _YOUNGEST_SHARE) * history.typical_length)
        count = int(np.clip(_PANEL_ORIGINS // len(history), _FEWEST_ORIGINS, most))
        stride = max(math.ceil(reach / count), 1)
        while any(math.gcd(stride, period) > 1 for period in history.calendar.natural_periods):
            stride += 1  # So that the origins fall on every time of day.
        return cls(horizon, stride, min(count, math.ceil(wanted / stride)))

    @property
    def reach(self) -> int:
        return self.stride * self.count

    def steps(self, history: Panel) -> Int[np.ndarray, "series origin"]:
        """Newest first."""
        newest = (history.stops - 1) // self.stride * self.stride
        return newest[:, None] - self.stride * np.arange(self.count)

    def origins(self, history: Panel) -> tuple[Origins, Bool[np.ndarray, "series origin"]]:
        """Those of `steps` that are worth replaying, and their places among them."""
        steps, first = self.steps(history), history.first_seen[:, None]
        is_used = steps - first >= np.maximum(_YOUNGEST_SHARE * (history.stops[:, None] - first), 1)
        return Origins(np.nonzero(is_used)[0], steps[is_used]), is_used

    @property
    def evidence(self) -> Float[np.ndarray, " origin"]:
        """What each origin counts for, in independent forecasts. Old ones count for less."""
        overlap = max(self.horizon / self.stride, 1)
        return np.exp(-_FORGETTING * np.arange(self.count) / self.count) / overlap


def independent_series(errors: Float[np.ndarray, "series cell"]) -> float:
    """How many unrelated series would be as much evidence: 1 for copies, all for strangers.

    The mean of independent series varies less than one of them, by their number.
    """
    sizes = np.abs(errors[np.isfinite(errors).any(axis=1)])
    if len(sizes) < 2:
        return 1.0
    centred = np.nan_to_num(sizes - np.nanmean(sizes, axis=1, keepdims=True))
    norms = np.linalg.norm(centred, axis=1, keepdims=True)
    shapes = centred[norms[:, 0] > 0] / norms[norms[:, 0] > 0]
    shared = np.square(shapes.sum(axis=0)).sum()
    return float(np.clip(len(shapes) ** 2 / max(shared, 1e-9), 1, len(sizes)))


def even_sample(count: int, most: int) -> Int[np.ndarray, " chosen"]:
    """At most `most` of the numbers below `count`, evenly spread."""
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(int))
