"""The network that reads Fern's ellipsoids from its latent."""

import math

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxcast.layers.deep import scale_head
from jaxcast.layers.dense import Dense
from jaxcast.layers.ellipsoids import Ellipsoids, patch_mask

_HE_GAIN = math.sqrt(6)


class EllipsoidHead(nn.Module):
    """A from the latent. Ours starts diagonal in its fixed basis: reflections cancel in pairs.

    The paper's heads start at random, and their scales may be negative.
    """

    horizon: int
    size: int
    reflections: int
    koopman: bool
    cosine_basis: bool
    floor: float
    published: bool

    @nn.compact
    def __call__(self, latent: Float[Array, " width"]) -> Ellipsoids:
        is_step = patch_mask(self.horizon, self.size)
        patches, pairs = len(is_step), self.size // 2

        blocks = jnp.stack([jnp.ones(pairs), jnp.zeros(pairs)], axis=-1)
        if self.koopman:
            blocks += self.param("koopman", nn.initializers.zeros, (2 * pairs,)).reshape(pairs, 2)
        # A block that reaches past the end of a short patch must leave it alone.
        blocks = jnp.where(is_step[:, 1::2, None], blocks[None], jnp.array([[[1.0, 0.0]]]))
        squared_moduli = jnp.square(blocks).sum(axis=-1)
        gains = jnp.repeat(squared_moduli, 2, axis=1)
        gains = jnp.pad(gains, [(0, 0), (0, self.size % 2)], constant_values=1.0)

        scales = self._scales(latent, is_step.size).reshape(is_step.shape)

        directions = jnp.zeros((patches, self.reflections, self.size))
        if self.reflections:
            directions = self._directions(latent, directions.shape) * is_step[:, None]
            directions /= jnp.sqrt(jnp.square(directions).sum(axis=-1, keepdims=True) + 1e-12)

        return Ellipsoids(
            eigenvalues=(gains * scales + self.floor) * is_step,
            reflections=directions,
            turns=blocks / jnp.sqrt(squared_moduli + 1e-12)[..., None],
            horizon=self.horizon,
            cosine_basis=self.cosine_basis,
        )

    @nn.nowrap
    def _scales(self, latent: Float[Array, " width"], count: int) -> Float[Array, " count"]:
        if self.published:
            return scale_head(count, "scales")(latent)
        raw = Dense(count, start_at_zero=True, name="scales")(latent)
        # The factor lets lengths cross several orders of magnitude within a short training.
        return nn.softplus(4 * raw - 2)

    @nn.nowrap
    def _directions(
        self, latent: Float[Array, " width"], shape: tuple[int, ...]
    ) -> Float[Array, "patch reflection size"]:
        if self.published:
            layer = Dense(math.prod(shape), bias=False, gain=_HE_GAIN, name="reflections")
            return nn.relu(layer(latent)).reshape(shape)
        learned = Dense(math.prod(shape), start_at_zero=True, name="reflections")(latent)
        in_pairs = np.eye(self.size)[np.arange(self.reflections) // 2 % self.size]
        return learned.reshape(shape) + in_pairs[None]
