"""Fern on chaotic data: it learns the flow, filters the start, and rolls paths out."""

import contextlib
import logging
import operator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from jaxcast.chaos import filtering
from jaxcast.chaos.equations import find_equations
from jaxcast.chaos.flow import LearnedFlow
from jaxcast.chaos.predictability import Predictability, calibrated, unseen_rows
from jaxcast.chaos.recipe import TUNED, Plan, Trial, Tuning
from jaxcast.data.dataset import Scaler, Track, share_a_grid
from jaxcast.data.panel import Origins, Panel
from jaxcast.errors import JaxcastError
from jaxcast.models import NVAR, Fern
from jaxcast.predictors.network import FittedNetwork
from jaxcast.predictors.paths import Ensemble
from jaxcast.protocol import Distribution, Paths, Rows
from jaxcast.training.loop import DivergedError

_FERN = Fern(width=48, rounds=3, reflections=0, koopman=False)
"""The paths come from the filter's members, so the ellipsoids may be plain."""
_NVARS = (NVAR(2), NVAR(3), NVAR(4, ridge=1e-12), NVAR(3, states=4, ridge=1e-10))
_BEYOND_FERN = 1e-3
"""In deviations. If NVAR's error is smaller, Fern is not even tried."""
_VALIDATION_SHARE = 0.15
_STAGES = 5
"""Training is in equal parts: one on the readings, and then on denoised rows two for each fit."""
_JUDGED_ROLLOUTS = 16
"""Fewer new rows than this leave the valid time and the paths' width as they are."""
_MOST_GAPS, _SHARED_TIMES = 0.6, 0.9
_FARTHEST = 1.0
"""A path has diverged once it is this many ranges outside the range of the training rows."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Attractor:
    """Learns the flow of a deterministic system, by Fern's recipe for chaos.

    Args:
        steps: The training steps in all, after the trials that choose the settings.
        lookback: By default it follows from the data.
        nvar: Whether NVAR, or a polynomial flow, may take Fern's place where it validates.
        exponent: The largest Lyapunov exponent per step. By default it is estimated.
    """

    steps: int = 4_500
    lookback: int | None = None
    nvar: bool = True
    exponent: float | None = None

    def fit(self, history: Panel, horizon: int, seed: int) -> "FittedAttractor":
        history = history.take(history.reduce(np.add, np.isfinite(history.values)) > 0)
        scaler = Scaler.fit(history.tracks(), len(history))
        tracks = _tracks(history, history.keys, scaler, on_one_grid=_mostly_overlap(history))
        borders = [t.stop - int(_VALIDATION_SHARE * t.steps) for t in tracks]
        tuning = Tuning(
            [track.until(border) for track, border in zip(tracks, borders, strict=True)],
            [track.targets_from(border) for track, border in zip(tracks, borders, strict=True)],
            seed,
        )
        flow = self._learn(tuning)
        fitted = FittedAttractor(
            self, flow, history.keys, scaler, _limits(tracks), history.stops, horizon, seed
        )
        return fitted.relearned(tracks)

    def _learn(self, tuning: Tuning) -> LearnedFlow:
        free = [name for name in TUNED if name != "lookback" or not self.lookback]
        plan = tuning.scaled(Plan(_FERN, lookback=self.lookback or 1), free)
        best, by_error = Trial(plan), operator.attrgetter("error")
        if self.nvar and tuning.suits_short_memory and share_a_grid(tuning.training):
            for nvar in _NVARS:
                with contextlib.suppress(JaxcastError):  # It may need too many monomials.
                    best = min(best, tuning.trial(replace(plan, model=nvar), steps=1), key=by_error)
        elif self.nvar and (equations := find_equations(plan, tuning)):
            return equations
        if best.error > _BEYOND_FERN:
            tuned = tuning.tune(plan, free)
            fern = tuning.trial(tuned.plan, self.steps // _STAGES, start=tuned.variables)
            best = min(best, fern, key=by_error)
        if not best.variables:
            raise DivergedError("no trial training stayed finite")
        return LearnedFlow.of_trial(best, tuning)

    def __str__(self) -> str:
        return "Fern for chaos"


@dataclass(frozen=True, eq=False)
class FittedAttractor:
    """It forecasts the series in `keys`, which are its channels, and gives NaN for others."""

    method: Attractor
    flow: LearnedFlow
    keys: pd.Index
    scaler: Scaler
    limits: Float[np.ndarray, " 2"]
    """The lowest and highest training value, standardised."""
    trained_until: Int[np.ndarray, " series"]
    horizon: int
    seed: int
    predictability: Predictability | None = None
    """Known once rows have come that it was not trained on."""

    def predict(self, history: Panel, origins: Origins) -> Distribution:
        points, _, faults = self._roll_out(history, origins, self.seed)
        is_latest = origins.step >= history.stops[origins.series]
        for fault in set(faults[is_latest]) - {""}:
            names = history.describe(origins.series[is_latest & (faults == fault)])
            logger.warning("left out %s for %s: %s", self, names, fault)
        return Distribution(points)

    def ensemble(self, history: Panel, origins: Origins) -> Ensemble:
        """The same forecast with its paths."""
        points, paths, _ = self._roll_out(history, origins, self.seed)
        return Ensemble.around(points, paths, lambda n: self._roll_out(history, origins, n)[1])

    def updated(self, history: Panel) -> Self:
        return self

    def trained(self, history: Panel) -> Self:
        if not history.keys.isin(self.keys).any():
            return self
        tracks = _tracks(history, self.keys, self.scaler, self.reads_all_series)
        unseen = [t.targets_from(stop) for t, stop in zip(tracks, self.trained_until, strict=True)]
        until = np.maximum(self.trained_until, [track.stop for track in tracks])
        fitted = replace(self, trained_until=until, limits=_limits(tracks))
        # Far fewer rows than last time would only replace a good figure with a rough one.
        enough = self.predictability.rows / 2 if self.predictability else 0
        if unseen_rows(self.flow.plan.grouped(unseen)) >= max(
            _JUDGED_ROLLOUTS * self.flow.plan.rollout, enough
        ):
            flow = calibrated(self.flow, unseen)
            predictability = Predictability.measure(flow, unseen, self.method.exponent)
            fitted = replace(fitted, flow=flow, predictability=predictability)
        return fitted.relearned(tracks)

    def relearned(self, tracks: list[Track]) -> Self:
        flow = self.flow
        if flow.has_equations:  # Its own fit allows for the noise.
            return replace(
                self, flow=replace(flow, variables=flow.plan.trained(tracks, 1, self.seed))
            )
        for stage in range(_STAGES // 2):
            flow = flow.relearned(tracks, self.method.steps // _STAGES, self.seed + stage + 1)
        return replace(self, flow=flow)

    @property
    def reads_all_series(self) -> bool:
        return self.flow.plan.model.mixes_channels

    @property
    def network(self) -> FittedNetwork:
        """Its model without the filter, for the diagnostics."""
        plan, flow = self.flow.plan, self.flow
        return FittedNetwork(
            plan.model, flow.task, plan.train, flow.variables, self.keys, self.scaler,
            self.horizon, self.seed,
        )  # fmt: skip

    def _roll_out(
        self, history: Panel, origins: Origins, seed: int
    ) -> tuple[Rows, Paths, np.ndarray]:
        """The points and paths from each origin, and the reason where there are none."""
        points = np.full((origins.size, self.horizon), np.nan)
        paths = np.full((filtering.MEMBERS, *points.shape), np.nan)
        faults = np.full(origins.size, "", object)
        channel = history.positions_in(self.keys)[origins.series]
        # The origins of one step share a rollout, if the model reads their series together.
        size = len(self.keys) if self.reads_all_series else 1
        first_channel = np.zeros_like(channel) if self.reads_all_series else channel
        groups = np.column_stack([first_channel, origins.step])
        margin = _FARTHEST * np.ptp(self.limits)
        low, high = self.limits + np.array([-margin, margin])
        for first, step in np.unique(groups[channel >= 0], axis=0).tolist():
            past = self._past(history, slice(first, first + size), step)
            latest = past[:, -self.flow.plan.lookback :]
            rows = np.flatnonzero((groups == (first, step)).all(axis=1) & (channel >= 0))
            if np.isnan(latest).mean(axis=1).max() > _MOST_GAPS:
                faults[rows] = "a series that it reads lacks most of its latest rows"
                continue
            outlook = self.flow.outlook(past, first, self.horizon, seed + abs(step))
            point = outlook.point
            if any(((values < low) | (values > high)).any() for values in (point, latest)):
                faults[rows] = "its rollout diverged, or began far from all that it has learned"
                continue
            own = channel[rows]
            mean, deviation = self.scaler.mean[own, None], self.scaler.deviation[own, None]
            points[rows] = mean + deviation * point[own - first]
            paths[:, rows] = mean + deviation * outlook.paths[:, own - first].clip(low, high)
        return points, paths, faults

    def _past(self, history: Panel, channels: slice, step: int) -> Rows:
        """Standardised, as far back as the filter reads. A series that is absent is all gaps."""
        series = history.keys.get_indexer_for(self.keys[channels])[:, None]
        steps = step + np.arange(-filtering.stretch_length(self.flow.task), 0)
        past = np.where(series < 0, np.nan, history.values_at(series.clip(0), steps))
        return (past - self.scaler.mean[channels, None]) / self.scaler.deviation[channels, None]

    def __str__(self) -> str:
        plan = self.flow.plan
        facts = [type(plan.model).__name__, f"lookback {plan.lookback}"]
        facts += ["on all series together"] * (self.reads_all_series and len(self.keys) > 1)
        facts += ["from a filtered start"] * (self.flow.leeway > 0)
        return ", ".join([*facts, f"rolled out by {plan.rollout}"])


def _tracks(history: Panel, keys: pd.Index, scaler: Scaler, on_one_grid: bool) -> list[Track]:
    """A standardised track for each of `keys`. A series that `history` lacks is all gaps."""
    series = history.keys.get_indexer_for(keys)
    starts, stops = history.first_seen[series], history.stops[series]
    if on_one_grid:
        starts[:], stops[:] = starts[series >= 0].min(), stops[series >= 0].max()
    tracks = []
    for channel, (number, start, stop) in enumerate(zip(series, starts, stops, strict=True)):
        values = history.values_at(np.array([[max(number, 0)]]), np.arange(start, stop))
        values = values if number >= 0 else np.full_like(values, np.nan)
        tracks.append(scaler.apply(Track(values, int(start), channel)))
    return tracks


def _mostly_overlap(history: Panel) -> bool:
    """Whether all series cover nearly the same times, and so may be one system's channels."""
    shared = history.stops.min() - history.first_seen.max()
    return bool(shared >= _SHARED_TIMES * (history.stops.max() - history.first_seen.min()))


def _limits(tracks: list[Track]) -> Float[np.ndarray, " 2"]:
    values = np.concatenate([track.values.ravel() for track in tracks])
    return np.array([np.nanmin(values), np.nanmax(values)])
