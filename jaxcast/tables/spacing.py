"""Finding the grid that a column of times lies on."""

import datetime
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int

from jaxcast.data.calendar import Calendar, microseconds
from jaxcast.data.grids import DAY, HOUR, MINUTE, Counts, Durations, Months, OpenTimes
from jaxcast.errors import JaxcastError
from jaxcast.tables.opening import find_open_times

JITTER = 0.1
"""How far from the grid a time may lie, in steps, and still be rounded to it."""

_ROUND_STEPS = np.concatenate(
    [
        np.array([0.001, 0.01, 0.1, 0.5, 1, 2, 5, 10, 15, 20, 30]) * 1e6,
        np.array([1, 2, 5, 10, 15, 20, 30]) * MINUTE,
        np.array([1, 2, 3, 4, 6, 8, 12, 24, 168]) * HOUR,
    ]
)
_NEARLY_ALL = 0.9
_DRIFTING_DAYS = 6
"""The first working day of each month stays within this many days, and every fourth week not."""
_MOST_DAYS_A_MONTH, _FEWEST_MONTHS = 4, 4
_FEWEST_TIMES = 5
"""Fewer new rows cannot show their step."""


def find_calendar(times: pd.Index) -> Calendar:
    """The first plausible grid that holds every time, or one with closed times if it is fuller."""
    times = times.unique().sort_values()
    if len(times) < 2:
        raise JaxcastError("every row has the same time; name the right column with --time")
    calendar = min(_candidates(times), key=lambda one: off_grid(one, times).sum())
    if isinstance(calendar.grid, Durations) and _filled(calendar, times) < 1:
        fits = not off_grid(calendar, times).any()
        rounded = calendar.times(to_ticks(calendar, times)) if fits else times
        if grid := find_open_times(microseconds(rounded, local=True), calendar.grid.step):
            with_closures = Calendar(grid, calendar.zone)
            if _filled(with_closures, times) > _filled(calendar, times):
                return with_closures
    to_ticks(calendar, times)
    return calendar


def require_same_grid(fitted: Calendar, times: pd.Index) -> None:
    """Refuse new rows that do not belong on a model's calendar."""
    if isinstance(times, pd.DatetimeIndex) != fitted.has_dates:
        wanted = "timestamps" if fitted.has_dates else "an integer index or no time"
        raise JaxcastError(f"the model was fitted on rows with {wanted}, unlike these")
    if getattr(times, "tz", None) is not None and fitted.zone is None:
        raise JaxcastError("these times have a zone, and the model was fitted on times without")
    # Rows with gaps between them can look like a coarser grid, but hardly like a full one.
    if times.nunique() >= _FEWEST_TIMES and fullness(times) > _NEARLY_ALL:
        found = find_calendar(times)
        is_full = _filled(fitted, times.unique()) > _NEARLY_ALL
        if not is_full and _nominal_step(found) != _nominal_step(fitted):
            raise JaxcastError(
                f"found a step of {found.describe_step()}, and the model was fitted on "
                f"{fitted.describe_step()}"
            )


def _nominal_step(calendar: Calendar) -> float:
    """Without closed times, which a few rows may happen to have or to lack."""
    grid = calendar.grid
    return grid.step / len(grid.days) if isinstance(grid, Months) else grid.step


def to_ticks(calendar: Calendar, times: pd.Index) -> Int[np.ndarray, " row"]:
    if (is_off := off_grid(calendar, times)).any():
        raise JaxcastError(
            f"{times[int(is_off.argmax())]} does not lie on the grid of step "
            f"{calendar.describe_step()} (nor do {is_off.sum() - 1} other times); correct it or, "
            "for events such as orders, give --per day --duplicates sum"
        )
    return np.round(calendar.positions(times)).astype(np.int64)


def off_grid(calendar: Calendar, times: pd.Index) -> Bool[np.ndarray, " row"]:
    positions = calendar.positions(times)
    return np.abs(positions - np.round(positions)) > JITTER


