"""Normalising a window by its own statistics."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float


class Level(NamedTuple):
    mean: Float[Array, "*channel 1"]
    deviation: Float[Array, "*channel 1"]

    def restore(
        self, forecast: Float[Array, "*channel horizon"]
    ) -> Float[Array, "*channel horizon"]:
        return forecast * self.deviation + self.mean


def normalize_window(
    values: Float[Array, "*channel lookback"], enabled: bool = True
) -> tuple[Float[Array, "*channel lookback"], Level]:
    """Values at zero mean and unit unbiased variance, and the level that was removed."""
    if not enabled:
        return values, Level(jnp.zeros_like(values[..., :1]), jnp.ones_like(values[..., :1]))
    mean = values.mean(axis=-1, keepdims=True)
    centred = values - mean
    variance = jnp.square(centred).sum(axis=-1, keepdims=True) / max(values.shape[-1] - 1, 1)
    deviation = jnp.sqrt(variance + 1e-5)
    return centred / deviation, Level(mean, deviation)
