"""The rows that a fitted forecaster forecasts from: its stored history, joined with new ones."""

import logging
import unicodedata
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from jaxcast.data.panel import Origins, Panel
from jaxcast.errors import JaxcastError, counted, listing
from jaxcast.evaluation.frames import MODEL, NAIVE
from jaxcast.forecaster.untimed import starts_by_values
from jaxcast.tables.layout import Covariate, Layout
from jaxcast.tables.names import folded
from jaxcast.tables.panel import MAX_VALUES, Reading, read_panel, with_zeros
from jaxcast.tables.rows import Earlier

RESERVED = ("unique_id", "ds", "y", "cutoff", "sample", "partial", MODEL, NAIVE)
"""The names of columns in results."""

_GAP_HORIZONS = 10
_ROUNDING = 1e-9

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
            logger.warning("left out %s without values at the end", counted(left_out, "row"))
        return history._without_blank_end().with_static_covariates()

    @property
    def earlier(self) -> Earlier:
        return Earlier(self.panel.calendar, self.habits)

    def covariate_columns(self) -> list[tuple[Covariate, slice]]:
        """Each known column, with its place among the panel's covariates."""
        ends = np.cumsum([covariate.width for covariate in self.habits.covariates], dtype=int)
        pairs = zip(self.habits.covariates, ends.tolist(), strict=True)
        return [(covariate, slice(end - covariate.width, end)) for covariate, end in pairs]

    def name_columns(self, series: np.ndarray) -> pd.DataFrame:
        """`unique_id` of these series and, if there are several, their id columns."""
        ids = self.layout.id_names if len(self.layout.id_names) > 1 else ()
        columns = {renamed_if_reserved(name): self.labels[name][series] for name in ids}
        return pd.DataFrame({"unique_id": self.panel.names[series], **columns})

    def with_static_covariates(self) -> Self:
        """Wherever a static covariate is blank, it has the series' latest value."""
        panel = self.panel
        static = [columns for covariate, columns in self.covariate_columns() if covariate.is_static]
        covariates = panel.covariates.copy() if static else panel.covariates
        for columns in static:
            by_series = pd.DataFrame(covariates[:, columns]).groupby(panel.row_series)
            covariates[:, columns] = by_series.ffill().fillna(by_series.transform("first"))
        return replace(self, panel=replace(panel, covariates=covariates)) if static else self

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
            raise JaxcastError(
                f"there are no recent values of {self._describe_stale()}; if the later rows hold "
                "covariates, name those with --known"
            )

    def read_new(
        self, table: pd.DataFrame, layout: Layout, has_cycle: bool, is_update: bool
    ) -> Reading:
        """New rows, on this history's calendar. Without times, they are placed by their values."""
        stored = self.layout
        layout = replace(
            layout,
            id=stored.id if layout.id is None or len(stored.id_names) > 1 else layout.id,
            target=layout.target or stored.target,
            absent=stored.absent,
        )
        new = read_panel(table, layout, self.earlier)
        rows = replace(new.panel, names=_typed_like(self.panel.names, new.panel.names))
        rows = _spelled_like(self.panel, rows)
        if (rows.positions_in(self.panel.keys) < 0).all() and not new.layout.id:
            raise JaxcastError(
                f"the model knows {listing([*self.panel.names])}, not {listing([*rows.names])}; "
                "a new column must come beside one of those"
            )
        if not new.has_times:
            starts = starts_by_values(self.panel, rows, has_cycle or self.has_times, is_update)
            rows = replace(rows, starts=starts, stops=starts + rows.lengths)
        return replace(new, panel=rows)

    def joined(self, new: Reading) -> Self:
        """With the rows of `new`. Where both have a value, the new one counts."""
        old, rows = self.panel, new.panel
        _refuse_long_gaps(old, rows, self.horizon)
        if self._sums_events:
            _refuse_part_of_a_sum(old, rows)
        has_values = rows.first_seen < rows.stops
        is_added = (rows.positions_in(old.keys) < 0) & has_values
        names = _appended(old.names, rows.names[is_added])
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

        panel = Panel.blank(names[order], rows.calendar, starts, ends, old.covariates.shape[1])
        for part in (old, rows):
            _write(panel, part)
        # The new rows' id columns are in the same order, whatever they are called.
        ids = zip(self.layout.id_names, new.labels.values(), strict=False)
        given, blank = new.labels | dict(ids), pd.Index([None] * len(rows))
        labels = {
            name: _appended(column, _typed_like(column, given.get(name, blank)[is_added]))
            for name, column in self.labels.items()
        }
        joined = replace(self, owners=self.owners.append(new.owners[is_added]), labels=labels)
        joined = joined.with_series(panel, order)._without_blank_end()
        if self.layout.absent == "zero":
            joined = replace(joined, panel=with_zeros(joined.panel))
        return joined._with_changes_noted().with_static_covariates()

    def for_forecasts_from(self, new: Reading, needed: int) -> Self:
        """The series in `new`, each with the history that its rows continue or repeat.

        Rows that do neither stand alone, and there must be `needed` of them.
        """
        old, rows = self.panel, new.panel
        if (
            self.layout.absent == "zero"
            and rows.starts.min() <= old.stops.max() <= rows.stops.max()
        ):
            return self.joined(new)  # A series without new rows sold nothing, and goes on.
        has_values = rows.first_seen < rows.stops
        kept, starts, stops = np.zeros((3, 0), int)
        if (is_known := rows.positions_in(old.keys) >= 0).any():
            kept, starts, stops = self._stretches_behind(rows.take(is_known), needed, new.has_times)
        if not (len(kept) or has_values.any()):
            raise JaxcastError(f"there are no values in {listing([*rows.names])}")
        if (is_absent := ~np.isin(np.arange(len(old)), kept)).any():
            logger.warning("there are no rows for %s, so no forecast", old.describe(is_absent))
        part = old.cut(kept, starts, stops, ahead=int((old.ends - old.stops).max()))
        return replace(self.with_series(part, kept), fitted_series=len(kept)).joined(new)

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
    def _sums_events(self) -> bool:
        return self.layout.absent == "zero" and self.layout.duplicates == "sum"

    @property
    def _is_stale(self) -> np.ndarray:
        return self.panel.stops - self.panel.last_seen - 1 > self.longest_silence

    def _with_changes_noted(self) -> Self:
        """A covariate that has changed in some series is static no longer."""
        lowest, highest = (
            self.panel.reduce(end, self.panel.covariates, np.nan) for end in (np.fmin, np.fmax)
        )
        covariates = tuple(
            replace(covariate, is_static=False)
            if (highest > lowest)[:, columns].any()
            else covariate
            for covariate, columns in self.covariate_columns()
        )
        return replace(self, habits=replace(self.habits, covariates=covariates))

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


