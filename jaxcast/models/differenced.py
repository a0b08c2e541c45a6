"""Any model as a correction to seasonal naive."""

from typing import Any

import flax.linen as nn
import numpy as np

from jaxcast.data.windows import Windows, windows_of_stretches
from jaxcast.models.base import Wrapper
from jaxcast.settings import Count
from jaxcast.types import Forecast, Task, Window

_MAX_SOLVED_ROWS = 30_000


class Differenced(Wrapper):
    """The backbone reads and forecasts departures from the window's last cycle.

    For a very regular series those are tiny beside the cycle itself, and a backbone that
    normalises its window can then resolve them.
    """

    period: Count = 24

    @nn.compact
    def __call__(self, window: Window, train: bool = False) -> Forecast:
        lookback = window.task.lookback
        repeated = self._last_cycle(window.values, window.task)
        departures = window.replace(values=window.values - repeated[:, :lookback])
        forecast = self.backbone(departures, train)
        return forecast.replace(point=forecast.point + repeated[:, lookback:])

    @nn.nowrap
    def solve(self, windows: Windows) -> dict[str, Any]:
        """The backbone is solved on the departures that it will read and forecast."""
        if not self.solves:
            return {}
        task, tape = windows.task, windows.tape
        windows = windows.at_most(max(_MAX_SOLVED_ROWS // windows.channels, 1))
        rows = windows.origins[:, None] + np.arange(-task.lookback, task.horizon)
        values = windows.around(-task.lookback, task.horizon)
        departures = windows_of_stretches(
            values - self._last_cycle(values[..., : task.lookback], task),
            windows.observed(-task.lookback, task.horizon),
            task,
            clock=np.asarray(tape.clock)[rows[:, 0]],
            first_channel=windows.channel_ids[:, 0],
            covariates=np.asarray(tape.covariates)[rows],
        )
        return super().solve(departures)

    @nn.nowrap
    def _last_cycle(self, past: Any, task: Task) -> Any:
        """Repeated over the lookback and the horizon."""
        period = min(self.period, task.lookback)
        return past[..., -period:][..., np.arange(-task.lookback, task.horizon) % period]
