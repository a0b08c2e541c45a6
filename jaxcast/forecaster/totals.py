"""Totals over time and over series, with intervals from paths that move together."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from scipy import sparse
from scipy.special import ndtr

from jaxcast.data.calendar import Calendar
from jaxcast.data.panel import Origins
from jaxcast.errors import JaxcastError, listing, unknown_name
from jaxcast.evaluation.frames import Bands
from jaxcast.forecaster.history import History, renamed_if_reserved
from jaxcast.protocol import Distribution, Paths, Rows
from jaxcast.tables.cells import is_total, quoted
from jaxcast.tables.names import folded, join_labels
from jaxcast.tables.panel import TARGET

UNITS = {"hour": "h", "day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}
"""With pandas' names for them. A week runs from Monday to Sunday."""
EVERYTHING = "total"

_FEWEST_STEPS_A_YEAR = {"hour": 999, "day": 99, "week": 52, "month": 12, "quarter": 4, "year": 0.9}
"""For a step to be no longer than the unit. Hours and days have a margin, as some may be closed."""
_MOST_PATHS, _FEWEST_PATHS = 4_000, 200
_DRAWN_VALUES = 100_000_000
"""Large panels get fewer paths, so that about this many values are drawn."""
_VALUES_AT_ONCE = 2_000_000

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Grouping:
    """Which total each step of each series' forecast belongs to."""

    keys: pd.DataFrame
    """A row for each total: `unique_id`, the columns grouped by, `ds` and `partial`."""
    cells: Int[np.ndarray, "origin horizon"]

    @classmethod
    def of(
        cls, history: History, origins: Origins, by: Sequence[str] | None, over: str | None
    ) -> Self:
        """It refuses unknown columns and units, and needs no fitted model to do so."""
        groups, names = _groups(history, origins, by)
        steps = origins.step[:, None] + np.arange(-1, history.horizon + 1)
        periods, starts = _periods(history.panel.calendar, steps, over, groups)
        inside = periods[:, 1:-1]
        pairs, cells = np.unique(groups[:, None] * len(starts) + inside, return_inverse=True)
        group, period = np.divmod(pairs, len(starts))
        cells = cells.reshape(inside.shape)

        # A total is whole if every series of its group has every step of its period.
        is_cut = (inside == periods[:, :1]) | (inside == periods[:, -1:])
        is_first_step = np.diff(inside, axis=1, prepend=-1) != 0
        whole = np.bincount(cells[is_first_step & ~is_cut], minlength=len(pairs))
        partial = whole < np.bincount(groups)[group]
        if over == "horizon":
            partial = pd.Series(origins.step).groupby(groups).nunique().to_numpy() > 1
        keys = names.iloc[group].reset_index(drop=True)
        return cls(keys.assign(ds=starts[period], partial=partial), cells)

    def sum(self, rows: np.ndarray) -> np.ndarray:
        """The totals of (..., origin, horizon), along a last axis."""
        places = self.cells.ravel(), np.arange(self.cells.size)
        adder = sparse.csr_array((np.ones(self.cells.size), places))
        flat = rows.reshape(-1, self.cells.size)
        return (adder @ flat.T).T.reshape(*rows.shape[:-2], -1)

    def frame(self, forecast: Distribution, bands: Bands, seed: int) -> pd.DataFrame:
        """The keys with the totals' median, their bands and their mean."""
        is_summed = len(self.keys) < self.cells.size
        totals = self._totals(forecast, seed) if is_summed else forecast
        columns = Bands(bands.levels, bands.quantiles, mean=True).columns(totals)
        return self.keys.drop(columns="partial").assign(**columns, partial=self.keys["partial"])

    def _totals(self, forecast: Distribution, seed: int) -> Distribution:
        count = int(np.clip(_DRAWN_VALUES // self.cells.size, _FEWEST_PATHS, _MOST_PATHS))
        at_once, random = max(_VALUES_AT_ONCE // self.cells.size, 1), np.random.default_rng(seed)
        sums = np.empty((count, len(self.keys)))
        for first in range(0, count, at_once):
            paths = forecast.paths(min(at_once, count - first), random)
            sums[first : first + at_once] = self.sum(paths)
        sums.sort(axis=0)
        return _Totals(sums[None, count // 2], sums, self.sum(forecast.mean())[None])


@dataclass(frozen=True, eq=False)
class _Totals(Distribution):
    """All totals as one row. Their means are sums of means, and so add up exactly."""

    ordered: Float[np.ndarray, "path total"]
    means: Rows

    def at(self, scores: Paths) -> Paths:
        count, totals = self.ordered.shape
        ranks = np.minimum(ndtr(scores) * count, count - 1).astype(int)
        return self.ordered[ranks, np.arange(totals)]

    def mean(self) -> Rows:
        return self.means


def _groups(
    history: History, origins: Origins, by: Sequence[str] | None
) -> tuple[np.ndarray, pd.DataFrame]:
    """Each series' group, and the groups' names."""
    known = {folded(name): name for name in history.labels if name != TARGET}
    if by is None or any(folded(name) == "unique_id" and "unique_id" not in known for name in by):
        return np.arange(origins.size), history.name_columns(origins.series)
    for name in by:
        if folded(name) not in known:
            ids = (
                f"the id columns are {listing(quoted([*known.values()]))}"
                if known
                else "it has none"
            )
            raise JaxcastError(
                f"cannot total by {name!r}, as it is no id column of the table ({ids}); if it "
                "describes each series, add it to --id"
            )
    # Units and revenue are never added together.
    names = [*dict.fromkeys(known[folded(name)] for name in by), *{TARGET} & set(history.labels)]
    if not names:
        return np.zeros(origins.size, int), pd.DataFrame({"unique_id": [EVERYTHING]})
    labels = pd.DataFrame({name: history.labels[name][origins.series] for name in names})
    groups = labels.groupby(names, sort=False, dropna=False).ngroup().to_numpy()
    labels = labels.drop_duplicates().reset_index(drop=True)
    joined = join_labels([pd.Index(labels[name]) for name in names])
    shown = labels.drop(columns=[TARGET, "unique_id"], errors="ignore")
    shown = shown.rename(columns=renamed_if_reserved)
    return groups, pd.concat([pd.DataFrame({"unique_id": joined}), shown], axis=1)


def summed_series(history: History, origins: Origins, by: Sequence[str] | None) -> Origins:
    """Without a series named "Total" beside others of its group, which would count them twice."""
    groups, names = _groups(history, origins, by)
    labels = {
        name: column for name, column in history.labels.items() if name not in {*names, TARGET}
    }
    is_sum = np.zeros(origins.size, bool)
    for column in labels.values() if history.labels else [history.panel.names]:
        is_named = is_total(column[origins.series])
        is_sum |= is_named & (np.bincount(groups, ~is_named)[groups] > 0)
    if is_sum.any():
        sums = history.panel.describe(origins.series[is_sum])
        logger.warning("left %s out of the totals, as a sum already", sums)

    is_early = origins.step < pd.Series(origins.step).groupby(groups).transform("max").to_numpy()
    if is_early.any():
        logger.warning(
            "the totals hold forecasts of earlier times for %s, which ended before other series; "
            "if no row means none, fit with --absent zero",
            history.panel.describe(origins.series[is_early]),
        )
    return origins.take(~is_sum)


def lacks_series(
    totals: pd.DataFrame, stored: History, summed: pd.Index, by: Sequence[str] | None
) -> pd.Series:
    """Which totals would hold a stored series that is not among the keys `summed`."""
    lacking = stored.panel.latest.take(stored.panel.positions_in(summed) < 0)
    return totals["unique_id"].isin(
        _groups(stored, lacking, by)[1]["unique_id"] if lacking.size else []
    )


def _periods(
    calendar: Calendar, steps: np.ndarray, over: str | None, groups: np.ndarray
) -> tuple[np.ndarray, pd.Index]:
    """The period of each step, and the time at which each period begins."""
    if over == "horizon":
        firsts = pd.Series(steps[:, 1]).groupby(groups).min().to_numpy()
        return np.broadcast_to(groups[:, None], steps.shape), calendar.times(firsts)
    distinct, places = np.unique(steps, return_inverse=True)
    places, times = places.reshape(steps.shape), calendar.times(distinct)
    if over is None:
        return places, times
    if over not in UNITS:
        raise unknown_name("period to total over", over, [*UNITS, "horizon"])
    if not isinstance(times, pd.DatetimeIndex):
        raise JaxcastError(
            f"totals over a {over} need dates; these rows can be summed over horizon"
        )
    if (calendar.steps_per_year or 0) < _FEWEST_STEPS_A_YEAR[over]:
        raise JaxcastError(f"the step of {calendar.describe_step()} is longer than a {over}")
    local = times.tz_localize(None)
    if over == "hour":  # By instants, as autumn has one hour twice.
        numbers, hours = pd.factorize(times - (local - local.floor("h")))
        return numbers[places], pd.Index(hours)
    numbers, found = pd.factorize(local.to_period(UNITS[over]))
    starts = pd.PeriodIndex(found).to_timestamp().as_unit(times.unit)
    first_pass = np.ones(len(starts), bool)
    return numbers[places], starts.tz_localize(times.tz, first_pass, "shift_forward")
