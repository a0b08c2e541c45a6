"""A table as named series on one calendar grid."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from jaxcast.data.dataset import Track
from jaxcast.data.tables.calendar import Calendar
from jaxcast.data.tables.columns import assign_columns, listing
from jaxcast.data.tables.layout import Layout
from jaxcast.data.tables.rows import read_rows
from jaxcast.errors import JaxcastError

MAX_VALUES = 100_000_000
MAX_STEPS_PER_ROW = 50
"""A grid that is emptier than this comes from a mistyped time or from irregular events."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Panel:
    """Each series is a track of one channel, in ticks and in the user's units."""

    series: dict[Any, Track]
    calendar: Calendar
    owners: dict[Any, Any]
    """The id of the rows that each series came from; None in wide data."""
    has_times: bool
    layout: Layout
    """With the id and target columns of long data named, so that later rows are read alike."""

    def tracks(self, names: Sequence[Any]) -> list[Track]:
        """On the wall clock, each with its place in `names` as its channel id."""
        ids = {name: number for number, name in enumerate(names)}
        return [replace(self._on_clock(t), first_channel=ids[n]) for n, t in self.series.items()]

    def _on_clock(self, track: Track) -> Track:
        """The hour that spring skips becomes a gap, and autumn's repeat is left out."""
        if not (self.calendar.slack and track.steps):
            return replace(track, start=int(self.calendar.clock([track.start])[0]))
        covered = (
            track.steps if track.covariates is None else max(len(track.covariates), track.steps)
        )
        clock = self.calendar.clock(track.start + np.arange(covered))
        # The first tick at or after each step of the clock, from the first step on.
        steps = np.arange(clock[0], clock.max() + 1)
        source = np.searchsorted(np.maximum.accumulate(clock), steps)
        kept = source[: clock[: track.steps].max() - clock[0] + 1]
        values = np.where(clock[kept] == steps[: len(kept)], track.values[:, kept], np.nan)
        covariates = track.covariates
        if covariates is not None:
            covariates = covariates[source[source < len(covariates)]]
        return replace(track, values=values, start=int(clock[0]), covariates=covariates)


def make_panel(table: pd.DataFrame, layout: Layout, fitted: Calendar | None = None) -> Panel:
    """Rows that are new to a fitted model go on its calendar; others get their own."""
    if table.size > MAX_VALUES:
        raise JaxcastError(f"the table has {table.size:,} cells, and the limit is {MAX_VALUES:,}")
    columns = assign_columns(table, layout)
    rows = read_rows(columns, layout, fitted)
    width = len(columns.targets)
    groups = rows.slices()
    _check_spans([rows.ticks[group] for group in groups], rows.calendar, rows.values.shape[1])

    series: dict[Any, Track] = {}
    owners: dict[Any, Any] = {}
    absent: list[tuple[int, int]] = []
    for identifier, group in zip(rows.ids, groups, strict=True):
        start = int(rows.ticks[group][0])
        steps = rows.ticks[group] - start
        grid = np.full((rows.values.shape[1], steps[-1] + 1), np.nan)
        grid[:, steps] = rows.values[group].T
        if len(steps) < grid.shape[1]:
            first = int((steps != np.arange(len(steps))).argmax())
            absent.append((start + first, grid.shape[1] - len(steps)))
        seen = np.isfinite(grid[:width])
        # With covariates, the rows after the last target value are the future, not a gap.
        stop = grid.shape[1] - (np.flip(seen.any(axis=0)).argmax() if columns.known else 0)
        for number, target in enumerate(columns.targets):
            name = (
                target
                if columns.id is None
                else identifier
                if width == 1
                else f"{identifier}/{target}"
            )
            if not seen[number].any():
                logger.warning("skipped %r, which has no values", name)
                continue
            track = Track(grid[number : number + 1, :stop], start)
            track = replace(track, covariates=grid[width:].T if columns.known else None)
            series[name] = track.since(start + int(seen[number].argmax()))
            owners[name] = identifier
    if not series:
        raise JaxcastError(f"there are no values in {listing(columns.targets)}")
    _report_gaps(series, absent, rows.calendar)
    ended = [repr(name) for name, track in series.items() if np.isnan(track.values[0, -2:]).all()]
    if width > 1 and not columns.known and 0 < len(ended) < len(series):
        logger.warning(
            "the last rows are empty for %s, and forecasts begin after them; if the other columns "
            "are known in advance, name those with --known",
            listing(ended),
        )
    if columns.id is not None:
        layout = replace(layout, id=str(columns.id), target=tuple(map(str, columns.targets)))
    return Panel(series, rows.calendar, owners, columns.time is not None, layout)


def _check_spans(ticks: list[np.ndarray], calendar: Calendar, width: int) -> None:
    """Before any grid is built, so that one mistyped year costs nothing."""
    for own in (own for own in ticks if len(own) > 10):
        gaps, span = np.diff(own), own[-1] - own[0]
        widest = int(gaps.argmax())
        is_stray = min(widest + 1, len(gaps) - widest) <= 3 and gaps[widest] > min(span / 2, 300)
        if is_stray or span > MAX_STEPS_PER_ROW * len(own):
            before, after = calendar.times(own[widest : widest + 2])
            raise JaxcastError(
                f"{len(own):,} rows span {span + 1:,} steps of {calendar.describe_step()}, with "
                f"nothing between {before} and {after}; correct the time or remove the stray rows"
            )
    steps = sum(int(own[-1] - own[0]) + 1 for own in ticks)
    if steps * width > MAX_VALUES or steps > MAX_STEPS_PER_ROW * sum(map(len, ticks)):
        raise JaxcastError(
            f"the rows span {steps:,} steps of {calendar.describe_step()}; the limits are "
            f"{MAX_VALUES:,} values, and {MAX_STEPS_PER_ROW} steps for each row"
        )


def _report_gaps(
    series: dict[Any, Track], absent: list[tuple[int, int]], calendar: Calendar
) -> None:
    rowless = sum(count for _, count in absent)
    if absent:
        logger.warning("%d steps are missing, first at %s", rowless, calendar.time(min(absent)[0]))
    if 5 * rowless > sum(track.steps for track in series.values()):
        logger.warning("a step without a row counts as unknown; if it means none, add a row of 0")
    gaps = {name: int(np.isnan(track.values).sum()) for name, track in series.items()}
    counts = [f"{count} missing in {name!r}" for name, count in gaps.items() if count]
    if counts and set(gaps.values()) != {rowless} and sum(gaps.values()) != rowless:
        logger.warning("%s; gaps are neither trained on nor scored", listing(counts))
