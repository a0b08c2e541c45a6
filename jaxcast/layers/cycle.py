"""Learned tables with one entry for each channel and phase."""

from collections.abc import Callable
from typing import TypeVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.nn.initializers import Initializer
from jaxtyping import Array, Float

from jaxcast.types import Window

Result = TypeVar("Result")


class CycleTable(nn.Module):
    """Reads `steps` entries of one channel's table, from the phase at which a window starts."""

    steps: int
    initializer: Initializer
    shared: bool = False
    """One table for all channels."""

    @nn.compact
    def __call__(
        self, window: Window, then: Callable[[Float[Array, "*reading step"]], Result] = jnp.asarray
    ) -> Result:
        """The reading, passed through `then`, which must act on the last axis alone.

        There are only channels x period different readings. When a batch has more rows than
        that, `then` runs once on each reading, outside the batch, and rows look their result up.
        """
        period = window.task.period
        channels = 1 if self.shared else window.task.channels
        table = self.param("table", self.initializer, (channels, period))
        channel = 0 if self.shared else window.channel
        phase = window.clock % period
        repeated = jnp.tile(table, (1, self.steps // period + 2))

        if channels * period > window.batch_rows:
            return then(jax.lax.dynamic_slice(repeated, (channel, phase), (1, self.steps))[0])
        every_phase = jnp.arange(period)[:, None] + jnp.arange(self.steps)[None]
        results = then(repeated[:, every_phase].reshape(channels * period, self.steps))
        return jax.tree.map(lambda result: result[channel * period + phase], results)
