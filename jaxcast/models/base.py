"""What every model is: a pure function of its variables, a window and a key."""

from typing import Any

import flax.linen as nn
from jaxtyping import Array, Float

from jaxcast.data.windows import Windows
from jaxcast.errors import JaxcastError
from jaxcast.types import Forecast, Task, Window


class Model(nn.Module):
    """Forecasts all channels of one window. Fields are its settings; sizes come with the window.

    Random numbers, while training, come from Flax's usual "dropout" stream, or from "noise".
    """

    def __call__(self, window: Window, train: bool = False) -> Forecast:
        raise NotImplementedError

    @property
    def mixes_channels(self) -> bool:
        """Whether one channel's forecast reads the others, which must then share one grid."""
        return True

    @property
    def solves(self) -> bool:
        """Whether `solve` finds anything."""
        return type(self).solve is not Model.solve

    @nn.nowrap
    def check(self, task: Task) -> None:
        """Raise a `JaxcastError` if these settings cannot work at these sizes."""

    @nn.nowrap
    def check_grid(self, is_shared: bool) -> None:
        if self.mixes_channels and not is_shared:
            raise JaxcastError(
                "this model mixes channels, so every series must cover the same times and have "
                "the same covariates; trim them, or choose another model"
            )

    @nn.nowrap
    def solve(self, windows: Windows) -> dict[str, Any]:
        """The "fitted" collection: arrays found from the training windows without gradients."""
        return {}


class ChannelModel(Model):
    """A model written for one channel, and mapped over channels with shared weights."""

    def forecast_channel(self, window: Window, train: bool) -> Forecast | Float[Array, " horizon"]:
        raise NotImplementedError

    @property
    def mixes_channels(self) -> bool:
        return False

    def __call__(self, window: Window, train: bool = False) -> Forecast:
        return self.map_channels(window, train)

    @nn.nowrap
    def map_channels(self, window: Window, train: bool) -> Forecast:
        def one(model: ChannelModel, values: Array, observed: Array, channel: Array) -> Forecast:
            alone = window.replace(values=values, observed=observed, channel=channel)
            forecast = model.forecast_channel(alone, train)
            return forecast if isinstance(forecast, Forecast) else Forecast(forecast)

        each = nn.vmap(
            one,
            variable_axes={"params": None, "fitted": None, "intermediates": 0},
            split_rngs={"params": False, "noise": True, "dropout": True},
            axis_name="channel",
        )
        return each(self, window.values, window.observed, window.channel)


class Wrapper(Model):
    """A model built around another, whose needs it passes on."""

    backbone: Model

    @property
    def mixes_channels(self) -> bool:
        return self.backbone.mixes_channels

    @property
    def solves(self) -> bool:
        return self.backbone.solves

    @nn.nowrap
    def check(self, task: Task) -> None:
        self.backbone.check(task)

    @nn.nowrap
    def solve(self, windows: Windows) -> dict[str, Any]:
        fitted = self.backbone.solve(windows)
        return {"backbone": fitted} if fitted else {}


def innermost(model: Model) -> Model:
    return innermost(model.backbone) if isinstance(model, Wrapper) else model
