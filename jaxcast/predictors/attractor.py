"""Fern on chaotic data: it learns the flow, filters the start, and rolls paths out."""

import contextlib
import logging
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from jaxcast.chaos import filtering, scales
from jaxcast.chaos.flow import LearnedFlow
from jaxcast.chaos.predictability import Predictability, calibrated, unseen_rows
from jaxcast.chaos.recipe import TUNED, Plan, Trial, Tuning
from jaxcast.data.dataset import Scaler, Track, share_a_grid
from jaxcast.data.panel import Origins, Panel
from jaxcast.errors import JaxcastError
from jaxcast.models import NVAR, Fern
from jaxcast.predictors.network import FittedNetwork, scaled_tracks
from jaxcast.predictors.paths import Ensemble
from jaxcast.protocol import Distribution, Paths, Rows
from jaxcast.training.loop import DivergedError

_FERN = Fern(width=48, rounds=3, reflections=0, koopman=False)
"""The paths come from the filter's members, so the ellipsoids may be plain."""
_NVARS = (NVAR(2), NVAR(3), NVAR(4, ridge=1e-12), NVAR(3, states=4, ridge=1e-10))
_NVAR_NOISE = 0.002
"""In deviations. With more noise than this, NVAR is not worth trying on a flow."""
_VALIDATION_SHARE = 0.15
_STAGES = 5
"""Training is in equal parts: one on the readings, and then on denoised rows two for each fit."""
_JUDGED_ROLLOUTS = 32
"""Fewer new rows than this leave the valid time and the paths' width as they are."""
_FARTHEST = 1.0
"""A path has diverged once it is this many ranges outside the range of the training rows."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Attractor:
    """Learns the flow of a deterministic system, by Fern's recipe for chaos.

    Args:
        steps: The training steps in all, after the trials that choose the settings.
        lookback: By default it follows from the data.
        nvar: Whether NVAR may take Fern's place, where it validates better.
        exponent: The largest Lyapunov exponent per step. By default it is estimated.
    """

    steps: int = 5_000
    lookback: int | None = None
    nvar: bool = True
    exponent: float | None = None

    def fit(self, history: Panel, horizon: int, seed: int) -> "FittedAttractor":
        scaler = Scaler.fit(history.tracks(), len(history))
        tracks = scaled_tracks(history, history.keys, scaler)
        if share_a_grid(late := [t.since(max(t.start for t in tracks)) for t in tracks]):
            tracks = late if 2 * late[0].steps > history.typical_length else tracks
        borders = [t.stop - int(_VALIDATION_SHARE * t.steps) for t in tracks]
        tuning = Tuning(
            [track.until(border) for track, border in zip(tracks, borders, strict=True)],
            [track.targets_from(border) for track, border in zip(tracks, borders, strict=True)],
            seed,
        )
        flow = LearnedFlow.of_trial(self._best_trial(tuning), tuning)
        reach = np.array([[np.nanmin(t.values), np.nanmax(t.values)] for t in tracks])
        limits = np.array([reach[:, 0].min(), reach[:, 1].max()])
        fitted = FittedAttractor(
            self, flow, history.keys, scaler, limits, history.stops, horizon, seed
        )
        return fitted.relearned(tracks)

    def _best_trial(self, tuning: Tuning) -> Trial:
        plan = Plan(_FERN, lookback=self.lookback or 1)
        best = tuning.tune(plan, [n for n in TUNED if n != "lookback" or not self.lookback])
        best = tuning.trial(best.plan, self.steps // _STAGES, start=best.variables)
        series = scales.sampled_series(tuning.training)
        is_clean = scales.roughness(series) < _NVAR_NOISE or best.plan.rollout == 1
        if self.nvar and is_clean and share_a_grid(tuning.training):
            for nvar in _NVARS:
                with contextlib.suppress(JaxcastError):  # It may need too many monomials.
                    rival = tuning.trial(replace(best.plan, model=nvar), steps=1)
                    best = min(best, rival, key=lambda trial: trial.error)
        if not best.variables:
            raise DivergedError("no trial training stayed finite")
        return best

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
        points, _, has_diverged = self._roll_out(history, origins, self.seed)
        if (is_named := has_diverged & (origins.step >= history.stops[origins.series])).any():
            logger.warning(
                "left out %s for %s: its rollout diverged, as the latest rows are unlike those "
                "that it learned from",
                self,
                history.describe(origins.series[is_named]),
            )
        return Distribution(points)

    def ensemble(self, history: Panel, origins: Origins) -> Ensemble:
        """The same forecast with its paths."""
        points, paths, _ = self._roll_out(history, origins, self.seed)
        return Ensemble.around(points, paths, lambda n: self._roll_out(history, origins, n)[1])

    def updated(self, history: Panel) -> Self:
        return self

    def trained(self, history: Panel) -> Self:
        tracks = [
            track.targets_from(self.trained_until[track.first_channel])
            for track in scaled_tracks(history, self.keys, self.scaler)
        ]
        if self.flow.plan.model.mixes_channels:
            start, stop = max(t.start for t in tracks), min(t.stop for t in tracks)
            tracks = [track.since(start).until(stop) for track in tracks]
        fitted, until = self, self.trained_until.copy()
        if unseen_rows(tracks) >= _JUDGED_ROLLOUTS * self.flow.plan.rollout:
            flow = calibrated(self.flow, tracks)
            predictability = Predictability.measure(flow, tracks, self.method.exponent)
            fitted = replace(self, flow=flow, predictability=predictability)
        for track in tracks:
            until[track.first_channel] = track.stop
        whole = [replace(track, context=0) for track in tracks]
        return replace(fitted, trained_until=until).relearned(whole)

    def relearned(self, tracks: list[Track]) -> Self:
        flow = self.flow
        for stage in range(_STAGES // 2):
            flow = flow.relearned(tracks, self.method.steps // _STAGES, self.seed + stage + 1)
        return replace(self, flow=flow)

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
        """The points and paths from each origin, and whether its rollout diverged."""
        points = np.full((origins.size, self.horizon), np.nan)
        paths = np.full((filtering.MEMBERS, *points.shape), np.nan)
        has_diverged = np.zeros(origins.size, bool)
        channel = history.positions_in(self.keys)[origins.series]
        size = len(self.keys) if self.flow.plan.model.mixes_channels else 1
        # The origins of one step share a rollout, if the model reads their series together.
        groups = np.column_stack([channel // size * size, origins.step])
        margin = _FARTHEST * np.ptp(self.limits)
        low, high = self.limits + np.array([-margin, margin])
        for first, step in np.unique(groups[channel >= 0], axis=0).tolist():
            past = self._past(history, slice(first, first + size), step)
            if np.isnan(past[:, -self.flow.plan.lookback :]).mean(axis=1).max() > 0.5:
                continue
            outlook = self.flow.outlook(past, first, self.horizon, seed)
            rows = np.flatnonzero((groups == (first, step)).all(axis=1))
            point, latest = outlook.point, past[:, -self.flow.plan.lookback :]
            if any(((x < low) | (x > high)).any() for x in (point, latest)):
                has_diverged[rows] = True
                continue
            own = channel[rows]
            mean, deviation = self.scaler.mean[own, None], self.scaler.deviation[own, None]
            points[rows] = mean + deviation * point[own - first]
            paths[:, rows] = mean + deviation * outlook.paths[:, own - first].clip(low, high)
        return points, paths, has_diverged

    def _past(self, history: Panel, channels: slice, step: int) -> Rows:
        """Standardised, as far back as the filter reads. A series that is absent is all gaps."""
        series = history.keys.get_indexer_for(self.keys[channels])[:, None]
        steps = step + np.arange(-filtering.stretch_length(self.flow.task), 0)
        past = np.where(series < 0, np.nan, history.values_at(series.clip(0), steps))
        return (past - self.scaler.mean[channels, None]) / self.scaler.deviation[channels, None]

    def __str__(self) -> str:
        plan = self.flow.plan
        facts = [type(plan.model).__name__, f"lookback {plan.lookback}"]
        facts += ["on all series together"] * (plan.model.mixes_channels and len(self.keys) > 1)
        facts += ["from a filtered start"] * (self.flow.leeway > 0)
        return ", ".join([*facts, f"rolled out by {plan.rollout}"])
