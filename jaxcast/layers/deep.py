"""The networks of Fern's paper: deep trunks and heads without biases, softly bounded."""

from collections.abc import Callable

import flax.linen as nn
from jaxtyping import Array, Float

from jaxcast.layers.dense import Dense

Activation = Callable[[Array], Array] | None

_LEAK = 0.1
"""The slope that is left beyond a soft bound."""
_SHARPNESS = 0.8


def soft_bound(values: Array, low: float, high: float) -> Array:
    """Close to the identity between `low` and `high`, and nearly flat outside."""

    def excess(distance: Array) -> Array:
        return nn.softplus(_SHARPNESS * distance) / _SHARPNESS

    return values - (1 - _LEAK) * (excess(values - high) - excess(low - values))


class Stack(nn.Module):
    """Linear layers of one width, each followed by its activation, if any."""

    width: int
    activations: tuple[Activation, ...]
    bounds: tuple[float, float] | None = None

    @nn.compact
    def __call__(self, hidden: Float[Array, " input"]) -> Float[Array, " width"]:
        for activation in self.activations:
            hidden = Dense(self.width, bias=False)(hidden)
            hidden = activation(hidden) if activation else hidden
        return soft_bound(hidden, *self.bounds) if self.bounds else hidden


def trunk(width: int, name: str) -> Stack:
    """What every head that is conditioned on one variable reads."""
    return Stack(width, (None, nn.elu, nn.elu, nn.log_sigmoid, nn.elu), name=name)


def shift_head(width: int, name: str) -> Stack:
    return Stack(width, (nn.elu, nn.elu, None), (-15.0, 15.0), name=name)


def scale_head(width: int, name: str) -> Stack:
    return Stack(width, (nn.elu, nn.elu), (-1.0, 4.5), name=name)


def complex_scale_head(width: int, name: str) -> Stack:
    """Real and imaginary parts in turn."""
    return Stack(width, (nn.elu, nn.elu, None), (-4.5, 4.5), name=name)
