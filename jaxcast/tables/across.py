"""Tables whose time runs across the columns, turned into ones where it runs down the rows.

| headings | beside | each row is |
| --- | --- | --- |
| dates, months or quarters | no column of regular dates | a series |
| years, or numbered periods such as d_1 | no time column | a series |
| Jan to Dec, or Q1 to Q4 | a column of years | a year |
| times of day, or hours such as HE01 | a column of dates | a day |
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from jaxcast.errors import JaxcastError, counted
from jaxcast.tables.cells import has_column, is_blank, is_text, is_total, plain, sample, with_note
from jaxcast.tables.layout import Layout
from jaxcast.tables.spacing import fullness
from jaxcast.tables.time_columns import PERIODS_A_DAY, is_named_like_time
from jaxcast.tables.timestamps import CLOCK, MONTH_NAME, are_dates, looks_like_dates, parse_times

VALUE = "value"

_YEAR = r"(?:[a-z]{1,2} ?)?((?:1[6-9]|2[01])\d\d)(?:\.0| ?\[.*\])?"
_NUMBERED = r"(?:(?:d|day|w|wk|week|m|month|p|period|t)[ _]?)?(\d+)"
_FEWEST_YEARS, _FEWEST_NUMBERED = 3, 8
"""Fewer could be a row of values, or the names of a few series."""
_PERIOD = r"(?:h|he|hh|hr|hour|sp)[ _]?(\d+)"
_NOT_MIDNIGHT = r"(?:^| |t)(?:0?[1-9]|1[013-9]|2\d):\d\d"
_FEWEST_DATES, _MOSTLY = 8, 0.8

Kind = Literal["date", "year", "number", "month", "quarter", "clock", "period"]


class Headings(NamedTuple):
    kind: Kind
    places: list[int]
    times: list[str]


def time_headings(names: Sequence[Any], is_expected: bool = False) -> Headings | None:
    """Which of these names are times, or parts of one. Where they are expected, one is enough."""
    texts = [plain(name) for name in names]

    def matching(kind: Kind, pattern: str) -> Headings:
        found = {n: match for n, text in enumerate(texts) if (match := re.fullmatch(pattern, text))}
        return Headings(kind, list(found), [match[1] for match in found.values()])

    clocks = matching("clock", rf"(?=.*:)({CLOCK})")
    months, quarters = matching("month", f"({MONTH_NAME})"), matching("quarter", r"q([1-4])")
    if len(clocks.places) > 1 or len(months.places) == 12 or len(quarters.places) == 4:
        return max(clocks, months, quarters, key=lambda headings: len(headings.places))
    if len((periods := matching("period", _PERIOD)).places) in PERIODS_A_DAY:
        return periods
    dates = np.flatnonzero(are_dates(pd.Series(texts, dtype="str"))).tolist()
    if dates:
        return Headings("date", dates, [texts[place] for place in dates])
    for found, fewest in (
        (matching("year", _YEAR), _FEWEST_YEARS),
        (matching("number", _NUMBERED), _FEWEST_NUMBERED),
    ):
        if is_expected and found.times:
            return found
        steps = np.diff([float(time) for time in found.times])
        if len(found.times) >= fewest and ((steps > 0).all() or (steps < 0).all()):
            is_even = np.mean(steps == np.median(steps)) > 0.7
            if is_even and (found.kind == "year" or abs(steps[0]) == 1):
                return found
    return None


def turned_down(table: pd.DataFrame, layout: Layout) -> tuple[pd.DataFrame, Layout]:
    """With a row for each cell under a time heading, and a layout that says so; or as they are."""
    if any(has_column(table, name) for name in (*layout.target, *layout.time_names)):
        return table, layout
    is_expected = layout.target == (VALUE,)  # Earlier rows ran across.
    if is_expected and len(table) and layout.id_names[:1] == (table.iloc[0, 0],):
        table = table.iloc[1:].set_axis(list(table.iloc[0]), axis=1)  # A lone year looks like data.
    if not (headings := time_headings(list(table.columns), is_expected)):
        return table, layout
    cells = table.iloc[:, headings.places]
    labels = table.drop(columns=[*cells.columns, *table.columns[is_total(table.columns)]])
    if (partners := _time_beside(labels, headings.kind)) is None:
        return table, layout

    is_filled = ~cells.apply(is_blank)
    labels, is_sum = _without_outline(labels)
    is_kept, has_values = is_filled.any(axis=1) & ~is_sum, is_filled.any(axis=0).to_numpy()
    cells, times = cells.loc[:, has_values], np.array(headings.times)[has_values]
    if not is_kept.all():
        skipped = counted((~is_kept).sum(), "line")
        labels = with_note(labels, f"skipped {skipped} of totals or without values")
    labels = labels.astype({name: "category" for name in labels if is_text(labels[name])})
    rows = np.flatnonzero(is_kept)
    long = labels.iloc[rows.repeat(len(times))].copy()

    time, value = (_unused(name, labels) for name in (headings.kind, VALUE))
    long[time] = pd.Categorical(times)[np.tile(np.arange(len(times)), len(rows))]
    long[value] = cells.iloc[rows].to_numpy().ravel()
    long = with_note(long, "the times run across the columns")
    return long, replace(layout, time=(*map(str, partners), time), target=(value,))


def _without_outline(labels: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """The labels of a pivot table, each repeated down its group, and which rows are its totals.

    A total has one label, such as "Grand Total" or "East Total". Beside others, it is a category.
    """
    is_given = ~labels.apply(is_blank).to_numpy(bool).reshape(labels.shape)
    is_sum = np.zeros(len(labels), bool)
    for place, (name, column) in enumerate(labels.items()):
        if not is_text(column):
            continue
        text, given = column.astype("str").str.strip(), is_given[:, place]
        is_subtotal = text.str.extract(r"(?i)^(.+) total$")[0].isin(text[given]).to_numpy()
        is_sum |= is_subtotal | (is_total(text) & (is_given.sum(axis=1) == 1))
        has_inner = is_given[~given, place + 1 :].any()
        if has_inner and given[0] and not text[given].duplicated().any():
            labels = labels.assign(**{str(name): column.where(given).ffill()})
    return labels, is_sum


def _time_beside(labels: pd.DataFrame, kind: Kind) -> list[Any] | None:
    """The column that completes the headings' time, if any. None if time runs down the rows."""
    dates = [name for name in labels if looks_like_dates(labels[name])]
    if kind in ("clock", "period"):
        return [n for n in dates if not sample(labels[n]).str.contains(_NOT_MIDNIGHT).any()][
            :1
        ] or None
    if kind in ("month", "quarter"):
        years = [name for name in labels if sample(labels[name]).str.fullmatch(_YEAR).mean() > 0.5]
        return years[:1] or None
    if any(_is_time_axis(labels[name]) for name in dates):
        return None
    if kind == "date":
        return []
    if any(map(is_named_like_time, labels)):
        return None
    has_names = any(is_text(column) and not _is_numbers(column) for _, column in labels.items())
    has_rows_apart = len(labels) == 1 or labels.shape[1] > 0
    return [] if has_names or (kind == "year" and has_rows_apart) else None


def _is_time_axis(dates: pd.Series) -> bool:
    """Whether dates fill a grid evenly, as those on which products were launched do not."""
    counts = dates[~is_blank(dates)].value_counts()
    if len(counts) < _FEWEST_DATES or (counts == counts.median()).mean() < _MOSTLY:
        return False
    distinct = pd.Series(counts.index)
    try:
        times = parse_times(distinct[are_dates(distinct.astype("str"))], None, None)
    except JaxcastError:  # They make a grid both day first and month first.
        return True
    return fullness(times.in_order()) > 0.5


def _is_numbers(column: pd.Series) -> bool:
    return bool(sample(column).str.fullmatch(r"[-+\d.,e]+").all())


def _unused(name: str, table: pd.DataFrame) -> str:
    return _unused(f"{name}_", table) if has_column(table, name) else name
