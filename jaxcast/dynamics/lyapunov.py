"""Lyapunov exponents, by differentiating the integrator."""

import functools
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxcast.dynamics.integrator import rk4_step, widest_floats
from jaxcast.dynamics.simulation import resolve_parameters, simulate
from jaxcast.dynamics.systems import System, VectorField, find_system

_STEPS_BETWEEN_QR = 10


def lyapunov_exponents(
    system: str | System,
    steps: int = 500_000,
    *,
    parameters: Mapping[str, float] | None = None,
    burn_in: int = 5_000,
) -> Float[np.ndarray, " variable"]:
    """The whole spectrum, largest first, per unit of time (Benettin's method).

    The exponents sum to the mean divergence of the vector field along the trajectory.
    """
    system = find_system(system)
    start = simulate(system, 1, parameters=parameters, burn_in=burn_in).values[0]
    rounds = max(steps // _STEPS_BETWEEN_QR, 1)
    values = resolve_parameters(system, parameters or {})
    with widest_floats():
        growth = np.asarray(
            _log_growth(system.vector_field, rounds, start, values, system.step_size)
        )
    return np.sort(growth)[::-1] / (rounds * _STEPS_BETWEEN_QR * system.step_size)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _log_growth(
    vector_field: VectorField, rounds: int, start: Any, parameters: Any, step_size: float
) -> Array:
    def flow(state: Array) -> Array:
        step = lambda _, x: rk4_step(vector_field, x, parameters, step_size)  # noqa: E731
        return jax.lax.fori_loop(0, _STEPS_BETWEEN_QR, step, state)

    def stretch(_: int, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        state, frame, growth = carry
        state, frame = jax.vmap(lambda v: jax.jvp(flow, (state,), (v,)), 1, (None, 1))(frame)
        frame, triangle = jnp.linalg.qr(frame)
        return state, frame, growth + jnp.log(jnp.abs(jnp.diag(triangle)))

    return jax.lax.fori_loop(0, rounds, stretch, (start, jnp.eye(len(start)), 0 * start))[2]
