"""Covariates known in advance, for any model."""

from dataclasses import replace
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxcast.data.windows import Windows
from jaxcast.layers.dense import Dense
from jaxcast.models.base import ChannelModel, Wrapper
from jaxcast.settings import Count
from jaxcast.types import Forecast, Window

_HARMONICS = (1, 2, 3, 7, 14, 21)
"""Of the period. If that is a week, the last three are the day's."""
_MEMORIES = (4, 16, 64)
_MAX_REGRESSION_ROWS = 200_000


class WithCovariates(Wrapper):
    """Learns what the covariates add at each step, and lets the backbone forecast the rest.

    The effect is taken off the past and put back on the future, so the backbone does not mistake
    yesterday's heat or holiday for a new level.
    """

    width: Count | None = 32
    """Of the effect's network. With None, the effect is linear and solved in closed form."""

    @nn.compact
    def __call__(self, window: Window, train: bool = False) -> Forecast:
        if self.width:
            effect = _Effect(self.width, name="effect")(window, train).point
        else:
            effect = self.get_variable("fitted", "slopes")[window.channel] @ window.covariates.T
        past, future = jnp.split(effect, [window.task.lookback], axis=-1)
        forecast = self.backbone(window.replace(values=window.values - past), train)
        return forecast.replace(point=forecast.point + future)

    @property
    def solves(self) -> bool:
        return not self.width or self.backbone.solves

    @nn.nowrap
    def solve(self, windows: Windows) -> dict[str, Any]:
        if self.width:
            return super().solve(windows)
        slopes, tape = _regress_changes(windows), windows.tape
        channel = np.asarray(tape.first_channel) + np.arange(windows.channels)[:, None]
        effect = np.einsum("crk,rk->cr", slopes.take(channel, 0, mode="clip"), tape.covariates)
        rest = replace(windows, tape=tape.replace(values=np.asarray(tape.values) - effect))
        return {**super().solve(rest), "slopes": slopes}


def _regress_changes(windows: Windows) -> Float[np.ndarray, "channel covariate"]:
    """Ridge regression of changes over a period, so that no trend or cycle passes for an effect."""
    task, windows = windows.task, windows.at_most(max(_MAX_REGRESSION_ROWS // windows.channels, 1))
    earlier = replace(windows, origins=windows.origins - min(task.period, task.lookback))
    change = windows.truth(1) - earlier.truth(1)
    covariates = np.asarray(windows.tape.covariates, float)
    causes = (covariates[windows.origins] - covariates[earlier.origins])[:, None]
    causes = np.where(np.isnan(change), 0.0, causes)

    count = covariates.shape[1]
    gram, moments = np.zeros((task.channels, count, count)), np.zeros((task.channels, count))
    for number in range(count):
        np.add.at(gram[:, number], windows.channel_ids, causes * causes[..., [number]])
    np.add.at(moments, windows.channel_ids, causes * np.nan_to_num(change))
    return np.linalg.solve(gram + np.eye(count), moments[..., None])[..., 0].astype(np.float32)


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
