"""The rows that a fitted forecaster forecasts from: its stored history, joined with new ones."""

import logging
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from jaxcast.data.panel import Origins, Panel
from jaxcast.errors import JaxcastError, listing
from jaxcast.forecaster.untimed import starts_by_values
from jaxcast.tables.layout import Layout
from jaxcast.tables.panel import MAX_VALUES, Reading, read_panel

_GAP_HORIZONS = 10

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

    def read_new(
        self, table: pd.DataFrame, layout: Layout, has_cycle: bool, is_update: bool
    ) -> Reading:
        """New rows, on this history's calendar. Without times, they are placed by their values."""
        layout = replace(
            layout, id=layout.id or self.layout.id, target=layout.target or self.layout.target
        )
        if self._has_numeric_time(table):
            layout = replace(layout, time=layout.time or self.time_column)
        new = read_panel(table, layout, self.panel.calendar)
        rows = replace(new.panel, names=_typed_like(self.panel.names, new.panel.names))
        if (rows.positions_in(self.panel.keys) < 0).all() and new.layout.id is None:
            raise JaxcastError(
                f"the model knows {listing([*self.panel.names])}, not {listing([*rows.names])}; "
                "a new column must come beside one of those"
            )
        if not new.has_times:
            starts = starts_by_values(self.panel, rows, has_cycle or self.has_times, is_update)
            rows = replace(rows, starts=starts, stops=starts + rows.lengths)
        return replace(new, panel=rows)

    def _has_numeric_time(self, table: pd.DataFrame) -> bool:
        """Whether `table` has the fitted time column, and that is a count or a year."""
        calendar = self.panel.calendar
        is_numeric = calendar.kind == "number" or calendar.steps_per_year == 1
        return is_numeric and self.time_column in [str(name) for name in table.columns]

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
        if rows.names.dtype != old.names.dtype and is_added.any():
            names = names.astype(str)  # One column holds them all.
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
        has_values = rows.first_seen < rows.stops
        kept, starts, stops = np.zeros((3, 0), int)
        if (is_known := rows.positions_in(old.keys) >= 0).any():
            kept, starts, stops = self._stretches_behind(rows.take(is_known), needed, new.has_times)
        if not (len(kept) or has_values.any()):
            raise JaxcastError(f"there are no values in {listing([*rows.names])}")
        if (is_absent := ~np.isin(np.arange(len(old)), kept)).any():
            logger.warning("there are no rows for %s, so no forecast", old.describe(is_absent))
        part = old.cut(kept, starts, stops, ahead=int((old.ends - old.stops).max()))
        return replace(self, panel=part, owners=self.owners[kept], fitted_series=len(kept)).joined(
            new
        )

    def _stretches_behind(
        self, rows: Panel, needed: int, has_times: bool
    ) -> tuple[np.ndarray, ...]:
        """The stored series that `rows` belong to, and the start and stop of what is used."""
        old = self.panel
        series = rows.positions_in(old.keys)
        stops = old.stops[series]
        longest_gap = self.longest_silence if has_times else 0
        continues = (rows.starts <= stops + longest_gap) & (rows.ends >= stops)
        fewest = np.minimum(needed, old.lengths[series])
        for short in np.flatnonzero(~continues & (rows.lengths < fewest))[:1]:
            raise JaxcastError(
                f"{rows.describe([short])} has {rows.lengths[short]} rows, and a forecast needs "
                f"{fewest[short]}, or rows that continue the model's history from "
                f"{old.calendar.time(stops[short])}"
            )

        stored = old.values_at(series[rows.row_series], rows.row_steps)
        repeats = rows.reduce(np.logical_or, stored == rows.values)
        repeats &= ~rows.reduce(np.logical_or, np.abs(stored - rows.values) > 0)
        is_linked = continues | repeats
        starts = np.where(is_linked, old.starts[series], rows.starts)
        stops = np.where(is_linked, rows.ends, starts)
        order = np.argsort(series)
        order = order[(is_linked | (rows.first_seen < rows.stops))[order]]
        return series[order], starts[order], stops[order]

    @property
    def _is_stale(self) -> np.ndarray:
        return self.panel.stops - self.panel.last_seen - 1 > self.longest_silence

    def _describe_stale(self) -> str:
        panel, is_stale = self.panel, self._is_stale
        times = panel.calendar.times(panel.last_seen[is_stale])
        named = zip(panel.names[is_stale].tolist(), times, strict=True)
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
    """A gap longer than both the history and ten horizons comes from a mistyped time.

    Each new row is measured against the nearest row, stored or new, on the history's side of it.
    """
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
            f"{new.describe([series[row]])} has nothing between {first} and {last}, which is "
            "longer than its history and than ten horizons; correct the time, or fit a new model"
        )


def _typed_like(stored: pd.Index, names: pd.Index) -> pd.Index:
    """A file spells whole ids as text, which must find the series that a frame gave as numbers."""
    if stored.dtype.kind not in "iu":
        return names.astype(str) if stored.inferred_type == "string" else names
    numbers = pd.to_numeric(names.to_series(), errors="coerce")
    is_whole = (numbers % 1 == 0).all() and numbers.is_unique
    return pd.Index(numbers.astype(stored.dtype)) if is_whole else names
