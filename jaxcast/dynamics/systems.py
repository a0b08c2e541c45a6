"""A differential equation, with the defaults for simulating it."""

import functools
import hashlib
import inspect
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxcast.dynamics.integrator import Flow, widest_floats
from jaxcast.errors import JaxcastError

State = Float[Array, " variable"]
VectorField = Callable[..., State]

_TIME_NAMES = ("time", "t")
_PROBES, _PROBE_DIGITS = 4, 6


@dataclass(frozen=True)
class System:
    """An ordinary, forced or delay differential equation.

    Args:
        vector_field: `field(state, **parameters)` gives one state's rate of change, in jax.numpy.
            A forced field has an argument named `time` or `t`. With a `delay`, it has one named
            `delayed`: the state that long ago.
        start: The first state. A delay equation has rested there until then.
        parameters: The field's other arguments, by name.
        step_size: Of the integration, in the equation's units of time.
        steps: How many states to record.
        burn_in: Integration steps to drop first.
        lyapunov_exponent: The largest, at these parameters. If left out, it is computed.
        every: Integration steps from one recorded state to the next.
        delay: In units of time, and at least two integration steps.
        source: Where the equation, and its exponent, were published.
    """

    vector_field: Any
    start: tuple[float, ...]
    parameters: dict[str, float] = field(default_factory=dict)
    step_size: float = 0.01
    steps: int = 25_000
    burn_in: int = 0
    lyapunov_exponent: float | None = None
    every: int = 1
    delay: float = 0.0
    source: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "start", tuple(np.ravel(self.start).astype(float).tolist()))
        object.__setattr__(self, "parameters", dict(self.parameters))

    @property
    def names(self) -> tuple[str, ...]:
        size = len(self.start)
        return tuple("xyz"[:size]) if size <= 3 else tuple(f"x{n + 1}" for n in range(size))

    @property
    def name(self) -> str:
        """That of the vector field."""
        if isinstance(self.vector_field, str):
            return self.vector_field.partition(" ")[0]
        return getattr(self.vector_field, "__name__", "system").strip("_<>")

    def flow(self, step_size: float) -> Flow:
        """The equation as the integrator takes it, once its field has been tried on one state."""
        if isinstance(self.vector_field, str):
            raise JaxcastError(
                f"a run stores the data of {self.name}, and not its code; to simulate it again, "
                "use the config that defines it"
            )
        if not callable(self.vector_field):
            raise JaxcastError(f"a vector field is a function, unlike {self.vector_field!r}")
        if self.delay and not self.delay >= 2 * step_size:
            raise JaxcastError(f"a delay of {self.delay:g} needs a step size of half that or less")
        arguments = set(inspect.signature(self.vector_field).parameters) - set(self.parameters)
        time_name = next((name for name in _TIME_NAMES if name in arguments), None)
        # Compilations are kept by the field's hash, which a mutable object lacks.
        own = self.vector_field
        flow = Flow(
            own if isinstance(own, Hashable) else functools.partial(own),
            len(self.start),
            time_name,
            self.delay / step_size,
        )
        self._check(flow)
        return flow

    def as_stored(self) -> Self:
        """As a run stores it: the field's name and a digest of its values stand in its place."""
        if isinstance(self.vector_field, str):
            return self
        flow, random = self.flow(self.step_size), np.random.default_rng(0)
        rates = []
        with widest_floats():
            for time in range(_PROBES):
                state, delayed = self.start + random.normal(size=(2, len(self.start)))
                probe = jax.numpy.asarray(state), time, jax.numpy.asarray(delayed)
                rates += flow.rate(*probe, self.parameters).tolist()
        text = " ".join(f"{rate:.{_PROBE_DIGITS}g}" for rate in rates)
        digest = hashlib.sha256(text.encode()).hexdigest()[:10]
        return replace(self, vector_field=f"{self.name} {digest}")

    def _check(self, flow: Flow) -> None:
        names = ["state", *filter(None, [flow.time_name]), *["delayed"] * bool(self.delay)]
        call = f"{self.name}({', '.join([*names, *self.parameters])})"
        state: Any = jax.ShapeDtypeStruct((len(self.start),), np.float32)
        try:
            rate = jax.eval_shape(flow.rate, state, 0.0, state, dict(self.parameters))
        except Exception as error:  # A user's field may raise anything.
            reason = str(error).partition("\n")[0]
            raise JaxcastError(
                f"the vector field failed when called as {call}: {reason}. It takes the state "
                "first, then by name the parameters, `time` if it is forced, and `delayed` if the "
                "system has a delay; and it computes with jax.numpy"
            ) from None
        if rate.shape != state.shape:
            raise JaxcastError(
                f"{call} returned shape {rate.shape}, and the state has {len(self.start)} variables"
            )
