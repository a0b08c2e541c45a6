"""The weighted mean of several methods, with weights for each series from their past errors."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from jaxcast.data.panel import Origins, Panel
from jaxcast.errors import JaxcastError, TooFewRowsError
from jaxcast.evaluation.review import MOST_ORIGINS, Review
from jaxcast.predictors.base import LocalMethod
from jaxcast.predictors.pretrained import Pretrained
from jaxcast.predictors.record import Record, digests, joint_digests
from jaxcast.predictors.weights import Weights, blend_weights, judged_leads
from jaxcast.protocol import Distribution, Method, Paths, Predictor, Rows, Trainable
from jaxcast.training.loop import DivergedError

_HELD_OUT_SHARE = 0.2
_MOST_OWN_SPREAD = 0.7
"""A pretrained model's quantiles count by its weight, but past errors always have a say."""

logger = logging.getLogger(__name__)

Result = TypeVar("Result")
Forecasts = Float[np.ndarray, "origin horizon member"]


@dataclass(frozen=True)
class Blend:
    """Methods that learn are first fitted without the last rows, and judged on those.

    Args:
        members: Any methods. One that fails is left out, with a warning.
        prior: Their weights before any evidence. By default they are equal.
        reserve: A local method, for series that no member can forecast.
        for_chaos: Let the weights depend on the lead time, which on other data only adds noise,
            and hold out enough rows to see how long forecasts last, however short the horizon.
        origins: The most past origins of a series at which the members are judged.
    """

    members: tuple[Method, ...]
    prior: tuple[float, ...] | None = None
    reserve: Method | None = None
    for_chaos: bool = False
    origins: int = MOST_ORIGINS

    def fit(self, history: Panel, horizon: int, seed: int) -> "FittedBlend":
        review = Review.plan(history, horizon, self.origins)
        share = int(_HELD_OUT_SHARE * history.typical_length)
        held_out = max(share if self.for_chaos else min(share, review.reach), horizon)
        early = history.until(history.common_stops(held_out) - held_out)
        members = []
        for method, prior in zip(
            self.members, self.prior or [1.0] * len(self.members), strict=True
        ):
            rows = history if isinstance(method, LocalMethod) else early
            member = Member(method, None, prior).fitted(rows, horizon, seed)
            members += [member] if member.predictor else []
        if not members and self.reserve:
            members = [Member(self.reserve, None, 1.0).fitted(history, horizon, seed)]
        reserve = self.reserve.fit(history, horizon, seed) if self.reserve else None
        blend = FittedBlend(
            tuple(members), reserve, review, seed, early.keys, early.stops, self.for_chaos
        )
        if not any(member.learns for member in members):
            blend = replace(blend, trained_until=early.starts)
        return blend.trained(history)


class _MemberForecasts(NamedTuple):
    medians: Forecasts
    spreads: list[tuple[int, Distribution]]
    """By member: those with quantiles of their own. The record keeps none for past origins."""


@dataclass(frozen=True, eq=False)
class _WithSpread(Distribution):
    """A blend's median, with one member's quantiles moved to lie around it."""

    member: Distribution

    def at(self, scores: Paths) -> Paths:
        return self.median + np.nan_to_num(self.member.at(scores) - self.member.median)


def _weighted_mean(forecasts: Forecasts, weights: Forecasts) -> Rows:
    """Over the members that have a forecast."""
    awake = np.vecdot(~np.isnan(forecasts), weights)
    return np.vecdot(np.nan_to_num(forecasts), weights) / np.where(awake > 0, awake, np.nan)


def is_ours(method: Method) -> bool:
    return type(method).__module__.startswith("jaxcast.")


