"""Dropout with cheap random numbers."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float


class Dropout(nn.Module):
    """Zero each input with probability `rate` while training, and rescale the rest.

    Drawing a random number for each input would cost a small model a tenth of its step. This
    hashes each position with the key instead, which fuses into the arithmetic around it.
    """

    rate: float

    def __call__(self, inputs: Float[Array, "*shape"], train: bool) -> Float[Array, "*shape"]:
        if not train or self.rate == 0:
            return inputs
        seed = jax.random.key_data(self.make_rng("dropout"))[0]
        bits = jnp.arange(inputs.size, dtype=jnp.uint32).reshape(inputs.shape) + seed
        for shift, multiplier in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):  # MurmurHash3's finaliser.
            bits = (bits ^ (bits >> shift)) * jnp.uint32(multiplier)
        return jnp.where(bits >= jnp.uint32(self.rate * 2**32), inputs / (1 - self.rate), 0.0)
