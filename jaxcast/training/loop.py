"""Epochs, early stopping and the best weights."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import jax
import numpy as np

from jaxcast import runtime
from jaxcast.data.windows import Windows
from jaxcast.errors import JaxcastError
from jaxcast.models.base import Model
from jaxcast.training.recipe import Recipe, learning_rates
from jaxcast.training.step import TrainState, initial_state, train_epoch
from jaxcast.types import Variables


class DivergedError(JaxcastError):
    """Training or a rollout stopped producing finite numbers."""


@dataclass(frozen=True)
class Epoch:
    """One line of a training history."""

    loss: float
    validation: float | None
    seconds: float
    """Of the training steps alone. A process's first epoch includes their compilation."""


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


def train_epochs(
    model: Model,
    recipe: Recipe,
    windows: Windows,
    seed: int,
    progress: Progress,
    validate: Callable[[Variables], float] | None = None,
) -> Iterator[Progress]:
    """Continue from `progress`, yielding after each epoch. Lower validation scores are better.

    An epoch's randomness depends on the seed and its number alone, so resuming changes nothing.
    """
    batch_size = min(recipe.batch_size, len(windows))
    steps = min(len(windows) // batch_size, recipe.max_epoch_steps or len(windows))
    while not _is_finished(progress, recipe):
        epoch = len(progress.history)
        random = np.random.default_rng([seed, epoch])
        batches = random.choice(windows.origins, (steps, batch_size), replace=False)
        rates = learning_rates(recipe, epoch, steps)
        noise_seed = random.integers(2**31, dtype=np.int32)

        started = time.perf_counter()
        state, loss = train_epoch(
            model, recipe, progress.state, windows, batches, rates, noise_seed
        )
        loss, seconds = float(loss), time.perf_counter() - started
        arrays = jax.tree.leaves(jax.device_get(state))
        if not (math.isfinite(loss) and all(np.isfinite(array).all() for array in arrays)):
            raise DivergedError(
                f"the loss or its gradient stopped being finite in epoch {epoch + 1}; lower "
                "train.learning_rate or set train.clip_norm"
            )

        score = validate(state.variables) if validate else None
        if score is not None and not math.isfinite(score):
            score = None  # A rollout can diverge in one epoch and recover in the next.
        history = (*progress.history, Epoch(loss, score, seconds))
        progress = Progress(state, progress.best, history)
        if progress.best_epoch == len(history):
            progress = Progress(state, state.variables, history)
        yield progress


def _is_finished(progress: Progress, recipe: Recipe) -> bool:
    epochs = len(progress.history)
    out_of_patience = epochs - progress.best_epoch >= (recipe.patience or math.inf)
    return epochs >= recipe.max_epochs or out_of_patience or not progress.best["params"]


def train(
    model: Model,
    recipe: Recipe,
    windows: Windows,
    seed: int,
    validate: Callable[[Variables], float] | None = None,
    start: Variables | None = None,
) -> Progress:
    """A whole training, from random weights or else from `start`."""
    progress = start_training(model, recipe, windows, seed)
    if start is not None and start["params"]:
        progress = Progress(progress.state.replace(variables=runtime.replicate(start)), start)
    for progress in train_epochs(model, recipe, windows, seed, progress, validate):  # noqa: B007, B020
        pass
    return progress


def count_parameters(variables: Variables) -> int:
    """Trained weights or, for a model with none, the coefficients that it solves for."""
    return sum(array.size for array in jax.tree.leaves(variables["params"] or variables["fitted"]))
