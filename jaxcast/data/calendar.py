"""A grid in time, in a time zone.

A *tick* counts the grid's steps from its origin. The *clock* counts them as a wall clock does: it
skips ahead in spring and repeats in autumn. Models run on the clock, so that 18:00 always has the
same phase; everything that users see is in ticks.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from jaxcast.data.dataset import ClockFace
from jaxcast.data.grids import DAY, HOUR, Counts, Durations, Grid, Months


@dataclass(frozen=True)
class Calendar:
    grid: Grid
    zone: str | None = None
    offsets: tuple[tuple[int, int], ...] = ()
    """Where rows gave UTC offsets that changed, and no zone: each offset after the instant from
    which it held, both in microseconds. The zone is then the last offset."""

    @property
    def has_dates(self) -> bool:
        return not isinstance(self.grid, Counts)

    @property
    def is_elapsed(self) -> bool:
        return isinstance(self.grid, Durations) and self.grid.is_elapsed

    def positions(self, times: pd.Index) -> Float[np.ndarray, " row"]:
        """In ticks, which are whole numbers for times that lie on the grid."""
        if not self.has_dates:
            return self.grid.positions(times.to_numpy())
        return self.grid.positions(microseconds(times, local=not self.is_elapsed))

    def times(self, ticks: Any) -> pd.Index:
        units = self.grid.units(np.asarray(ticks, np.int64))
        if not self.has_dates:
            return pd.Index(units)
        naive = pd.DatetimeIndex(units.astype("datetime64[us]"))
        if self.zone is None:
            return naive
        if self.is_elapsed:
            return naive.tz_localize("UTC").tz_convert(self.zone)
        first_pass = np.ones(len(naive), bool)
        return naive.tz_localize(self.zone, ambiguous=first_pass, nonexistent="shift_forward")

    def time(self, tick: Any) -> Any:
        return self.times([tick])[0]

    def local(self, ticks: Any) -> Int[np.ndarray, "*tick"]:
        """What the wall clock shows, in microseconds since 1970."""
        units = self.grid.units(np.asarray(ticks, np.int64))
        if self.offsets:
            since, offsets = np.array(self.offsets).T
            return units + offsets[np.searchsorted(since[1:], units, side="right")]
        if self.is_elapsed and self.zone:
            return microseconds(self.times(np.ravel(ticks)), local=True).reshape(units.shape)
        return units

    @property
    def clock_change(self) -> int:
        """The most steps by which the clock jumps; 0 if it runs with the ticks."""
        has_rules = self.zone is not None and not self.zone.startswith("UTC")
        if not (self.is_elapsed and (has_rules or self.offsets)):
            return 0
        return -(-HOUR // int(self.grid.step))

    @property
    def slack(self) -> int:
        """How many more steps of the clock than ticks a forecast can span."""
        return 0 if self.offsets else self.clock_change

    def clock(self, ticks: Any) -> Int[np.ndarray, " row"]:
        ticks = np.asarray(ticks, np.int64)
        if not self.clock_change:
            return ticks
        local = self.local(np.append(ticks, 0))
        return np.round((local[:-1] - local[-1]) / self.grid.step).astype(np.int64)

    def clock_after(self, stops: np.ndarray) -> Int[np.ndarray, " row"]:
        """The first step of the clock that the ticks before each of `stops` have not reached."""
        distinct, inverse = np.unique(stops, return_inverse=True)
        recent = distinct[:, None] + np.arange(-self.clock_change - 1, 0)
        return self.clock(recent.ravel()).reshape(recent.shape).max(axis=1)[inverse] + 1

    def on_clock(self) -> "Calendar":
        """The calendar whose ticks are the steps of this one's clock."""
        if not self.clock_change:
            return self
        return Calendar(Durations(int(self.grid.step), int(self.local([0])[0])))

    @property
    def time_per_step(self) -> float:
        """In the units of a time column of numbers. Dates have none, and count steps."""
        return 1.0 if self.has_dates else self.grid.step

    @property
    def steps_per_year(self) -> float | None:
        """None if the grid has no dates."""
        return self.grid.steps_per_year

    def clock_face(self) -> ClockFace | None:
        if not isinstance(self.grid, Durations):
            return None
        return np.datetime64(int(self.local([0])[0]), "us"), np.timedelta64(self.grid.step, "us")

    @property
    def usual_period(self) -> int:
        """What MASE compares with: the day before for sub-daily data, else the shortest cycle."""
        grid = self.grid
        if isinstance(grid, Durations) and DAY % grid.step == 0 and grid.step < DAY:
            return DAY // grid.step
        return (max if isinstance(grid, Months) else min)(grid.periods, default=1)

    @property
    def natural_periods(self) -> list[int]:
        """The cycles that the calendar suggests, in steps, shortest first."""
        return self.grid.periods

    def describe_step(self) -> str:
        return str(self.grid)


def microseconds(times: pd.Index, local: bool) -> Int[np.ndarray, " row"]:
    """Since 1970, on the local wall clock or in UTC."""
    index = pd.DatetimeIndex(times)
    if index.tz is not None:
        index = index.tz_localize(None) if local else index.tz_convert(None)
    return index.to_numpy("datetime64[us]").astype(np.int64)
