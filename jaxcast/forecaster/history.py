"""The rows that a fitted forecaster forecasts from: its stored history, joined with new ones."""

import logging
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from jaxcast.data.panel import Origins, Panel
from jaxcast.errors import JaxcastError, listing
from jaxcast.tables.layout import Layout
from jaxcast.tables.panel import MAX_VALUES, Reading, read_panel

_GAP_HORIZONS = 10
_MATCHED_VALUES, _FEWEST_MATCHED_VALUES = 32, 8

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class History(Reading):
    """Every row that was given. It is the same however those were divided among updates."""

    horizon: int
    fitted_series: int
    """The series of the fit come first. Those that joined later follow, sorted by name."""

    @classmethod
    def read(cls, table: pd.DataFrame, layout: Layout, horizon: int) -> Self:
        reading = read_panel(table, layout)
        history = cls(**vars(reading), horizon=horizon, fitted_series=len(reading.panel))
        if left_out := history._blank_rows().max():
            logger.warning("left out %d rows without values at the end", left_out)
        return history._without_blank_end()

    @property
    def longest_silence(self) -> int:
        """After more blank rows than this, a series has nothing to be forecast from."""
        return max(2 * self.horizon, self.panel.calendar.usual_period, 4)

    def origins(self) -> Origins:
        """The ends of the series that have recent values."""
        self.require_recent_values()
        if self._is_stale.any():
            logger.warning("skipped for lack of recent values: %s", self._describe_stale())
        return self.panel.latest.take(~self._is_stale)

    def require_recent_values(self) -> None:
        if self._is_stale.all():
            raise JaxcastError(f"there are no recent values of {self._describe_stale()}")

    def read_new(self, table: pd.DataFrame, layout: Layout, has_cycle: bool) -> Reading:
        """New rows, on this history's calendar. Without times, they are placed by their values."""
        layout = replace(
            layout, id=layout.id or self.layout.id, target=layout.target or self.layout.target
        )
        new = read_panel(table, layout, self.panel.calendar)
        if (new.panel.positions_in(self.panel.keys) < 0).all() and new.layout.id is None:
            raise JaxcastError(
                f"the model knows {listing([*self.panel.names])}, not {listing([*new.panel.names])}"
            )
        if new.has_times:
            return new
        starts = _starts_by_values(self.panel, new.panel, has_cycle or self.has_times)
        return replace(
            new, panel=replace(new.panel, starts=starts, stops=starts + new.panel.lengths)
        )

    def joined(self, new: Reading) -> Self:
        """With the rows of `new`. Where both have a value, the new one counts."""
        old, rows = self.panel, new.panel
        _refuse_long_gaps(old, rows, self.horizon)
        has_values = rows.first_seen < rows.stops
        is_added = (rows.positions_in(old.keys) < 0) & has_values
        names, owners = (
            old.names.append(rows.names[is_added]),
            self.owners.append(new.owners[is_added]),
        )
        later = self.fitted_series + names[self.fitted_series :].astype(str).argsort()
        order = np.append(np.arange(self.fitted_series), later)
        keys = names[order].astype(str)

        never = np.iinfo(np.int64).max
        starts, ends = np.full(len(keys), never), np.full(len(keys), -never)
        for part in (old, rows):
            series = part.positions_in(keys)
            firsts = np.where(part.first_seen < part.stops, part.first_seen, never)
            np.minimum.at(starts, series[series >= 0], firsts[series >= 0])
            np.maximum.at(ends, series[series >= 0], part.ends[series >= 0])
        if (cells := (ends - starts).sum() * (1 + old.covariates.shape[1])) > MAX_VALUES:
            raise JaxcastError(
                f"the history would have {cells:,} values; the limit is {MAX_VALUES:,}"
            )

        panel = Panel.blank(names[order], old.calendar, starts, ends, old.covariates.shape[1])
        for part in (old, rows):
            _write(panel, part)
        return replace(self, panel=panel, owners=owners[order])._without_blank_end()

    def for_forecasts_from(self, new: Reading, needed: int) -> Self:
        """The series in `new`, each with the history that its rows continue or repeat.

        Rows that do neither stand alone, and there must be `needed` of them.
        """
        old, rows = self.panel, new.panel
        if (is_absent := old.positions_in(rows.keys) < 0).any():
            logger.warning("there are no rows for %s, so no forecast", old.describe(is_absent))
        series = rows.positions_in(old.keys)
        is_known, stops = series >= 0, old.stops[series]
        longest_gap = self.longest_silence
        is_continued = is_known & (rows.starts <= stops + longest_gap) & (rows.ends >= stops)
        is_continued &= (rows.starts <= stops) | new.has_times
        is_short = (
            is_known & ~is_continued & (rows.lengths < np.minimum(needed, old.lengths[series]))
        )
        for number in np.flatnonzero(is_short)[:1]:
            raise JaxcastError(
                f"{rows.names[number]!r} has {rows.lengths[number]} rows, and a forecast needs "
                f"{min(needed, old.lengths[series[number]])}, or rows that continue the model's "
                f"history from {old.calendar.time(stops[number])}"
            )

        stored = old.values_at(series[rows.row_series], rows.row_steps)
        is_repeated = rows.reduce(np.logical_or, stored == rows.values)
        is_repeated &= ~rows.reduce(np.logical_or, np.abs(stored - rows.values) > 0)
        kept = np.flatnonzero(is_known)[np.argsort(series[is_known])]
        series, is_linked = series[kept], (is_continued | is_repeated)[kept]
        starts = np.where(is_linked, old.starts[series], rows.starts[kept])
        ahead = int((old.ends - old.stops).max())
        part = old.cut(series, starts, np.where(is_linked, rows.ends[kept], starts), ahead)
        return replace(
            self, panel=part, owners=self.owners[series], fitted_series=len(series)
        ).joined(new)

    @property
    def _is_stale(self) -> np.ndarray:
        return self.panel.stops - self.panel.last_seen - 1 > self.longest_silence

    def _describe_stale(self) -> str:
        panel, is_stale = self.panel, self._is_stale
        times = panel.calendar.times(panel.last_seen[is_stale])
        named = zip(panel.names[is_stale], times, strict=True)
        return listing([f"{name!r}, last read at {time}" for name, time in named])

    def _blank_rows(self) -> np.ndarray:
        """Last rows in which no target has a value are times filled in ahead, and not the past."""
        blank = self.panel.stops - self.last_rows() - 1
        has_future = self.panel.covariates.shape[1] > 0
        return np.where(has_future | (blank <= self.longest_silence), blank, 0)

    def _without_blank_end(self) -> Self:
        return replace(self, panel=replace(self.panel, stops=self.panel.stops - self._blank_rows()))


