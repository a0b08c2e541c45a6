"""The baseline that every forecast has to beat."""

import numpy as np
from jaxtyping import Array, Float

from jaxcast.models.base import ChannelModel
from jaxcast.settings import Count
from jaxcast.types import Window


class SeasonalNaive(ChannelModel):
    """Repeats the last period; with period 1, the last value."""

    period: Count | None = None
    """In place of the data's own."""

    def forecast_channel(self, window: Window, train: bool) -> Float[Array, " horizon"]:
        period = min(self.period or window.task.period, window.task.lookback)
        return window.values[-period:][np.arange(window.task.horizon) % period]
