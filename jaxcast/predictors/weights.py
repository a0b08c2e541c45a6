"""How much each member of a blend counts for each series, judged on past errors.

The weights minimise the blend's absolute error, held back by their distance from a prior: first
for the panel, and then for each series with the panel's weights as its prior. So the less evidence
there is, the more they are pooled.
"""

import numpy as np
from jaxtyping import Float

from jaxcast.evaluation.review import even_sample, independent_series

_PANEL_TRUST, _SERIES_TRUST = 2.0, 1.2
"""How far one independent forecast moves the log weights, for each relative gain in error."""
_POOLED_SERIES, _SERIES_AT_ONCE = 1024, 4096
_ROUNDS, _STEP = 30, 2.0
_JUDGED_SHARE = 0.1
"""Of the evidence. A member with forecasts for this much of it stands on its own errors."""
_CALM = 0.3
"""As a share of the usual error. A calmer origin is not magnified much further."""
_SOFTNESS = 0.1
"""In mean errors. It rounds the corner of the absolute value, so that small changes stay small."""


def blend_weights(
    errors: Float[np.ndarray, "series origin lead member"],
    evidence: Float[np.ndarray, " origin"],
    prior: Float[np.ndarray, " member"],
) -> Float[np.ndarray, "series_and_panel member"]:
    """Each series' weights, and in the last row the panel's.

    Args:
        errors: NaN where a member gave no forecast, or the truth is missing.
        evidence: What each origin counts for, in independent forecasts.
        prior: The weights without any evidence.
    """
    count, _, leads, members = errors.shape
    weights = np.tile(prior / prior.sum(), (count + 1, 1))
    errors = _evened(errors).reshape(count, -1, members)
    judged = np.flatnonzero((np.nan_to_num(errors) != 0).any(axis=(1, 2)))
    if members == 1 or not len(judged):
        return weights
    evidence = np.repeat(evidence / leads, leads)

    pool = _Errors(errors[judged[even_sample(len(judged), _POOLED_SERIES)]], evidence)
    blended, _ = pool.blended(weights[-1:])
    series = independent_series(np.where(pool.shares > 0, blended, np.nan))
    weights[:] = pool.descend(weights[-1:], _PANEL_TRUST * series, pooled=True)
    for first in range(0, len(judged), _SERIES_AT_ONCE):
        part = judged[first : first + _SERIES_AT_ONCE]
        weights[part] = _Errors(errors[part], evidence).descend(weights[part], _SERIES_TRUST)
    return weights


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
        self, errors: Float[np.ndarray, "series cell member"], evidence: np.ndarray
    ) -> None:
        is_awake = np.isfinite(errors)
        errors = np.where(is_awake, errors, 0)
        unit = np.abs(errors).sum(axis=1) / np.maximum(is_awake.sum(axis=1), 1)
        unit = np.where(unit > 0, unit, np.inf).min(axis=1)[:, None, None]
        self.errors = (errors / unit).clip(-1e6, 1e6).astype(np.float32)
        self.awake = is_awake.astype(np.float32)
        counts = is_awake.any(axis=2) * evidence
        self.evidence = counts.sum(axis=1, keepdims=True)
        self.shares = (counts / self.evidence).astype(np.float32)
        judged = (self.shares[:, None] @ self.awake)[:, 0]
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
