"""A bank of exponential smoothers, weighed by their own errors inside each window.

There is no optimiser: every filter of a fixed grid runs over the seasonally adjusted window.
The equations are those of the damped trend method (Gardner and McKenzie 1985), with a drift as in
Theta (Hyndman and Billah 2003), a residual that dies away, and errors that may be clipped.
"""

import functools
import itertools
from dataclasses import dataclass
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxcast import runtime
from jaxcast.data.panel import Origins, Panel
from jaxcast.predictors.base import (
    LocalMethod,
    LocalPredictor,
    in_batches,
    row_mean,
    standardize,
)
from jaxcast.predictors.seasons import Cycle, Steps, find_season
from jaxcast.protocol import Distribution, Rows

Trend = Literal["level", "drift", "damped"]

_LEVEL_RATES = (0.01, 0.05, 0.15, 0.3, 0.6, 1.0)
_TIGHT_CLIPS, _LOOSE_CLIPS = (1.0, 3.0), (2.5, 1e6)
"""In mean errors. A tightly clipped level follows the median, but cannot keep up with a trend."""
_FLAT_SHAPES = tuple((decay, 0.0, 0.0) for decay in (0.0, 0.7, 0.9, 0.98))
_DAMPED_SHAPES = ((0.0, 0.2, 0.9), (0.0, 0.05, 0.98), (0.0, 0.5, 0.85), (0.9, 0.1, 0.9))
"""The residual's decay, and the slope's rate and damping."""

_MEMORIES, _WEEK_MEMORIES, _DAY_MEMORIES = (1.5, 4.0, 16.0), (3.0, 10.0, 40.0), (1.0, 3.0, 8.0)
"""Of seasons, in cycles."""
_WINDOW_CYCLES = {350: 5, 60: 8, 0: 14}
"""By the length that a period exceeds: a window holds fewer of the longer cycles."""
_WINDOW_HORIZONS, _MIN_WINDOW, _MAX_WINDOW = 8, 64, 20_160
_LONG_PERIOD = 48
"""A longer one has so many phases that neighbouring ones are also tried together."""
_WIDTHS, _DAILY_YEAR_WIDTHS = (1, 3, 7), (1, 7, 21, 45)
_FEW_SERIES = 32
_FILTERED_HORIZONS, _FILTERED_STEPS = 32, (192, 1024)
_DRIFT_MEMORY, _JUDGING_MEMORY = 10, 16
"""In horizons, which count as at least `_SHORTEST_HORIZON` steps."""
_SHORTEST_HORIZON = 8
_MIN_ROWS_FOR_EVIDENCE, _MAX_EVIDENCE = 3, 120.0
_FEW_ROWS = 20
"""Up to about here, quick filters are preferred: too little shows that the level stays put."""
_TINY = 1e-6


class Filters(NamedTuple):
    """The grid. It is data, so that every kind of trend shares one compiled program."""

    level_rate: Float[Array, " filter"]
    clip: Float[Array, " filter"]
    residual_decay: Float[Array, " filter"]
    slope_rate: Float[Array, " filter"]
    slope_damping: Float[Array, " filter"]
    drift_share: float
    year_share: float


class State(NamedTuple):
    level: Float[Array, " filter"]
    slope: Float[Array, " filter"]
    residual: Float[Array, " filter"]


@dataclass(frozen=True)
class Smoothers(LocalMethod):
    """Seasons, then a level and a trend; on the values and, if none is negative, their logarithms.

    Args:
        periods: The cycles that the series may have, in steps, shortest first. A cycle that a
            window does not show is left out there.
        trend: "level" stays flat, "drift" goes on at the window's mean slope, and "damped" at its
            latest slope for a while. The mean of the first two is the Theta method.
        year: Whether to look for a year in daily or weekly data, if that is the last period.
    """

    periods: tuple[int, ...] = ()
    trend: Trend = "level"
    year: bool = True

    def fit(self, history: Panel, horizon: int, seed: int) -> "FittedSmoothers":
        # Enough cycles to learn a season from, and enough horizons to judge a filter on.
        longest = max(self.periods, default=1)
        cycles = next(count for length, count in _WINDOW_CYCLES.items() if longest > length)
        wanted = max(cycles * longest, _WINDOW_HORIZONS * horizon, _MIN_WINDOW)
        window = max(min(wanted, _MAX_WINDOW), 2 * longest)
        if len(history) > _FEW_SERIES:  # Many short series would mostly smooth their padding.
            with_room_to_grow = 2 ** int(1.5 * history.lengths.max()).bit_length()
            window = min(window, max(with_room_to_grow, _MIN_WINDOW))
        periods = tuple(period for period in self.periods if period < window)
        year = history.calendar.steps_per_year or np.inf
        has_year = year > _LONG_PERIOD and max(periods, default=1) > 0.98 * year
        return FittedSmoothers(self, horizon, window, periods, has_year)

    def __str__(self) -> str:
        return f"smoothers, {self.trend}" + ("" if self.year else ", without the year")


