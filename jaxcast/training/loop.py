"""Epochs, early stopping and the best weights."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import jax
import numpy as np

from jaxcast import runtime
from jaxcast.data.windows import Windows
from jaxcast.errors import JaxcastError
from jaxcast.models.base import Model
from jaxcast.training.recipe import Recipe, learning_rates
from jaxcast.training.step import EpochPlan, Losses, TrainState, initial_state, train_epoch
from jaxcast.types import Variables


class DivergedError(JaxcastError):
    """Training or a rollout stopped producing finite numbers."""


@dataclass(frozen=True)
class Epoch:
    """One line of a training history."""

    loss: float
    """The recipe's loss of the point forecasts, averaged over the epoch's steps."""
    validation: float | None
    """The recipe's criterion after the epoch. None if the forecasts diverged."""
    seconds: float
    """Of the training steps alone. A process's first epoch includes their compilation."""
    spread_loss: float | None = None
    """The negative log-likelihood of a step, for a model that also trains a spread."""

    def describe(self, recipe: Recipe) -> str:
        """A line for a log, in which each figure is named."""
        parts = [f"training {recipe.loss_name} {self.loss:.4g}"]
        if self.spread_loss is not None:
            parts.append(f"spread's negative log-likelihood {self.spread_loss:.4g}")
        score = "diverged" if self.validation is None else f"{self.validation:.4g}"
        parts += [f"validation {recipe.criterion_name} {score}", f"{self.seconds:.1f} s"]
        return ", ".join(parts)


@dataclass(frozen=True)
class Progress:
    """Training after a whole number of epochs. It is all that resuming needs."""

    state: TrainState
    best: Variables
    history: tuple[Epoch, ...] = ()

    @property
    def best_epoch(self) -> int:
        """Counted from 1; the last epoch when there is no validation score."""
        scores = [
            (e.validation, n) for n, e in enumerate(self.history, 1) if e.validation is not None
        ]
        return min(scores)[1] if scores else len(self.history)


def start_training(model: Model, recipe: Recipe, windows: Windows, seed: int) -> Progress:
    state = initial_state(model, recipe, windows, seed)
    return Progress(state, state.variables)


Validate = Callable[[Variables], float]
"""Lower is better."""


def train_epochs(
    model: Model,
    recipe: Recipe,
    windows: Windows,
    runs: Mapping[int, Progress],
    validate: Validate | None = None,
) -> Iterator[dict[int, Progress]]:
    """Continue each seed's run, side by side, yielding all of them after each epoch.

    An epoch's randomness depends on the seed and its number alone, so resuming changes nothing.
    """
    runs = dict(runs)
    while active := [seed for seed, run in runs.items() if not _is_finished(run, recipe)]:
        plans = [(runs[s].state, _plan(recipe, windows, s, len(runs[s].history))) for s in active]
        started = time.perf_counter()
        results = jax.block_until_ready(train_epoch(model, recipe, windows, plans))
        seconds = (time.perf_counter() - started) / len(active)
        for seed, (state, losses) in zip(active, results, strict=True):
            runs[seed] = _after_epoch(runs[seed], state, losses, seconds, validate)
        yield dict(runs)


def _plan(recipe: Recipe, windows: Windows, seed: int, epoch: int) -> EpochPlan:
    batch_size = min(recipe.batch_size, len(windows))
    steps = min(len(windows) // batch_size, recipe.max_epoch_steps or len(windows))
    random = np.random.default_rng([seed, epoch])
    batches = random.choice(windows.origins, (steps, batch_size), replace=False)
    noise_seed = np.asarray(random.integers(2**31, dtype=np.int32))
    return EpochPlan(batches, learning_rates(recipe, epoch, steps), noise_seed)


def _after_epoch(
    before: Progress, state: TrainState, losses: Losses, seconds: float, validate: Validate | None
) -> Progress:
    arrays = jax.tree.leaves(jax.device_get((state, losses)))
    if not all(np.isfinite(array).all() for array in arrays):
        raise DivergedError(
            f"the loss or its gradient stopped being finite in epoch {len(before.history) + 1}; "
            "lower train.learning_rate or set train.clip_norm"
        )
    score = validate(state.variables) if validate else None
    if score is not None and not math.isfinite(score):
        score = None  # A forecast can diverge in one epoch and recover in the next.
    loss, spread_loss = jax.tree.map(float, losses)
    after = Progress(
        state, before.best, (*before.history, Epoch(loss, score, seconds, spread_loss))
    )
    return replace(after, best=state.variables) if after.best_epoch == len(after.history) else after


def _is_finished(progress: Progress, recipe: Recipe) -> bool:
    epochs = len(progress.history)
    out_of_patience = epochs - progress.best_epoch >= (recipe.patience or math.inf)
    return epochs >= recipe.max_epochs or out_of_patience or not progress.best["params"]


def train(
    model: Model,
    recipe: Recipe,
    windows: Windows,
    seed: int,
    validate: Validate | None = None,
    start: Variables | None = None,
) -> Progress:
    """A whole training, from random weights or else from `start`."""
    progress = start_training(model, recipe, windows, seed)
    if start is not None and start["params"]:
        progress = Progress(progress.state.replace(variables=runtime.replicate(start)), start)
    for runs in train_epochs(model, recipe, windows, {seed: progress}, validate):
        progress = runs[seed]
    return progress


def count_parameters(variables: Variables) -> int:
    """Trained weights or, for a model with none, the coefficients that it solves for."""
    return sum(array.size for array in jax.tree.leaves(variables["params"] or variables["fitted"]))
