"""A table's cells as numbers, each with its series and its tick."""

import logging
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from jaxcast.data.calendar import Calendar
from jaxcast.data.grids import OpenTimes
from jaxcast.errors import counted, listing
from jaxcast.tables.cells import has_column
from jaxcast.tables.cleaning import drop_codes, drop_infinite, merge_duplicates
from jaxcast.tables.columns import Columns, assign_columns
from jaxcast.tables.covariates import learn_covariate, read_flags
from jaxcast.tables.layout import Covariate, Habits, Layout
from jaxcast.tables.names import Ids, read_ids, read_labels
from jaxcast.tables.numbers import Numbers
from jaxcast.tables.spacing import off_grid, to_ticks
from jaxcast.tables.timestamps import Times
from jaxcast.tables.zones import follow_offsets, place_in_zone

_MOST_CLOSED_ROWS = 0.25
"""With a larger share of rows at closed times, the opening hours have changed."""
_EVENT_SHARE = 0.1
"""Summed rows are a list of events, such as orders, if this share of them repeats a time."""

logger = logging.getLogger(__name__)


class Earlier(NamedTuple):
    """What new rows must agree with."""

    calendar: Calendar
    habits: Habits


@dataclass(frozen=True)
class Rows:
    """A table's numbers, sorted by id and time, with one row for each pair."""

    columns: Columns
    ids: Ids
    """Its labels are those of the id columns, and then of the static covariates."""
    ticks: Int[np.ndarray, " row"]
    values: Float[np.ndarray, "row target"]
    covariates: Float[np.ndarray, "row covariate"]
    calendar: Calendar
    habits: Habits
    are_events: bool


def read_rows(
    table: pd.DataFrame, layout: Layout, earlier: Earlier | None, has_targets: bool = True
) -> Rows:
    """On a calendar of their own or, if they are new rows for a model, as `earlier` ones were."""
    columns = _columns(table, layout, earlier, has_targets)
    columns.log()
    table, habits = columns.table, earlier.habits if earlier else Habits()
    ids = read_ids(table, columns.ids, columns.times.in_order() if columns.times else None)
    times, calendar = _place(columns.times, ids.group, layout, earlier, has_targets)

    numbers = Numbers(table, layout.decimal, layout.missing, habits.decimal)
    values = np.zeros((len(table), len(columns.targets)))
    for place, name in enumerate(columns.targets):
        cells = drop_infinite(numbers.read(name), name, times)
        # New rows may be too few to tell a code by; their whole history decides later.
        values[:, place] = cells if earlier else drop_codes(cells, name)
    if earlier is None:
        is_past = np.asarray(~np.isnan(values).all(axis=1))
        known = tuple(learn_covariate(numbers, n, ids.group, is_past) for n in columns.known)
        form = columns.times.form if columns.times else None
        has_offsets = bool(columns.times and _has_own_offsets(columns.times))
        habits = Habits(tuple(map(str, columns.time)), form, has_offsets, numbers.mark(), known)
    blocks = [
        _read_covariate(numbers, name, covariate, times)
        for name, covariate in zip(columns.known, habits.covariates, strict=True)
    ]
    ids = ids._replace(labels=ids.labels | _static_labels(columns, habits, ids.group))

    kept = np.flatnonzero(_is_open(calendar, times, ids.group))
    ticks = to_ticks(calendar, times[kept])
    order = np.lexsort((ticks, ids.group[kept]))
    names = [*columns.targets, *(c.name for c in habits.covariates for _ in range(c.width))]
    group, ticks, merged = merge_duplicates(
        ids.group[kept][order], ticks[order], np.hstack([values, *blocks])[kept[order]],
        layout.duplicates, names, len(columns.targets), calendar,
    )  # fmt: skip
    are_events = layout.duplicates == "sum" and len(ticks) < (1 - _EVENT_SHARE) * len(kept)
    values, covariates = np.split(merged, [len(columns.targets)], axis=1)
    return Rows(
        columns, ids._replace(group=group), ticks, values, covariates, calendar, habits, are_events
    )


def _columns(
    table: pd.DataFrame, layout: Layout, earlier: Earlier | None, has_targets: bool
) -> Columns:
    if earlier is None:
        return assign_columns(table, layout)
    calendar, habits = earlier
    if not layout.time and all(has_column(table, name) for name in habits.time_columns):
        layout = replace(layout, time=habits.time_columns)
    static = [c.name for c in habits.covariates if c.is_static and not has_column(table, c.name)]
    table = table.assign(**dict.fromkeys(static, np.nan))
    return assign_columns(table, layout, habits.date_form, calendar.grid.step, has_targets)


def _place(
    times: Times | None,
    group: np.ndarray,
    layout: Layout,
    earlier: Earlier | None,
    has_targets: bool,
) -> tuple[pd.Index, Calendar]:
    fitted = earlier.calendar if earlier else None
    if times is None:
        numbered = Times(pd.Index(pd.Series(group).groupby(group).cumcount()))
        # Future rows without times simply follow the history, whatever its calendar.
        return place_in_zone(numbered, None, group, fitted if has_targets else None)
    follows = earlier is None or (earlier.habits.has_offsets and _has_own_offsets(times))
    if times.offsets is not None and follows and not layout.timezone:
        return follow_offsets(times, fitted)
    return place_in_zone(times, layout.timezone or (fitted and fitted.zone), group, fitted)


def _has_own_offsets(times: Times) -> bool:
    """An offset says what the wall clock showed, which "UTC" or "Z" does not."""
    return times.offsets is not None and not times.is_utc


def _read_covariate(
    numbers: Numbers, name: object, covariate: Covariate, times: pd.Index
) -> Float[np.ndarray, "row column"]:
    if covariate.categories:
        return read_flags(numbers, name, covariate)
    return drop_codes(drop_infinite(numbers.read(name), name, times), name)[:, None]


def _static_labels(columns: Columns, habits: Habits, group: np.ndarray) -> dict[str, pd.Index]:
    labels = {}
    for name, covariate in zip(columns.known, habits.covariates, strict=True):
        if covariate.is_static and columns.ids and name not in columns.ids:
            codes, spellings = read_labels(columns.table[name])
            by_series = pd.Series(codes).groupby(group).max()
            with_blank = np.array([*spellings, None], object)  # A blank's code is -1.
            labels[covariate.name] = pd.Index(with_blank[np.asarray(by_series)]).infer_objects()
    return labels


def _is_open(calendar: Calendar, times: pd.Index, group: np.ndarray) -> np.ndarray:
    """A few rows at closed times are left out. More, or a whole series, are refused later."""
    is_closed = off_grid(calendar, times) & isinstance(calendar.grid, OpenTimes)
    if not is_closed.any() or is_closed.mean() > _MOST_CLOSED_ROWS:
        return np.ones(len(times), bool)
    is_closed &= np.bincount(group, ~is_closed)[group] > 0
    logger.warning(
        "left out %s at times that are otherwise closed: %s",
        counted(is_closed.sum(), "row"),
        listing(list(times[is_closed].unique())),
    )
    return ~is_closed
