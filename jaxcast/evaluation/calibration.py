"""Intervals for any forecast, from the errors that it made on rows it had not seen.

An error is a size times a shape. The logarithm of the size is linear in the lead time and in some
conditions, such as the level and the time of day. It is fitted for the panel, and then for each
series as far as its own errors say otherwise. The shape is one distribution for all, and may lean
to one side.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Float
from scipy.special import ndtr, stdtrit

from jaxcast.evaluation.review import even_sample, independent_series

SCORES = np.linspace(-4, 4, 81)
"""The normal scores at which the shape is kept."""

_LEAD_PIECES = 3
_FACTS_PER_FORECAST = (3.0, 12.0)
"""The least and the most independent errors that those of one forecast count as."""
_POOLED_SERIES, _SERIES_AT_ONCE, _MAX_LEADS = 1024, 2048, 24
_ROUNDS = 8
_MAX_RATIO = 5.0
"""An error counts as at most this many sizes in the fit of the sizes."""
_TAIL_FREEDOM = 4.0
"""Of the Student's t that the shape follows until errors show otherwise."""
_SHAPE_PRIOR, _SKEW_PRIOR = 3.0, 60.0
"""The errors beyond a quantile, and in all, at which the data and the prior count the same."""


class Term(NamedTuple):
    """What is believed of one coefficient of the log size, before any error is seen."""

    mean: float
    panel_deviation: float
    series_deviation: float
    """Around the panel's coefficient."""


class PastErrors(NamedTuple):
    errors: Float[np.ndarray, "series origin horizon"]
    """Truth less forecast, in each window's own unit. NaN where either is missing."""
    evidence: Float[np.ndarray, " origin"]
    """What each origin counts for, in independent forecasts."""
    conditions: Float[np.ndarray, "series origin horizon condition"]


def lead_terms(growth: float) -> list[Term]:
    """Errors start near one unit, and grow as the lead time to the power of `growth`."""
    return [Term(0.0, 1.0, 0.3), *[Term(growth, 0.25, 0.12)] * _LEAD_PIECES]


@dataclass(frozen=True, eq=False)
class Calibration:
    coefficients: Float[np.ndarray, "series_and_panel term"]
    """The last row, which position -1 finds, is the panel's."""
    shape: Float[np.ndarray, " score"]
    """The quantiles of error over size at `SCORES`, with the median at zero."""
    evidence: float
    """The independent errors behind it."""

    @classmethod
    def fit(cls, past: PastErrors, terms: Float[np.ndarray, "term 3"]) -> Self:
        """`terms` are those of `lead_terms`, and then one for each condition."""
        mean, panel_deviation, series_deviation = terms.T
        has_errors = np.flatnonzero(np.isfinite(past.errors).any(axis=(1, 2)))
        pool = has_errors[even_sample(len(has_errors), _POOLED_SERIES)]
        facts = _facts_per_forecast(past.errors[pool])
        errors, weights, columns = _cells(past, pool, facts)
        weights *= independent_series(np.where(weights > 0, errors, np.nan)) / max(len(pool), 1)
        as_one = errors.reshape(1, -1), weights.reshape(1, -1), columns.reshape(1, -1, len(terms))
        panel = _fit_sizes(*as_one, mean, panel_deviation)[0]

        coefficients = np.tile(panel, (len(past.errors) + 1, 1))
        for first in range(0, len(has_errors), _SERIES_AT_ONCE):
            part = has_errors[first : first + _SERIES_AT_ONCE]
            coefficients[part] = _fit_sizes(*_cells(past, part, facts), panel, series_deviation)
        shapes = errors / _sizes(columns, coefficients[pool])
        return cls(coefficients, _fit_shape(shapes.ravel(), weights.ravel()), float(weights.sum()))

    def sizes(
        self, series: np.ndarray, conditions: Float[np.ndarray, "origin horizon condition"]
    ) -> Float[np.ndarray, "origin horizon"]:
        """The mean absolute error that is expected of these series, in their windows' units."""
        leads = np.arange(conditions.shape[1])
        return _sizes(_columns(conditions, leads, len(leads)), self.coefficients[series])

    def offsets(self, scores: np.ndarray, rows: np.ndarray | float = np.inf) -> np.ndarray:
        """The errors at these normal scores, in sizes, for series that have `rows` values.

        Few errors or few rows leave the size itself unsure, which widens them as in Student's t.
        """
        doubt = 1 / (self.evidence + 2) + 1 / np.maximum(rows - 4, 1)
        return np.interp(scores, SCORES, self.shape) * (1 + doubt * (scores**2 + 1) / 2)


