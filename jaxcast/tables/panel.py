"""A table as named series on one calendar grid."""

import logging
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np
import pandas as pd

from jaxcast.data.panel import Panel
from jaxcast.errors import JaxcastError, listing
from jaxcast.tables.columns import Columns
from jaxcast.tables.layout import Habits, Layout
from jaxcast.tables.names import join_name
from jaxcast.tables.rows import Earlier, Rows, read_rows

TARGET = "target column"
MAX_VALUES = 100_000_000
MAX_STEPS_PER_ROW = 50
"""A grid that is emptier than this comes from a mistyped time or from irregular events."""
_STRAY_ROWS, _STRAY_GAP, _FEWEST_ROWS_FOR_STRAYS = 3, 300, 11

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Reading:
    """A table's series, in ticks, and how the table held them."""

    panel: Panel
    owners: pd.Index
    """The id of the rows that each series came from; None in wide data."""
    labels: dict[str, pd.Index]
    """Of each series: its id columns, its static covariates, and its target if ids have several."""
    has_times: bool
    habits: Habits
    layout: Layout
    """With the id and target columns of long data named, so that later rows are read alike."""

    def last_rows(self) -> np.ndarray:
        """For each series, the last step at which any target of its id has a value."""
        panel = self.panel
        seen = np.where(panel.last_seen >= panel.starts, panel.last_seen, np.iinfo(np.int64).min)
        owners = pd.factorize(self.owners, use_na_sentinel=False)[0]
        latest = pd.Series(seen).groupby(owners).transform("max").to_numpy()
        return np.clip(latest, panel.starts - 1, panel.ends - 1)

    def with_series(self, panel: Panel, which: np.ndarray) -> Self:
        """With a panel of some of its series, which were at the positions `which`."""
        labels = {name: column[which] for name, column in self.labels.items()}
        return replace(self, panel=panel, owners=self.owners[which], labels=labels)


def read_panel(table: pd.DataFrame, layout: Layout, earlier: Earlier | None = None) -> Reading:
    """A table on a calendar of its own or, if it has new rows for a model, on the `earlier` one.

    New rows are taken as they come: they may be few, far apart or blank.
    """
    if table.size > MAX_VALUES:
        raise JaxcastError(f"the table has {table.size:,} cells, and the limit is {MAX_VALUES:,}")
    rows = read_rows(table, layout, earlier)
    columns, group, is_new = rows.columns, rows.ids.group, earlier is not None
    if rows.are_events and not (layout.absent or is_new):
        layout = replace(layout, absent="zero")
    borders = np.searchsorted(group, np.arange(len(rows.ids.names) + 1))
    starts, ends = rows.ticks[borders[:-1]], rows.ticks[borders[1:] - 1] + 1
    if not is_new:
        _refuse_stray_rows(rows, borders, layout.absent == "zero")
    _check_size(rows, int((ends - starts).sum()), may_be_empty=is_new or layout.absent == "zero")

    width = len(columns.targets)
    panel = Panel.blank(
        _names(rows), rows.calendar, starts.repeat(width), ends.repeat(width),
        rows.covariates.shape[1],
    )  # fmt: skip
    places = panel.rows_at(width * group[:, None] + np.arange(width), rows.ticks[:, None])
    panel.values[places] = rows.values
    panel.covariates[places] = rows.covariates[:, None]

    labels = {name: column.repeat(width) for name, column in rows.ids.labels.items()}
    if columns.ids:
        targets = tuple(map(str, columns.targets))
        layout = replace(layout, id=tuple(map(str, columns.ids)), target=targets)
        labels |= {TARGET: pd.Index(np.tile(targets, len(starts)))} if width > 1 else {}
    owners = rows.ids.names.astype(object).repeat(width)
    reading = Reading(panel, owners, labels, bool(columns.time), rows.habits, layout)
    if columns.known:  # The rows after the last target value are then the future, and not a gap.
        reading = replace(reading, panel=replace(panel, stops=reading.last_rows() + 1))
    if not is_new:
        reading = _from_first_values(reading, columns)
    if layout.absent == "zero":
        logger.info("a step without a value counts as 0; --absent unknown makes it a gap")
        return reading if is_new else replace(reading, panel=with_zeros(reading.panel))
    _report_gaps(reading.panel, rows)
    if width > 1 and not columns.known and not is_new:
        _point_out_empty_ends(reading.panel)
    return reading


def with_zeros(panel: Panel) -> Panel:
    """Every series runs on to the last value of any, with 0 for each step that has none."""
    stops = np.full(len(panel), panel.last_seen.max() + 1)
    ends = np.maximum(panel.ends, stops)
    if (cells := (ends - panel.starts).sum() * (1 + panel.covariates.shape[1])) > MAX_VALUES:
        raise JaxcastError(
            f"with its zeros, the table has {cells:,} values; the limit is {MAX_VALUES:,}"
        )
    longer = panel.extended(ends)
    is_past = longer.row_steps < stops[longer.row_series]
    values = np.where(is_past & np.isnan(longer.values), 0, longer.values)
    return replace(longer, stops=stops, values=values)


