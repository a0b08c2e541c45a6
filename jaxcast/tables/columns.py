"""Which column is which: time, series id, targets and covariates."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from jaxcast.errors import JaxcastError, listing, unknown_name
from jaxcast.tables.layout import Layout
from jaxcast.tables.numbers import Numbers, is_text
from jaxcast.tables.reading import locate
from jaxcast.tables.timestamps import CLOCK, looks_like_dates

_TIME_NAME = r"ds|t|(time|date|datetime|timestamp|epoch|unix|step|index|period)(\W.*|_.*)?"
_TIME_UNITS = ("year", "quarter", "month", "week", "day", "hour", "minute")
_ID_NAME = r"unique_id|(series|item)[_ ]?id|series"
_ROW_NUMBER = "row number in the frame"
_DATE_PARTS = ("year", "month", "day", "hour", "minute")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Columns:
    """A table, without its blank and summary rows, and the role of each of its columns."""

    table: pd.DataFrame
    time: pd.Series | None
    id: Any
    targets: list[Any]
    known: list[Any]


def assign_columns(table: pd.DataFrame, layout: Layout) -> Columns:
    if isinstance(table.columns, pd.MultiIndex):
        names = ["/".join(str(part) for part in parts if part != "") for parts in table.columns]
        table = table.set_axis(names, axis=1)
    table = _index_as_columns(table, layout)
    if (repeated := table.columns.astype(str).duplicated()).any():
        raise JaxcastError(f"two columns are named {table.columns[repeated][0]!r}; rename one")
    known = find_columns(table, layout.known)
    targets = find_columns(table, layout.target)
    identifier = find_columns(table, [layout.id])[0] if layout.id else None
    free = [name for name in table.columns if name not in {*known, *targets, identifier}]
    if shared := set(known) & set(targets):
        raise JaxcastError(f"column {shared.pop()!r} cannot be both a target and known in advance")

    time_names = _find_time(table, free, layout)
    headings = pd.Series(table.columns[1:].astype(str))
    if len(table) < len(headings) > 8 and not layout.time and looks_like_dates(headings):
        raise JaxcastError("the times run across the columns; transpose the table, or melt it")
    table = _without_blank_rows(table, time_names)
    time = _join_time(table, time_names)
    free = [name for name in free if name not in time_names]
    if identifier is None:
        identifier = _find_id(table, free, time)
    free = [name for name in free if name != identifier]

    if not targets:
        numbers = Numbers(table, missing=layout.missing)
        targets = [name for name in free if numbers.is_numeric(name)]
        if len(targets) > 1 and targets[0] == table.columns[0] and _counts_rows(table[targets[0]]):
            targets = targets[1:]
        if {"ds", "unique_id"} & {_plain(name) for name in table.columns}:
            targets = [name for name in targets if _plain(name) == "y"] or targets
        if ignored := [name for name in free if name not in targets]:
            if (
                time is None
                and identifier is None
                and 1 < table[ignored[0]].nunique() < len(table) / 4
            ):
                raise JaxcastError(
                    f"found no time column, and {ignored[0]!r} may tell several series apart; name "
                    "the columns with --time and --id, or just the one series with --target"
                )
            logger.info("ignored the columns %s", listing([repr(name) for name in ignored]))
    if not targets:
        raise JaxcastError("found no column of numbers to forecast; name one with --target")
    return Columns(table, time, identifier, targets, known)


def find_columns(table: pd.DataFrame, names: Sequence[Any]) -> list[Any]:
    """By exact name or, failing that, regardless of letter case."""
    by_name = {_plain(column): column for column in table.columns}
    by_name |= {str(column): column for column in table.columns}
    for name in names:
        if str(name) not in by_name and _plain(name) not in by_name:
            raise unknown_name("column", name, table.columns)
    return list(dict.fromkeys(by_name.get(str(name), by_name.get(_plain(name))) for name in names))


def _plain(name: object) -> str:
    return str(name).strip().casefold()


def _index_as_columns(table: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    index = table.index
    if index.names == ["line"] or set(index.names) & set(table.columns):
        return table
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
        return table.rename_axis(str(index.name or "time")).reset_index()
    if any(index.names) or is_text(index.to_series()):
        return table.reset_index()
    # A slice of a frame keeps its row numbers, which then tell where in the cycle it starts.
    is_slice = index.dtype.kind == "i" and len(index) and index[0] and (np.diff(index) == 1).all()
    if (
        is_slice
        and layout.time not in table
        and not _find_time(table, list(table.columns), Layout())
    ):
        return table.rename_axis(_ROW_NUMBER).reset_index()
    return table


def _find_time(table: pd.DataFrame, free: list[Any], layout: Layout) -> list[Any]:
    """No column, one, a date and a time of day, or the parts of a date."""
    by_name = {_plain(name): name for name in free}
    if layout.time:
        main = find_columns(table, [layout.time])
    elif named := by_name.get("ds") or by_name.get(_ROW_NUMBER):
        main = [named]
    elif (parts := _date_parts(by_name)) and not any(looks_like_dates(table[n]) for n in free):
        return parts
    else:
        dates = [name for name in free if looks_like_dates(table[name])]
        main = sorted(dates, key=lambda name: -table[name].nunique())[:1]
        main = main or [n for n in free if _is_time_axis(table, n, is_first=n == free[0])][:1]
    clocks = [name for name in free if _is_time_of_day(table[name])]
    if main and main[0] in clocks:
        main = [name for name in free if looks_like_dates(table[name])][:1] or main
    if not (main and looks_like_dates(table[main[0]])):
        return main
    # A time of day belongs to the date only if it tells that date's rows apart.
    for clock in clocks + [by_name[unit] for unit in ("hour",) if unit in by_name]:
        pairs = table[[main[0], clock]] if clock != main[0] else table[main]
        if len(pairs.drop_duplicates()) > 1.5 * table[main[0]].nunique():
            return [main[0], clock]
    return main


def _date_parts(by_name: dict[str, Any]) -> list[Any]:
    for units in (_DATE_PARTS, ("year", "quarter"), ("year", "week")):
        if set(units[:2]) <= set(by_name):
            return [by_name[unit] for unit in takewhile(by_name.__contains__, units)]
    return []


def _sample(column: pd.Series) -> pd.Series:
    text = column.head(200).dropna().astype("str").str.strip().str.lower()
    return text[text != ""]


def _counts_rows(column: pd.Series) -> bool:
    differences = np.diff(pd.to_numeric(_sample(column), errors="coerce"))
    return len(differences) > 8 and bool(
        (np.abs(differences) == 1).all() and np.ptp(differences) == 0
    )


def _is_time_of_day(column: pd.Series) -> bool:
    if not is_text(column):
        return False
    sample = _sample(column)
    return (sample.str.fullmatch(CLOCK) & ~sample.str.fullmatch(r"[\d]*\.?\d*")).mean() > 0.9


def _is_time_axis(table: pd.DataFrame, name: Any, is_first: bool) -> bool:
    """A first column that is named like time, or evenly spaced numbers that are either."""
    is_named = bool(re.fullmatch(_TIME_NAME, _plain(name))) or _plain(name) in _TIME_UNITS
    if min(table.shape) == 1 or not (is_named or is_first):
        return False
    numbers = pd.to_numeric(_sample(table[name]).str.replace(",", "."), errors="coerce")
    if numbers.isna().mean() > 0.5:
        return is_named
    differences = np.diff(np.unique(numbers))
    is_even = (
        len(differences) and np.isclose(differences, np.median(differences), rtol=0.1).mean() > 0.8
    )
    is_ordered = np.mean(np.diff(numbers) >= 0) > 0.9 or np.mean(np.diff(numbers) <= 0) > 0.9
    if is_named and _plain(name) != "t":  # T is as often a temperature.
        return bool(is_ordered or is_even)
    return bool(is_even and is_ordered and len(differences) > len(numbers) / 2)


def _without_blank_rows(table: pd.DataFrame, time_names: list[Any]) -> pd.DataFrame:
    def is_blank(column: pd.Series) -> pd.Series:
        return (
            column.isna() | (column.astype("str").str.strip() == "")
            if is_text(column)
            else column.isna()
        )

    if not time_names:  # A blank row inside is then a gap, so only those at the ends go.
        filled = np.flatnonzero(~table.apply(is_blank).all(axis=1))
        return table.iloc[filled[0] : filled[-1] + 1] if len(filled) else table
    time = table[time_names[0]]
    untimed = is_blank(time).to_numpy(copy=True)
    if is_text(time):
        is_label = _is_label(time.astype("str"))
        footer = np.flip(np.logical_and.accumulate(np.flip(untimed | is_label)))
        if (footer & is_label).any():
            logger.info("skipped %d lines of notes or totals at the end", (footer & is_label).sum())
        table, untimed = table[~footer], untimed[~footer]
    if untimed.any():
        has_values = ~table[untimed].apply(is_blank).all(axis=1)
        if has_values.any():
            where = locate(has_values, int(has_values.argmax()))
            raise JaxcastError(f"{where} has values but no time in column {time_names[0]!r}")
    return table[~untimed] if untimed.any() else table


def _is_label(time: pd.Series) -> np.ndarray:
    """Words among times. Where the times too begin with a word, those with no digit, and notes."""
    for pattern in (r"\W*(?i:[a-z]{2,})|\W+$", r"\D+$|(?i:.*(total|source|note))"):
        if (is_label := time.str.match(pattern, na=False).to_numpy(bool)).mean() < 0.5:
            return is_label
    return np.zeros(len(time), bool)


def _join_time(table: pd.DataFrame, names: list[Any]) -> pd.Series | None:
    if not names:
        return None
    if len(names) == 1:
        return table[names[0]]
    parts = [table[name].astype("str").str.strip() for name in names]
    second = _plain(names[1])
    if _plain(names[0]) != "year":
        clock = parts[1].str.replace(r"^(\d+)$", r"\1:00", regex=True)
        return (parts[0].str.removesuffix(" 00:00:00") + " " + clock).rename(names[0])
    if second in ("quarter", "week"):
        return (parts[0] + f" {second[0]}" + parts[1].str.lstrip("QqWw")).rename(names[0])
    joined = parts[0]
    for separator, part in zip("-- :", parts[1:], strict=False):
        joined = joined + separator + part.str.zfill(2)
    return (joined + ":00" * (len(names) == 4)).rename(names[0])


def _find_id(table: pd.DataFrame, free: list[Any], time: pd.Series | None) -> Any:
    """A column named like an id, or else the one that tells apart rows with the same time."""
    named = [name for name in free if re.fullmatch(_ID_NAME, _plain(name))]
    if named or time is None or (repeats := time.duplicated().sum()) < 0.05 * len(time):
        return named[0] if named else None
    for name in sorted(
        free, key=lambda name: _sample(table[name]).str.fullmatch(r"[-\d.,]+").all()
    ):
        if table[name].nunique() <= len(time) / 4:
            pairs = pd.DataFrame({"id": table[name].to_numpy(), "time": time.to_numpy()})
            if pairs.duplicated().sum() < 0.05 * repeats:
                if _plain(name) in _TIME_UNITS:
                    raise JaxcastError(
                        f"column {name!r} seems to be part of the time; join it with "
                        f"{time.name!r} in one column or, if it names series, give it as --id"
                    )
                logger.info("read column %r as the series id", name)
                return name
    return None
