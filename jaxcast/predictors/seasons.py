"""The seasons of one window, each judged by how well it predicts the cycles left out of it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

Steps = Float[Array, " step"]

_OUTLYING_ERRORS = 1.5
"""A row further than this many mean errors from the profile counts less in the second pass."""
_JUDGED_CYCLES = 8
"""The memory with which profiles are compared."""
_MAX_EVIDENCE = 60.0
"""Neighbouring errors are alike, so a long window is worth no more than this many rows."""
_FULLER = 1.1
"""The next cycle is predicted from one cycle more than the past ones, so it is shrunk less."""
_TINY = 1e-6


class Cycle(NamedTuple):
    """The profiles that are tried for one period."""

    period: int
    memories: tuple[float, ...]
    """In cycles: how fast the season may change."""
    widths: tuple[int, ...] = (1,)
    """In steps: over how many neighbouring phases it is smoothed."""


class Season(NamedTuple):
    past: Steps
    """Each cycle's season as the other cycles predict it."""
    future: Float[Array, " horizon"]


def find_season(values: Steps, seen: Steps, cycle: Cycle, horizon: int) -> Season:
    """The season of a window that ends at the origin. `seen` is 0 in the gaps, and else 1.

    A classical decomposition in two passes. The second takes its trend from the adjusted values,
    and gives less weight to rows that the first fitted badly, such as holidays.
    """
    period, steps = cycle.period, jnp.arange(len(values))
    pairs = seen[period:] * seen[:-period]
    slope = jnp.sum(pairs * (values[period:] - values[:-period])) / (period * pairs.sum() + _TINY)
    values = values - slope * steps

    def one_pass(state: tuple[Season, Steps], is_first: Array) -> tuple[tuple[Season, Steps], None]:
        season, weights = state
        rest = seen * (values - _trend(values - season.past, seen, period, is_first))
        season = _profile(rest, weights, cycle, horizon)
        errors = seen * jnp.abs(rest - season.past)
        limit = _OUTLYING_ERRORS * errors.sum() / (seen.sum() + _TINY) + _TINY
        return (season, seen * limit / jnp.maximum(errors, limit)), None

    start = Season(jnp.zeros_like(values), jnp.zeros(horizon)), seen
    return jax.lax.scan(one_pass, start, jnp.array([True, False]))[0][0]


def _trend(values: Steps, seen: Steps, period: int, whole_cycles: Array) -> Steps:
    """A centred mean over one period. With `whole_cycles`, it stays inside the series."""
    length = len(values)
    sums = jnp.cumsum(jnp.pad(jnp.stack([values * seen, seen]), [(0, 0), (1, 0)]), axis=1)
    lowest = jnp.where(whole_cycles, jnp.argmax(seen), -period)
    highest = jnp.where(whole_cycles, length - period, length)
    totals = jnp.zeros((2, length))
    for back in (period // 2, (period - 1) // 2):  # An even period has two middles.
        first = jnp.clip(jnp.arange(length) - back, lowest, highest)
        totals += sums[:, jnp.clip(first + period, 0, length)] - sums[:, jnp.maximum(first, 0)]
    return totals[0] / jnp.maximum(totals[1], 1)


def _profile(rest: Steps, weights: Steps, cycle: Cycle, horizon: int) -> Season:
    """The blend of every memory's and width's profile, each shrunk as far as it fails."""
    period, length = cycle.period, len(rest)
    cycles = -(-length // period)
    padding = cycles * period - length
    weighted = jnp.pad(jnp.stack([rest * weights, weights]), [(0, 0), (padding, 0)])
    smoothed = jnp.stack([_moving_sum(weighted, width) for width in cycle.widths])

    # One row for each past cycle, which leaves itself out, and one for the next.
    distance = np.abs(np.arange(cycles + 1)[:, None] - np.arange(cycles))
    kernels = np.exp(-(distance - 1) / np.array(cycle.memories)[:, None, None]) * (distance > 0)
    kernels = np.where(kernels > _TINY, kernels, 0).astype(np.float32)
    sums, counts = jnp.einsum("mtc,wkcp->kmwtp", kernels, smoothed.reshape(-1, 2, cycles, period))
    profiles = (sums / (counts + _TINY)).reshape(-1, (cycles + 1) * period)
    past, future = profiles[:, padding:-period], profiles[:, -period:]

    is_judged = (counts > _TINY).reshape(len(profiles), -1)[-1, padding:-period]
    recency = np.exp((np.arange(length) - length) / (_JUDGED_CYCLES * max(period, 12)))
    weights = weights * is_judged * recency.astype(np.float32)
    evidence = jnp.minimum(weights.sum(), _MAX_EVIDENCE)

    # The slope of the data on a profile, less the part that chance could give.
    covariance, variance = past @ (weights * rest), jnp.square(past) @ weights + _TINY
    explained = jnp.square(covariance) / (variance * (weights @ jnp.square(rest)) + _TINY)
    significance = evidence * explained / jnp.maximum(1 - explained, _TINY)
    strength = jnp.clip(_FULLER * covariance / variance, 0, 1) * significance / (significance + 1)
    strength = jnp.where(weights.sum() >= 2, strength, 0)

    losses = jnp.abs(rest[None] - strength[:, None] * past) @ weights
    shares = strength * jax.nn.softmax(-evidence * jnp.log(losses + _TINY))
    return Season(shares @ past, (shares @ future)[np.arange(horizon) % period])


def _moving_sum(rows: Float[Array, "row step"], width: int) -> Float[Array, "row step"]:
    if width == 1:
        return rows
    edges = [(0, 0), (width // 2, width // 2)]
    return jax.lax.reduce_window(rows, 0.0, jax.lax.add, (1, width), (1, 1), edges)
