"""Lyapunov exponents of a known equation, by differentiating the integrator."""

import functools
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxcast.dynamics.catalogue import find_system
from jaxcast.dynamics.integrator import Flow, widest_floats
from jaxcast.dynamics.simulation import resolve_parameters
from jaxcast.dynamics.systems import System
from jaxcast.errors import JaxcastError

_STEPS_BETWEEN_QR = 10
_QUICK_STEPS, _FEWEST_FOLDS = 200_000, 10
"""Errors must grow e-fold this often in that many steps. Regular motion has slower growth."""


def largest_exponent(system: System, parameters: Mapping[str, float]) -> float | None:
    """The system's own if it has one, and else computed. None if the motion is not chaotic."""
    if system.lyapunov_exponent and not parameters:
        return system.lyapunov_exponent
    [exponent] = lyapunov_exponents(system, _QUICK_STEPS, parameters=parameters, count=1)
    return float(exponent) if exponent * _QUICK_STEPS * system.step_size > _FEWEST_FOLDS else None


def lyapunov_exponents(
    system: str | System,
    steps: int = 500_000,
    *,
    parameters: Mapping[str, float] | None = None,
    burn_in: int = 5_000,
    count: int | None = None,
) -> Float[np.ndarray, " exponent"]:
    """The largest exponents in order, per unit of time (Benettin's method).

    Args:
        steps: How many integration steps to average over.
        burn_in: Integration steps to drop first, if the system's own are fewer.
        count: By default, as many as the system has variables. Without a delay, those sum to the
            mean divergence of the vector field.
    """
    system = find_system(system)
    flow, values = system.flow(system.step_size), resolve_parameters(system, parameters or {})
    start = np.tile(system.start, flow.remembered)
    # Random directions, as an axis may lie in a subspace that the flow never leaves.
    frame = np.random.default_rng(0).normal(size=(len(start), count or flow.size))
    settling = max(burn_in, system.burn_in) // _STEPS_BETWEEN_QR + 1
    rounds = max(steps // _STEPS_BETWEEN_QR, 1)
    with widest_floats():
        growth = np.asarray(
            _log_growth(flow, settling, rounds, start, frame, values, system.step_size)
        )
    if np.isnan(growth).any():
        raise JaxcastError("the integration blew up; use a smaller step size or other parameters")
    return np.sort(growth)[::-1] / (rounds * _STEPS_BETWEEN_QR * system.step_size)


@functools.partial(jax.jit, static_argnums=0)
def _log_growth(
    flow: Flow, settling: int, rounds: int, start: Any, frame: Any, parameters: Any, size: float
) -> Array:
    def stretch(number: int, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        def step(done: int, memory: Array) -> Array:
            return flow.step(memory, (number * _STEPS_BETWEEN_QR + done) * size, parameters, size)

        def push(direction: Array) -> tuple[Array, Array]:
            advance = functools.partial(jax.lax.fori_loop, 0, _STEPS_BETWEEN_QR, step)
            return jax.jvp(advance, (memory,), (direction,))

        memory, frame, growth = carry
        later, frame = jax.vmap(push, 1, (None, 1))(frame)
        frame, triangle = jnp.linalg.qr(frame)
        stretching = jnp.log(jnp.abs(jnp.diag(triangle)))
        return later, frame, growth + jnp.where(number < settling, 0, stretching)

    return jax.lax.fori_loop(0, settling + rounds, stretch, (start, frame, 0 * frame[0]))[2]
