"""A point forecast with the distribution that its own past errors call for."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from jaxtyping import Float

from jaxcast.data.panel import Origins, Panel
from jaxcast.evaluation.calibration import Calibration, PastErrors, Term, lead_terms
from jaxcast.evaluation.dependence import Dependence, evened_out
from jaxcast.evaluation.review import MOST_ORIGINS, Review
from jaxcast.predictors.base import Around, fit_inner, row_mean
from jaxcast.protocol import Distribution, Method, Paths, Rows

_LEVEL, _UNREST, _PHASE = Term(0.3, 0.5, 0.3), Term(0.4, 0.3, 0.1), Term(0.0, 0.15, 0.1)
_DISAGREEMENT = Term(0.3, 0.2, 0.1)
_USUAL_DISAGREEMENT, _LEAST_DISAGREEMENT = 0.35, 0.15
"""In units. Members that happen to agree closely are hardly surer than ones that nearly do."""
_PHASE_HARMONICS = 2
_RECENT_CYCLES, _RECENT_STEPS, _LONG_FACTOR, _MAX_LONG_STEPS = 4, 12, 5, 1024
_FEWEST_CHANGES = 3
_GUESSED_ERROR = 0.25
"""As a share of the level, for a series with too few values to show how it varies."""
_WINDOW_VALUES = 1_000_000


@dataclass(frozen=True)
class Calibrated:
    """Gives the median of `inner` its quantiles, mean and paths.

    Args:
        inner: It must give NaN, or a forecast that had not seen its truth, from any past origin.
        period: The shortest cycle. Errors are measured in changes over it, and vary along it.
        origins: The most past origins of a series, as in the blend, whose record then has them.
    """

    inner: Method
    period: int = 1
    origins: int = MOST_ORIGINS

    def fit(self, history: Panel, horizon: int, seed: int) -> "FittedCalibrated":
        inner = fit_inner(self.inner, history, horizon, seed)
        review, terms = Review.plan(history, horizon, self.origins), default_terms(self.period)
        return FittedCalibrated(inner, review, self.period, terms).refreshed(history)


def default_terms(period: int) -> Float[np.ndarray, "term 3"]:
    """Errors grow as a random walk's do, or more slowly beside the changes over a whole cycle."""
    phases = [_PHASE] * (2 * _PHASE_HARMONICS if period > 1 else 0)
    growth = 0.5 if period == 1 else 0.2
    return np.array([*lead_terms(growth), _LEVEL, _UNREST, _DISAGREEMENT, *phases])


class Windows(NamedTuple):
    """What the rows before some origins say about the size of errors. Each is (origin, 1)."""

    unit: np.ndarray
    """The mean absolute change over one period."""
    unrest: np.ndarray
    """The logarithm of the same over the latest rows only, in units."""
    lowest: np.ndarray
    mean: np.ndarray
    rows: np.ndarray
    """How many values the window holds."""


