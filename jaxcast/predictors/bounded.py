"""Floors and ceilings that no forecast, bound or path passes."""

import logging
from dataclasses import dataclass
from typing import Literal

import numpy as np
from jaxtyping import Bool, Float

from jaxcast.data.panel import Origins, Panel
from jaxcast.predictors.base import Around, fit_inner
from jaxcast.protocol import Distribution, Method

Bound = float | Literal["auto"] | None

_RETURNS, _RESTING_SHARE = 3, 0.01
_FEWEST_CONSTANT_ROWS = 4
_NEAR_ZERO, _FAR_FROM_ZERO = 2.0, 5.0
"""In mean changes from one step to the next."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Bounded:
    """Keeps the distribution of `inner` between two ends.

    Args:
        low, high: A number; None for no bound; or "auto" to infer it for each series.
    """

    inner: Method
    low: Bound = "auto"
    high: Bound = "auto"

    def fit(self, history: Panel, horizon: int, seed: int) -> "FittedBounded":
        inner = fit_inner(self.inner, history, horizon, seed)
        return FittedBounded(inner, horizon, self.low, self.high)


@dataclass(frozen=True, eq=False)
class FittedBounded(Around):
    horizon: int
    low: Bound
    high: Bound

    def predict(self, history: Panel, origins: Origins) -> Distribution:
        known = history.before(origins, self.horizon)
        forecast = self.inner.predict(known, known.latest)
        low, high = np.full(len(known), -np.inf), np.full(len(known), np.inf)
        if self.high == "auto":
            high = -resting_floor(known, -known.values)
        if self.low == "auto":
            low = resting_floor(known, known.values)
            is_inferred = (low < 0) & _stays_above_zero(known)
            low[is_inferred] = 0
            if (is_moved := is_inferred & (forecast.median < 0).any(axis=1)).any():
                logger.warning(
                    "the forecast of %s is held at 0, as it has never been negative; if it can "
                    "be, set bounds=(None, None), or --bounds none none",
                    known.describe(is_moved),
                )
        # A bound that the user gave overrules one that was inferred.
        if isinstance(self.low, int | float):
            low, high = np.full_like(low, self.low), np.maximum(high, self.low)
        if isinstance(self.high, int | float):
            low, high = np.minimum(low, self.high), np.full_like(high, self.high)
        return forecast.mapped(lambda values: values.clip(low[:, None], high[:, None]))


def resting_floor(history: Panel, values: np.ndarray) -> Float[np.ndarray, " series"]:
    """The value that each series keeps returning to, or keeps, and never passes; else -inf.

    That is zero for counts or sunlight. Unlike a rule about zero, it moves with the user's units.
    """
    lowest = history.reduce(np.fmin, values, np.nan)
    is_resting = values == lowest[history.row_series]
    rests = history.reduce(np.add, is_resting)
    first = history.reduce(np.minimum, np.where(is_resting, history.row_steps, np.inf), np.inf)
    is_return = is_resting & (history.changes(1, values) < 0)
    returns = history.reduce(np.add, is_return & (history.row_steps > first[history.row_series]))
    is_floor = (returns >= _RETURNS) & (rests - 1 >= _RESTING_SHARE * (history.lengths - 1))
    count = history.reduce(np.add, ~np.isnan(values))
    is_constant = (rests == count) & (count >= _FEWEST_CONSTANT_ROWS)
    return np.where(is_floor | is_constant, lowest, -np.inf)


def _stays_above_zero(history: Panel) -> Bool[np.ndarray, " series"]:
    """True of a series that has never been negative, unless it is just about to cross zero.

    Such is a temperature in its first autumn: it has fallen to within its noise of zero, that noise
    has not shrunk on the way, it is no count, and no full year has shown that it stays above.
    """
    values, series = history.values, history.row_series
    age = history.stops - history.first_seen
    position = (history.row_steps - history.first_seen[series]) / np.maximum(age, 1)[series]
    is_early, is_late = position < 0.5, position >= 0.85
    steps = np.abs(history.changes(1))
    early_noise, late_noise, early_level = (
        history.mean(np.where(part, rows, np.nan))
        for part, rows in ((is_early, steps), (is_late, steps), (is_early, values))
    )
    late_lowest = history.reduce(np.fmin, np.where(is_late, values, np.nan), np.nan)
    is_crossing = (
        (early_level > _FAR_FROM_ZERO * early_noise)
        & (late_lowest < _NEAR_ZERO * late_noise)
        & (late_lowest > 0)
        & (late_noise > 0.7 * early_noise)
        & history.reduce(np.logical_or, values % 1 > 0)
        & (age < (history.calendar.steps_per_year or 0))
    )
    return ~history.reduce(np.logical_or, values < 0) & ~is_crossing
