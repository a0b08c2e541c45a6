"""Paloma's two modules, which turn and rescale a residual's features by phase."""

import math

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxcast.layers.cycle import CycleTable
from jaxcast.layers.dense import Dense
from jaxcast.types import Window

Features = Float[Array, " width"]
Steps = Float[Array, " lookback"]

_standard_normal = nn.initializers.normal(1.0)


def _cos_and_sin(angle: Array) -> tuple[Array, Array]:
    """For angles in [-pi, pi], to 1e-6. XLA's own sine does not vectorise on the CPU."""
    half = angle / 2
    square = half * half
    cos, sin = jnp.zeros_like(angle), jnp.zeros_like(angle)
    for order in reversed(range(6)):
        cos = cos * square + (-1) ** order / math.factorial(2 * order)
        sin = sin * square + (-1) ** order / math.factorial(2 * order + 1)
    sin *= half
    return 1 - 2 * sin * sin, 2 * sin * cos


class PhaseRotation(nn.Module):
    """Turns the residual's features, in a plane that they span, by an angle that phase sets."""

    width: int
    shared_tables: bool = False

    @nn.compact
    def __call__(self, residual: Steps, window: Window) -> Features:
        to_angle = Dense(self.width, name="angle")
        control = CycleTable(len(residual), _standard_normal, self.shared_tables, name="control")
        cos, sin = control(window, lambda p: _cos_and_sin(jnp.pi * jnp.tanh(to_angle(p))))
        self.sow("intermediates", "angles", jnp.arctan2(sin, cos))

        u = Dense(self.width, name="u")(residual)
        v = Dense(self.width, name="v")(residual)
        orthogonal = v - u * ((v * u).sum() / ((u * u).sum() + 1e-6))
        turned = Dense(self.width, name="mix")(cos * u + sin * orthogonal)
        skip = Dense(self.width, name="skip")(residual)
        features = nn.LayerNorm(epsilon=1e-5, name="norm")(turned + skip)
        self.sow("intermediates", "features", features)
        return features


class AmplitudeScaling(nn.Module):
    """Gates and shifts the residual's features by amounts that phase sets."""

    width: int
    shared_tables: bool = False

    @nn.compact
    def __call__(self, residual: Steps, window: Window) -> Features:
        to_gate, to_shift = Dense(self.width, name="gate"), Dense(self.width, name="shift")
        control = CycleTable(len(residual), _standard_normal, self.shared_tables, name="control")
        gate, shift = control(window, lambda a: (nn.sigmoid(to_gate(a)), to_shift(a)))
        self.sow("intermediates", "gates", gate)

        scaled = gate * Dense(self.width, name="value")(residual) + shift
        features = Dense(self.width, name="mix")(scaled)
        self.sow("intermediates", "features", features)
        return features


class PhaseModulation(nn.Module):
    """Subtracts a learned cycle, and returns GELU(Dense(z_phase + z_amp)) of what is left."""

    width: int
    rotation: bool = True
    scaling: bool = True
    shared_tables: bool = False

    @nn.compact
    def __call__(self, values: Steps, window: Window) -> Features:
        prototype = CycleTable(len(values), _standard_normal, self.shared_tables, name="prototype")
        residual = values - prototype(window)
        modules = []
        if self.rotation:
            modules.append(PhaseRotation(self.width, self.shared_tables, name="rotation"))
        if self.scaling:
            modules.append(AmplitudeScaling(self.width, self.shared_tables, name="scaling"))
        # The paper does not say how it ablates both; a plain projection is the natural reading.
        parts = [module(residual, window) for module in modules]
        parts = parts or [Dense(self.width, name="plain")(residual)]
        return nn.gelu(Dense(self.width, name="fuse")(sum(parts[1:], parts[0])))
