"""An experiment joined to its data: scaled windows for each split, and the units of its scores."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Int

from jaxcast.data import Dataset, Scaler, Windows, make_windows
from jaxcast.data.windows import every_origin
from jaxcast.errors import JaxcastError
from jaxcast.evaluation.scores import Units
from jaxcast.experiment.config import Experiment
from jaxcast.models import Model, WithCovariates
from jaxcast.types import Task


@dataclass(frozen=True)
class Problem:
    """Building one checks that the experiment can work, before anything is compiled or written."""

    experiment: Experiment
    dataset: Dataset
    scored_horizon: int | None = None
    """In place of the experiment's, for a model that is already trained."""

    def __post_init__(self) -> None:
        if "model.components" not in self.experiment.tuned:  # Else it is checked once tuned.
            self.model.check(self.task)
        self.model.check_grid(len(self.dataset.splits["train"][0].values) == self.task.channels)
        for split, tracks in self.dataset.splits.items():
            lookback, horizon = self.task.lookback, self.horizon(split)
            if split == "validation":  # Each epoch is judged on the steps that it was trained on.
                horizon = max(horizon, self.horizon("train"))
            if not any(len(every_origin(track, lookback, horizon)) for track in tracks):
                rows = max(track.steps - track.context for track in tracks)
                raise JaxcastError(
                    f"no window of lookback {lookback} and horizon {horizon} fits in the "
                    f"{split} split, which has {rows} rows"
                )

    @property
    def model(self) -> Model:
        has_covariates = self.dataset.splits["train"][0].covariates is not None
        return WithCovariates(self.experiment.model) if has_covariates else self.experiment.model

    @property
    def task(self) -> Task:
        experiment, dataset = self.experiment, self.dataset
        return Task(
            experiment.lookback, experiment.trained_horizon, dataset.period, len(dataset.names)
        )

    @cached_property
    def statistics(self) -> Scaler:
        """Of the training rows. A series that begins too late for those takes its first lookback,
        which is never scored."""
        tracks, lookback = self.dataset.splits["train"], self.task.lookback
        whole = {track.first_channel: track for track in self.dataset.splits.get("test", ())}
        if len(whole) > 1:  # A panel, whose test tracks reach back to each series' start.
            tracks = [
                track
                if track.steps >= lookback
                else whole.get(track.first_channel, track).until(track.start + lookback)
                for track in tracks
            ]
        return Scaler.fit(tracks, self.task.channels)

    @property
    def scaler(self) -> Scaler:
        """From the original units to the model's."""
        if self.experiment.standardize:
            return self.statistics
        return self.statistics.for_covariates_only()

    @property
    def units(self) -> Units:
        deviation = self.statistics.deviation
        unit = deviation if self.dataset.scale == "standardized" else np.ones_like(deviation)
        return Units(self.scaler.deviation / unit, deviation / self.scaler.deviation)

    def horizon(self, split: str) -> int:
        scored = self.scored_horizon or self.experiment.horizon
        return self.experiment.train.rollouts * self.task.horizon if split == "train" else scored

    def windows(self, split: str, horizon: int | None = None) -> Windows:
        tracks = [self.scaler.apply(track) for track in self.dataset.splits[split]]
        return make_windows(tracks, self.task, horizon or self.horizon(split))

    def window_times(self, split: str) -> Int[np.ndarray, " window"]:
        """When each window's forecast starts. A panel's series share times; trajectories do not."""
        tracks, span = self.dataset.splits[split], (self.task.lookback, self.horizon(split))
        times = np.concatenate([track.start + every_origin(track, *span) for track in tracks])
        is_panel = len({track.first_channel for track in tracks}) > 1
        return times if is_panel else np.arange(len(times))
