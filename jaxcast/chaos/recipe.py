"""Fern's one recipe for chaos, which experiments and the Forecaster share.

Its time scales are multiples of the data's swing. Its few real choices are made on held-out rows,
by analogues or by short trial trainings.
"""

import logging
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from jaxcast import settings
from jaxcast.chaos import scales
from jaxcast.chaos.evidence import inform_each_other
from jaxcast.data.dataset import Track, share_a_grid, stack
from jaxcast.data.windows import Windows, every_origin, make_windows
from jaxcast.errors import JaxcastError, TooFewRowsError
from jaxcast.evaluation.predict import predict
from jaxcast.models import Model
from jaxcast.training import Recipe
from jaxcast.training.loop import DivergedError, train
from jaxcast.types import Task, Variables

TRAINING = Recipe(
    max_epochs=12,
    max_epoch_steps=200,
    batch_size=128,
    learning_rate=5e-3,
    warmup=0.03,
    optimizer="muon",
    weight_decay=0.01,
    loss="patch_rmse",
    max_validation_windows=1024,
    rollouts=3,
)
TUNED = (
    *("lookback", "rollout", "model.fade", "model.components", "model.patch"),
    *("model.see_channels", "model.compress"),
)
"""The settings that follow from the data."""

MAX_SEEN_CHANNELS = 32
_LOOKBACK, _ROLLOUT, _FADE, _SHORT_FADE = 3.0, 0.27, 0.55, 0.05
"""In swings."""
_COMPONENTS, _SHORT_COMPONENTS = 8, 2
_SHORTEST_LOOKBACK, _LONGEST_ROLLOUT, _LONGEST_PATCH = 16, 96, 24
_CLEAN = 0.002
"""Noise below this share of the deviation needs no long memory to average it out."""
_COARSE_SWING = 8
"""With fewer steps to a swing, the data may be a map, whose state is its last value or two."""
_EPOCH_STEPS, _BATCH_ROWS = 100, 128
_TRIAL_STEPS, _TRIAL_SWINGS, _TRIAL_WINDOWS = 400, 2, 256
_FAILED_ERROR = 10.0

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    """The part of an experiment that the recipe sets."""

    model: Model
    train: Recipe = TRAINING
    lookback: int = _SHORTEST_LOOKBACK
    rollout: int = 1

    def task(self, channels: int) -> Task:
        return Task(self.lookback, self.rollout, 1, channels)

    def grouped(self, tracks: Sequence[Track]) -> list[Track]:
        """As the model reads them: as one, if it mixes channels."""
        return [stack(tracks)] if self.model.mixes_channels else list(tracks)

    def windows(self, tracks: Sequence[Track], horizon: int) -> Windows:
        task, tracks = self.task(tracks[-1].channel_ids.stop), self.grouped(tracks)
        origins = [every_origin(track, self.lookback, horizon) for track in tracks]
        if not any(map(len, origins)):
            raise TooFewRowsError(
                f"too few rows for a lookback of {self.lookback} and {horizon} steps after it"
            )
        # A tape with room to grow lets every stage of training share one compilation.
        rows = 2 ** math.ceil(math.log2(1.5 * sum(track.steps for track in tracks)))
        return make_windows(tracks, task, horizon, origins, min_rows=rows)

    def trained(
        self, tracks: Sequence[Track], steps: int, seed: int, start: Variables | None = None
    ) -> Variables:
        """The weights after about `steps` steps on standardised tracks."""
        windows = self.windows(tracks, self.train.rollouts * self.rollout)
        batch_size = min(max(_BATCH_ROWS // round(windows.channels**0.5), 16), len(windows))
        # Short records repeat their windows, so that an epoch has one shape for all.
        repeats = math.ceil(_EPOCH_STEPS * batch_size / len(windows))
        windows = replace(windows, origins=np.tile(windows.origins, repeats))
        recipe = replace(
            self.train,
            batch_size=batch_size,
            max_epoch_steps=_EPOCH_STEPS,
            max_epochs=math.ceil(steps / _EPOCH_STEPS),
        )
        return train(self.model, recipe, windows, seed, start=start).best

    def is_possible(self, channels: int = 1) -> bool:
        try:
            self.model.check(self.task(channels))
        except JaxcastError:
            return False
        return True

    def changed(self, changes: dict[str, Any], free: Collection[str]) -> Self:
        return settings.override(self, {n: x for n, x in changes.items() if n in free})


@dataclass(frozen=True)
class Trial:
    plan: Plan
    variables: Variables | None = None
    """None if it has not been run, or diverged."""
    error: float = math.inf


@dataclass(frozen=True)
class Tuning:
    """Standardised tracks to train on, and later ones to choose by."""

    training: Sequence[Track]
    validation: Sequence[Track]
    seed: int = 0

    @cached_property
    def series(self) -> list[scales.Series]:
        return scales.sampled_series(self.training)

    @cached_property
    def swing(self) -> float:
        return scales.swing(self.series)

    @cached_property
    def suits_short_memory(self) -> bool:
        """Whether the last rows may give the state exactly: in a clean flow, or in a map."""
        return scales.roughness(self.series) < _CLEAN or self.swing < _COARSE_SWING

    def scaled(self, plan: Plan, free: Collection[str] = TUNED) -> Plan:
        """`plan` with those of its time scales that are in `free` set by the data's."""
        return plan.changed(_time_scales(self.swing, plan, free), free)

    def tune(self, plan: Plan, free: Collection[str] = TUNED) -> Trial:
        """`plan` with the settings in `free` fitted to the data, and its trial if it had one."""
        together = self._can_see_channels and inform_each_other(self.series)
        plan = self.scaled(plan, free).changed({"model.see_channels": together}, free)
        best = Trial(plan)
        for changes in self._alternatives(plan.lookback):
            other = best.plan.changed(changes, free)
            if other != best.plan and other.is_possible():
                best = best if best.variables else self.trial(best.plan, _TRIAL_STEPS)
                best = min(best, self.trial(other, _TRIAL_STEPS), key=lambda trial: trial.error)
        return best

    def trial(self, plan: Plan, steps: int, start: Variables | None = None) -> Trial:
        """A training, and the geometric mean error of its rollouts over the validation windows."""
        try:
            variables = plan.trained(self.training, steps, self.seed, start)
        except DivergedError:
            return Trial(plan)
        windows = plan.windows(self.validation, self.judged_steps).at_most(_TRIAL_WINDOWS)
        errors = predict(plan.model, variables, windows)
        errors = np.nan_to_num(errors, nan=_FAILED_ERROR) - windows.truth(self.judged_steps)
        trial = Trial(plan, variables, typical_error(errors))
        logger.debug("%s: validation error %.4g", settings.describe(plan), trial.error)
        return trial

    @property
    def judged_steps(self) -> int:
        rows = max(track.steps - track.context for track in self.validation)
        return max(min(round(_TRIAL_SWINGS * self.swing), rows // 4), 1)

    @property
    def _can_see_channels(self) -> bool:
        tracks = self.training
        is_one_grid = len(tracks) == 1 or share_a_grid(tracks)
        return is_one_grid and 1 < tracks[-1].channel_ids.stop <= MAX_SEEN_CHANNELS

    def _alternatives(self, lookback: int) -> list[dict[str, Any]]:
        """Those that the data gives a reason to try. Each is tried on top of the best so far."""
        alternatives: list[dict[str, Any]] = []
        if self.suits_short_memory:
            fade = max(round(_SHORT_FADE * self.swing, 1), 1.0)
            alternatives.append({"model.components": _SHORT_COMPONENTS, "model.fade": fade})
            longer = _rollout(2 * self.swing, lookback)
            alternatives.append({"rollout": longer, "model.patch": min(longer, _LONGEST_PATCH)})
        if scales.is_spiky(self.series):
            alternatives.append({"model.compress": True})
        return alternatives


def typical_error(errors: np.ndarray) -> float:
    """The geometric mean over windows, so that the few that fail do not decide."""
    squares = np.nansum(errors**2, axis=(1, 2)) / np.isfinite(errors).sum(axis=(1, 2)).clip(1)
    return float(np.exp(np.log(squares + 1e-16).mean() / 2))


def _rollout(swing: float, lookback: int) -> int:
    """No longer than the window, in which the filter corrects it."""
    return min(max(round(_ROLLOUT * swing), 1), _LONGEST_ROLLOUT, lookback)


def _time_scales(swing: float, plan: Plan, free: Collection[str]) -> dict[str, Any]:
    lookback = max(round(_LOOKBACK * swing), _SHORTEST_LOOKBACK)
    lookback = lookback if "lookback" in free else plan.lookback
    rollout = _rollout(swing, lookback)
    return {
        "lookback": lookback,
        "rollout": rollout,
        "model.patch": min(rollout if "rollout" in free else plan.rollout, _LONGEST_PATCH),
        "model.fade": round(_FADE * swing, 1),
        "model.components": min(_COMPONENTS, lookback),
    }