def fullness(times: pd.Index) -> float:
    """The share of its grid that a column of times fills; 0 if it has no grid."""
    try:
        return _filled(find_calendar(times), times.unique())
    except JaxcastError:
        return 0.0


def _filled(calendar: Calendar, times: pd.Index) -> float:
    """Of distinct times. Only a grid with closed times may leave some out."""
    is_off = off_grid(calendar, times)
    if is_off.all() or (is_off.any() and not isinstance(calendar.grid, OpenTimes)):
        return 0.0
    ticks = to_ticks(calendar, times[~is_off])
    return len(ticks) / (np.ptp(ticks) + 1)


def _candidates(times: pd.Index) -> Iterator[Calendar]:
    if not isinstance(times, pd.DatetimeIndex):
        numbers = times.to_numpy()
        differences = np.diff(numbers) if numbers.dtype.kind in "iu" else np.diff(numbers).round(10)
        yield from (Calendar(Counts(step, numbers[0].item())) for step in _steps(differences))
        return
    zone, local = _zone_name(times), microseconds(times, local=True)
    if months := _months(local):
        yield Calendar(months, zone)
    instants = microseconds(times, local=False)
    # Hourly readings go on evenly through a change of the clocks, and daily ones move with it.
    is_frequent = bool(np.median(np.diff(instants)) <= HOUR)
    for is_elapsed in (is_frequent, not is_frequent):
        units = instants if is_elapsed else local
        for step, origin in _steps_and_origins(units):
            yield Calendar(Durations(step, origin, is_elapsed), zone)


def _months(local: np.ndarray) -> Months | None:
    """The same few days of each month, which may give way to weekends."""
    dates = (local // DAY).astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    day = (dates - months).astype(int) + 1
    at_end = (dates + np.timedelta64(1, "D")).astype("datetime64[M]") != months
    numbers, place, counts = np.unique(months.astype(int), return_inverse=True, return_counts=True)
    per_month = _most_common(counts)
    if len(numbers) < (2 if per_month == 1 else _FEWEST_MONTHS) or per_month > _MOST_DAYS_A_MONTH:
        return None

    is_whole = counts[place] == per_month
    by_rank = [rows[is_whole].reshape(-1, per_month).T for rows in (day, at_end)]
    days = [31 if ends.mean() > 0.5 else _most_common(d) for d, ends in zip(*by_rank, strict=True)]
    step = _most_common(np.diff(numbers))
    plain = Months(step, int(numbers[0]), tuple(days), _most_common(local % DAY))

    def exact_share(grid: Months) -> float:
        ticks = np.round(grid.positions(local)).astype(np.int64)
        return float(np.mean(grid.units(ticks) // DAY == local // DAY))

    rolled = [replace(plain, roll=roll) for roll in ("backward", "forward")]
    grid = max([plain, *rolled], key=exact_share)
    if per_month > 1:
        return grid if step == 1 and exact_share(grid) > _NEARLY_ALL else None
    keeps_its_day = np.ptp(day) <= _DRIFTING_DAYS or at_end.mean() > _NEARLY_ALL
    return grid if keeps_its_day and is_whole.mean() > _NEARLY_ALL else None


def _steps_and_origins(units: np.ndarray) -> Iterator[tuple[int, int]]:
    differences: Any = np.diff(np.unique(units))
    if not len(differences):  # The two passes of one autumn hour.
        return
    nearest = _ROUND_STEPS[np.abs(_ROUND_STEPS / np.median(differences) - 1).argmin()]
    is_round = abs(nearest / np.median(differences) - 1) < JITTER
    for step in [int(nearest)] * bool(is_round) + _steps(differences):
        offsets = units % step
        offset = _most_common(offsets)
        if np.mean(offsets == offset) < 0.5 or min(offset, step - offset) < step / 100:
            offset = 0  # Jitter around round times.
        yield step, round((int(units[0]) - offset) / step) * step + offset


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
