"""GTR, the global temporal retriever (ICLR 2026)."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxcast.layers.cycle import CycleTable
from jaxcast.layers.dense import Dense, FeedForward, fan_in_uniform
from jaxcast.layers.dropout import Dropout
from jaxcast.layers.normalization import normalize_window
from jaxcast.models.base import ChannelModel
from jaxcast.settings import Count, Share
from jaxcast.types import Window


class GTR(ChannelModel):
    """Convolves the window with a learned cycle, then forecasts with a residual MLP."""

    width: Count = 512
    span: Count = 25
    dropout: Share = 0.5
    normalize: bool = True

    @nn.compact
    def forecast_channel(self, window: Window, train: bool) -> Float[Array, " horizon"]:
        lookback = window.task.lookback
        values, level = normalize_window(window.values, self.normalize)
        cycle = CycleTable(lookback, nn.initializers.zeros)(window, Dense(lookback, name="cycle"))

        # The convolution as a banded matrix, which is much quicker on the CPU.
        kernel = self.param("kernel", fan_in_uniform(2 * self.span), (2, self.span))
        tap = np.arange(lookback)[:, None] - np.arange(lookback) + self.span // 2
        bands = jnp.where(((tap >= 0) & (tap < self.span))[None], kernel[:, tap % self.span], 0.0)
        retrieved = values @ bands[0] + cycle @ bands[1]

        embedded = Dense(self.width, name="embed")(values + Dropout(0.1)(retrieved, train))
        hidden = embedded + nn.gelu(FeedForward(self.width, self.width)(embedded))
        hidden = Dropout(self.dropout)(hidden, train)
        return level.restore(Dense(window.task.horizon, name="head")(hidden))