def _facts_per_forecast(errors: Float[np.ndarray, "series origin horizon"]) -> float:
    """Few if a forecast errs to one side throughout, as on a random walk; many for white noise."""
    signs = np.nan_to_num(np.sign(errors))
    agreement = np.square(signs.sum(axis=2)).sum() / (
        np.square(np.abs(signs).sum(axis=2)).sum() + 1
    )
    return float(np.clip(1.5 / (agreement + 1e-9), *_FACTS_PER_FORECAST))


def _cells(
    past: PastErrors, series: np.ndarray, facts: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The errors, weights and regression columns of these series, each shaped (series, cell)."""
    horizon = past.errors.shape[2]
    leads = np.union1d(even_sample(horizon, _MAX_LEADS), np.arange(min(horizon, 3)))
    errors = past.errors[series][:, :, leads]
    weights = np.isfinite(errors) * past.evidence[:, None] * min(facts / len(leads), 1)
    columns = _columns(np.nan_to_num(past.conditions[series][:, :, leads]), leads, horizon)
    shape = len(series), len(past.evidence) * len(leads)
    errors = np.where(np.isfinite(errors), errors, 0)
    return errors.reshape(shape), weights.reshape(shape), columns.reshape(*shape, columns.shape[-1])


def _columns(conditions: np.ndarray, leads: np.ndarray, horizon: int) -> np.ndarray:
    """A constant, the logarithm of the lead time in pieces, and the conditions."""
    piece = np.log(horizon) / _LEAD_PIECES
    pieces = np.clip(np.log(leads + 1)[:, None] - piece * np.arange(_LEAD_PIECES), 0, piece)
    by_lead = np.column_stack([np.ones(len(leads)), pieces]).astype(np.float32)
    by_lead = np.broadcast_to(by_lead, (*conditions.shape[:-1], by_lead.shape[1]))
    return np.concatenate([by_lead, conditions], axis=-1)


def _sizes(columns: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    return np.exp((columns @ coefficients[..., None].astype(np.float32))[..., 0].clip(-30, 30))


def _fit_sizes(
    errors: np.ndarray, weights: np.ndarray, columns: np.ndarray, mean: Any, deviation: Any
) -> Float[np.ndarray, "series term"]:
    """The most probable coefficients for Laplace errors, by Fisher scoring, for each series."""
    precision = 1 / deviation**2
    weighted = (columns * weights[..., None].astype(np.float32)).swapaxes(1, 2)
    covariance = np.linalg.inv(weighted @ columns + np.diag(precision))
    coefficients = np.tile(mean, (len(errors), 1))

    # Start at the right overall size, however far that is from the prior's.
    evidence = weights.sum(axis=1)
    ratio = (weights * np.abs(errors) / _sizes(columns, coefficients)).sum(axis=1)
    ratio = np.maximum(ratio / np.maximum(evidence, 1e-30), 1e-9)
    coefficients[:, 0] += np.log(ratio) * evidence / (evidence + precision[0])
    for _ in range(_ROUNDS):
        excess = np.minimum(np.abs(errors) / _sizes(columns, coefficients), _MAX_RATIO) - 1
        pull = (weighted @ excess[..., None].astype(np.float32))[..., 0]
        pull = pull - precision * (coefficients - mean)
        coefficients += 0.8 * (covariance @ pull[..., None])[..., 0]
    return coefficients


def _fit_shape(shapes: np.ndarray, weights: np.ndarray) -> Float[np.ndarray, " score"]:
    """Weighted quantiles, drawn towards symmetry and towards a t where few errors speak."""
    shares = ndtr(SCORES)
    prior = stdtrit(_TAIL_FREEDOM, shares)  # Its mean absolute value is one.
    if not (evidence := weights.sum()):
        return prior
    order = np.argsort(shapes[weights > 0])
    ordered, weights = shapes[weights > 0][order], weights[weights > 0][order]
    seen = np.interp(shares, (np.cumsum(weights) - weights / 2) / evidence, ordered)

    # Errors that all lean one way are no reason to think that the next are small.
    half_width = np.interp(np.abs(2 * shares - 1), *_absolute_ranks(ordered, weights))
    symmetric = np.sign(SCORES) * half_width
    leaning = seen - seen[len(seen) // 2]
    shape = symmetric + (leaning - symmetric) * evidence / (evidence + _SKEW_PRIOR)
    beyond = evidence * np.minimum(shares, 1 - shares)
    shape = prior + (shape - prior) * beyond / (beyond + _SHAPE_PRIOR)

    lower, upper = np.split(shape, [len(shape) // 2])
    return np.append(np.minimum.accumulate(lower[::-1])[::-1], np.maximum.accumulate(upper))


def _absolute_ranks(errors: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(np.abs(errors))
    ranks = (np.cumsum(weights[order]) - weights[order] / 2) / weights.sum()
    return np.pad(ranks, (1, 0)), np.pad(np.abs(errors)[order].astype(float), (1, 0))
