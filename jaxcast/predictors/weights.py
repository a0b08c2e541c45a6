"""How much each member of a blend counts for each series, judged on past errors.

The weights minimise the blend's absolute error, held back by their distance from a prior: first
for the panel, and then for each series with the panel's weights as its prior. So the less evidence
there is, the more they are pooled.
"""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float, Int

from jaxcast.evaluation.review import Review, even_sample, independent_series

_PANEL_TRUST, _SERIES_TRUST = 2.0, 1.2
"""How far one independent forecast moves the log weights, for each relative gain in error."""
_KNOTS = (0, 0.1, 0.3, 0.6, 1)
"""The shares of the horizon at which the weights are found. Between them, they glide."""
_JUDGED_LEADS = 12
_POOLED_SERIES, _SERIES_AT_ONCE = 1024, 4096
_ROUNDS, _STEP = 30, 2.0
_JUDGED_SHARE = 0.1
"""Of the evidence. A member with forecasts for this much of it stands on its own errors."""
_CALM = 0.3
"""As a share of the usual error. A calmer origin is not magnified much further."""
_SOFTNESS = 0.1
"""In mean errors. It rounds the corner of the absolute value, so that small changes stay small."""


@dataclass(frozen=True, eq=False)
class Weights:
    """A member's weight is its series' own, times a tilt that depends on the lead time."""

    by_series: Float[np.ndarray, "series_and_panel member"]
    """The last row, which position -1 finds, is the panel's."""
    tilt: Float[np.ndarray, "horizon member"]

    def of(self, series: np.ndarray) -> Float[np.ndarray, "series horizon member"]:
        weights = self.by_series[series, None] * self.tilt
        return weights / weights.sum(axis=-1, keepdims=True)


def judged_leads(horizon: int) -> Int[np.ndarray, " lead"]:
    return even_sample(horizon, _JUDGED_LEADS)


def blend_weights(
    errors: Float[np.ndarray, "series origin lead member"],
    review: Review,
    prior: Float[np.ndarray, " member"],
    by_lead: bool = False,
) -> Weights:
    """The weights that these errors call for.

    Args:
        errors: At `judged_leads`. NaN where a member gave no forecast, or the truth is missing.
        review: Its origins are those of `errors`.
        prior: The weights without any evidence.
        by_lead: Whether to tilt them by lead time.
    """
    count, origins, leads, members = errors.shape
    weights = np.tile(prior / prior.sum(), (count + 1, 1))
    tilt = np.ones((review.horizon, members))
    errors = _evened(errors).reshape(count, -1, members)
    judged = np.flatnonzero((np.nan_to_num(errors) != 0).any(axis=(1, 2)))
    if members == 1 or not len(judged):
        return Weights(weights, tilt)
    evidence = np.repeat(review.evidence / leads, leads)

    pooled_errors = errors[judged[even_sample(len(judged), _POOLED_SERIES)]]
    pool = _Errors(pooled_errors, evidence)
    blended, _ = pool.blended(weights[-1:])
    series = independent_series(np.where(pool.shares > 0, blended, np.nan))
    weights[:] = pool.descend(weights[-1:], _PANEL_TRUST * series, pooled=True)
    if by_lead:
        tilt = _tilt(pooled_errors, review, weights[-1:], _PANEL_TRUST * series)
    tilts = np.tile(tilt[judged_leads(review.horizon)], (origins, 1))
    for first in range(0, len(judged), _SERIES_AT_ONCE):
        part = judged[first : first + _SERIES_AT_ONCE]
        own = _Errors(errors[part], evidence, tilts)
        weights[part] = own.descend(weights[part], _SERIES_TRUST)
    return Weights(weights, tilt)


