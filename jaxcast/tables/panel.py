"""A table as named series on one calendar grid."""

import logging
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from jaxcast.data.calendar import Calendar
from jaxcast.data.panel import Panel
from jaxcast.errors import JaxcastError, listing
from jaxcast.tables.columns import Columns, assign_columns
from jaxcast.tables.layout import Layout
from jaxcast.tables.rows import Rows, read_rows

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
    has_times: bool
    time_column: str | None
    """Its name, as a single new row of plain numbers would not show which it is."""
    layout: Layout
    """With the id and target columns of long data named, so that later rows are read alike."""

    def last_rows(self) -> np.ndarray:
        """For each series, the last step at which any target of its id has a value."""
        panel = self.panel
        seen = np.where(panel.last_seen >= panel.starts, panel.last_seen, np.iinfo(np.int64).min)
        owners = pd.factorize(self.owners, use_na_sentinel=False)[0]
        latest = pd.Series(seen).groupby(owners).transform("max").to_numpy()
        return np.clip(latest, panel.starts - 1, panel.ends - 1)


def read_panel(table: pd.DataFrame, layout: Layout, fitted: Calendar | None = None) -> Reading:
    """A table on a calendar of its own or, if it has new rows for a model, on the `fitted` one.

    New rows are taken as they come: they may be few, far apart or blank.
    """
    if table.size > MAX_VALUES:
        raise JaxcastError(f"the table has {table.size:,} cells, and the limit is {MAX_VALUES:,}")
    columns = assign_columns(table, layout)
    rows = read_rows(columns, layout, fitted)
    borders = np.searchsorted(rows.group, np.arange(len(rows.ids) + 1))
    starts, ends = rows.ticks[borders[:-1]], rows.ticks[borders[1:] - 1] + 1
    if fitted is None:
        _refuse_stray_rows(rows, borders)
    _check_size(rows, int((ends - starts).sum()), is_new=fitted is not None)

    width = len(columns.targets)
    panel = Panel.blank(
        _names(columns, rows), rows.calendar, starts.repeat(width), ends.repeat(width),
        len(columns.known),
    )  # fmt: skip
    places = panel.rows_at(width * rows.group[:, None] + np.arange(width), rows.ticks[:, None])
    panel.values[places] = rows.values[:, :width]
    panel.covariates[places] = rows.values[:, None, width:]

    if columns.id is not None:
        layout = replace(layout, id=str(columns.id), target=tuple(map(str, columns.targets)))
    owners = pd.Index(rows.ids, dtype=object).repeat(width)
    time_column = None if columns.time is None else str(columns.time.name)
    reading = Reading(panel, owners, columns.time is not None, time_column, layout)
    if columns.known:  # The rows after the last target value are then the future, and not a gap.
        reading = replace(reading, panel=replace(panel, stops=reading.last_rows() + 1))
    if fitted is None:
        reading = _from_first_values(reading, columns)
    _report_gaps(reading.panel, rows)
    if width > 1 and not columns.known and fitted is None:
        _point_out_empty_ends(reading.panel)
    return reading


def _names(columns: Columns, rows: Rows) -> pd.Index:
    if columns.id is None:
        return pd.Index(columns.targets)
    if len(columns.targets) == 1:
        return pd.Index(rows.ids)
    return pd.Index([f"{owner}/{target}" for owner in rows.ids for target in columns.targets])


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
    return replace(reading, panel=panel, owners=reading.owners[kept])


def _refuse_stray_rows(rows: Rows, borders: np.ndarray) -> None:
    """Before any grid is built, so that one mistyped year costs nothing."""
    gaps = np.where(np.diff(rows.group) == 0, np.diff(rows.ticks), 0)
    wide = np.flatnonzero(gaps > 1)
    first, stop = borders[rows.group[wide]], borders[rows.group[wide] + 1]
    count, span = stop - first, rows.ticks[stop - 1] - rows.ticks[first]
    is_near_an_end = np.minimum(wide + 1 - first, stop - wide - 1) <= _STRAY_ROWS
    is_stray = is_near_an_end & (gaps[wide] > np.minimum(span / 2, _STRAY_GAP))
    is_refused = (is_stray | (span > MAX_STEPS_PER_ROW * count)) & (
        count >= _FEWEST_ROWS_FOR_STRAYS
    )
    if is_refused.any():
        worst = int(np.argmax(gaps[wide] * is_refused))
        before, after = rows.calendar.times(rows.ticks[wide[worst] : wide[worst] + 2])
        raise JaxcastError(
            f"{count[worst]:,} rows span {span[worst] + 1:,} steps of "
            f"{rows.calendar.describe_step()}, with nothing between {before} and {after}; "
            "correct the time or remove the stray rows"
        )


def _check_size(rows: Rows, steps: int, is_new: bool) -> None:
    is_too_empty = steps > MAX_STEPS_PER_ROW * len(rows.ticks) and not is_new
    if steps * rows.values.shape[1] > MAX_VALUES or is_too_empty:
        raise JaxcastError(
            f"the rows span {steps:,} steps of {rows.calendar.describe_step()}; the limits are "
            f"{MAX_VALUES:,} values, and {MAX_STEPS_PER_ROW} steps for each row"
        )


def _report_gaps(panel: Panel, rows: Rows) -> None:
    skipped = np.where(np.diff(rows.group) == 0, np.diff(rows.ticks) - 1, 0)
    if rowless := int(skipped.sum()):
        first = rows.ticks[:-1][skipped > 0].min() + 1
        logger.warning("%d steps are missing, first at %s", rowless, panel.calendar.time(first))
    if 5 * rowless > panel.lengths.sum():
        logger.warning("a step without a row counts as unknown; if it means none, add a row of 0")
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
