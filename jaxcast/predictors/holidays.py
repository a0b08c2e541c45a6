"""What holidays change: taken off before the blend and put back after it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from jaxcast.data.holidays import days_of, holidays_around
from jaxcast.data.panel import Origins, Panel
from jaxcast.errors import JaxcastError
from jaxcast.predictors.base import Around, fit_inner
from jaxcast.predictors.effects import Effect, Slopes
from jaxcast.predictors.holiday_days import DayEffects, steps_per_week
from jaxcast.protocol import Distribution, Method

_LEAST_FACTOR = 0.5
"""A day that a holiday cuts further says little about an ordinary one, and becomes a gap."""
_DOUBT = 0.3
"""The share by which the size of an effect may be wrong. It widens the intervals."""
_MONTHLY = 12


@dataclass(frozen=True)
class Holidays:
    """Learns what the holidays of `region` do, and lets `inner` forecast ordinary days."""

    inner: Method
    region: str

    def fit(self, history: Panel, horizon: int, seed: int) -> "FittedHolidays":
        if not history.calendar.has_dates:
            raise JaxcastError("holidays need dates, and these rows have none")
        kind = DayEffects if steps_per_week(history.calendar) else CountedEffects
        effects = kind.fit(history, self.region)
        inner = fit_inner(self.inner, _taken_off(effects, history), horizon, seed)
        return FittedHolidays(inner, effects)


@dataclass(frozen=True, eq=False)
class FittedHolidays(Around):
    effects: "DayEffects | CountedEffects"
    is_muted: bool = False
    """Whether to forecast as if no holiday lay ahead, which shows what they change."""

    def view(self, history: Panel) -> Panel:
        return _taken_off(self.effects, history)

    def predict(self, history: Panel, origins: Origins) -> Distribution:
        ordinary = super().predict(history, origins)
        if self.is_muted:
            return ordinary
        steps = origins.step[:, None] + np.arange(ordinary.median.shape[1])
        series = np.broadcast_to(origins.series[:, None], steps.shape)
        effect = self.effects.effect(history, series, steps)
        forecast = ordinary.mapped(lambda values: values * effect.factor + effect.amount)
        doubt = _DOUBT * np.abs(np.nan_to_num(forecast.median - ordinary.median))
        return replace(forecast, disagreement=forecast.disagreement + doubt)

    def trained(self, history: Panel) -> Self:
        refitted = replace(self, effects=self.effects.fit(history, self.effects.region))
        return replace(refitted, inner=self.inner.trained(refitted.view(history)))


def _taken_off(effects: "DayEffects | CountedEffects", history: Panel) -> Panel:
    effect = effects.effect(history, history.row_series, history.row_steps)
    factor = np.where(effect.factor < _LEAST_FACTOR, np.nan, effect.factor)
    return replace(history, values=(history.values - effect.amount) / factor)


@dataclass(frozen=True, eq=False)
class CountedEffects:
    """For weeks and months: a regression on the holidays in each step, and in the next.

    The next step matters to a rush before the day, and to weeks that are named by their end.
    """

    region: str
    names: tuple[str, ...]
    slopes: Slopes

    @classmethod
    def fit(cls, history: Panel, region: str) -> Self:
        days = days_of(history.calendar, history.row_steps)
        names = tuple(sorted(set(holidays_around(region, days))))
        counts = _counts(history, region, names, history.row_steps)
        # A month's fixed holidays are its season. Changes over a year leave the moving ones.
        is_monthly = (history.calendar.steps_per_year or 0) <= _MONTHLY
        period = history.calendar.usual_period if is_monthly else 1
        return cls(region, names, Slopes.fit(replace(history, covariates=counts), period, bends=()))

    def effect(self, history: Panel, series: np.ndarray, steps: np.ndarray) -> Effect:
        counts = _counts(history, self.region, self.names, steps)
        return self.slopes.effect(history, series, counts)


def _counts(history: Panel, region: str, names: tuple[str, ...], steps: np.ndarray) -> np.ndarray:
    """With a last axis: each holiday and then all of them, in the step and then in the next."""
    first = steps.min()
    starts = days_of(history.calendar, np.arange(first, steps.max() + 3))
    if (history.calendar.steps_per_year or 0) <= _MONTHLY:  # Any day names its month.
        months = starts.astype("datetime64[D]").astype("datetime64[M]")
        starts = months.astype("datetime64[D]").astype(np.int64)
    listed = holidays_around(region, starts)
    is_named = listed.to_numpy(object)[:, None] == np.array(names, object)
    totals = np.cumsum(np.column_stack([is_named, np.ones(len(listed))]), axis=0)
    totals = np.vstack([np.zeros(len(names) + 1), totals])
    within = np.diff(totals[np.searchsorted(listed.index, starts)], axis=0)
    return np.hstack([within[:-1], within[1:]])[steps - first]