@dataclass(frozen=True)
class FittedSmoothers(LocalPredictor):
    method: Smoothers
    horizon: int
    window: int
    periods: tuple[int, ...]
    """Those that fit in the window."""
    has_year: bool

    def trained(self, history: Panel) -> "FittedSmoothers":
        """With a window that has grown with the series."""
        return self.method.fit(history, self.horizon, seed=0)

    def predict(self, history: Panel, origins: Origins) -> Distribution:
        forecast = functools.partial(self._forecast, history)
        return Distribution(in_batches(forecast, origins, self.window, self.horizon))

    def _forecast(self, history: Panel, origins: Origins) -> Rows:
        values = history.past(origins, self.window)
        lowest, mean = np.fmin.reduce(values, axis=1, keepdims=True), row_mean(values)
        has_logarithm = (lowest >= 0) & (mean > 0)
        # The shift keeps zeros, and values near zero, from dominating the logarithms.
        shift = np.maximum(0.1 * mean - lowest, 0)
        shifted = np.where(has_logarithm, values + shift, 1.0)

        plain, centre, scale = standardize(values)
        logged, log_centre, log_scale = standardize(np.log(shifted))
        # What an error of one is worth in the units of `plain`, step by step.
        worth = np.stack(
            [np.ones_like(values), shifted * log_scale / np.where(scale > 0, scale, np.inf)], axis=1
        )
        inputs = np.stack([plain, logged], axis=1), np.nan_to_num(worth).astype(np.float32)
        result = _forecast_windows(
            self._cycles(), self.has_year, self.horizon, self._filters(), *inputs
        )
        forecasts, fit = (np.asarray(array, float) for array in result)

        from_plain = centre + scale * forecasts[:, 0]
        from_logged = np.exp(log_centre + np.minimum(log_scale * forecasts[:, 1], 30)) - shift
        log_share = has_logarithm * (1 + np.tanh((fit[:, 1:] - fit[:, :1]) / 2)) / 2
        return from_plain + np.where(log_share > 0, log_share * (from_logged - from_plain), 0)

    def _cycles(self) -> tuple[Cycle, ...]:
        """The seasons in the order in which they are taken off. A year comes last."""
        periods = self.periods
        if self.has_year:
            *shorter, year = periods
            widths = _DAILY_YEAR_WIDTHS if shorter else _WIDTHS
            weeks = [Cycle(period, _WEEK_MEMORIES) for period in shorter]
            return (*weeks, Cycle(year, _MEMORIES, widths))
        if len(periods) < 2:
            return tuple(
                Cycle(period, _MEMORIES, _WIDTHS if period > _LONG_PERIOD else (1,))
                for period in periods
            )
        # Taken off first, a changing day would mistake each weekend for a change. So its mean
        # goes first, then the week, and only then what the latest days have had in common.
        day, *longer = periods
        weeks = [Cycle(period, _MEMORIES, _WIDTHS) for period in longer]
        return (Cycle(day, (np.inf,)), *weeks, Cycle(day, _DAY_MEMORIES))

    def _filters(self) -> Filters:
        trend = self.method.trend
        shapes = _DAMPED_SHAPES if trend == "damped" else _FLAT_SHAPES
        clips = _TIGHT_CLIPS if trend == "level" else _LOOSE_CLIPS
        choices = itertools.product(_LEVEL_RATES, clips, shapes)
        grid = np.array([(rate, clip, *shape) for rate, clip, shape in choices], np.float32)
        return Filters._make([*grid.T, float(trend == "drift"), float(self.method.year)])


@runtime.jit(0, 1, 2)
def _forecast_windows(
    cycles: tuple[Cycle, ...],
    has_year: bool,
    horizon: int,
    filters: Filters,
    windows: Float[np.ndarray, "origin transform step"],
    worth: Float[np.ndarray, "origin transform step"],
) -> tuple[Float[Array, "origin transform horizon"], Float[Array, "origin transform"]]:
    def forecast(values: Steps, worth: Steps) -> tuple[Array, Array]:
        seen = jnp.isfinite(values).astype(values.dtype)
        values, seasons = jnp.nan_to_num(values), jnp.zeros(horizon)
        for cycle in cycles:
            season = find_season(values, seen, cycle, horizon)
            share = filters.year_share if has_year and cycle is cycles[-1] else 1.0
            values, seasons = values - share * season.past, seasons + share * season.future
        path, fit = _smooth(values, seen, worth, filters, horizon)
        return path + seasons, fit

    return jax.vmap(jax.vmap(forecast))(jnp.asarray(windows), jnp.asarray(worth))


