"""Setting aside rows that say nothing about a series: wild values, and zeros before a launch."""

import logging
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int
from scipy.special import betaln

from jaxcast.data.holidays import is_near_holiday
from jaxcast.data.outliers import wild_rows
from jaxcast.data.panel import Origins, Panel
from jaxcast.errors import listing
from jaxcast.predictors.base import Around, fit_inner
from jaxcast.protocol import Distribution, Method

_IMPLAUSIBLE = 1e-4
_FEWEST_SALES = 3
"""Fewer values after a run of zeros may be a rare demand, and not a launch."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Screened:
    """`inner` sees gaps in their place. The history keeps them, as later rows may clear them.

    Args:
        period: The shortest cycle, whose peaks are no outliers.
        holidays: The region whose holidays are none either.
    """

    inner: Method
    period: int = 1
    holidays: str | None = None

    def fit(self, history: Panel, horizon: int, seed: int) -> "FittedScreened":
        screened = screen(history, self.period, self.holidays, report_from=history.starts)
        inner = fit_inner(self.inner, screened, horizon, seed)
        return FittedScreened(
            inner, horizon, self.period, history.keys, history.stops, self.holidays
        )


@dataclass(frozen=True, eq=False)
class FittedScreened(Around):
    horizon: int
    period: int
    keys: pd.Index
    reported_until: Int[np.ndarray, " series"]
    holidays: str | None = None

    def view(self, history: Panel) -> Panel:
        """It warns of wild values among the rows that are new to it."""
        series = history.positions_in(self.keys)
        until = self.reported_until[series]
        is_continued = (series >= 0) & (history.stops >= until)
        report_from = np.where(is_continued, until, history.starts)
        return screen(history, self.period, self.holidays, report_from)

    def refreshed(self, history: Panel) -> Self:
        return replace(self, keys=history.keys, reported_until=history.stops)

    def predict(self, history: Panel, origins: Origins) -> Distribution:
        known = self.view(history.before(origins, self.horizon))
        return self.inner.predict(known, known.latest)


def screen(
    history: Panel, period: int, holidays: str | None = None, report_from: np.ndarray | None = None
) -> Panel:
    """With gaps for what is set aside. Wild values from the steps `report_from` on are named."""
    launched = replace(history, values=np.where(before_launch(history), np.nan, history.values))
    is_holiday = False
    if holidays and history.calendar.has_dates and len(history.values):
        is_holiday = is_near_holiday(holidays, history.calendar, history.row_steps)
    is_wild = wild_rows(launched, period, is_holiday)
    if report_from is not None:
        is_new = history.row_steps >= report_from[history.row_series]
        _report(history, np.flatnonzero(is_wild & is_new))
    return replace(history, values=np.where(is_wild, np.nan, launched.values))


def _report(history: Panel, rows: np.ndarray) -> None:
    is_last = history.row_steps[rows] == history.last_seen[history.row_series[rows]]
    if len(rows[~is_last]):
        logger.warning("set aside as far from all around it: %s", _named(history, rows[~is_last]))
    if is_last.any():
        logger.warning(
            "set aside the last row, as incomplete or wild, until later rows confirm it: %s",
            _named(history, rows[is_last]),
        )


def _named(history: Panel, rows: np.ndarray) -> str:
    times = history.calendar.times(history.row_steps[rows])
    names = history.names[history.row_series[rows]].tolist()
    named = zip(history.values[rows], names, times, strict=True)
    return listing([f"{value:g} in {name!r} at {time}" for value, name, time in named])


def before_launch(history: Panel) -> Bool[np.ndarray, " row"]:
    """Leading zeros, where so long a run is implausible given the share and runs of later ones."""
    values, series, steps = history.values, history.row_series, history.row_steps
    is_zero, is_sale = values == 0, np.abs(values) > 0
    first_sale = history.reduce(np.minimum, np.where(is_sale, steps, np.inf), np.inf)
    is_leading = is_zero & (steps < first_sale[series])
    if not is_leading.any():
        return is_leading
    leading, sales = history.reduce(np.add, is_leading), history.reduce(np.add, is_sale)
    later = history.reduce(np.add, is_zero) - leading
    # The chance of that many zeros in a row, with their rate known only from the later rows.
    chance = np.exp(betaln(later + 1 + leading, sales + 1) - betaln(later + 1, sales + 1))
    # Zeros may come in runs, as nights and closed seasons do.
    zeros = np.cumsum(is_zero & ~is_leading)
    runs = zeros - np.maximum.accumulate(np.where(is_sale, zeros, 0))
    longest = history.reduce(np.maximum, np.where(steps > first_sale[series], runs, 0))
    is_launch = (chance < _IMPLAUSIBLE) & (sales >= _FEWEST_SALES) & (leading > 2 * longest)
    return is_leading & is_launch[series]
