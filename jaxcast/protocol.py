"""One protocol for everything that forecasts: methods, predictors and distributions."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import numpy as np
from jaxtyping import Float
from scipy.special import ndtri

from jaxcast.data.panel import Origins, Panel

Rows = Float[np.ndarray, "origin horizon"]
Paths = Float[np.ndarray, "*path origin horizon"]

_MEAN_SCORES = np.linspace(-4, 4, 160)
"""The normal scores over which a mean is integrated."""


@dataclass(frozen=True, eq=False)
class Distribution:
    """What may happen after some origins. This base class is a point forecast, with no spread.

    A subclass defines `at`, from which the quantiles, the mean and the paths all follow.
    """

    median: Rows
    """NaN where there is no forecast."""
    disagreement: Rows | float = field(default=0.0, kw_only=True)
    """How far the forecasts that it was blended from lie from the median, on average."""
    own_spread: Rows | float = field(default=0.0, kw_only=True)
    """The share of its spread that a calibration keeps. The rest comes from past errors."""

    def at(self, scores: Paths) -> Paths:
        """The quantiles at these standard normal scores: 0 gives the median, 1.28 the 90%."""
        return np.broadcast_to(self.median, scores.shape)

    def draw_scores(self, count: int, random: np.random.Generator) -> Paths:
        """Standard normal scores that depend on each other as the errors do."""
        return random.normal(size=(count, *self.median.shape))

    def quantile(self, share: float) -> Rows:
        return self.at(np.full(self.median.shape, ndtri(share)))

    def mean(self) -> Rows:
        density = np.exp(-(_MEAN_SCORES**2) / 2)
        mean = self.median.copy()
        for score, weight in zip(_MEAN_SCORES, density / density.sum(), strict=True):
            mean += weight * (self.at(np.full(mean.shape, score)) - self.median)
        return mean

    def paths(self, count: int, random: np.random.Generator) -> Paths:
        return self.at(self.draw_scores(count, random))

    def mapped(self, function: Callable[[Paths], Paths]) -> "Distribution":
        """After a function that keeps the order of values, such as a shift or a clip."""
        median = function(self.median)
        disagreement = function(self.median + self.disagreement) - median
        return _Mapped(
            median, self, function, disagreement=disagreement, own_spread=self.own_spread
        )


@dataclass(frozen=True, eq=False)
class _Mapped(Distribution):
    inner: Distribution
    function: Callable[[Paths], Paths]

    def at(self, scores: Paths) -> Paths:
        return self.function(self.inner.at(scores))

    def draw_scores(self, count: int, random: np.random.Generator) -> Paths:
        return self.inner.draw_scores(count, random)


class Predictor(Protocol):
    """A fitted method. It never changes: `updated` returns another."""

    def predict(self, history: Panel, origins: Origins) -> Distribution:
        """The next `horizon` steps from each origin. It reads no value from that origin on."""
        ...

    def updated(self, history: Panel) -> "Predictor":
        """Brought up to date with a longer history, without training.

        The result depends on the fit and on `history` alone, not on the updates in between.
        """
        ...


@runtime_checkable
class Trainable(Predictor, Protocol):
    """A predictor that can go on learning, which is quicker than fitting it again."""

    def updated(self, history: Panel) -> "Trainable": ...

    def trained(self, history: Panel) -> "Trainable":
        """Brought up to date with a longer history, and trained further on it."""
        ...


@runtime_checkable
class Method(Protocol):
    """A way to forecast: settings only, as a frozen dataclass."""

    def fit(self, history: Panel, horizon: int, seed: int) -> Predictor:
        """A predictor of `horizon` steps. The same seed and history give the same one."""
        ...
