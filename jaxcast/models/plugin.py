"""Paloma's two modules in front of any other model."""

import flax.linen as nn
from jaxtyping import Array, Float

from jaxcast.layers.dense import Dense
from jaxcast.layers.modulation import PhaseModulation
from jaxcast.layers.normalization import normalize_window
from jaxcast.models.base import ChannelModel, Wrapper
from jaxcast.settings import Count
from jaxcast.types import Forecast, Window


class PalomaPlugin(Wrapper):
    """Adds a phase-dependent correction to the backbone's window. It starts as the identity.

    The correction is added in the window's own units, before the backbone normalises. It can
    therefore move the level and spread that the backbone restores, as well as the shape.
    The paper does not publish its wiring; this is our reading.
    """

    width: Count = 128
    normalize: bool = True

    @nn.compact
    def __call__(self, window: Window, train: bool = False) -> Forecast:
        correction = _Correction(self.width, self.normalize, name="correction")(window, train).point
        return self.backbone(window.replace(values=window.values + correction), train)


class _Correction(ChannelModel):
    width: int
    normalize: bool

    @nn.compact
    def forecast_channel(self, window: Window, train: bool) -> Float[Array, " lookback"]:
        values, level = normalize_window(window.values, self.normalize)
        features = PhaseModulation(self.width, name="modulation")(values, window)
        return Dense(len(values), start_at_zero=True, name="output")(features) * level.deviation
