"""Forecast scores as pure functions. The last axis is time; leading axes are kept."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from jaxcast.runtime import float32_by_default

Path = Float[Array, "*batch horizon"]
Mask = Bool[Array, "*batch horizon"] | None
Score = Float[Array, "*batch"]


def mse(forecast: Path, truth: Path, observed: Mask = None) -> Score:
    """Mean squared error."""
    return jnp.mean(jnp.square(forecast - truth), axis=-1, where=observed)


def mae(forecast: Path, truth: Path, observed: Mask = None) -> Score:
    """Mean absolute error."""
    return jnp.mean(jnp.abs(forecast - truth), axis=-1, where=observed)


def swd(forecast: Path, truth: Path, observed: Mask = None) -> Score:
    """The squared Wasserstein-2 distance between the values that two paths visit.

    It ignores timing, so it never exceeds the MSE. Fern's published figures use this form.
    """
    observed = jnp.ones(truth.shape, bool) if observed is None else observed
    # Unobserved steps get the same largest value in both paths, so they sort last and cancel.
    both = _sort(
        jnp.where(observed[None], jnp.stack([forecast, truth]), jnp.finfo(jnp.float32).max)
    )
    return jnp.square(both[0] - both[1]).sum(axis=-1) / observed.sum(axis=-1)


@float32_by_default()
def sliced_wasserstein(
    forecast: Float[Array, "*batch channel horizon"],
    truth: Float[Array, "*batch channel horizon"],
    key: PRNGKeyArray,
    projections: int = 128,
) -> Score:
    """`swd` averaged over projections of the channels on random unit directions."""
    directions = jax.random.normal(key, (projections, truth.shape[-2]))
    directions /= jnp.linalg.norm(directions, axis=-1, keepdims=True)
    forecast, truth = (jnp.einsum("pc,...ch->...ph", directions, x) for x in (forecast, truth))
    return swd(forecast, truth).mean(axis=-1)


def ept(forecast: Path, truth: Path, threshold: Score | float, observed: Mask = None) -> Score:
    """Effective prediction time: the steps before |error| first exceeds `threshold`.

    It is the horizon if that never happens. A forecast that is not finite has exceeded it.
    """
    horizon = truth.shape[-1]
    limit = jnp.broadcast_to(threshold, truth.shape[:-1])[..., None]
    exceeded = ~(jnp.abs(forecast - truth) <= limit)
    if observed is not None:
        exceeded &= observed
    steps = jnp.broadcast_to(jnp.arange(float(horizon)), truth.shape)
    return jnp.where(exceeded, steps, horizon).min(axis=-1)


def lyapunov_times(steps: Score | float, exponent: float, step_size: float) -> Score | float:
    """A duration such as `ept`, in units of the time in which small errors grow e-fold."""
    return steps * step_size * exponent


@float32_by_default()
def crps(samples: Float[Array, "sample *batch"], truth: Score) -> Score:
    """The continuous ranked probability score, estimated without bias from independent samples."""
    count = samples.shape[0]
    errors = _sort(jnp.moveaxis(samples - truth[None], 0, -1))
    # In sorted order, the mean gap between pairs of samples is a weighted sum.
    weight = (2 * jnp.arange(count) - count + 1) / (count * max(count - 1, 1))
    return jnp.abs(errors).mean(axis=-1) - errors @ weight


def coverage(lower: Path, upper: Path, truth: Path, observed: Mask = None) -> Score:
    """The share of steps at which the truth lies inside the interval."""
    return jnp.mean((lower <= truth) & (truth <= upper), axis=-1, where=observed)


def _sort(values: Path) -> Path:
    """Sort the last axis with a bitonic network, which compares whole rows of the batch at once.

    XLA's own sort compares one pair at a time on the CPU, and would dominate an evaluation.
    """
    length = values.shape[-1]
    if length == 1:
        return values
    position = np.arange(length)
    partners = []
    for level in range((length - 1).bit_length()):
        partners += [position ^ (2 ** (level + 1) - 1)]
        partners += [position ^ 2**bit for bit in reversed(range(level))]
    # A partner past the end stands for +inf, which never moves: pair such steps with themselves.
    stages = np.where(np.array(partners) < length, partners, position)

    def exchange(rows: Array, partner: Array) -> tuple[Array, None]:
        other = rows.at[partner].get(mode="promise_in_bounds", wrap_negative_indices=False)
        is_first = (position < partner)[:, None]
        return jnp.where(is_first == (other < rows), other, rows), None

    rows, _ = jax.lax.scan(exchange, values.reshape(-1, length).T, jnp.asarray(stages))
    return rows.T.reshape(values.shape)
