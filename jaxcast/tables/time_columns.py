"""Which columns give the time, and the times that they give together.

In order: the columns that the user names; `ds`; the column of dates; the parts of a date; a column
of numbers that is named or spaced like time. A date is joined with whatever divides its day.
"""

import re
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from jaxcast.data.grids import DAY
from jaxcast.errors import JaxcastError, counted, listing
from jaxcast.tables.cells import (
    find_columns,
    is_blank,
    is_text,
    locate,
    plain,
    quoted,
    sample,
    with_note,
)
from jaxcast.tables.layout import Layout
from jaxcast.tables.timestamps import CLOCK, MONTH_NAME, Times, looks_like_dates, parse_times
from jaxcast.tables.zones import floored, with_named_zone

ROW_NUMBER = "row number in the frame"
TIME_UNITS = ("year", "quarter", "month", "week", "day", "hour", "minute")
PERIODS_A_DAY = (24, 48, 96, 144, 288)

_TIME_NAME = (
    r"ds|(time|date|datetime|timestamp|epoch|unix|step|index|period)(\W.*|_.*)?"
    r"|(iso|year|yyyy)[\W_]?(week|ww|month|mm)"
)
_PERIOD_NAME = r"(.*[\W_])?(period|interval|slot|half.?hour|hour(.?ending)?|he|hh|sp)([\W_].*)?"
_DATE_PARTS = (
    ("year", "month", "day", "hour", "minute"),
    ("year", "quarter"),
    ("year", "week"),
)
_PART_OF_YEAR = rf"m\d\d?|q0?[1-4]|{MONTH_NAME}"
_DIVIDES_THE_DAY = 1.5
"""A time of day belongs to the date if there are this many of them to a date."""
_MOSTLY = 0.9
_COMPARED_ROWS, _MONTH_LENGTHS = 200, 4


def find_time_columns(table: pd.DataFrame, free: list[Any], layout: Layout) -> list[Any]:
    """No column, one, a date and its time of day, or the parts of a date."""
    chosen = find_columns(table, layout.time_names)
    if len(chosen) > 1:
        return chosen
    by_name = {plain(name): name for name in free}
    chosen = chosen or [by_name[name] for name in ("ds", ROW_NUMBER) if name in by_name][:1]
    clocks = [name for name in free if _is_time_of_day(table[name])]
    if not chosen or chosen[0] in clocks:
        chosen = _date_column(table, free) or chosen
    if not chosen:
        if parts := _date_parts(table, by_name):
            return parts
        chosen = [n for n in free if _is_time_axis(table, n, is_first=n == free[0])][:1]
    if not (chosen and _holds_dates(table[chosen[0]])):
        return chosen

    date = chosen[0]
    periods = [name for name in free if _counts_periods(table[name])]
    for name in [*clocks, *periods]:
        pairs = table[[date, name]].drop_duplicates() if name != date else ()
        if len(pairs) > _DIVIDES_THE_DAY * table[date].nunique():
            has_minutes = plain(name) == "hour" and "minute" in by_name
            return [date, name, by_name["minute"]] if has_minutes else [date, name]
    return chosen


def is_named_like_time(name: Any) -> bool:
    return plain(name) in TIME_UNITS or bool(re.fullmatch(_TIME_NAME, plain(name)))


def read_times(
    table: pd.DataFrame, names: list[Any], layout: Layout, form: str | None, step: float | None
) -> Times:
    """The times in these columns. `form` and `step` are those of earlier rows, if any."""
    times = with_named_zone(_joined_times(table, names, layout, form, step), names[0])
    return floored(times, layout.per, layout.timezone) if layout.per else times


def _joined_times(
    table: pd.DataFrame, names: list[Any], layout: Layout, form: str | None, step: float | None
) -> Times:
    first = table[names[0]]
    if len(names) == 1:
        return parse_times(first, layout.date_format, form)
    parts = [table[name].astype("str").str.strip().str.removesuffix(".0") for name in names]
    if not _holds_dates(first):
        return parse_times(_join_date(parts, plain(names[1]).strip("_")), layout.date_format, form)
    if _is_period_number(parts[1]):
        dates = parse_times(first, layout.date_format, form)
        return dates._replace(since_midnight=_since_midnight(parts[1], layout.timezone, step))
    clock = parts[1] + ":" + parts[2].str.zfill(2) if len(parts) > 2 else parts[1]
    clock = clock.str.replace(r"^(\d+)$", r"\1:00", regex=True)
    text = parts[0].str.removesuffix(" 00:00:00") + " " + clock
    return parse_times(text.rename(names[0]), layout.date_format, form)


def without_untimed_rows(table: pd.DataFrame, names: list[Any]) -> pd.DataFrame:
    """Without blank rows, and without the notes and totals at the end."""
    if not names:  # A blank row inside is then a gap, so only those at the ends go.
        filled = np.flatnonzero(~table.apply(is_blank).all(axis=1))
        return table.iloc[filled[0] : filled[-1] + 1] if len(filled) else table
    time = table[names[0]]
    untimed = is_blank(time).to_numpy(copy=True)
    if is_text(time):
        is_label = _is_label(time.astype("str"))
        footer = np.flip(np.logical_and.accumulate(np.flip(untimed | is_label)))
        if count := (footer & is_label).sum():
            table = with_note(table, f"skipped {counted(count, 'line')} of notes or totals below")
        table, untimed = table[~footer], untimed[~footer]
    if not untimed.any():
        return table
    has_values = ~table[untimed].apply(is_blank).all(axis=1)
    if has_values.any():
        where = locate(has_values, int(has_values.argmax()))
        raise JaxcastError(f"{where} has values but no time in column {names[0]!r}")
    return table[~untimed]


