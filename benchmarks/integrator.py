"""Lorenz63 in float64, beside diffrax and a numba loop. Each returns every state."""

import diffrax
import jax
import numba
import numpy as np
from timing import race, report

from jaxcast.dynamics import SYSTEMS, simulate

LORENZ, STEP = SYSTEMS["lorenz63"], 0.01


@numba.njit(inline="always")
def rates(x: float, y: float, z: float) -> tuple[float, float, float]:
    return 10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z


@numba.njit(parallel=True)
def with_numba(starts: np.ndarray, steps: int) -> np.ndarray:
    states = np.empty((len(starts), steps, 3))
    for run in numba.prange(len(starts)):
        x, y, z = starts[run]
        for step in range(steps):
            states[run, step, 0], states[run, step, 1], states[run, step, 2] = x, y, z
            a = rates(x, y, z)
            b = rates(x + STEP / 2 * a[0], y + STEP / 2 * a[1], z + STEP / 2 * a[2])
            c = rates(x + STEP / 2 * b[0], y + STEP / 2 * b[1], z + STEP / 2 * b[2])
            d = rates(x + STEP * c[0], y + STEP * c[1], z + STEP * c[2])
            x += STEP / 6 * (a[0] + 2 * b[0] + 2 * c[0] + d[0])
            y += STEP / 6 * (a[1] + 2 * b[1] + 2 * c[1] + d[1])
            z += STEP / 6 * (a[2] + 2 * b[2] + 2 * c[2] + d[2])
    return states


@jax.jit(static_argnums=1)
def with_diffrax(starts: jax.Array, steps: int) -> jax.Array:
    term = diffrax.ODETerm(lambda time, state, _: LORENZ.vector_field(state, **LORENZ.parameters))
    options = {"saveat": diffrax.SaveAt(steps=True), "max_steps": steps + 1}

    def solve(start: jax.Array) -> jax.Array:
        return diffrax.diffeqsolve(
            term, diffrax.Tsit5(), 0, steps * STEP, STEP, start, **options
        ).ys

    return jax.vmap(solve)(starts) if len(starts) > 1 else solve(starts[0])


def compare(runs: int, steps: int) -> None:
    starts = np.array(LORENZ.start) + 0.01 * np.random.default_rng(0).normal(size=(runs, 3))
    np.testing.assert_allclose(simulate(LORENZ, 200, start=starts).values, with_numba(starts, 200))
    entrants = {
        "jaxcast": lambda: simulate(LORENZ, steps, start=starts),
        "numba": lambda: with_numba(starts, steps),
        "diffrax": lambda: with_diffrax(starts, steps).block_until_ready(),
    }
    calls = 20 if runs == 1 else 1  # One short call would mostly time the waking of threads.
    repeated = {n: lambda run=run: [run() for _ in range(calls)] for n, run in entrants.items()}
    report(f"{runs} x {steps} steps", race(repeated, 5), calls)


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    compare(1, 25_000)
    compare(1024, 5_000)