def _names(rows: Rows) -> pd.Index:
    ids, targets = rows.ids.names, rows.columns.targets
    if not rows.columns.ids or len(targets) == 1:
        return ids if rows.columns.ids else pd.Index(targets)
    # Only a target that ends in the name of another could make two names the same.
    endings = tuple(f"/{target}" for target in targets)
    if any(str(target).endswith(endings) for target in targets):
        return pd.Index([join_name(pair) for pair in product(ids, targets)])
    return pd.Index([f"{owner}/{target}" for owner, target in product(ids, targets)])


def _from_first_values(reading: Reading, columns: Columns) -> Reading:
    """No history is invented before a series begins."""
    panel = reading.panel
    has_values = panel.first_seen < panel.stops
    if not has_values.any():
        raise JaxcastError(f"there are no values in {listing(columns.targets)}")
    if not has_values.all():
        logger.warning("skipped %s, which has no values", panel.describe(~has_values))
    kept = np.flatnonzero(has_values)
    ahead = int((panel.ends - panel.stops).max())
    panel = panel.cut(kept, panel.first_seen[kept], panel.stops[kept], ahead)
    return reading.with_series(panel, kept)


def _refuse_stray_rows(rows: Rows, borders: np.ndarray, as_one: bool) -> None:
    """Before any grid is built, so that one mistyped year costs nothing.

    Events are judged `as_one` series, as an item may well go unsold for long.
    """
    group, ticks = rows.ids.group, rows.ticks
    if as_one:
        ticks = np.unique(ticks)
        group, borders = np.zeros_like(ticks), np.array([0, len(ticks)])
    gaps = np.where(np.diff(group) == 0, np.diff(ticks), 0)
    wide = np.flatnonzero(gaps > 1)
    first, stop = borders[group[wide]], borders[group[wide] + 1]
    count, span = stop - first, ticks[stop - 1] - ticks[first]
    is_near_an_end = np.minimum(wide + 1 - first, stop - wide - 1) <= _STRAY_ROWS
    is_stray = is_near_an_end & (gaps[wide] > np.minimum(span / 2, _STRAY_GAP))
    is_refused = (is_stray | (span > MAX_STEPS_PER_ROW * count)) & (
        count >= _FEWEST_ROWS_FOR_STRAYS
    )
    if is_refused.any():
        worst = int(np.argmax(gaps[wide] * is_refused))
        before, after = rows.calendar.times(ticks[wide[worst] : wide[worst] + 2])
        raise JaxcastError(
            f"{count[worst]:,} rows span {span[worst] + 1:,} steps of "
            f"{rows.calendar.describe_step()}, with nothing between {before} and {after}; "
            "correct the time or remove the stray rows"
        )


def _check_size(rows: Rows, steps: int, may_be_empty: bool) -> None:
    is_too_empty = steps > MAX_STEPS_PER_ROW * len(rows.ticks) and not may_be_empty
    if steps * (rows.values.shape[1] + rows.covariates.shape[1]) > MAX_VALUES or is_too_empty:
        raise JaxcastError(
            f"the rows span {steps:,} steps of {rows.calendar.describe_step()}; the limits are "
            f"{MAX_VALUES:,} values, and {MAX_STEPS_PER_ROW} steps for each row"
        )


def _report_gaps(panel: Panel, rows: Rows) -> None:
    skipped = np.where(np.diff(rows.ids.group) == 0, np.diff(rows.ticks) - 1, 0)
    if rowless := int(skipped.sum()):
        first = rows.ticks[:-1][skipped > 0].min() + 1
        logger.warning("%d steps are missing, first at %s", rowless, panel.calendar.time(first))
    if 5 * rowless > panel.lengths.sum():
        logger.warning(
            "a step without a row counts as unknown; if it means none, give --absent zero"
        )
    gaps = panel.lengths - panel.reduce(np.add, ~np.isnan(panel.values))
    if gaps.any() and (gaps != rowless).any() and gaps.sum() != rowless:
        named = zip(gaps[gaps > 0], panel.names[gaps > 0].tolist(), strict=True)
        counts = [f"{count} missing in {name!r}" for count, name in named]
        logger.warning("%s; gaps are neither trained on nor scored", listing(counts))


def _point_out_empty_ends(panel: Panel) -> None:
    has_ended = panel.last_seen < panel.stops - 2
    if has_ended.any() and not has_ended.all():
        logger.warning(
            "the last rows are empty for %s, and forecasts begin after them; if the other columns "
            "are known in advance, name those with --known",
            panel.describe(has_ended),
        )
