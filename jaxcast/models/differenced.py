"""Any model as a correction to seasonal naive."""

import flax.linen as nn
import numpy as np

from jaxcast.models.base import Wrapper
from jaxcast.settings import Count
from jaxcast.types import Forecast, Window


class Differenced(Wrapper):
    """The backbone reads and forecasts departures from the window's last cycle.

    For a very regular series those are tiny beside the cycle itself, and a backbone that
    normalises its window can then resolve them.
    """

    period: Count = 24

    @nn.compact
    def __call__(self, window: Window, train: bool = False) -> Forecast:
        lookback = window.task.lookback
        period = min(self.period, lookback)
        steps = np.arange(-lookback, window.task.horizon)
        repeated = window.values[:, -period:][:, steps % period]
        departures = window.replace(values=window.values - repeated[:, :lookback])
        forecast = self.backbone(departures, train)
        return forecast.replace(point=forecast.point + repeated[:, lookback:])
