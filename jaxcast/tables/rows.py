"""A table's cells as numbers, each with its series and its tick."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jaxcast.data.calendar import Calendar
from jaxcast.errors import JaxcastError
from jaxcast.tables.cleaning import drop_codes, drop_infinite, merge_duplicates
from jaxcast.tables.columns import Columns
from jaxcast.tables.layout import Layout
from jaxcast.tables.numbers import Numbers, is_text
from jaxcast.tables.reading import locate
from jaxcast.tables.spacing import find_calendar, fullness, to_ticks
from jaxcast.tables.timestamps import parse_times, put_in_zone
from jaxcast.tables.writing import unescape_formula

_FEWEST_TIMES, _FULL_GRID = 4, 0.9


@dataclass(frozen=True)
class Rows:
    """A table's numbers, sorted by series and time, with one row for each pair."""

    ids: list[Any]
    group: np.ndarray
    ticks: np.ndarray
    values: np.ndarray
    """The targets, then the covariates."""
    calendar: Calendar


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
    cells = {name: drop_infinite(numbers.read(name), name, times) for name in names}
    # New rows of a target may be too few to tell a code by; its whole history decides later.
    for name in names if fitted is None else columns.known:
        cells[name] = drop_codes(cells[name], name)
    values = np.stack([*cells.values()], axis=1)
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
    if labels.dtype.kind == "f" and (labels % 1 == 0).all():
        labels = labels.astype(np.int64)  # A merge or a blank turns whole ids into floats.
    elif pd.api.types.infer_dtype(labels).startswith("mixed"):
        labels = labels.astype(str)
    group, ids = pd.factorize(labels.astype(object) if is_text(labels) else labels, sort=True)
    return group, [unescape_formula(name) if is_from_file else name for name in ids.tolist()]


def _check_same_grid(fitted: Calendar, times: pd.Index) -> Calendar:
    if isinstance(times, pd.DatetimeIndex) == (fitted.kind == "number"):
        wanted = "an integer index or no time" if fitted.kind == "number" else "timestamps"
        raise JaxcastError(f"the model was fitted on rows with {wanted}, unlike these")
    if getattr(times, "tz", None) is not None and fitted.zone is None:
        raise JaxcastError("these times have a zone, and the model was fitted on times without")
    # Rows with gaps between them can look like a coarser grid, but hardly like a full one.
    if times.nunique() > _FEWEST_TIMES and fullness(times) > _FULL_GRID:
        found, expected = find_calendar(times).describe_step(), fitted.describe_step()
        # A few rows of daily data may happen to have, or to lack, a weekend.
        if found != expected and {found, expected} != {"1 day", "1 business day"}:
            raise JaxcastError(f"found a step of {found}, and the model was fitted on {expected}")
    return fitted
