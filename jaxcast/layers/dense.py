"""Affine layers that start as PyTorch's do, since the published recipes were tuned with those."""

from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.nn.initializers import Initializer
from jaxtyping import Array, Float, PRNGKeyArray

from jaxcast.layers.dropout import Dropout
from jaxcast.layers.product import product


def fan_in_uniform(fan_in: int, gain: float = 1.0) -> Initializer:
    """Uniform in +-gain/sqrt(fan_in)."""
    limit = gain * fan_in**-0.5

    def initialize(key: PRNGKeyArray, shape: tuple[int, ...], *_: object) -> Array:
        return jax.random.uniform(key, shape, jnp.float32, -limit, limit)

    return initialize  # pyright: ignore[reportReturnType]


class Dense(nn.Module):
    """An affine map of the last axis."""

    features: int
    start_at_zero: bool = False
    bias: bool = True
    gain: float = 1.0
    """Multiplies the starting weights."""

    @nn.compact
    def __call__(self, inputs: Float[Array, "*batch input"]) -> Float[Array, "*batch feature"]:
        fan_in = inputs.shape[-1]
        random = fan_in_uniform(fan_in, self.gain)
        initializer = nn.initializers.zeros if self.start_at_zero else random
        outputs = product(inputs, self.param("kernel", initializer, (fan_in, self.features)))
        if not self.bias:
            return outputs
        bias = self.param("bias", initializer, (self.features,))
        return outputs + jnp.broadcast_to(bias, outputs.shape)


class FeedForward(nn.Module):
    """Dense, an activation, Dense."""

    hidden: int
    features: int
    activation: Callable[[Array], Array] = nn.gelu
    dropout: float = 0.0
    """After the activation."""

    @nn.compact
    def __call__(
        self, inputs: Float[Array, "*batch input"], train: bool = False
    ) -> Float[Array, "*batch feature"]:
        hidden = self.activation(Dense(self.hidden, name="hidden")(inputs))
        return Dense(self.features, name="output")(Dropout(self.dropout)(hidden, train))
