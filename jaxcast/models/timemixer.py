"""TimeMixer (Wang et al. 2024)."""

import flax.linen as nn
from jaxtyping import Array, Float

from jaxcast.errors import JaxcastError
from jaxcast.layers.decomposition import split_trend
from jaxcast.layers.dense import Dense, FeedForward
from jaxcast.layers.dropout import Dropout
from jaxcast.layers.normalization import normalize_window
from jaxcast.models.base import ChannelModel
from jaxcast.settings import Count, Natural, Share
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

    @nn.compact
    def forecast_channel(self, window: Window, train: bool) -> Float[Array, " horizon"]:
        pooled = [window.values]
        for _ in range(self.halvings):
            finer = pooled[-1]
            pooled.append(finer[len(finer) % 2 :].reshape(-1, 2).mean(axis=1))
        normalized, levels = zip(
            *(normalize_window(x, self.normalize) for x in pooled), strict=True
        )

        embed, project = Dense(self.width, name="embed"), Dense(1, name="project")
        scales = [Dropout(self.dropout)(embed(x[:, None]).T, train) for x in normalized]
        for _ in range(self.blocks):
            scales = self._mix(scales)
        # Both maps are linear, so narrowing to one feature first costs nothing but saves work.
        forecasts = [Dense(window.task.horizon)(project(scale.T)[:, 0]) for scale in scales]
        return levels[0].restore(sum(forecasts[1:], forecasts[0]))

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
