"""iTransformer (Liu et al. 2024)."""

import flax.linen as nn
import jax.numpy as jnp

from jaxcast.layers.dense import Dense
from jaxcast.layers.dropout import Dropout
from jaxcast.layers.normalization import normalize_window
from jaxcast.layers.transformer import Encoder, check_heads
from jaxcast.models.base import Model
from jaxcast.settings import Count, Share, added
from jaxcast.types import Forecast, Task, Window


class ITransformer(Model):
    """A transformer in which each channel's whole window is one token."""

    width: Count = 128
    heads: Count = 8
    layers: Count = 2
    feed_forward: Count = 128
    dropout: Share = 0.1
    normalize: bool = True
    calendar: bool = added(True, before=False)
    """Give the time of the cycle as one more token. The authors leave it out on PEMS and Solar."""
    final_norm: bool = added(True, before=False)

    @nn.compact
    def __call__(self, window: Window, train: bool = False) -> Forecast:
        values, level = normalize_window(window.values, self.normalize)
        rows = jnp.vstack([values, window.time_of_cycle]) if self.calendar else values
        tokens = Dropout(self.dropout)(Dense(self.width, name="embed")(rows), train)
        sizes = (self.layers, self.heads, self.feed_forward)
        encoder = Encoder(*sizes, self.dropout, attention_dropout=self.dropout)
        tokens = encoder(tokens, train)[: len(values)]
        if self.final_norm:
            tokens = nn.LayerNorm(epsilon=1e-5, name="norm")(tokens)
        return Forecast(level.restore(Dense(window.task.horizon, name="head")(tokens)))

    @nn.nowrap
    def check(self, task: Task) -> None:
        check_heads(self.width, self.heads)
