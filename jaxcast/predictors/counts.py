"""Sparse counts, such as the demand for a spare part, where most steps have none."""

import functools
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import ndtr, softmax

from jaxcast.data.panel import Origins, Panel
from jaxcast.evaluation.dependence import Dependence, in_deviations
from jaxcast.evaluation.review import Review
from jaxcast.predictors.base import (
    Around,
    LocalMethod,
    LocalPredictor,
    fit_inner,
    in_batches,
    row_mean,
)
from jaxcast.protocol import Distribution, Method, Paths

_WINDOW, _RATE_ROWS = 512, 64
_MEMORIES = np.array([6.0, 12.0, 24.0, 64.0, 256.0])
"""In steps: how fast the rate of demand may change."""
_SCORES = np.linspace(-4, 4, 321)
_FEWEST_ROWS, _ZERO_SHARE = 8, 0.5
_EXPLAINED_SHARE = 0.25
"""Zeros that follow the cycle or a covariate this closely, as those of sunlight, are not chance."""


@dataclass(frozen=True)
class SparseCounts(LocalMethod):
    """The next value is drawn from the past ones, the recent ones more often.

    That smooths the chance of a demand and its size together, as the method of Teunter, Syntetos
    and Babai (2011) does apart, and keeps whole numbers and pack sizes as they are. Each memory
    counts by how well it has predicted the next value.
    """

    def fit(self, history: Panel, horizon: int, seed: int) -> "FittedSparseCounts":
        return FittedSparseCounts(horizon)

    def __str__(self) -> str:
        return "sparse counts"


