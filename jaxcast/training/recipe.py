"""How a model is trained: the settings, and the optimiser and schedule that they describe."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import optax
from jaxtyping import Float

from jaxcast.losses import LossName
from jaxcast.settings import Count, NonNegative, Positive, Share, added


@dataclass(frozen=True)
class Recipe:
    """Training settings."""

    max_epochs: Count = 4
    batch_size: Count = 64
    """Windows in a step. An epoch drops its last partial batch."""
    max_epoch_steps: Count | None = None
    """Ends each epoch early, on a fresh random sample of the windows."""
    learning_rate: Positive = 2e-3
    schedule: Literal["cosine", "stepped", "constant"] = "cosine"
    """The stepped one is Paloma's: an epoch at 1/25, three at the rate, then 0.8 times each."""
    warmup: Share = 0.1
    """The share of steps over which the cosine schedule rises."""
    optimizer: Literal["adam", "muon"] = "adam"
    weight_decay: NonNegative = 0.0
    """Decoupled from the gradient, as in AdamW."""
    clip_norm: Positive | None = None
    loss: LossName = "l1"
    horizon_decay: NonNegative = 0.0
    """Forecast step l counts l ** -horizon_decay in the loss."""
    criterion: Literal["loss", "mse", "mae", "mae+mse+swd"] = "loss"
    """The validation score that picks the best epoch. The last is MAE + 0.1 MSE + 0.1 SWD."""
    patience: Count | None = None
    """Stop after this many epochs without a better validation score."""
    max_validation_windows: Count | None = None
    """Validate each epoch on an even sample. Final scores always use every window."""
    rollouts: Count = added(1)
    """Train on this many forecasts in a row, each fed back into the window of the next."""

    @property
    def loss_name(self) -> str:
        return f"weighted {self.loss}" if self.horizon_decay else self.loss

    @property
    def criterion_name(self) -> str:
        return self.loss_name if self.criterion == "loss" else self.criterion


def make_optimizer(recipe: Recipe) -> optax.GradientTransformation:
    """The optimiser at a learning rate of one; each step scales its update by its own rate."""
    if recipe.optimizer == "muon":
        optimizer = optax.contrib.muon(1.0, weight_decay=recipe.weight_decay, consistent_rms=0.2)
    elif recipe.weight_decay:
        optimizer = optax.adamw(1.0, weight_decay=recipe.weight_decay)
    else:
        optimizer = optax.adam(1.0)
    if recipe.clip_norm is None:
        return optimizer
    return optax.chain(optax.clip_by_global_norm(recipe.clip_norm), optimizer)


def learning_rates(recipe: Recipe, epoch: int, steps: int) -> Float[np.ndarray, " step"]:
    """The rate at each step of an epoch, counted from 0.

    As data, not code, so that recipes of any rate and length share one compiled program.
    """
    if recipe.schedule == "cosine":
        done = (epoch * steps + np.arange(steps) + 0.5) / (recipe.max_epochs * steps)
        rising = done / max(recipe.warmup, 1e-9)
        falling = (1 + np.cos(np.pi * (done - recipe.warmup) / (1 - recipe.warmup))) / 2
        factor = np.where(done < recipe.warmup, rising, falling)
    elif recipe.schedule == "stepped":
        factor = np.full(steps, 1 / 25 if epoch == 0 else 0.8 ** max(epoch - 3, 0))
    else:
        factor = np.ones(steps)
    return (recipe.learning_rate * factor).astype(np.float32)
