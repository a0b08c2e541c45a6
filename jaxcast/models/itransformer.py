"""iTransformer (Liu et al. 2024)."""

import flax.linen as nn

from jaxcast.layers.dense import Dense
from jaxcast.layers.dropout import Dropout
from jaxcast.layers.normalization import normalize_window
from jaxcast.layers.transformer import Encoder, check_heads
from jaxcast.models.base import Model
from jaxcast.settings import Count, Share
from jaxcast.types import Forecast, Task, Window


class ITransformer(Model):
    """A transformer in which each channel's whole window is one token."""

    width: Count = 128
    heads: Count = 8
    layers: Count = 2
    feed_forward: Count = 128
    dropout: Share = 0.1
    normalize: bool = True

    @nn.compact
    def __call__(self, window: Window, train: bool = False) -> Forecast:
        values, level = normalize_window(window.values, self.normalize)
        tokens = Dropout(self.dropout)(Dense(self.width, name="embed")(values), train)
        tokens = Encoder(self.layers, self.heads, self.feed_forward, self.dropout)(tokens, train)
        return Forecast(level.restore(Dense(window.task.horizon, name="head")(tokens)))

    @nn.nowrap
    def check(self, task: Task) -> None:
        check_heads(self.width, self.heads)
