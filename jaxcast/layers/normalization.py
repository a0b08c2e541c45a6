"""Normalising a window by its own statistics."""

from collections.abc import Callable

import jax.numpy as jnp
from jaxtyping import Array, Float


def normalize_window(
    values: Float[Array, "*channel lookback"], enabled: bool = True
) -> tuple[Float[Array, "*channel lookback"], Callable[[Array], Array]]:
    """Values at zero mean and unit variance, and the function that undoes this on a forecast."""
    if not enabled:
        return values, lambda forecast: forecast
    mean = values.mean(axis=-1, keepdims=True)
    centred = values - mean
    variance = jnp.square(centred).sum(axis=-1, keepdims=True) / max(values.shape[-1] - 1, 1)
    deviation = jnp.sqrt(variance + 1e-5)
    return centred / deviation, lambda forecast: forecast * deviation + mean
