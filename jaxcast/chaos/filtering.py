"""An ensemble Kalman filter around any model, and the ensemble's paths after the last row.

Chaos magnifies the noise of the start. A model that knows the flow can take most of it out: its
members forecast one rollout, are drawn towards the rows that then came, and go on from there.
The update is the ensemble transform of Bishop, Etherton and Majumdar (2001).
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jaxcast import runtime
from jaxcast.models import Model
from jaxcast.types import Task, Variables, Window

MEMBERS = 39
"""With 39, the bounds of the 80% and 95% intervals fall exactly on members."""
FILTERED_ROLLOUTS, ROLLOUTS_AT_ONCE = 20, 8
_REACH = 50.0
"""In deviations. Members are held within it, so that one that diverges stays a number."""

Members = Float[Array, "member channel lookback"]


class Trust(NamedTuple):
    """How far the rows and the model are believed, in the model's units."""

    noise: Float[Any, " channel"]
    """The deviation of a reading."""
    doubt: float
    """The error that the model makes in one rollout, in units of `noise`."""
    leeway: float
    """How far the filter may move a reading, in units of `noise`. With none, it only spreads."""


class Filtered(NamedTuple):
    members: Members
    """The windows that end at the last row."""
    values: Float[Array, "channel step"]
    """The rows, each corrected by those before it and by a lookback of those after it."""


def stretch_length(task: Task) -> int:
    """The rows that `assimilate` reads."""
    return task.lookback + FILTERED_ROLLOUTS * task.horizon


@runtime.jit(0, 1)
def assimilate(
    model: Model,
    task: Task,
    variables: Variables,
    values: Float[Any, "channel step"],
    first_channel: int,
    trust: Trust,
    key: PRNGKeyArray,
) -> Filtered:
    """Run the filter along `stretch_length` values, in which NaN marks a gap."""
    start, rows = jnp.split(values, [task.lookback], axis=1)
    keys = jax.random.split(key, FILTERED_ROLLOUTS + 1)
    noise = trust.noise[:, None]
    unsure = jnp.where(jnp.isnan(start), 1.0, noise)
    members = jnp.nan_to_num(start)[None] + unsure[None] * _centred(keys[0], start.shape)

    def advance(members: Members, inputs: tuple[Array, PRNGKeyArray]) -> tuple[Members, Array]:
        readings, key = inputs
        leaving = members[..., : task.horizon].mean(axis=0)
        paths = _forecast(model, task, variables, members, first_channel)
        paths += _model_errors(key, trust.doubt * noise, task.horizon)
        return _corrected(_append(members, paths), readings, noise, trust.leeway), leaving

    by_rollout = rows.reshape(len(rows), FILTERED_ROLLOUTS, -1).swapaxes(0, 1)
    members, left = jax.lax.scan(advance, members, (by_rollout, keys[1:]))
    left = left.swapaxes(0, 1).reshape(len(rows), -1)
    return Filtered(members, jnp.hstack([left, members.mean(axis=0)]))


@runtime.jit(0, 1)
def carry_on(
    model: Model,
    task: Task,
    variables: Variables,
    members: Members,
    first_channel: int,
    trust: Trust,
    key: PRNGKeyArray,
) -> tuple[Members, Float[Array, "member channel step"]]:
    """The windows after `ROLLOUTS_AT_ONCE` rollouts, and the paths that led there.

    There is one member more than `MEMBERS`: the first, which is spared the model's errors.
    """

    def advance(members: Members, key: PRNGKeyArray) -> tuple[Members, Array]:
        errors = _model_errors(key, trust.doubt * trust.noise[:, None], task.horizon)
        paths = _forecast(model, task, variables, members, first_channel).at[1:].add(errors)
        return _append(members, paths), paths

    members, paths = jax.lax.scan(advance, members, jax.random.split(key, ROLLOUTS_AT_ONCE))
    return members, jnp.moveaxis(paths, 0, 2).reshape(*members.shape[:2], -1)


def window_of(task: Task, values: Float[Array, "channel lookback"], first_channel: Any) -> Window:
    """For a model that reads no clock and no covariates."""
    channel = first_channel + jnp.arange(len(values))
    covariates = jnp.zeros((task.lookback + task.horizon, 0))
    return Window(values, jnp.ones(values.shape, bool), channel, jnp.array(0), covariates, task)


def _forecast(
    model: Model, task: Task, variables: Variables, members: Members, first_channel: int
) -> Float[Array, "member channel horizon"]:
    def one(values: Array) -> Array:
        forecast: Any = model.apply(variables, window_of(task, values, first_channel))
        return jnp.nan_to_num(forecast.point, nan=_REACH).clip(-_REACH, _REACH)

    return jax.vmap(one)(members)


def _append(members: Members, paths: Array) -> Members:
    return jnp.concatenate([members, paths], axis=-1)[..., paths.shape[-1] :]


def _centred(key: PRNGKeyArray, shape: tuple[int, ...]) -> Array:
    """Standard normal draws for each member, which leave the members' mean where it is."""
    draws = jax.random.normal(key, (MEMBERS, *shape))
    return draws - draws.mean(axis=0, keepdims=True)


def _model_errors(key: PRNGKeyArray, size: Float[Array, "channel 1"], steps: int) -> Array:
    """A model's errors are smooth in time: here, an offset and a slope."""
    offset, slope = jnp.split(_centred(key, (len(size), 2)), 2, axis=-1)
    ramp = (2 * jnp.arange(steps) + 1 - steps) / steps
    return size[None] * (offset + slope * ramp[None, None])


def _corrected(
    members: Members, readings: Float[Array, "channel horizon"], noise: Array, leeway: float
) -> Members:
    """The members, given these readings of their last steps.

    With A the members' departures from their mean, and Y and d those of the members and of the
    readings in the last steps, in units of the noise, the mean moves by d' Y' (I + Y Y')^-1 A and
    the departures become (I + Y Y')^-1/2 A. Y Y' is only (member, member).
    """
    steps, is_seen = readings.shape[1], ~jnp.isnan(readings)
    readings = jnp.nan_to_num(readings)
    mean = members.mean(axis=0)
    anomalies = (members - mean[None]).reshape(MEMBERS, -1)

    weight = is_seen / (noise * (MEMBERS - 1) ** 0.5)
    expected = ((members - mean[None])[..., -steps:] * weight[None]).reshape(MEMBERS, -1)
    surprise = ((readings - mean[:, -steps:]) * weight).ravel()
    strengths, axes = jnp.linalg.eigh(expected @ expected.T)
    shrinking = 1 / (1 + jnp.maximum(strengths, 0))
    mixture = axes @ (shrinking * (axes.T @ (expected @ surprise)))
    mean += (mixture @ anomalies).reshape(mean.shape)
    anomalies = (axes * jnp.sqrt(shrinking)[None]) @ axes.T @ anomalies

    # A filter that has lost the state would never find it again, so it stays near the readings.
    near = mean[:, -steps:].clip(readings - leeway * noise, readings + leeway * noise)
    mean = mean.at[:, -steps:].set(jnp.where(is_seen, near, mean[:, -steps:]))
    return mean[None] + anomalies.reshape(members.shape)
