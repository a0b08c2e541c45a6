"""Intervals from rolled-out paths, which part sooner from some states than from others."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import ndtri

from jaxcast.protocol import Distribution, Paths, Rows

_LAST_SCORE, _TAIL_WIDTHS = 4.0, 0.25
"""At this normal score, a tail has reached this many widths of the paths beyond the outermost."""


@dataclass(frozen=True, eq=False)
class Ensemble(Distribution):
    """Its quantiles are those of some paths, and its samples are further paths of their kind."""

    ordered: Float[np.ndarray, "knot origin horizon"]
    """The paths in order at each step, between the ends of the two tails."""
    more_paths: Callable[[int], Paths]
    """Fresh ones, for a seed."""

    @classmethod
    def around(cls, median: Rows, paths: Paths, more_paths: Callable[[int], Paths]) -> Self:
        """`paths` are odd in number, and the middle one gives way to `median`."""
        ordered = np.sort(paths, axis=0)
        tail = _TAIL_WIDTHS * (ordered[-1:] - ordered[:1])
        return cls(
            median, np.vstack([ordered[:1] - tail, ordered, ordered[-1:] + tail]), more_paths
        )

    def at(self, scores: Paths) -> Paths:
        knots, values = self._knots()
        position = np.interp(scores, knots, np.arange(len(knots)))
        below = np.minimum(position.astype(int), len(knots) - 2)
        origin, step = np.arange(len(self.median))[:, None], np.arange(self.median.shape[1])
        low, high = values[below, origin, step], values[below + 1, origin, step]
        return low + (position - below) * (high - low)

    def draw_scores(self, count: int, random: np.random.Generator) -> Paths:
        """The scores that `at` turns back into fresh paths."""
        knots, values = self._knots()
        seeds = random.integers(2**31, size=-(-count // (len(knots) - 2))).tolist()
        paths = np.vstack([self.more_paths(seed) for seed in seeds])[:count]
        # Each stretch between two knots adds its gap in score, as far as a path has climbed it.
        scores = np.full(paths.shape, knots[0])
        for gap, low, high in zip(np.diff(knots), values, values[1:], strict=False):
            scores += gap * np.clip((paths - low) / (high - low + 1e-300), 0, 1)
        return np.nan_to_num(scores)

    def _knots(self) -> tuple[np.ndarray, np.ndarray]:
        """The normal scores of the ordered paths, and their values, around the median."""
        count = len(self.ordered) - 2
        knots = np.r_[-_LAST_SCORE, ndtri(np.arange(1, count + 1) / (count + 1)), _LAST_SCORE]
        middle = len(self.ordered) // 2
        lower, upper = self.ordered[:middle], self.ordered[middle + 1 :]
        parts = np.minimum(lower, self.median), self.median[None], np.maximum(upper, self.median)
        return knots, np.vstack(parts)


@dataclass(frozen=True, eq=False)
class PathsOr(Distribution):
    """An ensemble, with another distribution for the origins at which its paths are not used."""

    ensemble: Ensemble
    other: Distribution
    has_paths: Bool[np.ndarray, "origin 1"]

    @classmethod
    def around(cls, ensemble: Ensemble, other: Distribution, is_wanted: np.ndarray) -> Self:
        """Both around the median of `other`."""
        has_paths = is_wanted[:, None] & np.isfinite(ensemble.median[:, :1])
        return cls(other.median, replace(ensemble, median=other.median), other, has_paths)

    def at(self, scores: Paths) -> Paths:
        return self._either(lambda one: one.at(scores))

    def draw_scores(self, count: int, random: np.random.Generator) -> Paths:
        return self._either(lambda one: one.draw_scores(count, random))

    def _either(self, of: Callable[[Distribution], Paths]) -> Paths:
        if self.has_paths.all():
            return of(self.ensemble)
        return np.where(self.has_paths, of(self.ensemble), of(self.other))
