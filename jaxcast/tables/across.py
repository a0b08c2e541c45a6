"""Tables whose time runs across the columns, turned into ones where it runs down the rows.

| headings | beside | each row is |
| --- | --- | --- |
| dates, months or quarters | anything | a series |
| years, or numbered periods such as d_1 | no time column | a series |
| Jan to Dec, or Q1 to Q4 | a column of years | a year |
| times of day | a column of dates | a day |
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from jaxcast.errors import counted
from jaxcast.tables.cells import has_column, is_blank, is_text, plain, sample, with_note
from jaxcast.tables.layout import Layout
from jaxcast.tables.time_columns import is_named_like_time
from jaxcast.tables.timestamps import CLOCK, MONTH_NAME, are_dates, looks_like_dates

VALUE = "value"

_YEAR = r"(?:[a-z]{1,2} ?)?((?:1[6-9]|2[01])\d\d)(?:\.0| ?\[.*\])?"
_NUMBERED = r"(?:(?:d|day|w|wk|week|m|month|p|period|t)[ _]?)?(\d+)"
_FEWEST_YEARS, _FEWEST_NUMBERED = 3, 8
"""Fewer could be a row of values, or the names of a few series."""
_TOTAL = r"(grand |sub)?totals?:?"

Kind = Literal["date", "year", "number", "month", "quarter", "clock"]


class Headings(NamedTuple):
    kind: Kind
    places: list[int]
    times: list[str]


def time_headings(names: Sequence[Any]) -> Headings | None:
    """Which of these names are times, or parts of one."""
    texts = [plain(name) for name in names]

    def matching(kind: Kind, pattern: str) -> Headings:
        found = {n: match for n, text in enumerate(texts) if (match := re.fullmatch(pattern, text))}
        return Headings(kind, list(found), [match[1] for match in found.values()])

    clocks = matching("clock", rf"(?=.*:)({CLOCK})")
    months, quarters = matching("month", f"({MONTH_NAME})"), matching("quarter", r"q([1-4])")
    if len(clocks.places) > 1 or len(months.places) == 12 or len(quarters.places) == 4:
        return max(clocks, months, quarters, key=lambda headings: len(headings.places))
    dates = np.flatnonzero(are_dates(pd.Series(texts, dtype="str"))).tolist()
    if dates:
        return Headings("date", dates, [texts[place] for place in dates])
    for found, fewest in (
        (matching("year", _YEAR), _FEWEST_YEARS),
        (matching("number", _NUMBERED), _FEWEST_NUMBERED),
    ):
        steps = np.diff([float(time) for time in found.times])
        if len(found.times) >= fewest and ((steps > 0).all() or (steps < 0).all()):
            is_even = np.mean(steps == np.median(steps)) > 0.7
            if is_even and (found.kind == "year" or abs(steps[0]) == 1):
                return found
    return None


def turned_down(table: pd.DataFrame, layout: Layout) -> tuple[pd.DataFrame, Layout]:
    """With a row for each cell under a time heading, and a layout that says so; or as they are."""
    is_named = any(has_column(table, name) for name in (*layout.target, *layout.time_names))
    if is_named or not (headings := time_headings(list(table.columns))):
        return table, layout
    cells = table.iloc[:, headings.places]
    labels = table.drop(columns=cells.columns)
    if (partners := _time_beside(labels, headings.kind)) is None:
        return table, layout

    is_filled = ~cells.apply(is_blank)
    is_kept, has_values = is_filled.any(axis=1), is_filled.any(axis=0).to_numpy()
    cells, times = cells.loc[:, has_values], np.array(headings.times)[has_values]
    for _, column in labels.items():
        is_kept &= ~column.astype("str").str.strip().str.fullmatch(_TOTAL, case=False)
    if not is_kept.all():
        skipped = counted((~is_kept).sum(), "line")
        labels = with_note(labels, f"skipped {skipped} of totals or without values")
    labels = labels.astype({name: "category" for name in labels if is_text(labels[name])})
    rows = np.flatnonzero(is_kept)
    long = labels.iloc[rows.repeat(len(times))]

    time, value = (_unused(name, labels) for name in (headings.kind, VALUE))
    long[time] = pd.Categorical(times)[np.tile(np.arange(len(times)), len(rows))]
    long[value] = cells.iloc[rows].to_numpy().ravel()
    long = with_note(long, "the times run across the columns")
    return long, replace(layout, time=(*map(str, partners), time), target=(value,))


def _time_beside(labels: pd.DataFrame, kind: Kind) -> list[Any] | None:
    """The column that completes the headings' time, if any. None if time runs down the rows."""
    if kind == "date":
        return []
    dates = [name for name in labels if looks_like_dates(labels[name])]
    if kind == "clock":
        return dates[:1] or None
    if kind in ("month", "quarter"):
        years = [name for name in labels if sample(labels[name]).str.fullmatch(_YEAR).mean() > 0.5]
        return years[:1] or None
    has_names = any(is_text(column) and not _is_numbers(column) for _, column in labels.items())
    runs_down = any(
        is_named_like_time(name) or (name in dates and labels[name].is_monotonic_increasing)
        for name in labels
    )
    return [] if not runs_down and (has_names or kind == "year") else None


def _is_numbers(column: pd.Series) -> bool:
    return bool(sample(column).str.fullmatch(r"[-+\d.,e]+").all())


def _unused(name: str, table: pd.DataFrame) -> str:
    return _unused(f"{name}_", table) if has_column(table, name) else name
