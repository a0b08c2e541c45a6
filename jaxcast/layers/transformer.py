"""The post-norm transformer encoder of PatchTST and iTransformer."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxcast.errors import JaxcastError
from jaxcast.layers.dense import Dense, FeedForward
from jaxcast.layers.dropout import Dropout

Tokens = Float[Array, "token width"]


def check_heads(width: int, heads: int) -> None:
    if width % heads:
        raise JaxcastError(f"model.width {width} does not divide among {heads} heads")


class SelfAttention(nn.Module):
    heads: int

    @nn.compact
    def __call__(self, tokens: Tokens) -> Tokens:
        count, width = tokens.shape
        query, key, value = (
            Dense(width, name=name)(tokens).reshape(count, self.heads, -1)
            for name in ("query", "key", "value")
        )
        logits = jnp.einsum("qhf,khf->hqk", query * query.shape[-1] ** -0.5, key)
        attended = jnp.einsum("hqk,khf->qhf", nn.softmax(logits), value)
        return Dense(width, name="output")(attended.reshape(count, width))


class Encoder(nn.Module):
    layers: int
    heads: int
    feed_forward: int
    dropout: float

    @nn.compact
    def __call__(self, tokens: Tokens, train: bool) -> Tokens:
        for _ in range(self.layers):
            for block in (
                SelfAttention(self.heads),
                FeedForward(self.feed_forward, tokens.shape[-1]),
            ):
                update = Dropout(self.dropout)(block(tokens), train)
                tokens = nn.LayerNorm(epsilon=1e-5)(tokens + update)
        return tokens
