"""A run as one pure function from original units to original units, and as a portable file."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxcast import runtime, storage
from jaxcast.evaluation.rollout import roll_out
from jaxcast.experiment.problem import Problem
from jaxcast.types import Variables, Window

PLATFORMS = ("cpu", "cuda", "tpu")


def forecast_function(problem: Problem, variables: Variables) -> Callable[..., Array]:
    """`forecast(values, clock, first_channel, covariates)`; the last two are optional."""
    task, horizon, scaler = problem.task, problem.horizon("test"), problem.scaler
    weights = jax.device_get(variables)

    def one(values: Array, clock: Array, first_channel: Array, covariates: Array) -> Array:
        channel = first_channel + jnp.arange(len(values))
        mean, deviation = (jnp.float32(x)[channel, None] for x in (scaler.mean, scaler.deviation))
        if scaler.covariates is not None:
            covariates = (covariates - scaler.covariates.mean[None]) / scaler.covariates.deviation[
                None
            ]
        scaled = (values - mean) / deviation
        window = Window(scaled, jnp.ones(values.shape, bool), channel, clock, covariates, task)
        with runtime.precision(problem.experiment.precision):
            path = roll_out(problem.model, jax.tree.map(jnp.asarray, weights), window, horizon)
        return path * deviation + mean

    def forecast(
        values: Float[Array, "batch channel lookback"],
        clock: Int[Array, " batch"],
        first_channel: Int[Array, " batch"] | None = None,
        covariates: Float[Array, "batch lookback_and_horizon covariate"] | None = None,
    ) -> Float[Array, "batch channel horizon"]:
        if covariates is None:
            covariates = jnp.zeros((values.shape[0], task.lookback + horizon, 0))
        first_channel = jnp.zeros_like(clock) if first_channel is None else first_channel
        return jax.vmap(one)(values, clock, first_channel, covariates)

    return forecast


def export_model(problem: Problem, variables: Variables, path: Path) -> dict[str, str]:
    """Write a `jax.export` artefact with any batch size. Returns its arguments' shapes."""
    storage.local_path(path)
    track, lookback = problem.dataset.splits["train"][0], problem.task.lookback
    (batch,) = jax.export.symbolic_shape("batch")
    shaped: Any = functools.partial(jax.ShapeDtypeStruct, dtype=np.int32)
    arguments = {
        "values": shaped((batch, len(track.values), lookback), dtype=np.float32),
        "clock": shaped((batch,)),
    }
    if len(track.values) < problem.task.channels or track.covariates is not None:
        arguments["first_channel"] = shaped((batch,))
    if track.covariates is not None:
        shape = (batch, lookback + problem.horizon("test"), track.covariates.shape[1])
        arguments["covariates"] = shaped(shape, dtype=np.float32)
    function = jax.jit(forecast_function(problem, variables))
    exported = jax.export.export(function, platforms=PLATFORMS)(*arguments.values())
    with storage.replacing(path) as partial:
        partial.write_bytes(exported.serialize())
    return {name: f"{spec.dtype}{list(spec.shape)}" for name, spec in arguments.items()}
