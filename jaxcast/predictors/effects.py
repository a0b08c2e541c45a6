"""What covariates add: taken off before the blend and put back after it, so none can dilute it."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from jaxcast.data.panel import Origins, Panel
from jaxcast.predictors.base import Around, fit_inner
from jaxcast.protocol import Distribution, Method

_BENDS = (-1.0, 0.0, 1.0)
"""In deviations. An effect may change its slope there, as that of temperature on demand does."""
_ROUNDS = 8
_OUTLYING_ERRORS = 2.0
_DEVIATION_PER_ERROR = 1.25
"""Of Gaussian noise."""
_MAX_LOG_EFFECT = 5.0
_SMALLEST_ERROR = 0.1
"""As a share of the mean error."""


@dataclass(frozen=True)
class Effects:
    """Regresses each series on its covariates, and lets `inner` forecast the rest.

    The regression is on changes over `period`, so that no trend or season passes for an effect.
    An effect is an amount or, where that fits better, a factor.
    """

    inner: Method
    period: int = 1

    def fit(self, history: Panel, horizon: int, seed: int) -> "FittedEffects":
        slopes = Slopes.fit(history, self.period)
        inner = fit_inner(self.inner, slopes.taken_off(history), horizon, seed)
        return FittedEffects(inner, slopes, self.period)


@dataclass(frozen=True, eq=False)
class FittedEffects(Around):
    slopes: "Slopes"
    period: int

    def view(self, history: Panel) -> Panel:
        return self.slopes.taken_off(history)

    def predict(self, history: Panel, origins: Origins) -> Distribution:
        rest = super().predict(history, origins)
        series = origins.series[:, None]
        steps = origins.step[:, None] + np.arange(rest.median.shape[1])
        effect = self.slopes.effect(history, series, history.covariates_at(series, steps))
        return rest.mapped(lambda values: values * effect.factor + effect.amount)

    def trained(self, history: Panel) -> Self:
        refitted = replace(self, slopes=Slopes.fit(history, self.period))
        return replace(refitted, inner=self.inner.trained(refitted.view(history)))


class Effect(NamedTuple):
    """A value is the rest times `factor`, plus `amount`."""

    factor: np.ndarray
    amount: np.ndarray


@dataclass(frozen=True, eq=False)
class Slopes:
    keys: pd.Index
    centre: Float[np.ndarray, "series covariate"]
    deviation: Float[np.ndarray, "series covariate"]
    columns: Float[np.ndarray, "series column"]
    is_factor: Bool[np.ndarray, " series"]
    shift: Float[np.ndarray, " series"]
    """Added to a series with zeros, so that it has a logarithm."""
    bends: tuple[float, ...]

    @classmethod
    def fit(cls, history: Panel, period: int, bends: tuple[float, ...] = _BENDS) -> Self:
        series, values = history.row_series, history.values
        centre = history.mean(history.covariates)
        deviation = np.sqrt(history.mean(np.square(history.covariates - centre[series])))
        deviation = np.where(deviation > 1e-12 * np.abs(centre), deviation, np.inf)
        scaled = (history.covariates - centre[series]) / deviation[series]
        # A flag has two values, and so no slope to change.
        lowest, highest = (
            history.reduce(end, scaled, np.nan)[series] for end in (np.fmin, np.fmax)
        )
        has_between = history.reduce(np.logical_or, (scaled > lowest) & (scaled < highest))
        bends = bends if has_between.any() else ()
        is_used = np.hstack([np.ones_like(has_between), *[has_between] * len(bends)])
        causes = history.changes(period, _columns(scaled, bends) * is_used[series])

        lowest, mean = history.reduce(np.fmin, values, np.nan), history.mean(values)
        has_logarithm = (lowest >= 0) & (mean > 0)
        shift = np.where(has_logarithm, np.maximum(0.1 * mean - lowest, 0), 0)
        shifted = np.where(has_logarithm[series], values + shift[series], 1.0)
        amounts, errors = _regress(history, history.changes(period), causes)
        factors, log_errors = _regress(history, history.changes(period, np.log(shifted)), causes)
        # Compared by likelihood: a logarithm's error is worth the geometric mean of the values.
        is_factor = has_logarithm & (log_errors * np.exp(history.mean(np.log(shifted))) < errors)
        slopes = np.where(is_factor[:, None], factors, amounts)
        return cls(history.keys, centre, deviation, slopes, is_factor, shift, bends)

    def effect(self, history: Panel, series: np.ndarray, covariates: np.ndarray) -> Effect:
        """Of these covariates on these series. An unknown covariate, or series, has none."""
        own = history.positions_in(self.keys)[series]
        scaled = np.nan_to_num((covariates - self.centre[own]) / self.deviation[own])
        total = np.sum(_columns(scaled, self.bends) * self.columns[own], axis=-1) * (own >= 0)
        is_factor = self.is_factor[own]
        factor = np.exp(np.where(is_factor, total, 0).clip(-_MAX_LOG_EFFECT, _MAX_LOG_EFFECT))
        return Effect(factor, np.where(is_factor, self.shift[own] * (factor - 1), total))

    def taken_off(self, history: Panel) -> Panel:
        effect = self.effect(history, history.row_series, history.covariates)
        return replace(history, values=(history.values - effect.amount) / effect.factor)


def _columns(scaled: np.ndarray, bends: tuple[float, ...]) -> np.ndarray:
    """The covariates, and their distances from each bend. All are zero at the mean."""
    bent = [np.abs(scaled - bend) - abs(bend) for bend in bends]
    return np.concatenate([scaled, *bent], axis=-1)


def _regress(
    history: Panel, changes: np.ndarray, causes: Float[np.ndarray, "row column"]
) -> tuple[Float[np.ndarray, "series column"], Float[np.ndarray, " series"]]:
    """Each series' slopes and typical error, by a robust ridge regression.

    Each round gives large errors less weight (Huber), and sets each slope's penalty by MacKay's
    evidence update, so that an idle covariate has no effect.
    """
    series = history.row_series
    is_seen = ~np.isnan(changes + causes.sum(axis=1))
    causes = np.where(is_seen[:, None], np.column_stack([causes, np.ones(len(causes))]), 0)
    changes, weights = np.where(is_seen, changes, 0), is_seen.astype(float)
    count = np.maximum(history.reduce(np.add, weights), 1)
    penalty = np.full((len(history), causes.shape[1]), 0.1)
    slopes, size, errors = np.zeros_like(penalty), np.zeros(len(history)), changes
    for _ in range(_ROUNDS):
        weighted = causes * weights[:, None]
        gram = np.stack(
            [history.reduce(np.add, weighted * cause[:, None]) for cause in causes.T], 1
        )
        covariance = np.linalg.inv(gram + penalty[..., None] * np.eye(len(causes.T)))
        moments = history.reduce(np.add, weighted * changes[:, None])
        slopes = (covariance @ moments[..., None])[..., 0]

        errors = changes - np.einsum("rc,rc->r", causes, slopes[series])
        size = history.reduce(np.add, np.abs(errors)) / count + 1e-150
        limit = _OUTLYING_ERRORS * size[series]
        weights = is_seen * limit / np.maximum(np.abs(errors), limit)
        # Errors that persist are fewer independent rows than they seem, by (1 + r) / (1 - r) for an
        # autocorrelation r = 1 - roughness² / 2; and each value enters two changes.
        roughness = history.mean(np.abs(history.changes(1, errors))) / size
        overlap = 2 * np.clip(4 / np.maximum(roughness, 0.1) ** 2 - 1, 1, 30)
        used = np.clip(1 - penalty * np.diagonal(covariance, axis1=1, axis2=2), 1e-6, 1)
        relative = np.square(slopes / (_DEVIATION_PER_ERROR * size[:, None])) + 1e-12
        penalty = np.clip(overlap[:, None] * used / relative, 1e-6, 1e12)
    # A geometric mean, so that holidays and other odd days do not choose between amount and factor.
    sizes = np.where(is_seen, np.abs(errors), np.nan) + _SMALLEST_ERROR * size[series]
    return slopes[:, :-1], np.exp(history.mean(np.log(sizes)))
