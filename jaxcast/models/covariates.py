"""Covariates known in advance, for any model."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxcast.layers.dense import Dense
from jaxcast.models.base import ChannelModel, Wrapper
from jaxcast.settings import Count
from jaxcast.types import Forecast, Window

_HARMONICS = (1, 2, 3, 7, 14, 21)
"""Of the period. If that is a week, the last three are the day's."""
_MEMORIES = (4, 16, 64)


class WithCovariates(Wrapper):
    """Learns what the covariates add at each step, and lets the backbone forecast the rest.

    The effect is taken off the past and put back on the future, so the backbone does not mistake
    yesterday's heat or holiday for a new level.
    """

    width: Count = 32

    @nn.compact
    def __call__(self, window: Window, train: bool = False) -> Forecast:
        effect = _Effect(self.width, name="effect")(window, train).point
        past, future = jnp.split(effect, [window.task.lookback], axis=-1)
        forecast = self.backbone(window.replace(values=window.values - past), train)
        return forecast.replace(point=forecast.point + future)


class _Effect(ChannelModel):
    width: int

    @nn.compact
    def forecast_channel(self, window: Window, train: bool) -> Float[Array, " step"]:
        task, covariates = window.task, window.covariates
        angle = 2 * jnp.pi * jnp.outer(jnp.arange(task.period), jnp.array(_HARMONICS)) / task.period
        clock_face = jnp.hstack([jnp.cos(angle), jnp.sin(angle)])[window.phase]
        inputs = jnp.hstack([covariates, *_trailing_means(covariates), clock_face])

        hidden = nn.relu(Dense(self.width, name="first")(inputs))
        hidden = nn.relu(Dense(self.width, name="second")(hidden))
        shared = Dense(1, start_at_zero=True, name="output")(hidden)[:, 0]
        if task.channels == 1:
            return shared
        own = self.param("channels", nn.initializers.zeros, (task.channels, self.width))
        return shared + hidden @ own[window.channel]


def _trailing_means(covariates: Float[Array, "step covariate"]) -> list[Array]:
    """Effects linger, as heat does in a building."""
    longest = max(_MEMORIES)
    sums = jnp.cumsum(jnp.pad(covariates, [(longest, 0), (0, 0)], mode="edge"), axis=0)
    return [(sums[longest:] - sums[longest - steps : -steps]) / steps for steps in _MEMORIES]