def renamed_if_reserved(name: str) -> str:
    """A user's column must not take the place of one of ours."""
    is_ours = name in RESERVED or name.startswith((f"{MODEL}-", f"{NAIVE}-"))
    return f"id {name}" if is_ours else name


def _appended(stored: pd.Index, more: pd.Index) -> pd.Index:
    """As text if the two differ in kind, since one column holds them all."""
    if not len(more):
        return stored
    return stored.append(more) if more.dtype == stored.dtype else stored.append(more).astype(str)


def _spelled_like(stored: Panel, rows: Panel) -> Panel:
    """Rows that carry on a stored series under another case or Unicode form of its name are its."""
    is_unknown = rows.positions_in(stored.keys) < 0
    if not is_unknown.any() or rows.names.inferred_type != "string":
        return rows
    absent = np.flatnonzero(stored.positions_in(rows.keys) < 0).tolist()
    by_spelling = {folded(stored.keys[series]): series for series in absent}
    names = rows.names.tolist()
    for new in np.flatnonzero(is_unknown):
        if (old := by_spelling.pop(folded(names[new]), None)) is not None:
            is_same_case = names[new] == unicodedata.normalize("NFC", stored.keys[old])
            if is_same_case or rows.first_seen[new] >= stored.stops[old]:
                logger.info("read %r as %r", names[new], stored.keys[old])
                names[new] = stored.names[old]
    return replace(rows, names=pd.Index(names))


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


def _refuse_part_of_a_sum(old: Panel, new: Panel) -> None:
    """An export that begins in the middle of a stored day would replace the whole day's sum."""
    first, known = new.first_seen.min(), new.positions_in(old.keys)
    stored = old.values_at(known[known >= 0], first)
    given = new.values_at(np.flatnonzero(known >= 0), first)
    if np.nansum(given - stored) < -_ROUNDING * np.nansum(np.abs(stored)):
        raise JaxcastError(
            f"the new rows begin at {old.calendar.time(first)} with less than is stored for it, "
            "and would replace that; give all of that time's rows or, to correct it, begin earlier"
        )


def _typed_like(stored: pd.Index, names: pd.Index) -> pd.Index:
    """A file spells whole ids as text, which must find the series that a frame gave as numbers."""
    if stored.dtype.kind not in "iu":
        return names.astype(str) if stored.inferred_type == "string" else names
    numbers = pd.to_numeric(names.to_series(), errors="coerce")
    is_whole = (numbers % 1 == 0).all() and numbers.is_unique
    return pd.Index(numbers.astype(stored.dtype)) if is_whole else names
