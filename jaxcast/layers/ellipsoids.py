"""Fern's transport: for each patch of the horizon, a symmetric positive semi-definite map.

A = U K L K' U', held in factors. U is a fixed basis times Householder reflections, and K is block
diagonal. Each 2-by-2 block is a rotation times a modulus, so A = Q diag(eigenvalues) Q', where Q
is U turned by K's rotations and the eigenvalues are L's entries times the squared moduli.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, PRNGKeyArray

Patches = Float[Array, "patch size"]


def patch_mask(horizon: int, size: int) -> Bool[np.ndarray, "patch size"]:
    """Which places are steps of the horizon. The last patch may be shorter than the rest."""
    return np.arange(math.ceil(horizon / size) * size).reshape(-1, size) < horizon


class Ellipsoids(struct.PyTreeNode):
    """One channel's chain of ellipsoids. A patch's error is Gaussian with covariance A squared."""

    eigenvalues: Patches
    """Of A: the half-lengths of the axes. Zero in the places that a short patch lacks."""
    reflections: Float[Array, "patch reflection size"]
    """Unit vectors."""
    turns: Float[Array, "patch pair 2"]
    """The cosine and sine of each block of K."""
    horizon: int = struct.field(pytree_node=False)
    cosine_basis: bool = struct.field(pytree_node=False)

    @property
    def axes(self) -> Float[Array, "patch axis size"]:
        """Unit vectors, in the order of the eigenvalues."""
        patches, size = self.eigenvalues.shape
        units = jnp.broadcast_to(jnp.eye(size)[:, None], (size, patches, size))
        return jax.vmap(self._from_axes, out_axes=1)(units)

    @property
    def deviation(self) -> Float[Array, " horizon"]:
        """The standard deviation at each step."""
        variance = jnp.square(self.axes * self.eigenvalues[..., None]).sum(axis=1)
        return jnp.sqrt(variance).ravel()[: self.horizon]

    def transport(self, source: Float[Array, " horizon"]) -> Float[Array, " horizon"]:
        """A times the source, patch by patch, at a cost linear in the patch for U and K."""
        stretched = self.eigenvalues * self._to_axes(self._cut(source))
        return self._from_axes(stretched).ravel()[: self.horizon]

    def sample(self, key: PRNGKeyArray) -> Float[Array, " horizon"]:
        # A standard Gaussian is the same in any basis, so it need not be turned first.
        noise = jax.random.normal(key, self.eigenvalues.shape)
        return self._from_axes(self.eigenvalues * noise).ravel()[: self.horizon]

    def whiten(self, error: Float[Array, " horizon"]) -> Patches:
        """An error along each axis, in units of that axis's length."""
        return self._to_axes(self._cut(error)) / jnp.maximum(self.eigenvalues, 1e-12)

    def negative_log_likelihood(
        self, error: Float[Array, " horizon"], observed: Bool[Array, " horizon"]
    ) -> Float[Array, ""]:
        """Summed over the patches that have no gap."""
        is_step = patch_mask(self.horizon, self.eigenvalues.shape[1])
        counts = is_step & ~self._cut(~observed).any(axis=1, keepdims=True)
        eigenvalues = jnp.where(is_step, self.eigenvalues, 1.0)
        by_axis = self.whiten(error) ** 2 / 2 + jnp.log(eigenvalues) + math.log(2 * math.pi) / 2
        return jnp.where(counts, by_axis, 0.0).sum()

    @property
    def _units(self) -> tuple[Patches, ...]:
        """Unstacked, whose gradient is one concatenation where indexing pads each part."""
        return jnp.unstack(self.reflections, axis=1) if self.reflections.size else ()

    def _cut(self, path: Array) -> Patches:
        return jnp.pad(path, (0, self.eigenvalues.size - len(path))).reshape(self.eigenvalues.shape)

    def _to_axes(self, patches: Patches) -> Patches:
        if self.cosine_basis:
            patches = self._change_basis(patches, inverse=False)
        for unit in self._units:
            patches = _reflect(patches, unit)
        return turn_pairs(patches, self.turns[..., 0], -self.turns[..., 1])

    def _from_axes(self, patches: Patches) -> Patches:
        patches = turn_pairs(patches, self.turns[..., 0], self.turns[..., 1])
        for unit in reversed(self._units):
            patches = _reflect(patches, unit)
        return self._change_basis(patches, inverse=True) if self.cosine_basis else patches

    def _change_basis(self, patches: Patches, inverse: bool) -> Patches:
        size = patches.shape[1]
        whole, last = (_cosines(n, size) for n in (size, (self.horizon - 1) % size + 1))
        whole, last = (whole.T, last.T) if inverse else (whole, last)
        if self.horizon % size == 0:
            return patches @ whole
        return jnp.concatenate([patches[:-1] @ whole, patches[-1:] @ last])


def _reflect(patches: Patches, unit: Patches) -> Patches:
    return patches - 2 * unit * (patches * unit).sum(axis=-1, keepdims=True)


def turn_pairs(patches: Patches, cos: Array, sin: Array) -> Patches:
    """Multiply neighbouring pairs of coordinates by cos + i sin. An odd one out stays."""
    paired = 2 * cos.shape[1]
    first, second = patches[:, 0:paired:2], patches[:, 1:paired:2]
    turned = jnp.stack([cos * first - sin * second, sin * first + cos * second], axis=-1)
    return jnp.hstack([turned.reshape(len(patches), paired), patches[:, paired:]])


def _cosines(steps: int, size: int) -> Float[np.ndarray, "size size"]:
    """The orthonormal DCT-II basis of `steps` points as columns, padded with the identity."""
    waves = np.cos(np.pi * np.outer(np.arange(steps) + 0.5, np.arange(steps)) / steps)
    basis = np.eye(size, dtype=np.float32)
    basis[:steps, :steps] = waves / np.linalg.norm(waves, axis=0)
    return basis
