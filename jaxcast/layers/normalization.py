"""Normalising a window by its own statistics."""

from typing import NamedTuple, Self

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxcast.types import Window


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


class ChannelAffine(NamedTuple):
    """One channel's learned gain and offset, which follow normalisation in RevIN."""

    gain: Float[Array, ""]
    offset: Float[Array, ""]

    @classmethod
    def learned_by(cls, module: nn.Module, window: Window, suffix: str = "") -> Self:
        """Adds the parameters "gain" and "offset", with `suffix`, to a compact module."""
        shape = (window.task.channels,)
        gains = module.param(f"gain{suffix}", nn.initializers.ones, shape)
        offsets = module.param(f"offset{suffix}", nn.initializers.zeros, shape)
        return cls(gains[window.channel], offsets[window.channel])

    def apply(self, values: Array) -> Array:
        return values * self.gain + self.offset

    def undo(self, forecast: Array) -> Array:
        return (forecast - self.offset) / (self.gain + 1e-10)
