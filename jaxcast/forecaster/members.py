"""One model of a forecaster's blend: its training and its forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from jaxtyping import Float

from jaxcast.data.dataset import Track, share_a_grid, stack
from jaxcast.data.windows import Windows, every_origin, make_windows
from jaxcast.errors import JaxcastError
from jaxcast.evaluation.predict import forecast_batches, predict
from jaxcast.evaluation.scores import mean_loss
from jaxcast.models import Model, SeasonalNaive
from jaxcast.training import Recipe
from jaxcast.training.loop import train
from jaxcast.types import Task, Variables

Origins = Sequence[np.ndarray]
"""For each track, the steps at which forecasts begin."""

_CHECKS, _MAX_EPOCHS, _MAX_VALIDATION_ROWS = 8, 60, 4096
_FURTHER_SHARE = 0.4
"""Of the first training's length and rate, when training goes on."""


@dataclass(frozen=True)
class Member:
    """Tracks given to it are scaled, on the clock, and of one channel each."""

    model: Model
    task: Task
    recipe: Recipe = field(default_factory=Recipe)
    variables: Variables = field(default_factory=lambda: {"params": {}, "fitted": {}})
    weight: float = 1.0

    @property
    def steps(self) -> int:
        return self.recipe.max_epochs * (self.recipe.max_epoch_steps or 0)

    def forecast(
        self, tracks: Sequence[Track], origins: Origins
    ) -> Float[np.ndarray, "row horizon"]:
        """One row for each origin, track by track."""
        forecasts = predict(self.model, self.variables, self._windows(tracks, origins))
        return forecasts.swapaxes(0, 1).reshape(-1, self.task.horizon)

    def trained(
        self,
        tracks: Sequence[Track],
        held_out: tuple[Sequence[Track], Origins],
        steps: int,
        seed: int,
    ) -> Self:
        """Trained on `tracks` for as many of `steps` as the held-out windows favour."""
        if isinstance(self.model, SeasonalNaive):
            return self
        # As long a tape as the whole history needs, so that training further compiles nothing.
        rows = self.training_windows(held_out[0]).tape.values.shape[1]
        windows = self.training_windows(tracks, rows)
        validation = self._windows(*held_out)
        validation = validation.at_most(max(_MAX_VALIDATION_ROWS // validation.channels, 1))

        batch_size = min(max(self.recipe.batch_size // windows.channels, 16), len(windows))
        epoch_steps = min(-(-steps // _CHECKS), len(windows) // batch_size)
        recipe = replace(
            self.recipe,
            batch_size=batch_size,
            max_epoch_steps=epoch_steps,
            max_epochs=min(-(-steps // epoch_steps), _MAX_EPOCHS),
        )
        progress = train(
            self.model, recipe, windows, seed,
            lambda variables: mean_loss(forecast_batches(self.model, variables, validation), "l1"),
        )  # fmt: skip
        recipe = replace(recipe, max_epochs=max(progress.best_epoch, 1))
        return replace(self, recipe=recipe, variables=progress.best)

    def trained_further(self, tracks: Sequence[Track], seed: int) -> Self:
        if isinstance(self.model, SeasonalNaive):
            return self
        recipe = replace(
            self.recipe,
            max_epochs=int(np.ceil(_FURTHER_SHARE * self.recipe.max_epochs)),
            learning_rate=_FURTHER_SHARE * self.recipe.learning_rate,
        )
        windows = self.training_windows(tracks)
        progress = train(self.model, recipe, windows, seed + 1, start=self.variables)
        return replace(self, variables=progress.best)

    def training_windows(self, tracks: Sequence[Track], min_rows: int = 0) -> Windows:
        task = self.task
        # A short series lends windows that reach back before its start, to a repeat of its cycle.
        reaches = [min(task.lookback, max(task.period, track.steps // 2)) for track in tracks]
        origins = [every_origin(t, n, task.horizon) for t, n in zip(tracks, reaches, strict=True)]
        if not any(map(len, origins)):
            raise JaxcastError(
                f"too few values for a lookback of {task.lookback} and a horizon of {task.horizon}"
            )
        return self._windows(tracks, origins, min_rows)

    def _windows(self, tracks: Sequence[Track], origins: Origins, min_rows: int = 0) -> Windows:
        if self.model.mixes_channels:
            self.model.check_grid(len(tracks) == self.task.channels and share_a_grid(tracks))
            tracks, origins = [stack(tracks)], origins[:1]
        return make_windows(tracks, self.task, self.task.horizon, origins, min_rows)
