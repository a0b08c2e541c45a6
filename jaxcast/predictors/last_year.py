"""Last year's path, moved to this year's level."""

import functools
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxcast import runtime
from jaxcast.data.panel import Origins, Panel
from jaxcast.errors import JaxcastError
from jaxcast.predictors.base import LocalMethod, LocalPredictor, in_batches, standardize
from jaxcast.protocol import Distribution, Rows

_WEEKS_PER_YEAR = 365.2425 / 7
_COMPARED_WEEKS = 3


@dataclass(frozen=True)
class LastYear(LocalMethod):
    """It needs only one earlier year to follow a summer's dip or a December's peak.

    Weekly and finer data takes the median of the same weekday 51, 52 and 53 weeks earlier, which
    ignores a single odd day. The level is that of the last three weeks, or else of the last half
    year, over the same stretch a year before.
    """

    def fit(self, history: Panel, horizon: int, seed: int) -> "FittedLastYear":
        year = history.calendar.steps_per_year
        if year is None:
            raise JaxcastError("last year's path needs dates, and these rows have none")
        week = year / _WEEKS_PER_YEAR
        if week < 1:
            return FittedLastYear(horizon, (max(round(year), 1),), max(round(year / 2), 1))
        lags = tuple(round(weeks * week) for weeks in (51, 52, 53))
        return FittedLastYear(horizon, lags, round(_COMPARED_WEEKS * week))

    def __str__(self) -> str:
        return "last year's path"


@dataclass(frozen=True)
class FittedLastYear(LocalPredictor):
    horizon: int
    lags: tuple[int, ...]
    compared: int
    """The latest steps, which set the level."""

    def predict(self, history: Panel, origins: Origins) -> Distribution:
        forecast = functools.partial(self._forecast, history)
        window = len(self.lags) * (self.compared + self.horizon)
        return Distribution(in_batches(forecast, origins, window, self.horizon))

    def _forecast(self, history: Panel, origins: Origins) -> Rows:
        steps = np.arange(-self.compared, self.horizon) - np.array(self.lags)[:, None]
        # Beyond a year ahead, the year repeats.
        year = self.lags[len(self.lags) // 2]
        steps = np.where(steps >= 0, steps % year - year, steps)
        wanted = np.append(np.arange(-self.compared, 0), steps)
        values = history.values_at(origins.series[:, None], origins.step[:, None] + wanted)
        scaled, centre, scale = standardize(values)
        recent, earlier = np.split(scaled, [self.compared], axis=1)
        zero = (-centre / np.where(scale > 0, scale, np.inf)).clip(-1e6, 1e6).astype(np.float32)
        inputs: Any = recent, earlier.reshape(origins.size, *steps.shape), zero[:, 0]
        paths = _follow(*inputs)
        return centre + scale * np.asarray(paths, float)


@runtime.jit()
@jax.vmap
def _follow(
    recent: Float[Array, " compared"], earlier: Float[Array, "lag step"], zero: Float[Array, ""]
) -> Float[Array, " horizon"]:
    """`zero` is where the user's zero lies. Above it, the path is scaled; else it is shifted."""
    then, path = jnp.split(jnp.nanmedian(earlier, axis=0), [len(recent)])
    is_positive = jnp.nanmin(jnp.concatenate([recent, then, path])) > zero
    growth = jnp.clip(jnp.nanmedian((recent - then) / (then - zero)), -0.9, 3)
    path += jnp.where(is_positive, growth * (path - zero), jnp.nanmedian(recent - then))
    return jnp.where(jnp.isfinite(then).mean() > 0.5, path, jnp.nan)
