"""Ridge regression from the window to the horizon."""

from typing import Any

import flax.linen as nn
import numpy as np
from jaxtyping import Array, Float

from jaxcast.data.windows import Windows
from jaxcast.models.base import ChannelModel
from jaxcast.settings import Positive
from jaxcast.types import Window

_MAX_ROWS = 30_000
_GAP_ROUNDS = 10
"""Each round shrinks the pull of the gaps by about their share of the targets."""


class Linear(ChannelModel):
    """A linear map of the window less its mean, solved in closed form."""

    ridge: Positive = 0.01
    """The penalty, as a share of the inputs' mean variance."""

    def forecast_channel(self, window: Window, train: bool) -> Float[Array, " horizon"]:
        mean = window.values.mean()
        return (window.values - mean) @ self.get_variable("fitted", "weights") + mean

    @nn.nowrap
    def solve(self, windows: Windows) -> dict[str, Any]:
        task = windows.task
        windows = windows.at_most(max(_MAX_ROWS // windows.channels, 1))
        past = windows.around(-task.lookback, 0).reshape(-1, task.lookback).astype(float)
        mean = past.mean(axis=1, keepdims=True)
        future = windows.truth(task.horizon).reshape(-1, task.horizon) - mean
        # Stand-ins for gaps are no readings, so a window counts less the more it has of them.
        seen = windows.observed(-task.lookback, 0).reshape(past.shape).mean(axis=1, keepdims=True)
        past, future = (past - mean) * seen**2, future * seen**2
        gram = past.T @ past
        penalty = self.ridge * np.trace(gram) / task.lookback + 1e-9
        inverse = np.linalg.inv(gram + penalty * np.eye(task.lookback))

        # A gap among the targets takes the model's own forecast, and so teaches it nothing.
        is_gap = np.isnan(future)
        weights = inverse @ (past.T @ np.nan_to_num(future))
        for _ in range(_GAP_ROUNDS if is_gap.any() else 0):
            weights = inverse @ (past.T @ np.where(is_gap, past @ weights, future))
        return {"weights": weights.astype(np.float32)}
