"""An echo state network (Jaeger and Haas 2004): a fixed random reservoir and a linear readout."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxcast.data.windows import Windows
from jaxcast.models.base import Model
from jaxcast.settings import Count, Natural, Positive
from jaxcast.types import Forecast, Window

_MAX_ROWS = 30_000
_BIAS_SCALE = 0.5

State = Float[Array, " unit"]


class EchoState(Model):
    """The window drives the reservoir from rest; then its readout does, one step at a time."""

    units: Count = 500
    leak: Positive = 0.5
    """The share of its state that the reservoir renews in a step."""
    radius: Positive = 0.9
    """Of the reservoir's spectrum."""
    input_scale: Positive = 0.5
    ridge: Positive = 1e-8
    """The penalty per training row."""
    reservoir_seed: Natural = 0

    def __call__(self, window: Window, train: bool = False) -> Forecast:
        weights = dict(self.variables["fitted"])

        def step(state: State, _: None) -> tuple[State, Array]:
            values = state @ weights["readout"]
            return self._advance(weights, state, values), values

        start = self._drive(weights, window.values)[-1]
        return Forecast(jax.lax.scan(step, start, length=window.task.horizon)[1].T)

    @nn.nowrap
    def solve(self, windows: Windows) -> dict[str, Any]:
        random, shape = np.random.default_rng(self.reservoir_seed), (self.units, self.units)
        weights = {
            # By the circular law, entries of this size give a spectrum of about that radius.
            "reservoir": random.normal(0, self.radius / self.units**0.5, shape),
            "inputs": self.input_scale * random.uniform(-1, 1, (windows.channels, self.units)),
            "bias": _BIAS_SCALE * random.uniform(-1, 1, self.units),
        }
        weights = {name: array.astype(np.float32) for name, array in weights.items()}

        # One pass along the tape serves every window, as the reservoir forgets what came before.
        windows = windows.take(windows.origins > windows.origins.max() - _MAX_ROWS)
        first, last = windows.origins.min() - windows.task.lookback, windows.origins.max()
        states = np.asarray(self._drive(weights, windows.tape.values[:, first:last]), float)
        states, following = states[windows.origins - 1 - first], windows.truth(1)[..., 0]
        is_whole = np.isfinite(following).all(axis=1)
        states, following = states[is_whole], following[is_whole]
        gram = states.T @ states + self.ridge * max(len(states), 1) * np.eye(self.units)
        readout = np.linalg.solve(gram, states.T @ following)
        return {**weights, "readout": readout.astype(np.float32)}

    @nn.nowrap
    def _drive(self, weights: Any, values: Any) -> Float[Array, "step unit"]:
        def step(state: State, row: Array) -> tuple[State, State]:
            state = self._advance(weights, state, row)
            return state, state

        return jax.lax.scan(step, jnp.zeros(self.units), values.T)[1]

    @nn.nowrap
    def _advance(self, weights: Any, state: State, values: Array) -> State:
        drive = state @ weights["reservoir"] + values @ weights["inputs"] + weights["bias"]
        return state + self.leak * (jnp.tanh(drive) - state)