def _tilt(
    errors: Float[np.ndarray, "series cell member"], review: Review, panel: np.ndarray, trust: float
) -> Float[np.ndarray, "horizon member"]:
    """The panel's weights for the leads around each knot, over its weights for all of them."""
    horizon, leads = review.horizon, judged_leads(review.horizon)
    knots = np.unique(np.round(np.array(_KNOTS) * (horizon - 1)))
    logarithms = np.zeros((horizon, errors.shape[-1]))
    for knot in knots:
        nearness = np.interp(np.arange(horizon), knots, knots == knot)
        # Forecasts overlap less in their first steps, which are therefore more evidence.
        near = replace(review, horizon=int(knot) + 1).evidence
        evidence = np.outer(near, nearness[leads] / nearness[leads].sum()).ravel()
        is_judged = (np.nan_to_num(errors[:, evidence > 0]) != 0).any(axis=(1, 2))
        if is_judged.any():
            own = _Errors(errors[is_judged][:, evidence > 0], evidence[evidence > 0])
            logarithms += nearness[:, None] * np.log(own.descend(panel, trust, pooled=True) / panel)
    return np.exp(logarithms)


def _evened(errors: np.ndarray) -> np.ndarray:
    """With each origin's at about one size, so that a single upheaval cannot settle the weights."""
    is_known = np.isfinite(errors)
    totals = np.abs(errors).sum(axis=(2, 3), where=is_known, keepdims=True)
    counts = is_known.sum(axis=(2, 3), keepdims=True)
    usual = totals.sum(axis=1, keepdims=True) / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return errors / (totals / np.maximum(counts, 1) + _CALM * usual + 1e-300)


class _Errors:
    """The errors of some series, each in units of its best member's."""

    def __init__(
        self,
        errors: Float[np.ndarray, "series cell member"],
        evidence: Float[np.ndarray, " cell"],
        tilt: Float[np.ndarray, "cell member"] | float = 1.0,
    ) -> None:
        is_awake = np.isfinite(errors)
        errors = np.where(is_awake, errors, 0)
        unit = np.abs(errors).sum(axis=1) / np.maximum(is_awake.sum(axis=1), 1)
        unit = np.where(unit > 0, unit, np.inf).min(axis=1)[:, None, None]
        self.errors = (tilt * (errors / unit).clip(-1e6, 1e6)).astype(np.float32)
        self.awake = (tilt * is_awake).astype(np.float32)
        counts = is_awake.any(axis=2) * evidence
        self.evidence = counts.sum(axis=1, keepdims=True)
        self.shares = (counts / self.evidence).astype(np.float32)
        judged = (self.shares[:, None] @ is_awake)[:, 0]
        self.unjudged = np.maximum(1 - judged / _JUDGED_SHARE, 0)

    def blended(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The blend's errors, and the weight of the members that share each."""
        weights = weights[..., None].astype(np.float32)
        awake = (self.awake @ weights)[..., 0] + 1e-20
        return (self.errors @ weights)[..., 0] / awake, awake

    def gradient(self, weights: np.ndarray) -> Float[np.ndarray, "series member"]:
        """Of the logarithm of each series' mean absolute error."""
        blended, awake = self.blended(weights)
        loss = np.sum(self.shares * np.abs(blended), axis=1, keepdims=True) + 1e-9
        pull = self.shares * blended / (np.hypot(blended, _SOFTNESS * loss) * awake * loss)
        return (pull[:, None] @ self.errors - (pull * blended)[:, None] @ self.awake)[:, 0]

    def descend(self, prior: np.ndarray, trust: float, pooled: bool = False) -> np.ndarray:
        """Mirror descent on trust x evidence x log error + the divergence from `prior`."""
        evidence = trust * (self.evidence.mean() if pooled else self.evidence)
        weights, departure = prior, np.zeros_like(prior)
        for number in range(_ROUNDS):
            gradient = self.gradient(weights).clip(-1, 1)
            # A member that could hardly be judged fares as an average one, and not as the best.
            gradient += self.unjudged * np.sum(prior * gradient, axis=1, keepdims=True)
            if pooled:
                gradient = (self.evidence * gradient).sum(axis=0) / self.evidence.sum()
            step = _STEP * min(1, 2 * (1 - number / _ROUNDS))
            departure = (departure - step * gradient) / (1 + step / evidence)
            weights = prior * np.exp(departure - departure.max(axis=1, keepdims=True)) + 1e-12
            weights /= weights.sum(axis=1, keepdims=True)
        return weights