def _write(panel: Panel, part: Panel) -> None:
    """Copy the values and covariates of `part` into their places in `panel`."""
    series = part.positions_in(panel.keys)[part.row_series]
    places = np.where(series >= 0, panel.rows_at(np.maximum(series, 0), part.row_steps), -1)
    pairs = zip([panel.values, *panel.covariates.T], [part.values, *part.covariates.T], strict=True)
    for column, cells in pairs:
        is_copied = (places >= 0) & ~np.isnan(cells)
        column[places[is_copied]] = cells[is_copied]


def _refuse_long_gaps(old: Panel, new: Panel, horizon: int) -> None:
    """A gap longer than both the history and ten horizons comes from a mistyped time."""
    is_seen = ~np.isnan(new.values) | ~np.isnan(new.covariates).all(axis=1)
    is_seen[new.offsets[1:] - 1] = True
    if not (len(old) and old.lengths.any()):
        return
    # A new series is measured against the panel as a whole.
    known = new.positions_in(old.keys)
    starts = np.where(known >= 0, old.starts[known], old.starts.min())
    ends = np.where(known >= 0, old.ends[known], old.ends.max())
    series, steps = new.row_series[is_seen], new.row_steps[is_seen]
    starts, ends = starts[series], ends[series]

    is_first = np.append(True, np.diff(series) != 0)
    before = np.where(is_first, ends - 1, np.maximum(np.roll(steps, 1), ends - 1))
    is_late = steps - before - 1 > np.maximum(before + 1 - starts, _GAP_HORIZONS * horizon)
    is_last = np.roll(is_first, -1)
    after = np.where(is_last, starts, np.minimum(np.roll(steps, -1), starts))
    is_early = after - steps - 1 > np.maximum(ends - after, _GAP_HORIZONS * horizon)
    is_refused = (is_late | (is_early & (known[series] >= 0))) & (ends > starts)
    for row in np.flatnonzero(is_refused)[:1]:
        edges = (before[row], steps[row]) if is_late[row] else (steps[row], after[row])
        first, last = old.calendar.times(edges)
        raise JaxcastError(
            f"{new.names[series[row]]!r} has nothing between {first} and {last}, which is longer "
            "than its history and than ten horizons; correct the time, or fit a new model"
        )


def _starts_by_values(old: Panel, new: Panel, phase_matters: bool) -> np.ndarray:
    """Rows without times can only be placed by finding their first values in the history."""
    starts = new.starts.copy()
    tracks = old.tracks()
    for number, (known, track) in enumerate(
        zip(new.positions_in(old.keys), new.tracks(), strict=True)
    ):
        if known < 0:
            continue
        found = _find(track.values[0], tracks[known].values[0])
        if found is None and phase_matters:
            raise JaxcastError(
                "these rows have no times and do not overlap the model's history, so their place "
                "in the cycle is unknown; add a time or index column, or begin with "
                f"{_FEWEST_MATCHED_VALUES} rows it has seen"
            )
        # Apart from the history, if they do not overlap it, as they may not continue it.
        starts[number] = old.stops[known] + 1 if found is None else old.starts[known] + found
    return starts


def _find(values: np.ndarray, history: np.ndarray) -> int | None:
    """Where `values` begin in `history`."""
    head = values[: min(_MATCHED_VALUES, len(history))]
    starts = np.flatnonzero(np.isclose(history, head[0], rtol=1e-12, atol=0))
    for start in starts[starts <= len(history) - min(len(head), _FEWEST_MATCHED_VALUES)]:
        overlap = history[start : start + len(head)]
        if np.allclose(overlap, head[: len(overlap)], rtol=1e-12, atol=0, equal_nan=True):
            return int(start)
    return None
