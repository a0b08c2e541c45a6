"""The method of analogues (Lorenz 1969): what followed the most similar past happens again."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxcast.data.windows import Windows
from jaxcast.errors import JaxcastError
from jaxcast.models.base import Model
from jaxcast.settings import Count
from jaxcast.types import Forecast, Task, Window

_MAX_LIBRARY_VALUES = 4_000_000


class Analogues(Model):
    """Copies the continuation of the training stretch that best matches all channels."""

    span: Count = 12
    """The latest steps that are compared."""
    neighbours: Count = 1
    """How many of the best matches are averaged."""

    def __call__(self, window: Window, train: bool = False) -> Forecast:
        values, origins = (self.get_variable("fitted", name) for name in ("values", "origins"))
        values, origins = jnp.asarray(values), jnp.asarray(origins)
        stretches = values[:, origins[:, None] + np.arange(-self.span, 0)[None]]
        stretches = stretches.swapaxes(0, 1).reshape(len(origins), -1)
        # The squared distance, less the window's own square, which is the same for all.
        latest = window.values[:, -self.span :].ravel()
        distances = jnp.square(stretches).sum(axis=1) - 2 * stretches @ latest
        _, nearest = jax.lax.top_k(-distances, min(self.neighbours, len(origins)))
        following = origins[nearest, None] + np.arange(window.task.horizon)[None]
        return Forecast(values[:, following].mean(axis=1))

    @nn.nowrap
    def check(self, task: Task) -> None:
        if self.span > task.lookback:
            raise JaxcastError(f"a span of {self.span} needs a lookback at least as long")

    @nn.nowrap
    def solve(self, windows: Windows) -> dict[str, Any]:
        latest = max(_MAX_LIBRARY_VALUES // (self.span * windows.channels), 1)
        return {"values": np.asarray(windows.tape.values), "origins": windows.origins[-latest:]}
