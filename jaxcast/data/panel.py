"""Many series on one calendar, end to end in flat arrays, so that nothing loops over them."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from jaxcast.data.calendar import Calendar
from jaxcast.data.dataset import Track
from jaxcast.errors import listing


class Origins(NamedTuple):
    """Where forecasts begin. Each origin gives one row of a forecast."""

    series: Int[np.ndarray, " origin"]
    """Positions in a panel."""
    step: Int[np.ndarray, " origin"]
    """The first step to forecast, counted from the calendar's origin."""

    @property
    def size(self) -> int:
        return len(self.step)

    def take(self, which: Any) -> "Origins":
        return Origins(self.series[which], self.step[which])


@dataclass(frozen=True, eq=False)
class Panel:
    """Series in the user's units, in 64 bits, with NaN for gaps.

    Series `i` holds the rows from `offsets[i]` to `offsets[i + 1]`, one for each step from
    `starts[i]` on. Rows from `stops[i]` on lie in its future: they have covariates, and no values.
    """

    names: pd.Index
    calendar: Calendar
    starts: Int[np.ndarray, " series"]
    stops: Int[np.ndarray, " series"]
    offsets: Int[np.ndarray, " series_and_one"]
    values: Float[np.ndarray, " row"]
    covariates: Float[np.ndarray, "row covariate"]

    @classmethod
    def blank(
        cls, names: pd.Index, calendar: Calendar, starts: np.ndarray, ends: np.ndarray, known: int
    ) -> Self:
        """Series of nothing but gaps, from `starts` to `ends`, with `known` covariates."""
        offsets = np.append(0, np.cumsum(ends - starts))
        values, covariates = np.full(offsets[-1], np.nan), np.full((offsets[-1], known), np.nan)
        return cls(names, calendar, starts, ends, offsets, values, covariates)

    def __len__(self) -> int:
        return len(self.names)

    def __getstate__(self) -> dict[str, Any]:
        """Without what is cached, which is larger than the values."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def lengths(self) -> Int[np.ndarray, " series"]:
        """The steps of each series' past."""
        return self.stops - self.starts

    @property
    def ends(self) -> Int[np.ndarray, " series"]:
        """The step after each series' last row, those of its future included."""
        return self.starts + np.diff(self.offsets)

    @property
    def latest(self) -> Origins:
        """The origin just after each series' past."""
        return Origins(np.arange(len(self)), self.stops)

    @cached_property
    def keys(self) -> pd.Index:
        """The names as text, by which a predictor finds what it has learned of a series."""
        return self.names.astype(str)

    @cached_property
    def row_series(self) -> Int[np.ndarray, " row"]:
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    @cached_property
    def row_steps(self) -> Int[np.ndarray, " row"]:
        return np.arange(len(self.values)) + (self.starts - self.offsets[:-1])[self.row_series]

    @cached_property
    def first_seen(self) -> Int[np.ndarray, " series"]:
        """The step of each series' first value; its stop if it has none."""
        steps = np.where(np.isnan(self.values), np.iinfo(np.int64).max, self.row_steps)
        return np.minimum(self.reduce(np.minimum, steps, np.iinfo(np.int64).max), self.stops)

    @cached_property
    def last_seen(self) -> Int[np.ndarray, " series"]:
        """The step of each series' last value; the one before its start if it has none."""
        steps = np.where(np.isnan(self.values), np.iinfo(np.int64).min, self.row_steps)
        return np.maximum(self.reduce(np.maximum, steps, np.iinfo(np.int64).min), self.starts - 1)

    @property
    def typical_length(self) -> int:
        """The steps since the first value, which a quarter of the series exceed."""
        return int(np.quantile(self.stops - self.first_seen, 0.75))

    def reduce(self, operation: np.ufunc, rows: np.ndarray, empty: float = 0) -> np.ndarray:
        """`operation`, such as `np.add`, over each series' part of `rows`; `empty` for no rows."""
        has_rows = np.diff(self.offsets) > 0
        reduced = operation.reduceat(rows, self.offsets[:-1][has_rows])
        result = np.full((len(self), *rows.shape[1:]), empty, reduced.dtype)
        result[has_rows] = reduced
        return result

    def mean(self, rows: np.ndarray) -> np.ndarray:
        """Of each series' part of `rows`, without NaN; 0 where there is nothing else."""
        seen = ~np.isnan(rows)
        total = self.reduce(np.add, np.where(seen, rows, 0))
        return total / np.maximum(self.reduce(np.add, seen), 1)

    def rows_at(self, series: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The row of each step of these series, or -1 where there is none."""
        first = self.offsets[series]
        rows = steps + (first - self.starts[series])
        return np.where((rows >= first) & (rows < self.offsets[series + 1]), rows, -1)

    def values_at(self, series: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The values at these steps of these series, which broadcast; NaN outside a series."""
        rows = self.rows_at(series, steps)
        return np.where(rows < 0, np.nan, self.values[rows])

    def covariates_at(self, series: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """As `values_at`, with a last axis for the covariates."""
        rows = self.rows_at(series, steps)
        return np.where(rows[..., None] < 0, np.nan, self.covariates[rows])

    def past(self, origins: Origins, steps: int) -> Float[np.ndarray, "origin step"]:
        """The last `steps` values before each origin."""
        return self.values_at(origins.series[:, None], origins.step[:, None] + np.arange(-steps, 0))

    def truth(self, origins: Origins, steps: int) -> Float[np.ndarray, "origin step"]:
        """The first `steps` values from each origin on."""
        return self.values_at(origins.series[:, None], origins.step[:, None] + np.arange(steps))

    def changes(self, lag: int, rows: np.ndarray | None = None) -> np.ndarray:
        """Each value, or entry of `rows`, less that of its series `lag` steps earlier."""
        rows = self.values if rows is None else rows
        changes = np.full(rows.shape, np.nan)
        changes[lag:] = rows[lag:] - rows[: max(len(rows) - lag, 0)]
        changes[self.row_steps - lag < self.starts[self.row_series]] = np.nan
        return changes

    def positions_in(self, keys: pd.Index) -> Int[np.ndarray, " series"]:
        """Where each series stands among `keys`, or -1."""
        return keys.get_indexer(self.keys)

    def describe(self, which: Any) -> str:
        """The names of some series, for a message."""
        return listing([repr(name) for name in self.names[which].tolist()])

    def cut(self, series: np.ndarray, starts: np.ndarray, stops: np.ndarray, ahead: int) -> "Panel":
        """These series between `starts` and `stops`, with up to `ahead` rows of their future."""
        stops = np.clip(stops, starts, np.maximum(self.stops[series], starts))
        ends = np.clip(self.ends[series], stops, stops + ahead)
        part = Panel.blank(self.names[series], self.calendar, starts, ends, 0)
        source, steps = series[part.row_series], part.row_steps
        values = np.where(steps < stops[part.row_series], self.values_at(source, steps), np.nan)
        covariates = self.covariates_at(source, steps)
        return replace(part, stops=stops, values=values, covariates=covariates)

    def extended(self, ends: np.ndarray) -> "Panel":
        """With rows up to `ends`, which are blank where it had none."""
        longer = Panel.blank(self.names, self.calendar, self.starts, ends, 0)
        places = longer.row_series, longer.row_steps
        values, covariates = self.values_at(*places), self.covariates_at(*places)
        return replace(longer, stops=self.stops, values=values, covariates=covariates)

    def take(self, which: np.ndarray) -> "Panel":
        """Whole series, by their positions or by a mask."""
        series = np.arange(len(self))[which]
        if np.array_equal(series, np.arange(len(self))):
            return self
        ahead = int((self.ends - self.stops).max())
        return self.cut(series, self.starts[series], self.stops[series], ahead)

    def until(self, stops: np.ndarray, ahead: int = 0) -> "Panel":
        """The panel as it was known at `stops`, with covariates up to `ahead` steps beyond."""
        return self.before(Origins(np.arange(len(self)), stops), ahead)

    def before(self, origins: Origins, ahead: int) -> "Panel":
        """One series for each origin, which holds only what was known there."""
        is_latest = all(map(np.array_equal, origins, self.latest))
        if is_latest and (self.ends - self.stops).max() <= ahead:
            return self
        return self.cut(origins.series, self.starts[origins.series], origins.step, ahead)

    def tracks(self) -> list[Track]:
        """Each series as a track of one channel, for the trainer."""
        has_covariates = self.covariates.shape[1] > 0
        return [
            Track(
                self.values[None, first : first + length],
                start=int(start),
                first_channel=number,
                covariates=self.covariates[first:last] if has_covariates else None,
            )
            for number, (start, length, first, last) in enumerate(
                zip(self.starts, self.lengths, self.offsets, self.offsets[1:], strict=False)
            )
        ]

    @cached_property
    def series(self) -> dict[Any, Track]:
        """The tracks by name."""
        return dict(zip(self.names, self.tracks(), strict=True))

    def on_clock(self) -> "Panel":
        """In steps of the wall clock: the hour that spring skips is a gap, autumn's counts once."""
        calendar = self.calendar
        if not calendar.clock_change:
            return self
        starts, stops = calendar.clock(self.starts), calendar.clock_after(self.stops)
        stops = np.maximum(stops, starts)
        ends = np.maximum(calendar.clock_after(self.ends), stops)
        wall = Panel.blank(self.names, calendar.on_clock(), starts, ends, 0)

        # For each step of the clock, the first tick at or after it.
        ticks = np.arange(self.starts.min(), self.ends.max() + 1)
        clock = calendar.clock(ticks)
        found = np.searchsorted(np.maximum.accumulate(clock), wall.row_steps)
        source = np.maximum(ticks[found], self.starts[wall.row_series])
        values = self.values_at(wall.row_series, source)
        values[clock[found] != wall.row_steps] = np.nan
        covariates = self.covariates_at(wall.row_series, source)
        return replace(wall, stops=stops, values=values, covariates=covariates)

    def common_stops(self, reach: int) -> Int[np.ndarray, " series"]:
        """Where each series' last `reach` steps end: at one time for all, so none sees ahead.

        Series that mostly end at unrelated times, or have only an index, each keep their own end.
        """
        latest = self.stops.max()
        is_shared = self.calendar.has_dates and np.mean(self.stops > latest - reach) >= 0.5
        return np.full(len(self), latest) if is_shared else self.stops
