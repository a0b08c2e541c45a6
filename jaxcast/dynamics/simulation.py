"""Trajectories as an instrument would record them: subsampled, partial, noisy and shocked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from jaxcast.dynamics.catalogue import find_system
from jaxcast.dynamics.integrator import integrate, widest_floats
from jaxcast.dynamics.systems import System
from jaxcast.errors import JaxcastError, unknown_name

MAX_VALUES = 500_000_000


@dataclass(frozen=True)
class Shock:
    """A change that takes effect at one recorded step, and lasts."""

    at: int
    parameters: dict[str, float] = field(default_factory=dict)
    jump: tuple[float, ...] = ()
    """Added to the state."""
    system: Any = None
    """A `System` of the same size, or its name, to switch to at its own default parameters."""


@dataclass(frozen=True)
class Trajectory:
    times: Float[np.ndarray, " step"]
    values: Float[np.ndarray, "*batch step channel"]
    names: tuple[str, ...]


def simulate(
    system: str | System,
    steps: int | None = None,
    *,
    start: ArrayLike | None = None,
    parameters: Mapping[str, ArrayLike] | None = None,
    step_size: float | None = None,
    burn_in: int | None = None,
    every: int | None = None,
    noise: float = 0.0,
    observe: Sequence[str] = (),
    shocks: Sequence[Shock] = (),
    seed: int = 0,
) -> Trajectory:
    """Record `steps` states, one in `every`, after dropping `burn_in` integration steps.

    What is left out is the system's own. Leading axes of `start`, and parameters given as arrays,
    broadcast into a batch. `noise` is the deviation of Gaussian observation noise, as a share of
    each channel's own deviation.
    """
    system = find_system(system)
    steps = system.steps if steps is None else steps
    burn_in = system.burn_in if burn_in is None else burn_in
    step_size = system.step_size if step_size is None else step_size
    every = system.every if every is None else every
    if min(steps, every) < 1 or not (step_size > 0 and burn_in >= 0 and noise >= 0 and seed >= 0):
        raise JaxcastError(
            "steps, every and step_size must be positive; burn_in, noise and seed at least zero"
        )
    names = system.names
    for name in set(observe) - set(names):
        raise unknown_name("channel", name, names)
    state = _check_state(system.start if start is None else start, system, "start")
    current = resolve_parameters(system, parameters or {})
    try:
        batch = np.broadcast_shapes(state.shape[:-1], *map(np.shape, current.values()))
    except ValueError:
        raise JaxcastError("the batches of start and of the parameters differ in size") from None
    if steps * len(names) * int(np.prod(batch)) > MAX_VALUES:
        raise JaxcastError(f"a simulation records at most {MAX_VALUES:,} values; ask for fewer")
    flow = system.flow(step_size)
    state = np.broadcast_to(state, (*batch, len(names))).reshape(-1, len(names)).T
    state = np.tile(state, (flow.remembered, 1))

    def advance(state: Any, first_step: int, samples: int, every: int) -> tuple[Any, np.ndarray]:
        flat = {name: np.broadcast_to(value, batch).ravel() for name, value in current.items()}
        run = (flow, state, flat, step_size, first_step)
        with widest_floats():
            end, states = map(np.asarray, integrate(*run, samples, every))
            if not np.isfinite(end).all():  # What is not finite stays so; the end tells.
                step = first_step + _steps_until_blow_up(run, samples * every)
                raise JaxcastError(
                    f"the integration blew up at time {step * step_size:.6g} (step {step}); "
                    "use a smaller step size or other parameters"
                )
        return end, states

    if burn_in:
        state, _ = advance(state, 0, 1, burn_in)
    pieces, done = [], 0
    for shock in [*sorted(shocks, key=lambda shock: shock.at), None]:
        if shock and not 0 <= shock.at < steps:
            raise JaxcastError(f"a shock at step {shock.at} lies outside the {steps} steps")
        until = shock.at if shock else steps
        state, states = advance(state, burn_in + done * every, until - done, every)
        pieces.append(states)
        done = until
        if shock and shock.system is not None:
            system, current = find_system(shock.system, len(names)), {}
            flow = system.flow(step_size)
            state = np.tile(state[: len(names)], (flow.remembered, 1))
        if shock:
            current = resolve_parameters(system, {**current, **shock.parameters})
        if shock and shock.jump:
            jump = _check_state(shock.jump, system, "jump")
            state = state + np.pad(jump, (0, len(state) - len(jump)))[:, None]

    values = (pieces[0] if len(pieces) == 1 else np.concatenate(pieces)).transpose(2, 0, 1)
    if observe:
        values = values[..., [names.index(name) for name in observe]]
    if noise:
        deviation = noise * values.std(axis=1, keepdims=True)
        values = values + deviation * np.random.default_rng(seed).normal(size=values.shape)
    times = (burn_in + every * np.arange(steps)) * step_size
    return Trajectory(times, values.reshape(*batch, steps, -1), tuple(observe) or names)


def resolve_parameters(system: System, changes: Mapping[str, Any]) -> dict[str, np.ndarray]:
    for name in set(changes) - set(system.parameters):
        raise unknown_name("parameter", name, system.parameters)
    return {name: np.asarray(x, float) for name, x in {**system.parameters, **changes}.items()}


def _check_state(state: ArrayLike, system: System, role: str) -> np.ndarray:
    state = np.atleast_1d(np.asarray(state, float))
    if state.shape[-1] != len(system.start):
        raise JaxcastError(
            f"{role} has {state.shape[-1]} values, and the system {len(system.start)} variables"
        )
    return state


def _steps_until_blow_up(run: tuple, limit: int, chunk: int = 256) -> int:
    """Repeats the integration a step at a time, since burn-in and subsampling hide the moment."""
    flow, state, parameters, step_size, first_step = run
    for done in range(0, limit + 1, chunk):
        state, states = integrate(flow, state, parameters, step_size, first_step + done, chunk)
        if not (finite := np.isfinite(states).all(axis=(1, 2))).all():
            return done + int(finite.argmin())
    return limit
