"""Fern's encoder: a latent and the window take turns to rescale and shift each other."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxcast.layers.dense import Dense

_SHIFT_BOUND = 10.0


class AffineCoupling(nn.Module):
    """s(condition) * moved + t(condition), with s and t softly bounded."""

    width: int

    @nn.compact
    def __call__(
        self, moved: Float[Array, " moved"], condition: Float[Array, " condition"]
    ) -> Float[Array, " moved"]:
        hidden = nn.gelu(Dense(self.width, name="hidden")(condition))
        scale, shift = jnp.split(Dense(2 * len(moved), name="affine")(hidden), 2)
        return (1 + jnp.tanh(scale)) * moved + _SHIFT_BOUND * jnp.tanh(shift / _SHIFT_BOUND)


class CouplingEncoder(nn.Module):
    width: int
    rounds: int

    @nn.compact
    def __call__(
        self, x: Float[Array, " input"], z: Float[Array, " width"]
    ) -> Float[Array, " width"]:
        for number in range(self.rounds):
            z = AffineCoupling(self.width, name=f"latent_{number}")(z, x)
            if number < self.rounds - 1:  # Nothing would read the last round's x.
                x = AffineCoupling(self.width, name=f"window_{number}")(x, z)
        return z