@dataclass(frozen=True)
class FittedSparseCounts(LocalPredictor):
    horizon: int

    def predict(self, history: Panel, origins: Origins) -> Distribution:
        window = int(np.clip(history.lengths.max(), 1, _WINDOW))
        quantiles = functools.partial(_quantiles, history, window)
        table = in_batches(quantiles, origins, window, len(_SCORES))
        median = np.repeat(table[:, [len(_SCORES) // 2]], self.horizon, axis=1)
        return _Tabled(median, table, history, origins)


def _quantiles(history: Panel, window: int, origins: Origins) -> Float[np.ndarray, "origin score"]:
    values = history.past(origins, window)
    seen, filled = ~np.isnan(values[:, None]), np.nan_to_num(values[:, None])
    recency = seen * np.exp(np.arange(-window, 0) / _MEMORIES[:, None])
    totals = np.cumsum(recency, axis=2)
    means = np.cumsum(recency * filled, axis=2) / (totals + 1e-300)
    is_judged = seen[..., 1:] & (totals[..., :-1] > 0)
    errors = is_judged * np.square(filled[..., 1:] - means[..., :-1])
    losses = errors.sum(axis=2) + 1e-300
    shares = softmax(-is_judged.sum(axis=2) / 2 * np.log(losses), axis=1)
    weights = np.sum(shares[..., None] * recency / (totals[..., -1:] + 1e-300), axis=1)

    order = np.argsort(values, axis=1)
    reached = np.cumsum(np.take_along_axis(weights, order, axis=1), axis=1)
    # Row numbers keep the rows apart, so that one search serves them all.
    rows = np.arange(origins.size)[:, None]
    found = np.searchsorted((reached + 2 * rows).ravel(), ndtr(_SCORES) + 2 * rows)
    found = np.minimum(found - window * rows, window - 1)
    return np.take_along_axis(np.take_along_axis(values, order, axis=1), found, axis=1)


@dataclass(frozen=True, eq=False)
class _Tabled(Distribution):
    table: Float[np.ndarray, "origin score"]
    history: Panel
    origins: Origins

    def at(self, scores: Paths) -> Paths:
        nearest = np.interp(scores, _SCORES, np.arange(len(_SCORES))).round().astype(int)
        return self.table[np.arange(len(self.table))[:, None], nearest]

    def draw_scores(self, count: int, random: np.random.Generator) -> Paths:
        return self._dependence.draw(count, random)

    @functools.cached_property
    def _dependence(self) -> Dependence:
        """From how earlier horizons strayed from the rate before each."""
        horizon = self.median.shape[1]
        review, errors = Review.plan(self.history, horizon), []
        for back in review.stride * np.arange(review.count):
            ends = self.origins._replace(step=self.origins.step - back)
            before, values = np.hsplit(self.history.past(ends, _RATE_ROWS + horizon), [_RATE_ROWS])
            errors.append(values - row_mean(before))
        return Dependence.of(in_deviations(np.stack(errors, axis=1)), review.evidence)


@dataclass(frozen=True)
class UnlessSparse:
    """`inner` for most series, and `SparseCounts` for those that are mostly zero, by chance."""

    inner: Method
    periods: tuple[int, ...] = ()

    def fit(self, history: Panel, horizon: int, seed: int) -> "FittedUnlessSparse":
        inner = fit_inner(self.inner, _dense_part(history, self.periods), horizon, seed)
        return FittedUnlessSparse(inner, self.periods, SparseCounts().fit(history, horizon, seed))


@dataclass(frozen=True, eq=False)
class FittedUnlessSparse(Around):
    periods: tuple[int, ...]
    counts: FittedSparseCounts

    def view(self, history: Panel) -> Panel:
        return _dense_part(history, self.periods)

    def predict(self, history: Panel, origins: Origins) -> Distribution:
        known = history.before(origins, self.counts.horizon)
        if not (sparse := is_sparse(known, self.periods)).any():
            return self.inner.predict(known, known.latest)
        counts = self.counts.predict(known, known.latest.take(sparse))
        if sparse.all():
            return counts
        dense = known.take(~sparse)
        others = self.inner.predict(dense, dense.latest)
        return _Joined(_join(sparse, counts.median, others.median), sparse, counts, others)


def is_sparse(history: Panel, periods: tuple[int, ...]) -> Bool[np.ndarray, " series"]:
    """Whether a series' latest rows are mostly zeros, which no cycle or covariate explains."""
    is_recent = history.row_steps >= history.stops[history.row_series] - _WINDOW
    values = np.where(is_recent, history.values, np.nan)
    count = history.reduce(np.add, ~np.isnan(values))
    sparse = history.reduce(np.add, values == 0) >= _ZERO_SHARE * count
    sparse &= (count >= _FEWEST_ROWS) & ~history.reduce(np.logical_or, values < 0)
    if not sparse.any():
        return sparse

    def explained(cause: np.ndarray) -> np.ndarray:
        """The squared correlation with whether there is demand, less what chance gives."""
        has_demand = np.where(np.isnan(values + cause), np.nan, values > 0)
        demand, cause = (
            rows - history.mean(rows)[history.row_series]
            for rows in (has_demand, np.where(np.isnan(has_demand), np.nan, cause))
        )
        variances = history.mean(demand**2) * history.mean(cause**2) + 1e-300
        return np.maximum(history.mean(demand * cause), 0) ** 2 / variances - 6 / np.maximum(
            count, 1
        )

    has_demand = np.where(np.isnan(history.values), np.nan, history.values > 0)
    causes = [has_demand - history.changes(period, has_demand) for period in periods]
    for cause in [*causes, *history.covariates.T, *-history.covariates.T]:
        sparse &= explained(cause) < _EXPLAINED_SHARE
    return sparse


def _dense_part(history: Panel, periods: tuple[int, ...]) -> Panel:
    """Never empty, as a series may become dense later and need a fitted predictor."""
    is_dense = ~is_sparse(history, periods)
    is_dense[0] |= not is_dense.any()
    return history.take(is_dense)


def _join(is_first: np.ndarray, first: Paths, second: Paths) -> Paths:
    joined = np.empty((*first.shape[:-2], len(is_first), first.shape[-1]))
    joined[..., is_first, :], joined[..., ~is_first, :] = first, second
    return joined


@dataclass(frozen=True, eq=False)
class _Joined(Distribution):
    is_first: Bool[np.ndarray, " origin"]
    first: Distribution
    second: Distribution

    def at(self, scores: Paths) -> Paths:
        first, second = scores[..., self.is_first, :], scores[..., ~self.is_first, :]
        return _join(self.is_first, self.first.at(first), self.second.at(second))

    def draw_scores(self, count: int, random: np.random.Generator) -> Paths:
        parts = (part.draw_scores(count, random) for part in (self.first, self.second))
        return _join(self.is_first, *parts)
