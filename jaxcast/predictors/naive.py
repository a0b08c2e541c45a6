"""Seasonal naive: the baseline of every backtest."""

import functools
from dataclasses import dataclass

import numpy as np

from jaxcast.data.gaps import fill_from_past
from jaxcast.data.panel import Origins, Panel
from jaxcast.predictors.base import LocalMethod, LocalPredictor, in_batches
from jaxcast.protocol import Distribution, Rows

_SEARCHED_CYCLES, _SEARCHED_STEPS = 4, 64
"""How far back a value is looked for, to stand in for a gap."""


@dataclass(frozen=True)
class Naive(LocalMethod):
    """Repeats the last cycle of whichever of `periods` would have erred least over a horizon."""

    periods: tuple[int, ...] = (1,)

    def fit(self, history: Panel, horizon: int, seed: int) -> "FittedNaive":
        fitting = [p for p in self.periods if 2 * p <= history.typical_length] or [1]
        # The lag at which each period forecasts the middle of the horizon.
        lags = [-(-(horizon + 1) // 2 // period) * period for period in fitting]
        errors = np.array([history.mean(np.abs(history.changes(lag))) for lag in lags])
        is_judged = errors.sum(axis=0) > 0
        shares = errors[:, is_judged] / errors[:, is_judged].sum(axis=0)
        return FittedNaive(horizon, fitting[int(shares.sum(axis=1).argmin())])


@dataclass(frozen=True)
class FittedNaive(LocalPredictor):
    horizon: int
    period: int

    def predict(self, history: Panel, origins: Origins) -> Distribution:
        forecast = functools.partial(self._forecast, history)
        return Distribution(in_batches(forecast, origins, self.period, self.horizon))

    def _forecast(self, history: Panel, origins: Origins) -> Rows:
        cycle = history.past(origins, self.period)
        if (has_gap := np.isnan(cycle).any(axis=1)).any():
            steps = _SEARCHED_CYCLES * self.period + _SEARCHED_STEPS + 2 * self.horizon
            values = history.past(origins.take(has_gap), steps)
            filled = fill_from_past(values, self.period)[:, -self.period :]
            cycle[has_gap] = np.where(np.isnan(values).all(axis=1, keepdims=True), np.nan, filled)
        # Repeating part of a cycle would replay a launch for ever.
        cycle[origins.step - history.first_seen[origins.series] < self.period] = np.nan
        return cycle[:, np.arange(self.horizon) % self.period]

    def __str__(self) -> str:
        return f"seasonal naive, period {self.period}"
