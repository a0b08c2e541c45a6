"""Fern's encoder: a latent and the window take turns to rescale and shift each other."""

from collections.abc import Callable

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxcast.layers import deep
from jaxcast.layers.dense import Dense
from jaxcast.layers.ellipsoids import turn_pairs

_SHIFT_BOUND = 10.0
_COMPLEX_ROUNDS = (1, 3)
"""Counted from 0. In these, the paper scales the window's pairs as complex numbers."""

Latent = Float[Array, " width"]
Source = Float[Array, " horizon"]


class AffineCoupling(nn.Module):
    """(1 + s(condition)) * moved + t(condition), with s and t softly bounded."""

    width: int
    deep: bool
    """Whether s and t are the paper's heads, or share one hidden layer."""
    as_complex: bool = False

    @nn.compact
    def __call__(
        self, moved: Float[Array, " moved"], condition: Float[Array, " condition"]
    ) -> Float[Array, " moved"]:
        size = len(moved)
        if not self.deep:
            hidden = nn.gelu(Dense(self.width, name="hidden")(condition))
            scale, shift = jnp.split(Dense(2 * size, name="affine")(hidden), 2)
            return (1 + jnp.tanh(scale)) * moved + _SHIFT_BOUND * jnp.tanh(shift / _SHIFT_BOUND)
        shift = deep.shift_head(size, "shift")(condition)
        if not self.as_complex:
            return (1 + deep.scale_head(size, "scale")(condition)) * moved + shift
        scale = deep.complex_scale_head(size, "scale")(condition)
        real, imaginary = scale[None, 0 : size - 1 : 2], scale[None, 1::2]
        return turn_pairs(moved[None], 1 + real, imaginary)[0] + shift


class CouplingEncoder(nn.Module):
    """Rounds between the latent z and the window x, and then between z and the source y."""

    width: int
    rounds: int
    source_rounds: int
    deep: bool
    """Whether each variable is read through the paper's trunk, which all rounds share."""

    @nn.compact
    def __call__(self, x: Float[Array, " input"], z: Latent, y: Source) -> tuple[Latent, Source]:
        """The latent as Fern's heads read it, and the source."""
        read_x, read_y, read_z = (self._reader(name) for name in ("window", "source", "latent"))
        for number in range(self.rounds):
            z = AffineCoupling(self.width, self.deep, name=f"latent_{number}")(z, read_x(x))
            if number < self.rounds - 1:  # Nothing would read the last round's x.
                as_complex = number in _COMPLEX_ROUNDS
                couple = AffineCoupling(self.width, self.deep, as_complex, name=f"window_{number}")
                x = couple(x, read_z(z))
        for number in range(self.rounds, self.rounds + self.source_rounds):
            z = AffineCoupling(self.width, self.deep, name=f"latent_{number}")(z, read_y(y))
            y += deep.shift_head(len(y), f"source_{number}")(read_z(z))
        return read_z(z), y

    @nn.nowrap
    def _reader(self, variable: str) -> Callable[[Array], Array]:
        return deep.trunk(self.width, f"{variable}_trunk") if self.deep else jnp.asarray
