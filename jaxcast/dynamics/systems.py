"""Vector fields, with the parameters and starting points of Fern's paper."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxcast.errors import JaxcastError, unknown_name

State = Float[Array, " variable"]
VectorField = Callable[..., State]
"""`field(state, **parameters)`: the rate of change of one state, in jax.numpy."""


@dataclass(frozen=True)
class System:
    """An autonomous differential equation, and the defaults for simulating it."""

    vector_field: VectorField
    start: tuple[float, ...]
    parameters: Mapping[str, float] = field(default_factory=dict)
    step_size: float = 0.01
    steps: int = 25_000
    burn_in: int = 0
    lyapunov_exponent: float | None = None
    """The largest, at the default parameters, where it is known."""

    @property
    def names(self) -> tuple[str, ...]:
        size = len(self.start)
        return tuple("xyz"[:size]) if size <= 3 else tuple(f"x{n + 1}" for n in range(size))


def _lorenz63(state: State, sigma: Array, rho: Array, beta: Array) -> State:
    x, y, z = state
    return jnp.stack([sigma * (y - x), x * (rho - z) - y, x * y - beta * z])


def _rossler(state: State, a: Array, b: Array, c: Array) -> State:
    x, y, z = state
    return jnp.stack([-y - z, x + a * y, b + z * (x - c)])


def _chua(state: State, a: Array, b: Array, m0: Array, m1: Array) -> State:
    x, y, z = state
    diode = m1 * x + (m0 - m1) * (jnp.abs(x + 1) - jnp.abs(x - 1)) / 2
    return jnp.stack([a * (y - x - diode), x - y + z, -b * y])


def _lorenz96(state: State, forcing: Array) -> State:
    return (jnp.roll(state, -1) - jnp.roll(state, 2)) * jnp.roll(state, 1) - state + forcing


def lorenz96(size: int = 6) -> System:
    if size < 4:
        raise JaxcastError(f"lorenz96 needs at least 4 variables, not {size}")
    return System(_lorenz96, (8.01, *[8.0] * (size - 1)), {"forcing": 8.0})


SYSTEMS = {
    "lorenz63": System(
        _lorenz63,
        start=(1.0, 0.98, 1.1),
        parameters={"sigma": 10.0, "rho": 28.0, "beta": 8 / 3},
        lyapunov_exponent=0.906,
    ),
    "rossler": System(
        _rossler,
        start=(1.0, 1.0, 1.0),
        parameters={"a": 0.2, "b": 0.2, "c": 5.7},
        lyapunov_exponent=0.071,
    ),
    "chua": System(
        _chua,
        start=(0.1, 0.0, 0.0),
        parameters={"a": 15.6, "b": 28.0, "m0": -8 / 7, "m1": -5 / 7},
        step_size=0.005,
        steps=35_000,
        burn_in=1_000,
    ),
    "lorenz96": lorenz96(),
}


def find_system(system: str | System, size: int | None = None) -> System:
    """A system by name. Only lorenz96 comes in other sizes."""
    if system == "lorenz96" and size is not None:
        return lorenz96(size)
    if isinstance(system, str) and system not in SYSTEMS:
        raise unknown_name("system", system, SYSTEMS)
    found = SYSTEMS[system] if isinstance(system, str) else system
    if size not in (None, len(found.start)):
        raise JaxcastError(f"this system has {len(found.start)} variables, not {size}")
    return found
