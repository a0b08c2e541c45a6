"""What the methods and combiners in this package share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from jaxtyping import Float

from jaxcast.data.panel import Origins, Panel
from jaxcast.data.seasonality import find_periods
from jaxcast.protocol import Distribution, Method, Rows, Trainable

_BATCH_VALUES = 16_384
"""Few enough that one origin costs little more than its own window, and stays in cache."""
_SAMPLED_SERIES = 48


class LocalMethod:
    """A method that works from the rows before each origin, and learns nothing beforehand.

    Its forecasts from any past origin are honest, so a blend holds out no rows to judge it.
    """


class LocalPredictor:
    """The predictor of a `LocalMethod`, which is always up to date."""

    def updated(self, history: Panel) -> Self:
        return self

    def trained(self, history: Panel) -> Self:
        return self


@dataclass(frozen=True, eq=False)
class Around:
    """A predictor that changes what another one sees or says."""

    inner: Trainable

    def view(self, history: Panel) -> Panel:
        """The history as `inner` sees it."""
        return history

    def refreshed(self, history: Panel) -> Self:
        """With its own state brought up to date, once that of `inner` is."""
        return self

    def predict(self, history: Panel, origins: Origins) -> Distribution:
        return self.inner.predict(self.view(history), origins)

    def updated(self, history: Panel) -> Self:
        return replace(self, inner=self.inner.updated(self.view(history))).refreshed(history)

    def trained(self, history: Panel) -> Self:
        return replace(self, inner=self.inner.trained(self.view(history))).refreshed(history)


def fit_inner(method: Method, history: Panel, horizon: int, seed: int) -> Trainable:
    """Fit what a combiner wraps. Other predictors become trainable by joining a `Blend`."""
    predictor = method.fit(history, horizon, seed)
    assert isinstance(predictor, Trainable)
    return predictor


def layers(predictor: Any) -> list[Any]:
    """A predictor and those inside it, outermost first."""
    return [predictor, *(layers(predictor.inner) if isinstance(predictor, Around) else [])]


def in_batches(
    forecast: Callable[[Origins], np.ndarray], origins: Origins, window: int, horizon: int
) -> Rows:
    """`forecast` over batches of one size, so that it is compiled once and memory is bounded."""
    size = max(_BATCH_VALUES // window, 4)
    rows = np.empty((origins.size, horizon))
    for first in range(0, origins.size, size):
        batch = np.minimum(np.arange(first, first + size), origins.size - 1)
        rows[batch] = forecast(origins.take(batch))
    return rows


def standardize(windows: Float[np.ndarray, "origin step"]) -> tuple[np.ndarray, ...]:
    """Windows in float32 around zero, with the centre and the scale that undo it."""
    centre = row_mean(windows)
    scale = row_mean(np.abs(windows - centre))
    return ((windows - centre) / np.where(scale > 0, scale, 1)).astype(np.float32), centre, scale


def row_mean(windows: np.ndarray) -> np.ndarray:
    """Along the last axis, which is kept, without gaps; NaN if there is nothing else."""
    count = (~np.isnan(windows)).sum(axis=-1, keepdims=True)
    return np.nansum(windows, axis=-1, keepdims=True) / np.where(count > 0, count, np.nan)


def shown_periods(history: Panel) -> list[int]:
    """The one or two cycles that the data shows, shortest first; [1] if it shows none."""
    sample = history.take(np.arange(0, len(history), -(-len(history) // _SAMPLED_SERIES)))
    return find_periods(sample.tracks(), history.calendar.natural_periods)
