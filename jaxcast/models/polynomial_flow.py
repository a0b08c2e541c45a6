"""NVAR in continuous time: a polynomial vector field, fitted so that noise does not bias it.

A regression in the weak form (Messenger and Bortz 2021) gives a first field. Multiple shooting
then refines it, and the start of each stretch, until the integrated paths match the rows.
"""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxcast import runtime
from jaxcast.data.windows import Windows
from jaxcast.dynamics.integrator import Flow
from jaxcast.models.base import Model
from jaxcast.models.nvar import check_monomials, monomials
from jaxcast.settings import Count
from jaxcast.types import Forecast, Task, Window

MAX_WEIGHTS = 300
"""Each costs one more integration of every stretch."""
_SUBSTEPS = 2
_WEAK_VALUES, _BUMP_POWER, _SHORTEST_SPAN = 2_000_000, 4, 12
_SHOT_VALUES, _MOST_STRETCHES = 8_000_000, 192
_SHOT_SHARES = (0.125, 0.125, 0.25, 0.25, 0.5, 0.5, 0.75, 1, 1, 1)
"""Of each stretch, in each round. Short ones come first, as their errors are nearly linear."""
_RIDGE, _LARGEST_MOVE, _LARGEST_VALUE = 1e-9, 0.1, 1e3

Weights = Float[Any, "monomial channel"]


class PolynomialFlow(Model):
    """For systems whose every variable is observed. It starts from the window's last row.

    The lookback is the length of the stretches that it is fitted on. A few Lyapunov times is best.
    """

    degree: Count = 2

    def __call__(self, window: Window, train: bool = False) -> Forecast:
        weights, start = self.get_variable("fitted", "weights"), window.values[:, -1]
        return Forecast(_path(weights, start, self.degree, window.task.horizon).T)

    @nn.nowrap
    def check(self, task: Task) -> None:
        check_monomials(task.channels, self.degree, most=MAX_WEIGHTS // task.channels)

    @nn.nowrap
    def solve(self, windows: Windows) -> dict[str, Any]:
        weights = _shoot(weak_fit(windows, self.degree).weights, windows, self.degree)
        return {"weights": weights.astype(np.float32)}


class WeakFit(NamedTuple):
    weights: Weights
    misfit: float
    """The share of the changes, by size, that the field leaves unexplained."""


def weak_fit(windows: Windows, degree: int) -> WeakFit:
    """Against a bump b that vanishes at a stretch's ends, x' = f(x) is -sum(b' x) = sum(b f(x)).

    That takes no derivative of the data, so its noise averages out.
    """
    lookback, count = windows.task.lookback, check_monomials(windows.channels, degree)
    span = min(max(lookback // 6, _SHORTEST_SPAN), lookback)
    windows = windows.at_most(max(_WEAK_VALUES // (span * count), 4 * count))
    is_whole = windows.observed(-span, 0).all(axis=(1, 2))
    states = windows.around(-span, 0)[is_whole].swapaxes(1, 2).astype(float)

    places, spacing = np.linspace(-1, 1, span + 2, retstep=True)
    parabola = 1 - places[1:-1] ** 2
    bump = parabola**_BUMP_POWER
    slope = -2 * _BUMP_POWER * places[1:-1] * parabola ** (_BUMP_POWER - 1) * spacing
    features, changes = bump @ monomials(states, degree, np), -slope @ states
    weights = _least_squares(features, changes)
    misfit = np.linalg.norm(changes - features @ weights) / (np.linalg.norm(changes) + 1e-30)
    return WeakFit(weights, float(misfit))


def _shoot(weights: Weights, windows: Windows, degree: int) -> Weights:
    """Gauss-Newton steps on the weights, with each stretch's start eliminated."""
    length = windows.task.lookback
    count = min(max(_SHOT_VALUES // (length * windows.channels * weights.size), 8), _MOST_STRETCHES)
    windows = windows.take(np.linspace(0, len(windows) - 1, count).astype(int))
    rows = windows.around(-length, 0).swapaxes(1, 2).astype(float)
    is_seen = windows.observed(-length, 0).swapaxes(1, 2)
    starts = rows[:, 0].copy()
    for share in _SHOT_SHARES:
        is_used = (is_seen & (np.arange(length) < share * length)[:, None]).reshape(count, -1, 1)
        results = _sensitivities(degree, length, np.float32(weights), np.float32(starts))
        # Each becomes (stretch, value, column), with a column for each unknown.
        paths, by_weight, by_start = (
            np.nan_to_num(np.reshape(result, (count, is_used.shape[1], -1)))
            .clip(-_LARGEST_VALUE, _LARGEST_VALUE)
            .astype(float)
            * is_used
            for result in jax.device_get(results)
        )
        errors = rows.reshape(paths.shape) * is_used - paths
        to_start = np.linalg.pinv(by_start)
        beyond_starts = by_weight - by_start @ (to_start @ by_weight)

        # A stretch whose path has gone astray counts for less.
        sizes = np.square(errors).mean(axis=1, keepdims=True)
        trust = 1 / np.maximum(sizes / (2 * np.median(sizes) + 1e-30), 1)
        design = (trust * beyond_starts).reshape(-1, weights.size)
        change = _least_squares(design, (trust * errors).reshape(-1, 1))
        weights = weights + change.reshape(weights.shape)
        moves = (to_start @ (errors - by_weight @ change))[..., 0]
        starts += moves.clip(-_LARGEST_MOVE, _LARGEST_MOVE)
    return weights


def _least_squares(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    gram = features.T @ features
    return np.linalg.solve(gram + _RIDGE * np.diag(np.diag(gram) + 1), features.T @ targets)


def _path(weights: Weights, start: Array, degree: int, steps: int) -> Float[Array, "step channel"]:
    """The states after `start`."""
    flow = Flow(lambda state: monomials(state, degree, jnp) @ weights, len(start))

    def step(state: Array, _: None) -> tuple[Array, Array]:
        state = flow.step(state, 0.0, {}, 1 / _SUBSTEPS)
        return state, state

    return jax.lax.scan(step, start, length=_SUBSTEPS * steps)[1][_SUBSTEPS - 1 :: _SUBSTEPS]


@runtime.jit(0, 1)
def _sensitivities(degree: int, length: int, weights: Any, starts: Any) -> tuple[Array, ...]:
    """The path from each start, and its derivatives by the weights and by that start."""

    def path(weights: Array, start: Array) -> tuple[Array, Array]:
        states = jnp.vstack([start, _path(weights, start, degree, length - 1)])
        return states, states

    differentiated = jax.jacfwd(path, argnums=(0, 1), has_aux=True)
    derivatives, paths = jax.vmap(differentiated, in_axes=(None, 0))(weights, starts)
    return paths, *derivatives
