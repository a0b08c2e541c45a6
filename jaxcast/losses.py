"""Training losses."""

from collections.abc import Callable
from typing import Literal

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from jaxcast.types import Forecast, Target

LossName = Literal["l1", "mse", "l1l2", "huber", "patch_rmse"]

_RMSE_PATCH = 24


def _patch_rmse(error: Float[Array, "*batch horizon"]) -> Float[Array, "*batch horizon"]:
    """Each step gets its patch's root mean square error: smooth like MSE, robust like L1."""
    *batch, horizon = error.shape
    padded = jnp.pad(error, [(0, 0)] * len(batch) + [(0, -horizon % _RMSE_PATCH)])
    squares = jnp.square(padded).reshape(*batch, -1, _RMSE_PATCH).mean(axis=-1)
    return jnp.repeat(jnp.sqrt(squares + 1e-12), _RMSE_PATCH, axis=-1)[..., :horizon]


_BY_STEP: dict[LossName, Callable[[Array], Array]] = {
    "l1": jnp.abs,
    "mse": jnp.square,
    "l1l2": lambda error: jnp.abs(error) + jnp.square(error),
    "huber": lambda error: jnp.asarray(optax.huber_loss(error, delta=1.0)),
    "patch_rmse": _patch_rmse,
}


def point_loss(
    point: Float[Array, "*batch horizon"], target: Target, name: LossName, decay: float = 0.0
) -> Float[Array, ""]:
    """The mean loss over observed steps, with step l = 1..horizon weighted by l ** -decay."""
    error = jnp.where(target.observed, point - target.values, 0.0)
    weight = jnp.arange(1.0, error.shape[-1] + 1) ** -decay
    weighted = _BY_STEP[name](error) * target.observed * jnp.broadcast_to(weight, error.shape)
    return weighted.sum() / jnp.maximum(target.observed.sum(), 1)


def spread_loss(forecast: Forecast, target: Target) -> Float[Array, ""]:
    """Negative log-likelihood per observed step, for a batch of windows.

    The point forecast is held fixed: otherwise the model would give up on hard windows, where a
    wide spread excuses any error.
    """
    error = jax.lax.stop_gradient(target.values - forecast.point)
    each = jax.vmap(jax.vmap(lambda spread, *args: spread.negative_log_likelihood(*args)))
    return each(forecast.spread, error, target.observed).sum() / jnp.maximum(
        target.observed.sum(), 1
    )
