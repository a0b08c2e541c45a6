"""A regression on the calendar: the time of year, the day of the month, and shorter cycles."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Float, Int

from jaxcast import runtime
from jaxcast.data.panel import Origins, Panel
from jaxcast.errors import JaxcastError
from jaxcast.predictors.base import LocalMethod, LocalPredictor, in_batches, standardize
from jaxcast.protocol import Distribution, Rows

_YEARS, _MAX_WINDOW = 4, 8_760
_YEAR_HARMONICS, _CYCLE_HARMONICS = 10, 8
_LEVEL_KNOTS = 16
_ROUNDS = 6
_MIN_ROWS = 8
_DAILY = 250
"""The steps in a year from which on a step lies within one day of the month."""


class Design(NamedTuple):
    """What fixes the columns of the regression."""

    window: int
    horizon: int
    periods: tuple[int, ...]
    steps_per_year: float


@dataclass(frozen=True)
class Regression(LocalMethod):
    """Bayesian ridge regression in each window, on a wandering level and on calendar terms.

    Each harmonic and each day of the month has its own prior variance, found by MacKay's evidence
    updates, so a pay day can stand out while the other thirty vanish.
    """

    def fit(self, history: Panel, horizon: int, seed: int) -> "FittedRegression":
        calendar = history.calendar
        year = calendar.steps_per_year
        if year is None:
            raise JaxcastError("a calendar regression needs dates, and these rows have none")
        window = int(np.clip(_YEARS * year, 48, _MAX_WINDOW))
        periods = tuple(period for period in calendar.natural_periods if period < year / 2)
        return FittedRegression(window, horizon, periods, year)

    def __str__(self) -> str:
        return "calendar regression"


@dataclass(frozen=True)
class FittedRegression(LocalPredictor):
    window: int
    horizon: int
    periods: tuple[int, ...]
    steps_per_year: float

    def predict(self, history: Panel, origins: Origins) -> Distribution:
        forecast = functools.partial(self._forecast, history)
        return Distribution(in_batches(forecast, origins, self.window, self.horizon))

    def _forecast(self, history: Panel, origins: Origins) -> Rows:
        values, centre, scale = standardize(history.past(origins, self.window))
        steps = origins.step[:, None] + np.arange(-self.window, self.horizon)
        distinct, inverse = np.unique(steps, return_inverse=True)
        times = pd.DatetimeIndex(history.calendar.times(distinct))
        # Counted from the month's end in its last days, so that "the last" is one column.
        days_left = np.asarray(times.days_in_month - times.day)
        day = np.where(days_left < 3, 30 - days_left, np.asarray(times.day) - 1)
        design = Design(self.window, self.horizon, self.periods, self.steps_per_year)
        paths = _regress(design, values, day[inverse].reshape(steps.shape).astype(np.int32))
        return centre + scale * np.asarray(paths, float)


@runtime.jit(0)
def _regress(
    design: Design, windows: Float[np.ndarray, "origin step"], days: Int[np.ndarray, "origin span"]
) -> Float[Array, "origin horizon"]:
    shared, groups, is_yearly = _shared_columns(design)
    if has_days := design.steps_per_year > _DAILY:
        groups = np.append(groups, groups.max() + 1 + np.arange(31))
        is_yearly = np.append(is_yearly, np.zeros(31, bool))

    def forecast(values: Array, day: Array) -> Array:
        columns = jnp.hstack([shared, jax.nn.one_hot(day, 31)]) if has_days else jnp.asarray(shared)
        seen = jnp.isfinite(values)
        # Part of a year cannot be told from a trend.
        has_year = design.window - jnp.argmax(seen) > 1.25 * design.steps_per_year
        columns *= (has_year | ~is_yearly)[None]
        past, future = jnp.split(columns, [design.window])
        weights = _solve(past * seen[:, None], jnp.nan_to_num(values), seen.sum(), groups)
        return jnp.where(seen.sum() >= _MIN_ROWS, future @ weights, jnp.nan)

    return jax.vmap(forecast)(jnp.asarray(windows), jnp.asarray(days))


def _shared_columns(design: Design) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The columns that every window has, the prior that each shares, and which are the year's."""
    steps = np.arange(-design.window, design.horizon)
    # Each ramp moves the level once, and is 0 at the origin. Recent ones lie closer together.
    knots = -design.window * np.linspace(1, 0, _LEVEL_KNOTS + 1) ** 2
    ramps = np.clip((steps[:, None] - knots[1:]) / np.diff(knots), -1, 0)
    ramps *= np.sqrt(np.diff(knots) / design.window)
    blocks = [np.ones((len(steps), 1)), steps[:, None] / design.window, ramps]

    def harmonics(period: float, most: int) -> list[np.ndarray]:
        orders = range(1, min(int(period // 2), most) + 1)
        angles = [2 * np.pi * order * steps / period for order in orders]
        return [np.stack([np.cos(angle), np.sin(angle)], axis=1) for angle in angles]

    for period in design.periods:
        blocks += harmonics(period, _CYCLE_HARMONICS)
    first_yearly = len(blocks)
    blocks += harmonics(design.steps_per_year, _YEAR_HARMONICS)
    groups = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
    return np.hstack(blocks).astype(np.float32), groups, groups >= first_yearly


def _solve(
    columns: Float[Array, "step column"], values: Array, count: Array, groups: np.ndarray
) -> Float[Array, " column"]:
    """The posterior mean, with one prior variance for each of the `groups` of columns."""
    gram, moments = columns.T @ columns, columns.T @ values
    same_group = (groups[:, None] == groups).astype(np.float32)

    def update(penalty: Array, _: None) -> tuple[Array, Array]:
        covariance = jnp.linalg.inv(gram + jnp.diag(penalty))
        weights = covariance @ moments
        used = jnp.clip(1 - penalty * jnp.diag(covariance), 1e-3, 1)
        errors = values - columns @ weights
        # Errors that persist are fewer independent rows than they seem.
        persistence = jnp.clip(errors[1:] @ errors[:-1] / (errors @ errors + 1e-9), 0, 0.9)
        noise = errors @ errors / jnp.maximum(count - used.sum(), 1)
        noise *= (1 + persistence) / (1 - persistence)
        penalty = noise * (same_group @ used) / (same_group @ jnp.square(weights) + 1e-9)
        return jnp.clip(penalty, 1e-5 * count, 1e6), weights

    return jax.lax.scan(update, jnp.ones(len(groups)), length=_ROUNDS)[1][-1]
