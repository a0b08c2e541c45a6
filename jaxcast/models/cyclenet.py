"""CycleNet (Lin et al. 2024)."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxcast.layers.cycle import CycleTable
from jaxcast.layers.dense import Dense, FeedForward
from jaxcast.layers.normalization import normalize_window
from jaxcast.models.base import ChannelModel
from jaxcast.settings import Count
from jaxcast.types import Window


class CycleNet(ChannelModel):
    """Subtracts a learned cycle, forecasts the residual, and adds the cycle back."""

    width: Count | None = 512
    """Of the MLP. With None, the residual is forecast by one linear map."""
    normalize: bool = True
    shared_tables: bool = False

    @nn.compact
    def forecast_channel(self, window: Window, train: bool) -> Float[Array, " horizon"]:
        lookback, horizon = window.task.lookback, window.task.horizon
        values, level = normalize_window(window.values, self.normalize)
        table = CycleTable(lookback + horizon, nn.initializers.zeros, self.shared_tables)
        past_cycle, future_cycle = jnp.split(table(window), [lookback])
        head = FeedForward(self.width, horizon, nn.relu) if self.width else Dense(horizon)
        return level.restore(head(values - past_cycle) + future_cycle)