@dataclass(frozen=True, eq=False)
class Member:
    method: Method
    predictor: Predictor | None
    """None if it could not be fitted."""
    prior: float

    @property
    def learns(self) -> bool:
        return not isinstance(self.method, LocalMethod)

    @property
    def is_ours(self) -> bool:
        return is_ours(self.method)

    def fitted(self, history: Panel, horizon: int, seed: int) -> Self:
        def fit() -> Predictor:
            if not np.isfinite(history.values).any():
                raise TooFewRowsError("too few rows to hold a horizon out")
            return self.method.fit(history, horizon, seed)

        return replace(self, predictor=self._attempt(fit))

    def updated(self, history: Panel) -> Self:
        if (predictor := self.predictor) is None:
            return self
        return replace(self, predictor=self._attempt(lambda: predictor.updated(history)))

    def trained(self, history: Panel, horizon: int, seed: int) -> Self:
        if not isinstance(predictor := self.predictor, Trainable):
            return self.fitted(history, horizon, seed)
        return replace(self, predictor=self._attempt(lambda: predictor.trained(history)))

    def forecast(self, history: Panel, origins: Origins, horizon: int) -> Distribution | None:
        """NaN where it has no forecast. Only a pretrained model's has a spread."""
        if (predictor := self.predictor) is None or not origins.size:
            return None

        def predict() -> Distribution:
            forecast = predictor.predict(history, origins)
            if isinstance(self.method, Pretrained):
                return forecast
            rows = np.asarray(forecast.median, float)
            if rows.shape != (wanted := (origins.size, horizon)):
                raise ValueError(f"it returned shape {rows.shape}; (origin, horizon) is {wanted}")
            if np.isinf(rows).any() and not self.is_ours:
                raise ValueError("it returned infinite values")
            return Distribution(np.where(np.isfinite(rows), rows, np.nan))

        return self._attempt(predict)

    def _attempt(self, work: Callable[[], Result]) -> Result | None:
        try:
            return work()
        except DivergedError:
            reason = "its training diverged"
        except TooFewRowsError as error:
            reason = str(error)
        except Exception as error:  # A user's method may raise anything.
            if self.is_ours:
                raise
            reason = str(error) if isinstance(error, JaxcastError) else repr(error)
        logger.warning("left out %s: %s", self.method, reason)
        return None

    def __str__(self) -> str:
        has_own_words = self.is_ours and type(self.predictor).__str__ is not object.__str__
        return str(self.predictor if has_own_words else self.method)


