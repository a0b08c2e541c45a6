"""Forecasting on the wall clock, so that an 18:00 peak stays at 18:00 when the clocks change."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Int

from jaxcast.data.panel import Origins, Panel
from jaxcast.predictors.base import Around, fit_inner
from jaxcast.protocol import Distribution, Method, Paths


@dataclass(frozen=True)
class OnTheClock:
    """`inner` sees steps of the clock, and forecasts an hour more, which spring may skip."""

    inner: Method

    def fit(self, history: Panel, horizon: int, seed: int) -> "FittedOnTheClock":
        steps = horizon + history.calendar.slack
        return FittedOnTheClock(fit_inner(self.inner, _past(history), steps, seed), horizon)


@dataclass(frozen=True, eq=False)
class FittedOnTheClock(Around):
    horizon: int

    def view(self, history: Panel) -> Panel:
        return _past(history)

    def predict(self, history: Panel, origins: Origins) -> Distribution:
        calendar = history.calendar
        wall = history.before(origins, self.horizon).on_clock()
        forecast = self.inner.predict(wall, wall.latest)
        if not calendar.clock_change:
            return forecast
        ticks = origins.step[:, None] + np.arange(self.horizon)
        leads = calendar.clock(ticks.ravel()).reshape(ticks.shape) - wall.stops[:, None]
        leads = np.clip(leads, 0, forecast.median.shape[1] - 1)
        return _InTicks(np.take_along_axis(forecast.median, leads, axis=1), forecast, leads)


def _past(history: Panel) -> Panel:
    """Without future covariates, whose early or late arrival must not change what is learned."""
    return history.until(history.stops).on_clock()


@dataclass(frozen=True, eq=False)
class _InTicks(Distribution):
    inner: Distribution
    leads: Int[np.ndarray, "origin horizon"]

    def at(self, scores: Paths) -> Paths:
        rows = np.arange(len(self.leads))[:, None]
        on_clock = np.zeros((*scores.shape[:-1], self.inner.median.shape[1]))
        on_clock[..., rows, self.leads] = scores
        return self.inner.at(on_clock)[..., rows, self.leads]

    def draw_scores(self, count: int, random: np.random.Generator) -> Paths:
        rows = np.arange(len(self.leads))[:, None]
        return self.inner.draw_scores(count, random)[..., rows, self.leads]
