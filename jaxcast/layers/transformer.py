"""The post-norm transformer encoder of PatchTST and iTransformer."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxcast.errors import JaxcastError
from jaxcast.layers.dense import Dense, FeedForward
from jaxcast.layers.dropout import Dropout

Tokens = Float[Array, "token width"]
Scores = Float[Array, "head token token"]


def check_heads(width: int, heads: int) -> None:
    if width % heads:
        raise JaxcastError(f"model.width {width} does not divide among {heads} heads")


class SelfAttention(nn.Module):
    """Returns the attended tokens, and its scores before the softmax, which include `carried`."""

    heads: int
    dropout: float

    @nn.compact
    def __call__(
        self, tokens: Tokens, carried: Scores | None, train: bool
    ) -> tuple[Tokens, Scores]:
        count, width = tokens.shape
        query, key, value = (
            Dense(width, name=name)(tokens).reshape(count, self.heads, -1)
            for name in ("query", "key", "value")
        )
        scores = jnp.einsum("qhf,khf->hqk", query * query.shape[-1] ** -0.5, key)
        if carried is not None:
            scores += carried
        weights = Dropout(self.dropout)(nn.softmax(scores), train)
        attended = jnp.einsum("hqk,khf->qhf", weights, value)
        return Dense(width, name="output")(attended.reshape(count, width)), scores


class Encoder(nn.Module):
    layers: int
    heads: int
    feed_forward: int
    dropout: float
    attention_dropout: float = 0.0
    residual_attention: bool = False
    """Add each layer's attention scores to the next one's."""

    @nn.compact
    def __call__(self, tokens: Tokens, train: bool) -> Tokens:
        def add_and_normalize(tokens: Tokens, update: Tokens) -> Tokens:
            return nn.LayerNorm(epsilon=1e-5)(tokens + Dropout(self.dropout)(update, train))

        carried = None
        for _ in range(self.layers):
            attention = SelfAttention(self.heads, self.attention_dropout)
            attended, scores = attention(tokens, carried, train)
            carried = scores if self.residual_attention else None
            tokens = add_and_normalize(tokens, attended)
            feed_forward = FeedForward(self.feed_forward, tokens.shape[-1], dropout=self.dropout)
            tokens = add_and_normalize(tokens, feed_forward(tokens, train))
        return tokens
