"""DLinear (Zeng et al. 2023)."""

import flax.linen as nn
from jaxtyping import Array, Float

from jaxcast.layers.decomposition import split_trend
from jaxcast.layers.dense import Dense
from jaxcast.models.base import ChannelModel
from jaxcast.settings import Count
from jaxcast.types import Window


class DLinear(ChannelModel):
    """One linear map of a moving average, plus another of what it leaves."""

    span: Count = 25

    @nn.compact
    def forecast_channel(self, window: Window, train: bool) -> Float[Array, " horizon"]:
        seasonal, trend = split_trend(window.values, self.span)
        horizon = window.task.horizon
        return Dense(horizon, name="seasonal")(seasonal) + Dense(horizon, name="trend")(trend)