def _date_column(table: pd.DataFrame, free: list[Any]) -> list[Any]:
    """The finest column of dates. Another as fine must say the same, as an end says its start."""
    counts = {name: table[name].nunique() for name in free if looks_like_dates(table[name])}
    most = max(counts.values(), default=0)
    rivals = [name for name, count in counts.items() if 2 * count >= most]
    if len(rivals) > 1:
        if _MOSTLY * len(table[rivals].drop_duplicates()) > most or _drift_apart(table[rivals]):
            raise JaxcastError(
                f"the columns {listing(quoted(rivals))} all hold dates; name the one to forecast "
                "by with --time"
            )
        rivals = [name for name in rivals if counts[name] == most]
    return rivals[:1]


def _drift_apart(columns: pd.DataFrame) -> bool:
    """Whether the first two are a different time apart in most rows, as orders and parcels are."""
    first, second = (
        pd.to_datetime(
            columns.iloc[:_COMPARED_ROWS, n].astype("str"), "coerce", utc=True, format="ISO8601"
        )
        for n in (0, 1)
    )
    delays = (second - first).dropna()
    return delays.nunique() > max(len(delays) / 2, _MONTH_LENGTHS)


def _holds_dates(column: pd.Series) -> bool:
    is_compact = sample(column).str.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d").mean() > _MOSTLY
    return bool(is_compact) or looks_like_dates(column)


def _date_parts(table: pd.DataFrame, by_name: dict[str, Any]) -> list[Any]:
    for units in _DATE_PARTS:
        if set(units[:2]) <= set(by_name):
            return [by_name[unit] for unit in takewhile(by_name.__contains__, units)]
    for name in by_name.values() if "year" in by_name else ():
        cells = sample(table[name])
        if cells.nunique() > 1 and cells.str.fullmatch(_PART_OF_YEAR).all():
            return [by_name["year"], name]
    return []


def _join_date(parts: list[pd.Series], second_unit: str) -> pd.Series:
    if second_unit in ("quarter", "week"):
        joined = parts[0] + f" {second_unit[0]}" + parts[1].str.lstrip("QqWw0")
    else:
        joined = parts[0]
        for separator, part in zip("-- :", parts[1:], strict=False):
            joined = joined + separator + part.str.zfill(2)
    return (joined + ":00" * (len(parts) == 4)).rename(str(parts[0].name))


def _is_time_of_day(column: pd.Series) -> bool:
    if not is_text(column):
        return False
    cells = sample(column).str.replace(r" ?[-\u2013].*", "", regex=True)
    return (cells.str.fullmatch(CLOCK) & ~cells.str.fullmatch(r"\d*\.?\d*")).mean() > _MOSTLY


def _counts_periods(column: pd.Series) -> bool:
    is_named = re.fullmatch(_PERIOD_NAME, plain(column.name))
    return bool(is_named and sample(column).str.fullmatch(r"\d{1,3}(\.0)?").all())


def _is_period_number(text: pd.Series) -> bool:
    """Unlike an hour, which is read as the clock shows it."""
    return plain(text.name) != "hour" and bool(sample(text).str.fullmatch(r"\d{1,3}").all())


def _since_midnight(text: pd.Series, zone: str | None, step: float | None) -> np.ndarray:
    """In microseconds, from periods that are numbered through each day."""
    numbers = pd.to_numeric(text, errors="coerce").to_numpy(float)
    if np.isnan(numbers).any():
        where = locate(text, int(np.isnan(numbers).argmax()))
        raise JaxcastError(f"{where} has no number in column {text.name!r}")
    earlier = numbers - min(numbers.min(), 1)
    count = earlier.max() + 1
    usual = DAY / step if step else min(PERIODS_A_DAY, key=lambda number: abs(number - count))
    # The day on which the clocks go back has 25 hours.
    if count > usual * (25 / 24 if zone else 1) or (count < usual and not step):
        raise JaxcastError(
            f"column {text.name!r} seems to number the periods of a day, but counts {count:g}; "
            "give --timezone if the clocks change or, if it names series, give it as --id"
        )
    return (earlier * (DAY / usual)).astype(np.int64)


def _is_time_axis(table: pd.DataFrame, name: Any, is_first: bool) -> bool:
    """Numbers that are named like time and ordered or even; or first, ordered and even."""
    is_named = is_named_like_time(name)
    may_be_time = is_first or plain(name) == "t"  # T is as often a temperature.
    if min(table.shape) == 1 or not (is_named or may_be_time):
        return False
    numbers = pd.to_numeric(sample(table[name]).str.replace(",", "."), errors="coerce")
    if numbers.isna().mean() > 0.5:
        return is_named
    steps = np.diff(np.unique(numbers))
    is_even = len(steps) and np.isclose(steps, np.median(steps), rtol=0.1).mean() > 0.8
    is_ordered = max(np.mean(np.diff(numbers) >= 0), np.mean(np.diff(numbers) <= 0)) > _MOSTLY
    if is_named:
        return bool(is_ordered or is_even)
    return bool(is_even and is_ordered and len(steps) > len(numbers) / 2)


def _is_label(time: pd.Series) -> np.ndarray:
    """Words among times. Where the times too begin with a word, those with no digit, and notes."""
    for pattern in (r"\W*(?i:[a-z]{2,})|\W+$", r"\D+$|(?i:.*(total|source|note))"):
        if (is_label := time.str.match(pattern, na=False).to_numpy(bool)).mean() < 0.5:
            return is_label
    return np.zeros(len(time), bool)
