"""Reaching a longer horizon than a model was trained on, by feeding its forecasts back."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jaxcast.models.base import Model
from jaxcast.types import Variables, Window

DIVERGENCE_FACTOR = 100.0
"""A forecast has diverged once it is this many times further from zero than its window goes."""


def roll_out(
    model: Model,
    variables: Variables,
    window: Window,
    horizon: int,
    key: PRNGKeyArray | None = None,
) -> Float[Array, "channel horizon"]:
    """The point forecast or, given a key, one sample path. Steps that diverged are NaN.

    A sample path feeds its samples back, so its spread grows with lead time.
    """
    lookback, stride = window.task.lookback, window.task.horizon
    rounds = -(-horizon // stride)
    covariates = jnp.pad(window.covariates, [(0, rounds * stride - horizon), (0, 0)], mode="edge")

    def advance(past: Window, done: Any) -> tuple[Window, Array]:
        known = jax.lax.dynamic_slice_in_dim(covariates, done * stride, lookback + stride)
        forecast: Any = model.apply(variables, past.replace(covariates=known))
        path = forecast.point
        if key is not None:
            keys = jax.random.split(jax.random.fold_in(key, done), len(path))
            path += jax.vmap(lambda spread, key: spread.sample(key))(forecast.spread, keys)
        return past.followed_by(path), path

    if rounds == 1:
        path = advance(window, 0)[1]
    else:
        _, paths = jax.lax.scan(advance, window, jnp.arange(rounds))
        path = paths.swapaxes(0, 1).reshape(-1, rounds * stride)
    path = path[:, :horizon]
    limit = DIVERGENCE_FACTOR * (1 + jnp.abs(window.values).max(axis=-1, keepdims=True))
    return jnp.where(jnp.abs(path) <= limit, path, jnp.nan)
