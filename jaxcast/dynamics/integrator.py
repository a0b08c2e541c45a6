"""Classical Runge-Kutta at a fixed step, as one compiled scan."""

import functools
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any

import jax
from jaxtyping import Array, Float

from jaxcast.dynamics.systems import State, VectorField


def widest_floats() -> AbstractContextManager:
    """Locally, float64 on devices that have it."""
    return jax.enable_x64(jax.default_backend() in ("cpu", "gpu"))


def rk4_step(
    vector_field: VectorField, state: State, parameters: Mapping[str, Any], step_size: Any
) -> State:
    """One step, with an error of order step_size ** 5."""
    k1 = vector_field(state, **parameters)
    k2 = vector_field(state + step_size / 2 * k1, **parameters)
    k3 = vector_field(state + step_size / 2 * k2, **parameters)
    k4 = vector_field(state + step_size * k3, **parameters)
    return state + step_size / 6 * (k1 + 2 * k2 + 2 * k3 + k4)


@functools.partial(jax.jit, static_argnames=("vector_field", "samples", "every"))
def integrate(
    vector_field: VectorField,
    start: Float[Any, "variable batch"],
    parameters: Mapping[str, Float[Any, " batch"]],
    step_size: float,
    samples: int,
    every: int = 1,
) -> tuple[Float[Array, "variable batch"], Float[Array, "sample variable batch"]]:
    """The state after `samples` x `every` steps, and every `every`-th state from `start` on.

    The batch is the last axis so that the arithmetic vectorises along it.
    """
    step = functools.partial(rk4_step, vector_field, step_size=step_size)

    def run(step: Callable, start: Array, parameters: Any) -> tuple[Array, Array]:
        def sample(state: Array, _: None) -> tuple[Array, Array]:
            return jax.lax.fori_loop(0, every, lambda _, x: step(x, parameters), state), state

        return jax.lax.scan(sample, start, length=samples)

    if start.shape[1] > 1:
        return run(jax.vmap(step, -1, -1), start, parameters)
    # A lone trajectory is a quarter faster without its batch axis.
    end, states = run(step, start[:, 0], {name: value[0] for name, value in parameters.items()})
    return end[:, None], states[..., None]
