"""A table's cells as numbers, each with its series and its tick."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jaxcast.data.tables.calendar import Calendar
from jaxcast.data.tables.cleaning import drop_impossible, merge_duplicates
from jaxcast.data.tables.columns import Columns
from jaxcast.data.tables.layout import Layout
from jaxcast.data.tables.numbers import Numbers, is_text
from jaxcast.data.tables.reading import locate
from jaxcast.data.tables.spacing import find_calendar, to_ticks
from jaxcast.data.tables.timestamps import parse_times, put_in_zone
from jaxcast.data.tables.writing import unescape_formula
from jaxcast.errors import JaxcastError


@dataclass(frozen=True)
class Rows:
    """A table's numbers, sorted by series and time, with one row for each pair."""

    ids: list[Any]
    group: np.ndarray
    ticks: np.ndarray
    values: np.ndarray
    """The targets, then the covariates."""
    calendar: Calendar

    def slices(self) -> list[slice]:
        """The rows of each id."""
        borders = np.searchsorted(self.group, np.arange(len(self.ids) + 1))
        return [slice(*pair) for pair in itertools.pairwise(borders)]


def read_rows(columns: Columns, layout: Layout, fitted: Calendar | None) -> Rows:
    table = columns.table
    if table.empty:
        raise JaxcastError("the table has no rows")
    group, ids = _number_series(columns)
    if columns.time is None:
        times = pd.Index(pd.Series(group).groupby(group).cumcount())
    else:
        zone = layout.timezone or (fitted and fitted.zone)
        times = put_in_zone(parse_times(columns.time, layout.date_format, zone), zone, group)
    calendar = find_calendar(times) if fitted is None else _check_same_grid(fitted, times)
    ticks = to_ticks(calendar, times)

    names = [*columns.targets, *columns.known]
    numbers = Numbers(table, layout.decimal, layout.missing)
    values = np.stack([drop_impossible(numbers.read(name), name, times) for name in names], axis=1)
    order = np.lexsort((ticks, group))
    group, ticks, values = merge_duplicates(
        group[order], ticks[order], values[order], layout.duplicates, names, calendar
    )
    return Rows(ids, group, ticks, values, calendar)


def _number_series(columns: Columns) -> tuple[np.ndarray, list[Any]]:
    """Each row's series, numbered in the order of their names so that row order cannot matter."""
    if columns.id is None:
        return np.zeros(len(columns.table), int), [None]
    labels = columns.table[columns.id]
    is_from_file = labels.index.name == "line"
    if is_from_file:
        labels = labels.str.strip().replace("", None)
    if (unnamed := labels.isna()).any():
        raise JaxcastError(f"{locate(labels, int(unnamed.argmax()))} has no {columns.id!r}")
    group, ids = pd.factorize(labels.astype(object) if is_text(labels) else labels, sort=True)
    return group, [unescape_formula(name) if is_from_file else name for name in ids.tolist()]


def _check_same_grid(fitted: Calendar, times: pd.Index) -> Calendar:
    if isinstance(times, pd.DatetimeIndex) == (fitted.kind == "number"):
        wanted = "an integer index or no time" if fitted.kind == "number" else "timestamps"
        raise JaxcastError(f"the model was fitted on rows with {wanted}, unlike these")
    if getattr(times, "tz", None) is not None and fitted.zone is None:
        raise JaxcastError("these times have a zone, and the model was fitted on times without")
    if times.nunique() > 3:
        found, expected = find_calendar(times).describe_step(), fitted.describe_step()
        # A few rows of daily data may happen to have, or to lack, a weekend.
        if found != expected and {found, expected} != {"1 day", "1 business day"}:
            raise JaxcastError(f"found a step of {found}, and the model was fitted on {expected}")
    return fitted
