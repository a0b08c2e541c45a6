"""Intervals for any model, from the errors that it made on rows it was not trained on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from jaxtyping import Float
from scipy.special import ndtri, stdtrit


@dataclass(frozen=True)
class Calibration:
    """An error is a size that depends on lead time, times a factor whose distribution does not.

    Pooling the factors over lead times gives smooth, symmetric, nested intervals even from few
    windows.
    """

    errors: Float[np.ndarray, "window horizon"]
    """Oldest first, each in units of its window's own scale. NaN where the truth is missing."""
    independent: int
    """How many of the windows could be laid side by side without overlap."""

    def updated(self, errors: Float[np.ndarray, "window horizon"]) -> Self:
        """With newer errors in the place of the oldest, once there are plenty."""
        kept = len(self.errors) * (1 if self.independent >= 30 else 4)
        return type(self)(np.concatenate([self.errors, errors])[-kept:], self.independent)

    def offset(self, quantile: float) -> Float[np.ndarray, " horizon"]:
        """What to add to a point forecast, in units of its window's scale, for this quantile."""
        sizes, factors = self._fit
        if quantile == 0.5:
            return np.zeros_like(sizes)
        upper, count = max(quantile, 1 - quantile), len(factors)
        rank = int(np.ceil((2 * upper - 1) * (count + 1) - 1e-9))
        factor = factors[min(max(rank, 1), count) - 1]
        if rank > count:  # Beyond the largest error seen, go on as a Gaussian would.
            factor *= ndtri(upper) / ndtri(0.5 + count / (2 * count + 2))
        # Few windows give an uncertain scale, as in Student's t.
        caution = stdtrit(self.independent, upper) / ndtri(upper)
        return np.sign(quantile - 0.5) * factor * caution * sizes

    @cached_property
    def _fit(self) -> tuple[np.ndarray, np.ndarray]:
        absolute, seen = np.abs(self.errors), np.isfinite(self.errors)
        # Errors grow fastest at first, so neighbours are judged by the ratio of their lead times.
        lead = np.arange(absolute.shape[1])
        reach = 1 + 1.5 / np.sqrt(self.independent)
        first = np.floor(lead / reach).astype(int)
        last = np.minimum(np.ceil((lead + 1) * reach - 0.5).astype(int), len(lead))
        sums, counts = (
            np.append(0, np.nansum(x, axis=0, dtype=float).cumsum()) for x in (absolute, seen)
        )
        pooled = counts[last] - counts[first]
        overall = sums[-1] / max(counts[-1], 1)
        sizes = np.where(pooled > 0, (sums[last] - sums[first]) / np.maximum(pooled, 1), overall)
        factors = (absolute / np.maximum(sizes, 1e-30))[seen]
        return sizes, np.sort(factors) if len(factors) else np.zeros(1)
