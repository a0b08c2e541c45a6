"""What a model receives and what it returns."""

from dataclasses import dataclass
from typing import Any, Protocol

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

Variables = dict[str, Any]
"""A model's Flax collections: "params" are trained, "fitted" are solved for in closed form."""


@dataclass(frozen=True)
class Task:
    """The sizes that a model is built for. They fix the shapes of its weights."""

    lookback: int
    horizon: int
    period: int = 1
    channels: int = 1
    """How many distinct channels there are in all. One window may hold fewer."""


class Window(struct.PyTreeNode):
    """The past of some channels. A `ChannelModel` sees it without the channel axis."""

    values: Float[Array, "*channel lookback"]
    """Always finite: a gap holds an earlier value."""
    observed: Bool[Array, "*channel lookback"]
    channel: Int[Array, "*channel"]
    """Ids, below `task.channels`."""
    clock: Int[Array, ""]
    """Steps from the start of some cycle to the first step of the window."""
    covariates: Float[Array, "lookback_and_horizon covariate"]
    task: Task = struct.field(pytree_node=False)
    batch_rows: int = struct.field(pytree_node=False, default=1)
    """How many channel windows are computed together, so that a model can share work."""

    @property
    def phase(self) -> Int[Array, " lookback_and_horizon"]:
        """Where in the cycle each step falls, the steps to be forecast included."""
        return (self.clock + jnp.arange(self.task.lookback + self.task.horizon)) % self.task.period

    @property
    def time_of_cycle(self) -> Float[Array, " lookback"]:
        """The phase of each past step as a calendar feature, from -0.5 to 0.5."""
        return self.phase[: self.task.lookback] / max(self.task.period - 1, 1) - 0.5

    def followed_by(self, path: Float[Array, "channel step"]) -> "Window":
        """The window that would follow if `path` came true. Covariates are left to the caller."""
        steps = path.shape[1]
        return self.replace(
            values=jnp.hstack([self.values, path])[:, steps:],
            observed=jnp.hstack([self.observed, jnp.ones(path.shape, bool)])[:, steps:],
            clock=self.clock + steps,
        )


class Spread(Protocol):
    """The distribution of one channel's forecast errors, as a pytree."""

    def sample(self, key: PRNGKeyArray) -> Float[Array, " horizon"]: ...

    def negative_log_likelihood(
        self, error: Float[Array, " horizon"], observed: Bool[Array, " horizon"]
    ) -> Float[Array, ""]: ...


class Forecast(struct.PyTreeNode):
    """A point forecast and, if the model has one, the spread of the truth around it."""

    point: Float[Array, "*channel horizon"]
    spread: Spread | None = None


class Target(struct.PyTreeNode):
    """What happened after a window. Only observed steps are ever trained on or scored."""

    values: Float[Array, "*batch channel horizon"]
    observed: Bool[Array, "*batch channel horizon"]