@dataclass(frozen=True, eq=False)
class FittedBlend:
    """Along each series, origins before `trained_until` are judged by the `held_out` forecasts,
    made before the members learned those rows. Later ones can be forecast afresh at any time."""

    members: tuple[Member, ...]
    reserve: Predictor | None
    review: Review
    seed: int
    trained_keys: pd.Index
    trained_until: Int[np.ndarray, " series"]
    """The members that learn have seen these series up to these steps."""
    by_lead: bool = False
    held_out: Record | None = None
    """The record from before they did, which alone can judge them at earlier origins."""
    record: Record | None = None
    keys: pd.Index | None = None
    weights: Weights | None = None
    """For `keys`, and for any other series."""

    def predict(self, history: Panel, origins: Origins) -> Distribution:
        """From before the end of `history`: NaN where most of the weight has seen the truth."""
        assert self.keys is not None and self.weights is not None
        forecasts, spreads = self._forecasts(history, origins)
        weights = self.weights.of(history.positions_in(self.keys)[origins.series])
        median = _weighted_mean(forecasts, weights)
        disagreement = np.nan_to_num(_weighted_mean(np.abs(forecasts - median[..., None]), weights))

        is_learned = self._is_trained_on(history, origins)
        learns = np.array([member.learns for member in self.members])
        absent = np.isnan(forecasts).all(axis=1) & learns
        median[is_learned & ((absent * weights.mean(axis=1)).sum(axis=1) > 0.5)] = np.nan
        if (is_lacking := np.isnan(median).any(axis=1) & ~is_learned).any():
            spare = self._spare_forecasts(history, origins.take(is_lacking))
            median[is_lacking] = np.where(np.isnan(median[is_lacking]), spare, median[is_lacking])
        if not spreads:
            return Distribution(median, disagreement=disagreement)
        number, spread = spreads[0]
        share = np.minimum(weights[..., number], _MOST_OWN_SPREAD) * ~np.isnan(spread.median)
        return _WithSpread(median, spread, disagreement=disagreement, own_spread=share)

    def updated(self, history: Panel) -> Self:
        members = [self._restored(member, history).updated(history) for member in self.members]
        blend, review = replace(self, members=tuple(members)), self.review
        origins, is_used = review.origins(history)
        forecasts = np.full((*is_used.shape, review.horizon, len(self.members)), np.nan)
        forecasts[is_used] = blend._forecasts(history, origins).medians
        checksums = np.zeros(is_used.shape, np.uint64)
        checksums[is_used] = blend._digests(history, origins)
        steps = review.steps(history)
        record = Record(history.keys, steps[:, 0], review.stride, forecasts, checksums)

        leads = judged_leads(review.horizon)
        truth = history.values_at(np.arange(len(history))[:, None, None], steps[..., None] + leads)
        prior = np.array([member.prior for member in self.members])
        errors = forecasts[:, :, leads] - truth[..., None]
        weights = blend_weights(errors, review, prior, self.by_lead)
        return replace(blend, record=record, keys=history.keys, weights=weights)

    def trained(self, history: Panel) -> Self:
        blend = self.updated(history)
        members = [m.trained(history, self.review.horizon, self.seed) for m in blend.members]
        blend = replace(blend, members=tuple(members))
        if not any(member.learns for member in members):
            return blend
        return replace(
            blend,
            trained_keys=history.keys,
            trained_until=history.stops,
            held_out=blend.record,
        )

    def shares(self) -> list[tuple[Member, float]]:
        """Each member with its mean weight over the series, the heaviest first."""
        assert self.weights is not None
        weights = self.weights.of(np.arange(len(self.weights.by_series) - 1)).mean(axis=1)
        if self.record:  # A local method may have nothing to say yet, such as last year's path.
            is_awake = ~np.isnan(self.record.forecasts[:, 0]).all(axis=1)
            is_awake |= np.array([member.learns for member in self.members])
            weights = weights * np.where(is_awake.any(axis=1, keepdims=True), is_awake, True)
        weights = weights / weights.sum(axis=1, keepdims=True)
        pairs = zip(self.members, weights.mean(axis=0).tolist(), strict=True)
        return sorted(pairs, key=lambda pair: -pair[1])

    def _restored(self, member: Member, history: Panel) -> Member:
        """A user's predictor is not stored: after loading, it is fitted on the same rows again."""
        if member.predictor or member.is_ours:
            return member
        trained = history.take(history.positions_in(self.trained_keys) >= 0)
        rows = trained.until(self.trained_until[trained.positions_in(self.trained_keys)])
        return member.fitted(rows if member.learns else history, self.review.horizon, self.seed)

    def _forecasts(self, history: Panel, origins: Origins) -> _MemberForecasts:
        """Every member's: from the record where the rows are as they were, and else afresh."""
        horizon = self.review.horizon
        forecasts = np.full((origins.size, horizon, len(self.members)), np.nan)
        is_new = np.ones(origins.size, bool)
        is_past = origins.step < history.stops[origins.series]
        if self.record and is_past.any():
            is_held, index = self.record.find(history, origins)
            now = self._digests(history, origins.take(is_held))
            is_new[is_held] = (self.record.digests[index] != now) | ~is_past[is_held]
            forecasts[is_held] = self.record.forecasts[index]
            forecasts[is_new] = np.nan

        is_learned = self._is_trained_on(history, origins)
        if self.held_out and (is_new & is_learned).any():
            rows = np.flatnonzero(is_new & is_learned)
            is_held, index = self.held_out.find(history, origins.take(rows))
            forecasts[rows[is_held]] = self.held_out.forecasts[index]
        spreads = []
        for number, member in enumerate(self.members):
            rows = is_new & ~is_learned if member.learns else is_new
            fresh = member.forecast(history, origins.take(rows), horizon)
            forecasts[rows, :, number] = np.nan if fresh is None else fresh.median
            if fresh and isinstance(member.method, Pretrained) and rows.all():
                spreads.append((number, fresh))
        return _MemberForecasts(forecasts, spreads)

    def _digests(self, history: Panel, origins: Origins) -> np.ndarray:
        is_joint = any(getattr(m.predictor, "reads_all_series", False) for m in self.members)
        return (joint_digests if is_joint else digests)(history, origins, self.review.horizon)

    def _is_trained_on(self, history: Panel, origins: Origins) -> np.ndarray:
        """The past origins whose truth the members that learn have seen."""
        series = history.positions_in(self.trained_keys)[origins.series]
        until = np.minimum(self.trained_until[series], history.stops[origins.series])
        return (series >= 0) & (origins.step < until)

    def _spare_forecasts(self, history: Panel, origins: Origins) -> Rows:
        """The reserve's or, failing that, the last value."""
        known = history.before(origins, ahead=0)
        last = known.values_at(np.arange(len(known)), known.last_seen)[:, None]
        spare = self.reserve.predict(history, origins).median if self.reserve else last
        return np.where(np.isfinite(spare), spare, last)
