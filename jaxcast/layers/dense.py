"""Affine layers that start as PyTorch's do, since the published recipes were tuned with those."""

from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.nn.initializers import Initializer
from jaxtyping import Array, Float, PRNGKeyArray

from jaxcast.layers.product import product


def fan_in_uniform(fan_in: int) -> Initializer:
    """Uniform in +-1/sqrt(fan_in)."""

    def initialize(key: PRNGKeyArray, shape: tuple[int, ...], *_: object) -> Array:
        return jax.random.uniform(key, shape, jnp.float32, -(fan_in**-0.5), fan_in**-0.5)

    return initialize  # pyright: ignore[reportReturnType]


class Dense(nn.Module):
    """An affine map of the last axis."""

    features: int
    start_at_zero: bool = False

    @nn.compact
    def __call__(self, inputs: Float[Array, "*batch input"]) -> Float[Array, "*batch feature"]:
        fan_in = inputs.shape[-1]
        initializer = nn.initializers.zeros if self.start_at_zero else fan_in_uniform(fan_in)
        kernel = self.param("kernel", initializer, (fan_in, self.features))
        bias = self.param("bias", initializer, (self.features,))
        outputs = product(inputs, kernel)
        return outputs + jnp.broadcast_to(bias, outputs.shape)


class FeedForward(nn.Module):
    """Dense, an activation, Dense."""

    hidden: int
    features: int
    activation: Callable[[Array], Array] = nn.gelu

    @nn.compact
    def __call__(self, inputs: Float[Array, "*batch input"]) -> Float[Array, "*batch feature"]:
        hidden = self.activation(Dense(self.hidden, name="hidden")(inputs))
        return Dense(self.features, name="output")(hidden)
