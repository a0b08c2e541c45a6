"""Training and scoring one experiment in its folder, and opening it again."""

import contextlib
import json
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxcast import runtime, storage
from jaxcast.errors import JaxcastError, TerminatedError
from jaxcast.evaluation.predict import forecast_batches
from jaxcast.evaluation.scores import validation_score
from jaxcast.experiment.config import Experiment
from jaxcast.experiment.export import forecast_function
from jaxcast.experiment.folder import RunFolder
from jaxcast.experiment.problem import Problem
from jaxcast.experiment.scoring import score_problem
from jaxcast.experiment.tuning import tuned_settings
from jaxcast.training.loop import (
    DivergedError,
    Progress,
    count_parameters,
    start_training,
    train_epochs,
)
from jaxcast.types import Variables

SAVE_EVERY_SECONDS = 10.0

logger = logging.getLogger(__name__)


def run_experiment(
    experiment: Experiment,
    out: str | Path,
    on_epoch: Callable[[Progress], None] | None = None,
    trained_in: Path | None = None,
) -> dict[str, Any]:
    """Train, score and return the contents of `out`/metrics.json.

    Called again on the same folder, it resumes an unfinished run and leaves a finished one alone.
    `trained_in` names a run with the same `training_key`, whose training is reused.
    """
    with _opened(experiment, storage.local_path(out), trained_in) as (problem, folder):
        if folder.is_finished:
            folder.load_variables()  # A damaged checkpoint should not pass for a finished run.
            logger.info("%s is already finished", folder.path)
            return folder.read("metrics")
        seed = problem.experiment.seed
        if trained_in and experiment.tuned:  # A measured rollout may exceed one of the horizons.
            trained = RunFolder(trained_in).read_experiment(experiment)
            is_same = trained.training_key() == problem.experiment.training_key()
            trained_in = trained_in if is_same else None
        progress = _train(problem, {seed: folder}, on_epoch, trained_in)[seed]
        metrics, breakdown = score_problem(problem, progress.best)
        metrics |= {
            "parameters": count_parameters(progress.best),
            "devices": jax.device_count(),
            "best_epoch": progress.best_epoch,
            "epoch_seconds": [epoch.seconds for epoch in progress.history],
        }
        if runtime.is_writer():
            folder.finish(metrics, breakdown)
        return json.loads(storage.to_json(metrics))


def train_together(experiments: Sequence[Experiment], outs: Sequence[Path]) -> None:
    """Train experiments that differ only in their seed at once. `run_experiment` then scores them.

    One small model cannot fill an accelerator, and several can.
    """
    with contextlib.ExitStack() as stack:
        opened = [
            stack.enter_context(_opened(experiment, out, tuned_in=outs[0]))
            for experiment, out in zip(experiments, outs, strict=True)
        ]
        _train(opened[0][0], {problem.experiment.seed: folder for problem, folder in opened})


@contextlib.contextmanager
def _opened(
    experiment: Experiment, out: Path, tuned_in: Path | None = None
) -> Iterator[tuple[Problem, RunFolder]]:
    """Check everything, and only then claim the folder and record the experiment in it.

    The settings that follow from the data are found once, or taken from the run `tuned_in`.
    """
    experiment, folder = experiment.override({}), RunFolder(out)
    if folder.is_started:
        folder.require_same(experiment)
    problem = Problem(experiment, folder.load_dataset(experiment))
    # A run that has begun keeps its settings, as tuning may end otherwise on another processor.
    source = folder if folder.is_started or tuned_in is None else RunFolder(tuned_in)
    with runtime.precision(experiment.precision):
        tuned = source.tuned if source.is_started else tuned_settings(problem)
    problem = Problem(experiment.override(tuned), problem.dataset)
    with folder.claim(), runtime.precision(experiment.precision):
        is_started = folder.is_started
        runtime.require_agreement(experiment.key(), is_started, folder.has_checkpoint)
        if is_started:
            folder.require_same(experiment)  # Another command may have started it meanwhile.
        else:
            folder.start(experiment, problem.dataset, tuned)
        yield problem, folder


def _train(
    problem: Problem,
    folders: dict[int, RunFolder],
    on_epoch: Callable[[Progress], None] | None = None,
    trained_in: Path | None = None,
) -> dict[int, Progress]:
    """A run for each seed, from its checkpoint if it has one."""
    model, recipe = problem.model, problem.experiment.train
    windows, held_out = (
        problem.windows("train"),
        problem.windows("validation", problem.horizon("train")),
    )
    held_out = held_out.at_most(recipe.max_validation_windows or len(held_out))
    runs = {seed: start_training(model, recipe, windows, seed) for seed in folders}
    for seed, folder in folders.items():
        if (source := RunFolder(trained_in or folder.path)).has_checkpoint:
            runs[seed] = source.load_progress(runs[seed].state)
            if source == folder:
                logger.info("resuming %s after epoch %d", folder.path, len(runs[seed].history))

    def validate(variables: Variables) -> float:
        return validation_score(forecast_batches(model, variables, held_out), recipe, problem.units)

    def save() -> float:
        for seed, folder in folders.items():
            folder.save_progress(runs[seed])
        return time.monotonic()

    saved_at = time.monotonic()
    try:
        for advanced in train_epochs(model, recipe, windows, runs, validate):
            runs = advanced
            if runtime.as_writer_says(time.monotonic() - saved_at >= SAVE_EVERY_SECONDS):
                saved_at = save()
            if on_epoch:
                on_epoch(*runs.values())
    except DivergedError as error:
        save()
        places = ", ".join(str(folder.path) for folder in folders.values())
        raise DivergedError(f"{error}. The last good weights are in {places}") from None
    except TerminatedError:
        save()
        raise
    except KeyboardInterrupt:
        if jax.process_count() == 1:  # Otherwise the save would wait for the other processes.
            save()
        raise
    save()
    return runs


@dataclass(frozen=True)
class Run:
    """A stored run: its data and its best weights."""

    folder: RunFolder
    problem: Problem
    variables: Variables

    @classmethod
    def load(cls, path: str | Path, model: object = None) -> Self:
        """Loading runs no stored code, so pass your own `model`, or its experiment, again."""
        folder = RunFolder(Path(path))
        experiment = folder.read_experiment(model)
        variables = folder.load_variables()
        return cls(folder, Problem(experiment, folder.load_dataset(experiment)), variables)

    def predict(self, values: ArrayLike, clock: ArrayLike = 0, **rest: ArrayLike) -> np.ndarray:
        """From (batch, channel, lookback) to (batch, channel, horizon), in original units.

        `clock` counts the steps from the data's first row to each window's first. A panel also
        needs `first_channel`, each window's series; a model with covariates needs `covariates`.
        """
        values, lookback = np.asarray(values, np.float32), self.problem.task.lookback
        shape = (len(self.problem.dataset.splits["train"][0].values), lookback)
        if values.shape[1:] != shape or not np.isfinite(values).all():
            raise JaxcastError(f"expected finite values of shape (batch, {shape[0]}, {lookback})")
        return np.asarray(self._forecast(values, np.broadcast_to(clock, len(values)), **rest))

    @cached_property
    def _forecast(self) -> Callable[..., Any]:
        return jax.jit(forecast_function(self.problem, self.variables))

    def evaluate(self, horizon: int | None = None, batch_size: int | None = None) -> dict[str, Any]:
        """Score again. A horizon other than the trained one is cut short or rolled out."""
        problem = replace(self.problem, scored_horizon=horizon)
        with runtime.precision(problem.experiment.precision):
            return score_problem(problem, self.variables, batch_size)[0]
