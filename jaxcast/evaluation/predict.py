"""Forecasts for a set of windows, streamed in batches of one shape."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int

from jaxcast import runtime
from jaxcast.data.windows import Tape, Windows
from jaxcast.evaluation.rollout import roll_out
from jaxcast.models.base import Model
from jaxcast.types import Target, Task, Variables

_ROWS_PER_BATCH = {"cpu": 1024}
"""Channel windows. A CPU is fastest when a batch stays in cache; accelerators get 64 times more."""


class Batch(struct.PyTreeNode):
    """Forecasts beside what happened. Windows that only pad the last batch are unobserved."""

    forecast: Float[Array, "*sample window channel horizon"]
    target: Target
    channel: Int[Array, "window channel"]


def forecast_batches(
    model: Model,
    variables: Variables,
    windows: Windows,
    batch_size: int | None = None,
    samples: int = 0,
) -> Iterator[Batch]:
    """Point forecasts or, with `samples`, that many sample paths for each window."""
    if batch_size is None:
        rows = _ROWS_PER_BATCH.get(jax.default_backend(), 65536)
        batch_size = max(rows // (windows.channels * max(samples, 1)), 1)
        batch_size = min(batch_size, 2 ** (len(windows) - 1).bit_length())
    variables = runtime.replicate(variables)
    for start in range(0, len(windows), batch_size):
        origins = windows.origins[start : start + batch_size]
        padded = np.pad(origins, (0, batch_size - len(origins)), mode="edge")
        yield _forecast_batch(
            model, windows.task, windows.horizon, samples, variables, windows.tape, padded,
            len(origins),
        )  # fmt: skip


def predict(
    model: Model, variables: Variables, windows: Windows, samples: int = 0
) -> Float[np.ndarray, "*sample window channel horizon"]:
    """Every forecast at once, on the host."""
    batches = forecast_batches(model, variables, windows, samples=samples)
    forecasts = np.concatenate([np.asarray(batch.forecast) for batch in batches], axis=-3)
    return forecasts[..., : len(windows), :, :]


@runtime.jit(0, 1, 2, 3)
def _forecast_batch(
    model: Model,
    task: Task,
    horizon: int,
    samples: int,
    variables: Variables,
    tape: Tape,
    origins: Any,
    count: int,
) -> Batch:
    windows, target = tape.gather(runtime.split_batch(origins), task, horizon)
    forecast_windows = jax.vmap(
        lambda window, key: roll_out(model, variables, window, horizon, key)
    )
    if samples:
        # Keyed by origin, so that a window's paths do not depend on its batch.
        keys = jax.vmap(lambda origin: jax.random.split(jax.random.key(origin), samples))(origins)
        forecast = jax.vmap(forecast_windows, in_axes=(None, 1))(windows, keys)
    else:
        forecast = forecast_windows(windows, None)
    is_real = (jnp.arange(len(origins)) < count)[:, None, None]
    target = target.replace(observed=target.observed & is_real)
    return runtime.join_batch(Batch(forecast, target, windows.channel))