@dataclass(frozen=True, eq=False)
class FittedCalibrated(Around):
    review: Review
    period: int
    terms: Float[np.ndarray, "term 3"]
    """The prior of the calibration: a `Term` in each row."""
    keys: pd.Index | None = None
    calibration: Calibration | None = None

    def refreshed(self, history: Panel) -> Self:
        calibration = Calibration.fit(self.past_errors(history), self.terms)
        return replace(self, keys=history.keys, calibration=calibration)

    def predict(self, history: Panel, origins: Origins) -> Distribution:
        assert self.keys is not None and self.calibration is not None
        forecast = self.inner.predict(history, origins)
        windows = self._windows(history, origins)
        series = history.positions_in(self.keys)[origins.series]
        sizes = self.calibration.sizes(series, self._conditions(windows, origins, forecast))
        sizes = windows.unit * sizes
        return _Spread(forecast.median, forecast, sizes, windows.rows, self, history, origins)

    def past_errors(self, history: Panel) -> PastErrors:
        """Of the forecasts that `inner` made from the origins of the review."""
        origins, is_used = self.review.origins(history)
        forecast = self.inner.predict(history, origins)
        windows = self._windows(history, origins)
        unit = np.where(windows.unit > 0, windows.unit, np.nan)
        conditions = self._conditions(windows, origins, forecast)

        errors = np.full((*is_used.shape, self.review.horizon), np.nan, np.float32)
        truth = history.truth(origins, self.review.horizon)
        errors[is_used] = ((truth - forecast.median) / unit).clip(-1e9, 1e9)
        placed = np.zeros((*errors.shape, conditions.shape[-1]), np.float32)
        placed[is_used] = conditions
        return PastErrors(errors, self.review.evidence, placed)

    def _windows(self, history: Panel, origins: Origins) -> Windows:
        recent = max(_RECENT_CYCLES * self.period, self.review.horizon, _RECENT_STEPS)
        steps = max(min(_LONG_FACTOR * recent, _MAX_LONG_STEPS), recent) + self.period
        parts = np.array_split(np.arange(origins.size), origins.size * steps // _WINDOW_VALUES + 1)
        described = [
            _describe(history.past(origins.take(part), steps), self.period, recent)
            for part in parts
        ]
        return Windows(*map(np.concatenate, zip(*described, strict=True)))

    def _conditions(
        self, windows: Windows, origins: Origins, forecast: Distribution
    ) -> Float[np.ndarray, "origin horizon condition"]:
        # Measured from the window's lowest value, the level does not depend on where zero lies.
        usual = windows.mean - windows.lowest
        height = np.maximum(forecast.median - windows.lowest, 0)
        height = height / np.where(usual > 0, usual, np.inf)
        level = np.log((height + 0.2) / 1.2).clip(max=2) * (usual > 0)
        apart = forecast.disagreement / np.where(windows.unit > 0, windows.unit, np.inf)
        discord = (apart + _LEAST_DISAGREEMENT) / (_USUAL_DISAGREEMENT + _LEAST_DISAGREEMENT)
        discord = np.log(discord).clip(max=2.5) * (apart > 1e-9)  # A lone member has none.
        conditions = [np.broadcast_to(c, level.shape) for c in (level, windows.unrest, discord)]
        if self.period > 1:
            phase = (origins.step[:, None] + np.arange(level.shape[1])) % self.period
            angles = 2 * np.pi * np.arange(self.period) / self.period
            for order in range(1, _PHASE_HARMONICS + 1):
                conditions += [np.cos(order * angles)[phase], np.sin(order * angles)[phase]]
        return np.nan_to_num(np.stack(conditions, axis=-1, dtype=np.float32))


def _describe(values: Float[np.ndarray, "origin step"], period: int, recent: int) -> Windows:
    count = np.isfinite(values).sum(axis=1, keepdims=True)
    changes, mean = np.abs(values[:, period:] - values[:, :-period]), row_mean(values)
    spread = row_mean(np.abs(values - mean))
    # A young series has no changes over a cycle yet; two of its values differ by 1.4 spreads.
    is_young = np.isfinite(changes).sum(axis=1, keepdims=True) < _FEWEST_CHANGES
    unit = np.where(is_young, 1.4 * spread, row_mean(changes) + 0.01 * spread)
    guess = _GUESSED_ERROR * np.abs(mean) / np.maximum(count, 1) * (count <= _FEWEST_CHANGES)
    unit = np.nan_to_num(np.maximum(unit, guess))
    lately = row_mean(changes[:, -recent:]) / np.where(unit > 0, unit, np.nan)
    unrest = np.nan_to_num(np.log(lately.clip(0.05, 20))) * ~is_young
    lowest = np.fmin.reduce(values, axis=1, keepdims=True)
    return Windows(unit, unrest, lowest, row_mean(values[:, -recent:]), np.maximum(count, 1))


@dataclass(frozen=True, eq=False)
class _Spread(Distribution):
    inner: Distribution
    sizes: Rows
    rows: Float[np.ndarray, "origin 1"]
    predictor: FittedCalibrated
    history: Panel
    origins: Origins

    def at(self, scores: Paths) -> Paths:
        assert self.predictor.calibration is not None
        offsets = self.sizes * self.predictor.calibration.offsets(scores, self.rows)
        if np.any(share := self.inner.own_spread):
            offsets = (1 - share) * offsets + share * (self.inner.at(scores) - self.median)
        return self.median + offsets

    def draw_scores(self, count: int, random: np.random.Generator) -> Paths:
        return self._dependence.draw(count, random)

    @cached_property
    def _dependence(self) -> Dependence:
        past = self.predictor.past_errors(self.history)
        return Dependence.of(evened_out(past.errors[self.origins.series]), past.evidence)
