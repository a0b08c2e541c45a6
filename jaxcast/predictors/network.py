"""Any Flax model as a method: one set of weights, trained on the windows of all series."""

import functools
import logging
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from jaxcast import settings
from jaxcast.data.dataset import Scaler, Track, share_a_grid, stack
from jaxcast.data.gaps import carry_forward, fill_from_past
from jaxcast.data.panel import Origins, Panel
from jaxcast.data.windows import Windows, every_origin, make_windows, windows_of_stretches
from jaxcast.errors import TooFewRowsError
from jaxcast.evaluation.predict import forecast_batches, predict
from jaxcast.evaluation.scores import mean_loss
from jaxcast.models import Differenced, Linear, Model, SeasonalNaive
from jaxcast.models.base import innermost
from jaxcast.predictors.base import in_batches
from jaxcast.protocol import Distribution, Rows
from jaxcast.training import Recipe
from jaxcast.training.loop import train
from jaxcast.types import Task, Variables

_CHECKS, _MAX_EPOCHS, _MAX_VALIDATION_ROWS = 8, 60, 4096
_VALIDATION_SHARE, _AMPLE_WINDOWS = 0.1, 10_000
"""With more windows, training hardly overfits, and the newest rows are better spent on it."""
_FURTHER_SHARE = 0.4
"""Of the first training's length and rate, when training goes on."""
_FILLING_CYCLES = 8
"""How far before a window a value is looked for, to stand in for a gap."""
_FLOAT32_LIMIT = 1e15
"""Beyond this many deviations, the square of a value would overflow."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Network:
    """Trains `model` for at most `steps` steps.

    Args:
        model: Any of `jaxcast.models`, or your own.
        lookback: The steps that it reads.
        period: The cycle by which it counts phase.
        recipe: Its optimiser and batch size. The epochs follow from `steps`.
        steps: The most training steps. On little data, the last tenth picks the best epoch.
        rollout: Train on at most this many steps, and feed forecasts back to reach the horizon.
    """

    model: Model
    lookback: int
    period: int = 1
    recipe: Recipe = field(default_factory=Recipe)
    steps: int = 400
    rollout: int | None = None

    def fit(self, history: Panel, horizon: int, seed: int) -> "FittedNetwork":
        trained_horizon = min(horizon, self.rollout or horizon)
        task = Task(self.lookback, trained_horizon, self.period, len(history))
        self.model.check(task)
        scaler = _fit_scaler(history, self.period)
        fewest_rows = max(min(self.period, self.lookback), self.lookback // 4)
        network = FittedNetwork(
            self.model, task, self.recipe, {}, history.keys, scaler, horizon, seed, fewest_rows
        )
        tracks = network.scaled_tracks(history)
        windows = network.training_windows(tracks)
        if isinstance(self.model, Linear):  # It has no epochs to choose among.
            return replace(network, variables=train(self.model, self.recipe, windows, seed).best)

        training, validation = windows, windows.take(slice(0))
        if len(windows) * windows.channels < _AMPLE_WINDOWS:
            training, validation = _split(windows, int(_VALIDATION_SHARE * history.typical_length))
        batch_size = min(max(self.recipe.batch_size // windows.channels, 16), len(training))
        epoch_steps = min(-(-self.steps // _CHECKS), len(training) // batch_size)
        recipe = replace(
            self.recipe,
            batch_size=batch_size,
            max_epoch_steps=epoch_steps,
            max_epochs=min(-(-self.steps // epoch_steps), _MAX_EPOCHS),
        )

        def validate(variables: Variables) -> float:
            return mean_loss(forecast_batches(self.model, variables, validation), "l1")

        progress = train(self.model, recipe, training, seed, validate if len(validation) else None)
        recipe = replace(recipe, max_epochs=max(progress.best_epoch, 1))
        return replace(network, recipe=recipe, variables=progress.best)

    def __str__(self) -> str:
        return f"{type(innermost(self.model)).__name__}, lookback {self.lookback}"


@dataclass(frozen=True, eq=False)
class FittedNetwork:
    """It forecasts the series in `keys`, which are its channels, and gives NaN for others."""

    model: Model
    task: Task
    recipe: Recipe
    variables: Variables
    keys: pd.Index
    scaler: Scaler
    horizon: int
    seed: int
    fewest_rows: int = 1
    """A younger series gets NaN too, as its window would be mostly padding."""

    def predict(self, history: Panel, origins: Origins) -> Distribution:
        channels = history.positions_in(self.keys)
        rows = np.full((origins.size, self.horizon), np.nan)
        is_known = channels[origins.series] >= 0
        is_known &= origins.step - history.first_seen[origins.series] >= self.fewest_rows
        known = origins.take(is_known)
        if not self.model.mixes_channels:
            forecast = functools.partial(self._forecast_alone, history, channels)
            rows[is_known] = in_batches(forecast, known, self.task.lookback, self.horizon)
        elif np.array_equal(np.sort(channels[channels >= 0]), np.arange(len(self.keys))):
            together = history.keys.get_indexer(self.keys)
            for step in np.unique(known.step):
                forecasts = self._forecast(history, channels, together[None], np.array([step]))[0]
                is_here = is_known & (origins.step == step)
                rows[is_here] = forecasts[channels[origins.series[is_here]]]
        is_latest = origins.step >= history.stops[origins.series]
        if (has_failed := is_known & is_latest & np.isnan(rows).any(axis=1)).any():
            names = history.describe(origins.series[has_failed])
            logger.warning("left out %s for %s: it diverged, or lacks a series", self, names)
        return Distribution(rows)

    @property
    def reads_all_series(self) -> bool:
        return self.model.mixes_channels

    def updated(self, history: Panel) -> Self:
        return self

    def trained(self, history: Panel) -> Self:
        recipe = replace(
            self.recipe,
            max_epochs=int(np.ceil(_FURTHER_SHARE * self.recipe.max_epochs)),
            learning_rate=_FURTHER_SHARE * self.recipe.learning_rate,
        )
        tracks = self.scaled_tracks(history)
        if self.model.mixes_channels and not share_a_grid(tracks):
            logger.warning("%s is not trained further, as its series end at different times", self)
            return self
        windows = self.training_windows(tracks)
        progress = train(self.model, recipe, windows, self.seed + 1, start=self.variables)
        return replace(self, variables=progress.best)

    def scaled_tracks(self, history: Panel) -> list[Track]:
        """The series that it knows, each from its first value on, under its own channel id."""
        channels = history.positions_in(self.keys)
        tracks = [
            self.scaler.apply(replace(track.since(first), first_channel=channel))
            for track, channel, first in zip(
                history.tracks(), channels.tolist(), history.first_seen.tolist(), strict=True
            )
            if channel >= 0 and first < track.stop
        ]
        return sorted(tracks, key=lambda track: track.first_channel)

    def training_windows(self, tracks: list[Track]) -> Windows:
        task = self.task
        # A short series lends windows that reach back before its start, to a repeat of its cycle.
        reaches = [min(task.lookback, max(task.period, track.steps // 2, 1)) for track in tracks]
        horizon = self.recipe.rollouts * task.horizon
        origins = [every_origin(t, n, horizon) for t, n in zip(tracks, reaches, strict=True)]
        if not any(map(len, origins)):
            raise TooFewRowsError(
                f"too few values for a lookback of {task.lookback} and a horizon of {task.horizon}"
            )
        if self.model.mixes_channels:
            self.model.check_grid(len(tracks) == task.channels and share_a_grid(tracks))
            tracks, origins = [stack(tracks)], origins[:1]
        return make_windows(tracks, task, horizon, origins)

    def _forecast_alone(self, history: Panel, channels: np.ndarray, origins: Origins) -> Rows:
        return self._forecast(history, channels, origins.series[:, None], origins.step)[:, 0]

    def _forecast(
        self, history: Panel, channels: np.ndarray, series: np.ndarray, origins: np.ndarray
    ) -> np.ndarray:
        """From windows of `series`, shaped (window, channel), to (window, channel, horizon)."""
        lookback, period = self.task.lookback, self.task.period
        reach = lookback + _FILLING_CYCLES * period + 2 * self.horizon
        steps = origins[:, None] + np.arange(-reach, self.horizon)
        ids = channels[series][..., None]
        mean, deviation = self.scaler.mean[ids], self.scaler.deviation[ids]
        past = (history.values_at(series[..., None], steps[:, None, :reach]) - mean) / deviation
        past = past.clip(-_FLOAT32_LIMIT, _FLOAT32_LIMIT)
        filled = fill_from_past(past.reshape(-1, reach), period).reshape(past.shape)

        covariates = np.zeros((*steps.shape, 0))
        if scaler := self.scaler.covariates:
            # Steps outside a series take its nearest row, as they do in training.
            first = series[:, :1]
            inside = np.clip(steps, history.starts[first], history.ends[first] - 1)
            covariates = (history.covariates_at(first, inside) - scaler.mean) / scaler.deviation
            covariates = np.nan_to_num(carry_forward(covariates))

        ahead = [(0, 0), (0, 0), (0, self.horizon)]
        windows = windows_of_stretches(
            np.pad(filled[..., -lookback:], ahead),
            np.pad(~np.isnan(past[..., -lookback:]), ahead),
            self.task,
            clock=origins - lookback,
            first_channel=ids[:, 0, 0],
            covariates=covariates[:, reach - lookback :],
        )
        return predict(self.model, self.variables, windows) * deviation + mean

    def __str__(self) -> str:
        model, task = innermost(self.model), self.task
        if isinstance(model, SeasonalNaive):
            return f"seasonal naive, period {task.period}"
        facts = [type(model).__name__, f"lookback {task.lookback}"]
        if Differenced in settings.classes_in(self.model):
            facts.append("on seasonal differences")
        if isinstance(model, Linear):
            facts.append(f"ridge {model.ridge:g}")
        if self.variables["params"]:
            facts += [f"period {task.period}"] * (task.period > 1)
            facts.append(f"{self.recipe.max_epochs * (self.recipe.max_epoch_steps or 0)} steps")
        return ", ".join(facts)


def _split(windows: Windows, held_out: int) -> tuple[Windows, Windows]:
    """Training windows, and the last `held_out` of each series, whose targets they never reach."""
    series = windows.channel_ids[:, 0]
    last = np.zeros(series.max() + 1, int)
    np.maximum.at(last, series, windows.origins)
    age = last[series] - windows.origins
    is_training = age >= held_out + windows.horizon - 1
    if is_training.mean() < 0.5:  # Too dear on short series, which take the last epoch.
        return windows, windows.take(slice(0))
    validation = windows.take(age < held_out)
    return windows.take(is_training), validation.at_most(
        max(_MAX_VALIDATION_ROWS // windows.channels, 1)
    )


def _fit_scaler(history: Panel, period: int) -> Scaler:
    """Scales each series by how hard it is to forecast, so that the loss follows MASE."""
    scaler = Scaler.fit(history.tracks(), len(history))
    lag = min(period, history.calendar.usual_period) if history.calendar.natural_periods else period
    difficulty = history.mean(np.abs(history.changes(lag))) / scaler.deviation
    if not difficulty.any():
        return scaler
    relative = np.clip(difficulty / np.median(difficulty[difficulty > 0]), 0.1, 10)
    return replace(scaler, deviation=scaler.deviation * np.where(difficulty > 0, relative, 1))
