"""PatchTST (Nie et al. 2023)."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxcast.errors import JaxcastError
from jaxcast.layers.dense import Dense, fan_in_uniform
from jaxcast.layers.dropout import Dropout
from jaxcast.layers.normalization import normalize_window
from jaxcast.layers.transformer import Encoder, check_heads
from jaxcast.models.base import ChannelModel
from jaxcast.settings import Count, Share, added
from jaxcast.types import Task, Window


class PatchTST(ChannelModel):
    """A transformer over patches of one channel.

    It uses layer norm where the original has batch norm, so that no window affects another.
    """

    patch: Count = 16
    stride: Count = 8
    width: Count = 16
    heads: Count = 4
    layers: Count = 3
    feed_forward: Count = 128
    dropout: Share = 0.3
    normalize: bool = True
    residual_attention: bool = added(True, before=False)
    """Add each layer's attention scores to the next one's."""

    @nn.compact
    def forecast_channel(self, window: Window, train: bool) -> Float[Array, " horizon"]:
        values, level = normalize_window(window.values, self.normalize)
        padded = jnp.pad(values, (0, self.stride), mode="edge")
        # Counted back from the end, so that an odd lookback loses its oldest steps.
        starts = range(len(padded) - self.patch, -1, -self.stride)
        patches = jnp.stack([padded[start : start + self.patch] for start in reversed(starts)])
        tokens = Dense(self.width, name="embed")(patches)
        tokens += self.param("positions", fan_in_uniform(1, gain=0.02), tokens.shape)
        sizes = (self.layers, self.heads, self.feed_forward)
        encoder = Encoder(*sizes, self.dropout, residual_attention=self.residual_attention)
        tokens = encoder(Dropout(self.dropout)(tokens, train), train)
        return level.restore(Dense(window.task.horizon, name="head")(tokens.ravel()))

    @nn.nowrap
    def check(self, task: Task) -> None:
        check_heads(self.width, self.heads)
        if self.patch > task.lookback:
            raise JaxcastError(
                f"a patch of {self.patch} is longer than the lookback, {task.lookback}"
            )
