"""A regular grid in time, with a stored origin.

A *tick* counts the grid's steps from the origin. The *clock* counts them as a wall clock does: it
skips ahead in spring and repeats in autumn. Models run on the clock, so that 18:00 always has the
same phase; everything that users see is in ticks.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from jaxcast.data.dataset import ClockFace

DAY = 86_400_000_000
"""In microseconds, the unit of fixed steps."""

_YEAR_DAYS = 365.2425
_NAMED_STEPS = {"week": 7 * DAY, "day": DAY, "h": DAY // 24, "min": 60_000_000, "s": 1_000_000}


@dataclass(frozen=True)
class Calendar:
    kind: Literal["elapsed", "wall", "business", "month", "number"]
    """What is evenly spaced: instants, local times, weekdays, months or plain numbers."""
    step: float
    origin: float
    """In the kind's own unit: microseconds, weekdays or months since 1970, or the number."""
    zone: str | None = None
    time_of_day: int = 0
    """Of weekday and monthly grids, in microseconds."""
    day: int = 1
    """Of the month. Shorter months use their last, so 31 means month ends."""

    def positions(self, times: pd.Index) -> Float[np.ndarray, " row"]:
        """In ticks, which are whole numbers for times that lie on the grid."""
        if self.kind == "number":
            return (times.to_numpy() - self.origin) / self.step
        if self.kind == "elapsed":
            return (microseconds(times, local=False) - self.origin) / self.step
        local = microseconds(times, local=True)
        if self.kind == "wall":
            return (local - self.origin) / self.step
        days = (local // DAY).astype("datetime64[D]")
        if self.kind == "month":
            return (days.astype("datetime64[M]").astype(np.int64) - self.origin) / self.step
        weekdays = np.busday_count(np.datetime64("1970-01-01"), days)
        return np.where(np.is_busday(days), weekdays, weekdays - 0.5) - self.origin

    def times(self, ticks: Any) -> pd.Index:
        units: Any = self.origin + np.asarray(ticks, np.int64) * self.step
        if self.kind == "number":
            return pd.Index(units if units.dtype.kind == "i" else units.round(12))
        if self.kind == "business":
            units = (
                np.busday_offset(np.datetime64("1970-01-01"), units).astype(np.int64) * DAY
                + self.time_of_day
            )
        elif self.kind == "month":
            first, after = (
                (units + n).astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
                for n in (0, 1)
            )
            units = np.minimum(first + self.day - 1, after - 1) * DAY + self.time_of_day
        naive = pd.DatetimeIndex(units.astype("datetime64[us]"))
        if self.zone is None:
            return naive
        if self.kind == "elapsed":
            return naive.tz_localize("UTC").tz_convert(self.zone)
        first_pass = np.ones(len(naive), bool)
        return naive.tz_localize(self.zone, ambiguous=first_pass, nonexistent="shift_forward")

    def time(self, tick: Any) -> Any:
        return self.times([tick])[0]

    @property
    def slack(self) -> int:
        """How many more steps of the clock than ticks a forecast can span."""
        if self.kind != "elapsed" or self.zone is None or self.zone.startswith("UTC"):
            return 0
        return -(-_NAMED_STEPS["h"] // int(self.step))

    def clock(self, ticks: Any) -> Int[np.ndarray, " row"]:
        ticks = np.asarray(ticks, np.int64)
        if not self.slack:
            return ticks
        local = microseconds(self.times(np.append(ticks, 0)), local=True)
        return np.round((local[:-1] - local[-1]) / self.step).astype(np.int64)

    def clock_after(self, stops: np.ndarray) -> Int[np.ndarray, " row"]:
        """The first step of the clock that the ticks before each of `stops` have not reached."""
        distinct, inverse = np.unique(stops, return_inverse=True)
        recent = distinct[:, None] + np.arange(-self.slack - 1, 0)
        return self.clock(recent.ravel()).reshape(recent.shape).max(axis=1)[inverse] + 1

    def on_clock(self) -> "Calendar":
        """The calendar whose ticks are the steps of this one's clock."""
        if not self.slack:
            return self
        return Calendar("wall", self.step, int(microseconds(self.times([0]), local=True)[0]))

    @property
    def time_per_step(self) -> float:
        """In the units of a time column of numbers. Dates have none, and count steps."""
        return self.step if self.kind == "number" else 1.0

    @property
    def steps_per_year(self) -> float | None:
        """None if the grid has no dates."""
        if self.kind == "number":
            return None
        units = {"month": 12, "business": 5 / 7 * _YEAR_DAYS}.get(self.kind, _YEAR_DAYS * DAY)
        return units / self.step

    def clock_face(self) -> ClockFace | None:
        if self.kind not in ("elapsed", "wall"):
            return None
        zero = int(microseconds(self.times([0]), local=True)[0])
        return np.datetime64(zero, "us"), np.timedelta64(int(self.step), "us")

    @property
    def usual_period(self) -> int:
        """What MASE compares with: the day before for sub-daily data, else the shortest cycle."""
        if self.kind in ("elapsed", "wall") and DAY % self.step == 0 and self.step < DAY:
            return int(DAY // self.step)
        return min(self.natural_periods, default=1)

    @property
    def natural_periods(self) -> list[int]:
        """The cycles that the calendar suggests, in steps, shortest first."""
        if self.kind == "number":
            return []
        if self.kind == "business":
            return [5]
        if self.kind == "month":
            spans = [12]
        elif self.step < DAY:
            spans = [_NAMED_STEPS["min"], _NAMED_STEPS["h"]] * (self.step < 300_000_000)
            spans += [DAY, 7 * DAY]
        else:
            spans = [7 * DAY, 365 * DAY] if self.step == DAY else [364 * DAY]
        return [
            int(span // self.step) for span in spans if span % self.step == 0 and span > self.step
        ]

    def describe_step(self) -> str:
        if self.kind == "number":
            return f"{self.step:g}"
        if self.kind in ("business", "month"):
            count, unit = self.step, "month" if self.kind == "month" else "business day"
        else:
            whole = (name for name, size in _NAMED_STEPS.items() if self.step % size == 0)
            unit = next(whole, "s")
            count = self.step / _NAMED_STEPS[unit]
        return f"{count:g} {unit}" + "s" * (count != 1 and unit not in ("h", "min", "s"))


def microseconds(times: pd.Index, local: bool) -> Int[np.ndarray, " row"]:
    """Since 1970, on the local wall clock or in UTC."""
    index = pd.DatetimeIndex(times)
    if index.tz is not None:
        index = index.tz_localize(None) if local else index.tz_convert(None)
    return index.to_numpy("datetime64[us]").astype(np.int64)
