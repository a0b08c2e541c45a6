"""Finding the grid that a column of times lies on."""

import datetime
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Int

from jaxcast.data.calendar import DAY, Calendar, microseconds
from jaxcast.errors import JaxcastError

JITTER = 0.1
"""How far from the grid a time may lie, in steps, and still be rounded to it."""

_ROUND_SECONDS = (
    0.001,
    0.01,
    0.1,
    0.5,
    1,
    2,
    5,
    10,
    15,
    20,
    30,
    60,
    120,
    300,
    600,
    900,
    1200,
    1800,
)
_ROUND_STEPS = (
    np.array([*_ROUND_SECONDS, *(3600 * n for n in (1, 2, 3, 4, 6, 8, 12, 24, 168))]) * 1e6
)


def find_calendar(times: pd.Index) -> Calendar:
    """The first plausible grid that holds every time."""
    times = times.unique().sort_values()
    if len(times) < 2:
        raise JaxcastError("every row has the same time; name the right column with --time")
    candidates = list(_candidates(times))
    misses = [_off_grid(calendar, times).sum() for calendar in candidates]
    calendar = candidates[int(np.argmin(misses))]
    to_ticks(calendar, times)
    return calendar


def to_ticks(calendar: Calendar, times: pd.Index) -> Int[np.ndarray, " row"]:
    if (off_grid := _off_grid(calendar, times)).any():
        raise JaxcastError(
            f"{times[int(off_grid.argmax())]} does not lie on the grid of step "
            f"{calendar.describe_step()} (nor do {off_grid.sum() - 1} other times); correct it, "
            "or resample the data to a regular step"
        )
    return np.round(calendar.positions(times)).astype(np.int64)


def fullness(times: pd.Index) -> float:
    """The share of its grid that a column of times fills; 0 if it has no grid."""
    times = times.unique()
    try:
        return len(times) / (np.ptp(to_ticks(find_calendar(times), times)) + 1)
    except JaxcastError:
        return 0.0


def _off_grid(calendar: Calendar, times: pd.Index) -> np.ndarray:
    positions = calendar.positions(times)
    return np.abs(positions - np.round(positions)) > (0 if calendar.kind == "month" else JITTER)


def _candidates(times: pd.Index) -> Iterator[Calendar]:
    if not isinstance(times, pd.DatetimeIndex):
        numbers = times.to_numpy()
        is_whole = numbers.dtype.kind in "iu"
        differences = np.diff(numbers) if is_whole else np.diff(numbers).round(10)
        for step in _steps(differences):
            yield Calendar("number", step, numbers[0].item())
        return

    zone, local = _zone_name(times), microseconds(times, local=True)
    days, time_of_day = (local // DAY).astype("datetime64[D]"), _most_common(local % DAY)
    months = days.astype("datetime64[M]").astype(np.int64)
    day = (days - days.astype("datetime64[M]")).astype(int) + 1
    at_end = (days + np.timedelta64(1, "D")).astype("datetime64[M]") != days.astype("datetime64[M]")
    # The margin admits the first or last working day of each month, but not every fourth week.
    if np.mean(np.diff(months) > 0) > 0.9 and (np.ptp(day) <= 6 or at_end.mean() > 0.9):
        usual = 31 if at_end.mean() > 0.5 else _most_common(day)
        step = _most_common(np.diff(np.unique(months)))
        yield Calendar("month", step, int(months[0]), zone, time_of_day, usual)
    gaps = np.diff(days).astype(int)
    if _most_common(gaps) == 1 and np.is_busday(days).all() and (gaps == 3).any():
        origin = int(np.busday_count(np.datetime64("1970-01-01"), days[0]))
        yield Calendar("business", 1, origin, zone, time_of_day)

    instants = microseconds(times, local=False)
    kinds: list[Any] = [("elapsed", instants), ("wall", local)]
    if np.median(np.diff(instants)) > DAY // 24:
        kinds.reverse()
    for kind, units in kinds:
        differences: Any = np.diff(np.unique(units))
        nearest = _ROUND_STEPS[np.abs(_ROUND_STEPS / np.median(differences) - 1).argmin()]
        is_round = abs(nearest / np.median(differences) - 1) < JITTER
        for step in [int(nearest)] * bool(is_round) + _steps(differences):
            offsets = units % step
            offset = _most_common(offsets)
            if np.mean(offsets == offset) < 0.5 or min(offset, step - offset) < step / 100:
                offset = 0  # Jitter around round times.
            origin = round((int(units[0]) - offset) / step) * step + offset
            yield Calendar(kind, step, origin, zone)


def _steps(differences: np.ndarray) -> list[Any]:
    """The most common difference and, for very gappy data, the smallest that is not rare."""
    values, counts = np.unique(differences[differences > 0], return_counts=True)
    common = values[counts >= min(0.1 * len(differences), counts.max())]
    return [values[counts.argmax()].item(), common[0].item()]


def _most_common(values: np.ndarray) -> int:
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()])


def _zone_name(times: pd.DatetimeIndex) -> str | None:
    if times.tz is None:
        return None
    name = getattr(times.tz, "key", None) or getattr(times.tz, "zone", None)
    if name is None and times.tz.utcoffset(None) is None:
        raise JaxcastError(f"the time zone {times.tz} has no name to store; give timezone=")
    return name or str(datetime.timezone(times[0].utcoffset() or datetime.timedelta()))
