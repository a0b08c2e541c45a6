"""Classical Runge-Kutta at a fixed step, as one compiled scan."""

import functools
import math
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

Memory = Float[Array, " memory"]
"""The state and, for a delay equation, those of the steps before it, newest first."""


def widest_floats() -> AbstractContextManager:
    """Locally, float64 on devices that have it."""
    return jax.enable_x64(jax.default_backend() in ("cpu", "gpu"))


@dataclass(frozen=True)
class Flow:
    """A vector field and how to call it. It is hashable, so one compilation serves each."""

    vector_field: Callable[..., Any]
    size: int
    time_name: str | None = None
    lag: float = 0.0
    """The delay, in steps."""

    @property
    def remembered(self) -> int:
        """How many states a step reads."""
        return math.floor(self.lag) + 3 if self.lag else 1

    def rate(self, state: Array, time: Any, delayed: Any, parameters: Mapping[str, Any]) -> Array:
        timing = {self.time_name: time} if self.time_name else {}
        past = {"delayed": delayed} if self.lag else {}
        return jnp.asarray(self.vector_field(state, **timing, **past, **parameters))

    def step(
        self, memory: Memory, time: Any, parameters: Mapping[str, Any], step_size: Any
    ) -> Memory:
        """One step, with an error of order step_size ** 5."""

        def slope(state: Array, share: float) -> Array:
            delayed = self._recall(memory, self.lag - share) if self.lag else None
            return self.rate(state, time + share * step_size, delayed, parameters)

        state = memory[: self.size]
        k1 = slope(state, 0)
        k2 = slope(state + step_size / 2 * k1, 0.5)
        k3 = slope(state + step_size / 2 * k2, 0.5)
        k4 = slope(state + step_size * k3, 1)
        state += step_size / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        return jnp.concatenate([state, memory[: -self.size]]) if self.lag else state

    def _recall(self, memory: Memory, age: float) -> Array:
        """The state `age` steps ago, from the cubic through the four nearest."""
        first = math.floor(age) - 1
        powers = np.vander(np.arange(first, first + 4) - age, increasing=True)
        nearest = memory.reshape(-1, self.size)[first : first + 4]
        return jnp.matmul(np.linalg.inv(powers)[0], nearest)


@functools.partial(jax.jit, static_argnames=("flow", "samples", "every"))
def integrate(
    flow: Flow,
    start: Float[Any, "memory batch"],
    parameters: Mapping[str, Float[Any, " batch"]],
    step_size: float,
    first_step: int,
    samples: int,
    every: int = 1,
) -> tuple[Float[Array, "memory batch"], Float[Array, "sample variable batch"]]:
    """The memory after `samples` x `every` steps, and every `every`-th state from `start` on.

    The batch is the last axis so that the arithmetic vectorises along it.
    """
    step = functools.partial(flow.step, step_size=step_size)

    def run(step: Callable, start: Array, parameters: Any) -> tuple[Array, Array]:
        def sample(memory: Array, number: Array) -> tuple[Array, Array]:
            def advance(done: Array, memory: Array) -> Array:
                return step(memory, (first_step + number * every + done) * step_size, parameters)

            return jax.lax.fori_loop(0, every, advance, memory), memory[: flow.size]

        return jax.lax.scan(sample, start, jnp.arange(samples))

    if start.shape[1] > 1:
        return run(jax.vmap(step, (-1, None, -1), -1), start, parameters)
    # A lone trajectory is a quarter faster without its batch axis.
    end, states = run(step, start[:, 0], {name: value[0] for name, value in parameters.items()})
    return end[:, None], states[..., None]
