"""How errors move together, between steps and between series. Totals need that.

A draw is a random mixture of past errors, with the same mixture for every series, so its covariance
is theirs. A plain model, fitted to the whole panel, fills in where a series has few errors.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float

Errors = Float[np.ndarray, "series past horizon"]
"""NaN where unknown."""

_PLAIN_FORECASTS = 5.0
"""The plain model weighs as much as this many past forecasts."""
_ASSUMED_LASTING, _ASSUMED_SHARED = 0.5, 0.02
"""Its two shares before any error is seen."""
_WALK_CORRELATION = 2 / 3
"""The mean correlation between the steps of a random walk."""
_LEAST_SQUARE, _LARGEST_SHAPE = 0.3, 3.0
"""In typical errors: how far `evened_out` may blow a forecast up, and the most that it leaves."""


@dataclass(frozen=True, eq=False)
class Dependence:
    shapes: Float[np.ndarray, "past series horizon"]
    """The past errors, with the older made smaller."""
    lasting: float
    """In the plain model, the share of the variance that is a random walk. The rest is noise."""
    shared: float
    """And the share that all series have in common."""

    @classmethod
    def of(cls, errors: Errors, evidence: Float[np.ndarray, " past"]) -> Self:
        """`errors` are about one in size. `evidence` is what each past forecast counts for."""
        recency = np.sqrt(evidence / evidence[0])[:, None]
        shapes = np.nan_to_num(errors * recency).swapaxes(0, 1).astype(np.float32, order="C")
        between_steps, between_series = (_mean_correlation(shapes, axis) for axis in (2, 1))
        forecasts = np.isfinite(errors).mean(axis=2) @ evidence
        lasting = _updated(_ASSUMED_LASTING, between_steps / _WALK_CORRELATION, forecasts.sum())
        return cls(shapes, lasting, _updated(_ASSUMED_SHARED, between_series, forecasts.max()))

    def draw(
        self, count: int, random: np.random.Generator
    ) -> Float[np.ndarray, "path series horizon"]:
        """Standard normal scores."""
        weights = random.standard_normal((count, len(self.shapes)), np.float32)
        mixed = np.tensordot(weights, self.shapes, axes=1)
        variance = np.square(self.shapes).sum(axis=0) + _PLAIN_FORECASTS
        return (mixed + _PLAIN_FORECASTS**0.5 * self._plain(count, random)) / np.sqrt(variance)

    def _plain(self, count: int, random: np.random.Generator) -> np.ndarray:
        _, series, horizon = self.shapes.shape
        own, common = (
            random.standard_normal((2, count, rows, horizon), np.float32) for rows in (series, 1)
        )
        noise, steps = (1 - self.shared) ** 0.5 * own + self.shared**0.5 * common
        walk = steps.cumsum(axis=-1) / np.sqrt(np.arange(1, horizon + 1, dtype=np.float32))
        return (1 - self.lasting) ** 0.5 * noise + self.lasting**0.5 * walk


def evened_out(errors: Errors) -> Errors:
    """With every lead time and every forecast of about one size.

    Else the few forecasts that missed throughout would make every total look as unsure as theirs.
    """
    shapes = errors / (_mean(np.abs(errors), axis=1) + 1e-30)
    size = np.sqrt((_mean(np.square(shapes), axis=2) + _LEAST_SQUARE) / (1 + _LEAST_SQUARE))
    return (shapes / size).clip(-_LARGEST_SHAPE, _LARGEST_SHAPE)


def in_deviations(errors: Errors) -> Errors:
    """For lopsided errors, such as those of rare demands, which evening out would bias."""
    return errors / np.sqrt(_mean(np.square(errors), axis=(1, 2)) + 1e-30)


def _mean(values: np.ndarray, axis: int | tuple[int, ...]) -> np.ndarray:
    count = np.isfinite(values).sum(axis, keepdims=True)
    return np.nansum(values, axis, keepdims=True) / np.maximum(count, 1)


def _mean_correlation(shapes: np.ndarray, axis: int) -> float:
    """Over all pairs along an axis in which both have an error."""
    squares = np.square(shapes, dtype=float).sum(axis=axis)
    products = np.square(shapes.sum(axis=axis, dtype=float)) - squares
    others = np.maximum((shapes != 0).sum(axis=axis) - 1, 0)
    return float(products.sum() / ((others * squares).sum() + 1e-30))


def _updated(assumed: float, seen: float, forecasts: float) -> float:
    """A share, for which the assumption counts as one forecast."""
    return float(np.clip((assumed + forecasts * seen) / (1 + forecasts), 0, 1))