def _smooth(
    values: Steps, seen: Steps, worth: Steps, filters: Filters, horizon: int
) -> tuple[Float[Array, " horizon"], Float[Array, ""]]:
    """The weighted forecast of the filters, and the logarithm of the evidence for them."""
    length = min(len(values), int(np.clip(_FILTERED_HORIZONS * horizon, *_FILTERED_STEPS)))
    span = max(horizon, _SHORTEST_HORIZON)
    values, seen, worth = values[-length:], seen[-length:], worth[-length:]
    steps, count = jnp.arange(1 - length, 1), seen.sum()
    drift = filters.drift_share * _slope(values, seen * jnp.exp(steps / (_DRIFT_MEMORY * span)))
    values = values - drift * steps
    states = _run_filters(values, seen, filters)

    def ahead(states: State, lead: Array | np.ndarray) -> Array:
        damping, decay = filters.slope_damping[None], filters.residual_decay[None] ** lead
        trend = damping * (1 - damping**lead) / (1 - damping)
        return states.level + trend * states.slope + decay * states.residual

    # Filters are judged at a few leads, as quick ones suit the first steps and slow ones the last.
    judged = np.unique(np.geomspace(1, min(horizon, length // 2), 3).round().astype(int))
    has_begun = jnp.cumsum(seen) >= _MIN_ROWS_FOR_EVIDENCE
    recency = jnp.exp(steps / (_JUDGING_MEMORY * span))
    fits = []
    for lead in judged:
        earlier = State(*(part[:-lead] for part in states))
        errors = jnp.abs(values[lead:, None] - ahead(earlier, np.full((1, 1), lead)))
        weights = (seen * recency)[lead:] * has_begun[:-lead]
        losses = (weights * worth[lead:]) @ errors
        # Errors overlap more, the further ahead they look.
        evidence = jnp.minimum(2 * weights.sum() / lead**0.5, _MAX_EVIDENCE)
        fits.append(-evidence * jnp.log(losses + _TINY))
    fits = jnp.stack(fits)
    prior = 1.5 * jnp.log(filters.level_rate) * _FEW_ROWS / (_FEW_ROWS + count)
    leads = np.arange(1, horizon + 1)
    nearness = [np.interp(np.log(leads), np.log(judged), row) for row in np.eye(len(judged))]
    shares = np.stack(nearness, axis=1).astype(np.float32) @ jax.nn.softmax(fits + prior[None])

    paths = ahead(State(*(part[-1:] for part in states)), leads[:, None])
    # A drift is trusted for up to twice as long as it has been watched, and less in a young series.
    lasting = 2 * count**2 / (count + horizon) + 1
    drifted = drift * lasting * (1 - jnp.exp(-leads / lasting))
    return jnp.sum(shares * paths, axis=1) + drifted, jax.nn.logsumexp(fits, axis=1).mean()


def _run_filters(values: Steps, seen: Steps, filters: Filters) -> State:
    """Every filter's state after every step."""
    pairs = seen[1:] * seen[:-1]
    first_scale = pairs @ jnp.abs(jnp.diff(values)) / (pairs.sum() + _TINY) + _TINY

    def step(carry: tuple[State, Array], row: tuple[Array, ...]) -> tuple[tuple, State]:
        (level, slope, residual), scale = carry
        value, is_seen, number = row
        slope, residual = filters.slope_damping * slope, filters.residual_decay * residual
        level = level + slope
        error = is_seen * (value - level - residual)
        is_first = number <= 1
        limit = jnp.where(is_first, jnp.inf, filters.clip * scale)
        surprise = jnp.clip(error, -limit, limit)
        # Until a filter has seen as many rows as it remembers, it takes their plain mean.
        rate = jnp.maximum(filters.level_rate, 1 / jnp.maximum(number, 1))
        shift = is_seen * rate * (surprise + residual)
        state = State(
            level + shift,
            slope + jnp.where(is_first, 0, filters.slope_rate * shift),
            residual + surprise - shift,
        )
        scale += jnp.where(is_first, 0, 0.1 * is_seen * (jnp.abs(error) - scale))
        return (state, scale), state

    zeros = jnp.zeros(len(filters.level_rate))
    start = State(zeros, zeros, zeros), zeros + first_scale
    return jax.lax.scan(step, start, (values, seen, jnp.cumsum(seen)))[1]


def _slope(values: Steps, weights: Steps) -> Float[Array, ""]:
    """Of the weighted least-squares line."""
    steps = jnp.arange(len(values))
    centred = steps - weights @ steps / (weights.sum() + _TINY)
    return (weights * centred) @ values / (weights @ jnp.square(centred) + 1)
