"""Any model as a plain Flax module on arrays, for a training loop of your own."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from jaxcast.data.windows import windows_of_stretches
from jaxcast.errors import JaxcastError
from jaxcast.models.base import Model
from jaxcast.types import Forecast, Task, Window


class Batched(nn.Module):
    """Forecasts (batch, horizon, channel) from (batch, time, channel).

    A model with parts in closed form, such as Fern's components, solves them on the batch that
    `init` is given, and keeps them in the "fitted" collection.
    """

    model: Model
    horizon: int
    period: int = 1
    """Steps in the data's cycle, for the models that read phase."""

    @nn.compact
    def __call__(
        self,
        past: Float[ArrayLike, "batch time channel"],
        *,
        clock: Int[ArrayLike, "*batch"] = 0,
        train: bool = False,
        future: Float[ArrayLike, "batch horizon channel"] | None = None,
    ) -> Float[Array, "batch horizon channel"]:
        """The point forecasts.

        Args:
            past: Finite values.
            clock: The row number of each window's first step, which gives its phase.
            train: Whether to apply dropout and noise, which draw on the "dropout" stream.
            future: What followed each window. Only `init` reads it, to solve in closed form.
        """
        if not isinstance(self.model, Model) or min(self.horizon, self.period) < 1:
            raise JaxcastError("Batched needs a model, such as Paloma(), and a positive horizon")
        if np.ndim(past) != 3:
            raise JaxcastError(f"expected (batch, time, channel), not shape {np.shape(past)}")
        batch, lookback, channels = np.shape(past)
        task = Task(lookback, self.horizon, self.period, channels)
        self.model.check(task)
        if self.is_initializing() and self.model.solves:
            with jax.ensure_compile_time_eval():  # A jitted function may close over the arrays.
                fitted = self._solve(task, past, future, clock)
            for name, arrays in fitted.items():
                self.model.put_variable("fitted", name, arrays)

        def forecast_window(model: Model, values: Array, clock: Array) -> Forecast:
            window = Window(
                values,
                observed=jnp.ones(values.shape, bool),
                channel=jnp.arange(channels),
                clock=clock,
                covariates=jnp.zeros((lookback + self.horizon, 0)),
                task=task,
                batch_rows=batch * channels,
            )
            return model(window, train)

        each = nn.vmap(
            forecast_window,
            variable_axes={"params": None, "fitted": None, "intermediates": 0},
            split_rngs={"params": False, "noise": True, "dropout": True},
        )
        values = jnp.asarray(past, float).swapaxes(1, 2)
        clocks = jnp.broadcast_to(jnp.asarray(clock, int), batch)
        return each(self.model, values, clocks).point.swapaxes(1, 2)

    @nn.nowrap
    def _solve(self, task: Task, past: Any, future: Any, clock: Any) -> dict[str, Any]:
        advice = JaxcastError(
            f"{type(self.model).__name__} fits part of itself to data: call "
            "init(key, past, future=future) on real training windows, outside jit"
        )
        if future is None:
            raise advice
        if np.shape(future) != (wanted := (len(past), task.horizon, task.channels)):
            raise JaxcastError(f"future needs shape {wanted}, not {np.shape(future)}")
        try:
            values = np.concatenate([past, future], axis=1).swapaxes(1, 2)
        except jax.errors.TracerArrayConversionError:
            raise advice from None
        if not np.isfinite(values).all():
            raise JaxcastError("past and future must be finite; fill or leave out their gaps")
        windows = windows_of_stretches(
            values,
            np.ones(values.shape, bool),
            task,
            clock=np.broadcast_to(clock, len(values)),
            first_channel=np.zeros(len(values), int),
            covariates=np.zeros((len(values), values.shape[-1], 0)),
        )
        return self.model.solve(windows)
