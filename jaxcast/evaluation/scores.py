"""MSE, MAE, SWD and EPT over every window: overall, by forecast step and by channel."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxcast import metrics, runtime
from jaxcast.evaluation.predict import Batch
from jaxcast.losses import LossName, point_loss
from jaxcast.training.recipe import Recipe


@dataclass(frozen=True)
class Units:
    """What scoring needs to know of each channel."""

    factor: Float[np.ndarray, " channel"]
    """From the model's units to the scores'."""
    deviation: Float[np.ndarray, " channel"]
    """Of the training rows, in the model's units: the threshold of EPT."""


@dataclass(frozen=True)
class Scores:
    """Where any forecast diverged, MSE, MAE and SWD are NaN."""

    overall: dict[str, float]
    by_channel: dict[str, Float[np.ndarray, " channel"]]
    by_step: dict[str, Float[np.ndarray, " horizon"]]
    """MSE, MAE, and "effective": the share of forecasts whose EPT reaches past the step."""


def score(batches: Iterable[Batch], units: Units) -> Scores:
    """Sums are kept on the host in 64 bits, so that the batch size does not matter."""
    by_channel: dict[str, Any] = {}
    by_step: dict[str, Any] = {}
    factor, deviation = units.factor.astype(np.float32), units.deviation.astype(np.float32)
    for batch in batches:
        sums = jax.device_get(_sum_errors(batch, factor, deviation))
        for totals, new in zip((by_channel, by_step), sums, strict=True):
            totals |= {k: totals.get(k, 0) + v.astype(np.float64) for k, v in new.items()}

    def means(sums: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
        with np.errstate(invalid="ignore"):  # A channel or step may have no observed value.
            return {n: sums[n] / sums["paths" if n == "ept" else "steps"] for n in names}

    names = ("mse", "mae", "swd", "ept")
    total = {name: float(sums.sum()) for name, sums in by_channel.items()}
    overall = means(total, names)
    if total["diverged"]:
        overall["diverged"] = total["diverged"] / total["paths"]
    effective = by_step["effective"] / total["paths"]
    # EPT stops at the horizon, so it is only a lower bound unless this share is zero.
    overall["never_failed"] = float(effective[-1])
    by_step = {**means(by_step, ("mse", "mae")), "effective": effective}
    return Scores(overall, means(by_channel, names), by_step)


def squared_error_by_window(
    batches: Iterable[Batch], units: Units
) -> Float[np.ndarray, "2 window"]:
    """Each window's sum of squared errors, and its observed steps. Padding has neither."""
    factor = units.factor.astype(np.float32)
    return np.hstack([np.asarray(_sum_by_window(batch, factor), float) for batch in batches])


def validation_score(batches: Iterable[Batch], recipe: Recipe, units: Units) -> float:
    """The recipe's criterion for choosing an epoch."""
    if recipe.criterion == "mae+mse+swd":
        scores = score(batches, units).overall
        return scores["mae"] + 0.1 * scores["mse"] + 0.1 * scores["swd"]
    if recipe.criterion == "loss":
        return mean_loss(batches, recipe.loss, recipe.horizon_decay)
    return mean_loss(batches, "mse" if recipe.criterion == "mse" else "l1")


def mean_loss(batches: Iterable[Batch], name: LossName, decay: float = 0.0) -> float:
    sums = jax.device_get([_sum_loss(batch, name, decay) for batch in batches])
    total, steps = np.array(sums, np.float64).sum(axis=0)
    return float(total / max(steps, 1))


@runtime.jit(1, 2)
def _sum_loss(batch: Batch, name: LossName, decay: float) -> tuple[Array, Array]:
    steps = batch.target.observed.sum()
    return point_loss(batch.forecast, batch.target, name, decay) * steps, steps


@runtime.jit()
def _sum_by_window(batch: Batch, factor: Any) -> Array:
    squares = jnp.square(_errors(batch, factor))
    return jnp.stack([squares.sum(axis=(1, 2)), batch.target.observed.sum(axis=(1, 2))])


def _errors(batch: Batch, factor: Float[Array, " channel"]) -> Array:
    """In the units of the scores, and zero where nothing was observed."""
    error = jnp.where(batch.target.observed, batch.forecast - batch.target.values, 0)
    return error * factor[batch.channel][..., None]


@runtime.jit()
def _sum_errors(batch: Batch, factor: Any, deviation: Any) -> tuple[dict, dict]:
    forecast, truth, observed = batch.forecast, batch.target.values, batch.target.observed
    error = _errors(batch, factor)
    factor, steps = factor[batch.channel], observed.sum(axis=-1)
    squared, absolute = jnp.square(error), jnp.abs(error)
    diverged = jnp.isnan(squared.sum(axis=-1))
    distance = jnp.where(diverged, jnp.nan, metrics.swd(forecast, truth, observed))
    ept = metrics.ept(forecast, truth, deviation[batch.channel], observed) * (steps > 0)
    by_path = {
        "steps": steps,
        "paths": steps > 0,
        "diverged": diverged,
        "mse": squared.sum(axis=-1),
        "mae": absolute.sum(axis=-1),
        "swd": jnp.where(steps > 0, distance * steps * factor**2, 0),
        "ept": ept,
    }
    stacked = jnp.stack([sums.ravel() for sums in by_path.values()], axis=1, dtype=jnp.float32)
    by_channel = jax.ops.segment_sum(stacked, batch.channel.ravel(), len(deviation))
    effective = ept[..., None] > jnp.arange(truth.shape[-1])[None, None]
    by_step = {"steps": observed, "mse": squared, "mae": absolute, "effective": effective}
    return (
        dict(zip(by_path, by_channel.T, strict=True)),
        {name: values.sum(axis=(0, 1)) for name, values in by_step.items()},
    )
