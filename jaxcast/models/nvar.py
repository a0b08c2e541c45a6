"""NVAR, or next-generation reservoir computing (Gauthier et al. 2021)."""

import functools
import itertools
import math
import operator
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxcast.data.windows import Windows
from jaxcast.errors import JaxcastError
from jaxcast.models.base import Model
from jaxcast.settings import Count, Positive
from jaxcast.types import Forecast, Task, Window

MAX_MONOMIALS = 2_000


class NVAR(Model):
    """Ridge regression of the next increment on monomials of all channels' recent states.

    It is solved in float64, and iterated in float32 like every other model.
    """

    degree: Count = 3
    states: Count = 1
    spacing: Count = 1
    """Steps between the states."""
    ridge: Positive = 1e-8
    """The penalty per training row."""

    @property
    def memory(self) -> int:
        return (self.states - 1) * self.spacing + 1

    def __call__(self, window: Window, train: bool = False) -> Forecast:
        weights = self.get_variable("fitted", "weights")

        def step(recent: Array, _: None) -> tuple[Array, Array]:
            state = recent[:, -1] + self._monomials(recent, jnp) @ weights
            return jnp.hstack([recent[:, 1:], state[:, None]]), state

        recent = window.values[:, -self.memory :]
        return Forecast(jax.lax.scan(step, recent, length=window.task.horizon)[1].T)

    @nn.nowrap
    def check(self, task: Task) -> None:
        if self.memory > task.lookback:
            raise JaxcastError(f"NVAR's states span {self.memory} steps, more than the lookback")
        check_monomials(task.channels * self.states, self.degree)

    @nn.nowrap
    def solve(self, windows: Windows) -> dict[str, Any]:
        windows = windows.at_most(50_000)
        recent, following = windows.around(-self.memory, 0), windows.truth(1)[..., 0]
        is_whole = np.isfinite(following).all(axis=1)
        recent, following = recent[is_whole].astype(float), following[is_whole].astype(float)
        features = self._monomials(recent, np)
        gram = features.T @ features + self.ridge * max(len(recent), 1) * np.eye(features.shape[1])
        weights = np.linalg.solve(gram, features.T @ (following - recent[..., -1]))
        return {"weights": weights.astype(np.float32)}

    @nn.nowrap
    def _monomials(self, recent: Any, xp: Any) -> Any:
        """From (..., channel, memory) to (..., monomial), with NumPy or jax.numpy as `xp`."""
        states = recent[..., :: -self.spacing].reshape(*recent.shape[:-2], -1)
        return monomials(states, self.degree, xp)


def monomials(variables: Any, degree: int, xp: Any) -> Any:
    """Every product of up to `degree` entries of the last axis, with NumPy or jax.numpy as `xp`."""
    factors = xp.concatenate([xp.ones_like(variables[..., :1]), variables], axis=-1)
    choices = itertools.combinations_with_replacement(range(factors.shape[-1]), degree)
    return functools.reduce(operator.mul, [factors[..., n] for n in np.array([*choices]).T])


def check_monomials(variables: int, degree: int, most: int = MAX_MONOMIALS) -> int:
    """How many there are, unless that is too many."""
    if (count := math.comb(variables + degree, degree)) > most:
        raise JaxcastError(
            f"this model would need {count:,} monomials, and takes at most {most:,}; "
            "use fewer channels, states or a lower degree"
        )
    return count
