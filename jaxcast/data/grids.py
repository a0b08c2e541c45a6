"""The patterns that times follow. Each turns units into ticks and back.

Units are microseconds since 1970 or, for `Counts`, the user's own numbers. A position is a tick
with a fraction, which is how far the time lies from the grid.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

MINUTE = 60_000_000
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
YEAR_DAYS = 365.2425

_NAMED_STEPS = {"week": WEEK, "day": DAY, "h": HOUR, "min": MINUTE, "s": 1_000_000}
_WEEKDAYS = ("Thu", "Fri", "Sat", "Sun", "Mon", "Tue", "Wed")
"""In the order of a week that begins as 1970 did."""
_BETWEEN_TICKS = 0.5
_MOVED_DAYS = 3
"""A weekend and a holiday move a date by at most this."""


@dataclass(frozen=True)
class Counts:
    """Evenly spaced numbers, which say nothing about dates."""

    step: float
    origin: float

    def positions(self, units: np.ndarray) -> np.ndarray:
        return (units - self.origin) / self.step

    def units(self, ticks: np.ndarray) -> np.ndarray:
        units: Any = self.origin + ticks * self.step
        return units if units.dtype.kind == "i" else units.round(12)

    @property
    def steps_per_year(self) -> None:
        return None

    @property
    def periods(self) -> list[int]:
        return []

    def __str__(self) -> str:
        return f"{self.step:g}"


@dataclass(frozen=True)
class Durations:
    """A step of fixed length."""

    step: int
    origin: int
    is_elapsed: bool = False
    """Whether instants are evenly spaced. Otherwise local times are, as each day's midnight is."""

    def positions(self, units: np.ndarray) -> np.ndarray:
        return (units - self.origin) / self.step

    def units(self, ticks: np.ndarray) -> np.ndarray:
        return self.origin + ticks * self.step

    @property
    def steps_per_year(self) -> float:
        return YEAR_DAYS * DAY / self.step

    @property
    def periods(self) -> list[int]:
        if self.step < DAY:
            spans = [MINUTE, HOUR] * (self.step < 5 * MINUTE) + [DAY, WEEK]
        else:
            spans = [WEEK, 365 * DAY] if self.step == DAY else [52 * WEEK]
        return [span // self.step for span in spans if span % self.step == 0 and span > self.step]

    def __str__(self) -> str:
        return _describe_duration(self.step)


@dataclass(frozen=True)
class OpenTimes:
    """The times of each week at which a shop or an exchange is open. No others can occur."""

    slots: tuple[int, ...]
    """In order, since Thursday's midnight."""
    origin: int
    """The slots since 1970 that lie before tick 0."""

    @classmethod
    def weekdays(cls, time_of_day: int, origin: int) -> "OpenTimes":
        """Monday to Friday."""
        days = [number for number, name in enumerate(_WEEKDAYS) if name not in ("Sat", "Sun")]
        return cls(tuple(day * DAY + time_of_day for day in days), origin)

    @property
    def step(self) -> int:
        """The usual time from one slot to the next, and at most a day."""
        return min(int(np.quantile(np.diff(self.slots), 0.5, method="lower")), DAY)

    def positions(self, units: np.ndarray) -> np.ndarray:
        if self.step == DAY:  # The time of day does not matter.
            units = units // DAY * DAY + self.slots[0] % DAY
        weeks, within = np.divmod(units, WEEK)
        around = np.array([self.slots[-1] - WEEK, *self.slots, self.slots[0] + WEEK])
        nearest = np.searchsorted((around[:-1] + around[1:]) / 2, within)
        away = np.minimum(np.abs(within - around[nearest]) / self.step, _BETWEEN_TICKS)
        return weeks * len(self.slots) + nearest - 1 - self.origin + away

    def units(self, ticks: np.ndarray) -> np.ndarray:
        weeks, slots = np.divmod(ticks + self.origin, len(self.slots))
        return weeks * WEEK + np.array(self.slots)[slots]

    @property
    def steps_per_year(self) -> float:
        return len(self.slots) * YEAR_DAYS / 7

    @property
    def periods(self) -> list[int]:
        """The day is one only if every open day has as many slots."""
        per_day = np.unique(np.array(self.slots) // DAY, return_counts=True)[1]
        day = int(per_day[0]) if np.ptp(per_day) == 0 else 1
        return sorted({day, len(self.slots)} - {1})

    def __str__(self) -> str:
        days = {_WEEKDAYS[slot // DAY] for slot in self.slots}
        closed = [day for day in (*_WEEKDAYS[4:], *_WEEKDAYS[:4]) if day not in days]
        if self.step == DAY:
            is_usual = closed == ["Sat", "Sun"]
            return "1 business day" if is_usual else f"1 day, closed {', '.join(closed)}"
        return f"{_describe_duration(self.step)}, {len(self.slots)} open times a week"


@dataclass(frozen=True)
class Months:
    """Some days of every `step`-th month."""

    step: int
    origin: int
    """Months since 1970."""
    days: tuple[int, ...] = (1,)
    """Shorter months use their last, so 31 means month ends."""
    time_of_day: int = 0
    roll: Literal["backward", "forward"] | None = None
    """Where a date moves that falls on a weekend."""

    def positions(self, units: np.ndarray) -> np.ndarray:
        dates = (units // DAY).astype("datetime64[D]")
        months = (dates.astype("datetime64[M]").astype(np.int64) - self.origin) / self.step
        if len(self.days) == 1:  # Any day names its month.
            return np.where(months % 1 == 0, months, np.floor(months) + _BETWEEN_TICKS)
        first = months.astype(np.int64) * len(self.days)
        nearby = first[:, None] + np.arange(-1, len(self.days) + 1)
        away = np.abs(self.units(nearby) // DAY - units[:, None] // DAY)
        return first - 1 + away.argmin(axis=1) + _BETWEEN_TICKS * (away.min(axis=1) > _MOVED_DAYS)

    def units(self, ticks: np.ndarray) -> np.ndarray:
        steps, which = np.divmod(ticks, len(self.days))
        months = self.origin + steps * self.step
        first, after = _first_days(months), _first_days(months + 1)
        days = np.minimum(first + np.array(self.days)[which] - 1, after - 1)
        dates = days.astype("datetime64[D]")
        if self.roll:
            dates = np.busday_offset(dates, 0, roll=self.roll)
        return dates.astype(np.int64) * DAY + self.time_of_day

    @property
    def steps_per_year(self) -> float:
        return 12 * len(self.days) / self.step

    @property
    def periods(self) -> list[int]:
        year = int(self.steps_per_year) if 12 % self.step == 0 else 1
        return sorted({len(self.days), year} - {1})

    def __str__(self) -> str:
        if len(self.days) > 1:
            return f"1/{len(self.days)} month"
        return f"{self.step} month" + "s" * (self.step > 1)


Grid = Counts | Durations | OpenTimes | Months


def _describe_duration(step: int) -> str:
    unit = next((name for name, size in _NAMED_STEPS.items() if step % size == 0), "s")
    count = step / _NAMED_STEPS[unit]
    return f"{count:g} {unit}" + "s" * (count != 1 and unit in ("week", "day"))


def _first_days(months: np.ndarray) -> np.ndarray:
    """Both the months and their first days are counted from 1970."""
    return months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
