"""TimeMixer (Wang et al. 2024)."""

from collections.abc import Sequence

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxcast.errors import JaxcastError
from jaxcast.layers.decomposition import split_trend
from jaxcast.layers.dense import Dense, FeedForward
from jaxcast.layers.dropout import Dropout
from jaxcast.layers.normalization import ChannelAffine, normalize_window
from jaxcast.models.base import ChannelModel
from jaxcast.settings import Count, Natural, Share, added
from jaxcast.types import Task, Window

Scales = list[Float[Array, "width step"]]


class TimeMixer(ChannelModel):
    """Mixes seasonal parts from fine scales to coarse, and trends from coarse to fine."""

    width: Count = 16
    feed_forward: Count = 32
    blocks: Count = 2
    halvings: Natural = 3
    span: Count = 25
    dropout: Share = 0.1
    normalize: bool = True
    affine: bool = added(True, before=False)
    """Follow each scale's normalisation with a learned gain and offset for each channel."""
    taps: Count = added(3, before=1)
    """Of the circular convolution that embeds the values."""
    calendar: bool = added(True, before=False)
    """Add an embedding of the time of the cycle."""

    @nn.compact
    def forecast_channel(self, window: Window, train: bool) -> Float[Array, " horizon"]:
        pooled = [window.values]
        for _ in range(self.halvings):
            finer = pooled[-1]
            pooled.append(finer[len(finer) % 2 :].reshape(-1, 2).mean(axis=1))
        series, levels = zip(*(normalize_window(x, self.normalize) for x in pooled), strict=True)
        affines = []
        if self.normalize and self.affine:
            affines = [ChannelAffine.learned_by(self, window, f"_{n}") for n in range(len(series))]
            series = [affine.apply(x) for affine, x in zip(affines, series, strict=True)]

        scales = [Dropout(self.dropout)(x, train) for x in self._embed(series, window)]
        for _ in range(self.blocks):
            scales = self._mix(scales)
        # Both maps are linear, so narrowing to one feature first costs nothing but saves work.
        project = Dense(1, name="project")
        forecasts = [Dense(window.task.horizon)(project(scale.T)[:, 0]) for scale in scales]
        total = sum(forecasts[1:], forecasts[0])
        return levels[0].restore(affines[0].undo(total) if affines else total)

    @nn.nowrap
    def _embed(self, series: Sequence[Float[Array, " step"]], window: Window) -> Scales:
        """One embedding serves every scale. A pooled step has the time of its first step."""
        embed, scales = Dense(self.width, name="embed"), []
        for halvings, values in enumerate(series):
            inputs = [jnp.roll(values, self.taps // 2 - tap) for tap in range(self.taps)]
            if self.calendar:
                stride = 2**halvings
                inputs.append(window.time_of_cycle[-stride * len(values) :: stride])
            scales.append(embed(jnp.stack(inputs, axis=1)).T)
        return scales

    @nn.nowrap
    def _mix(self, scales: Scales) -> Scales:
        seasons, trends = zip(*(split_trend(scale, self.span) for scale in scales), strict=True)
        seasons, trends = self._cascade([*seasons]), self._cascade([*trends[::-1]])[::-1]
        across = FeedForward(self.feed_forward, self.width)
        parts = zip(scales, seasons, trends, strict=True)
        return [scale + across((season + trend).T).T for scale, season, trend in parts]

    @nn.nowrap
    def _cascade(self, scales: Scales) -> Scales:
        """Add to each scale a map, along time, of the one before it."""
        mixed = scales[:1]
        for scale in scales[1:]:
            steps = scale.shape[-1]
            mixed.append(scale + FeedForward(steps, steps)(mixed[-1]))
        return mixed

    @nn.nowrap
    def check(self, task: Task) -> None:
        if task.lookback < 2**self.halvings:
            raise JaxcastError(
                f"a lookback of {task.lookback} cannot be halved {self.halvings} times"
            )
