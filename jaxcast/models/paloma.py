"""Paloma: Phase-Conditioned Residual Modulation for Time Series Forecasting (arXiv 2610.25392)."""

import flax.linen as nn
from jaxtyping import Array, Float

from jaxcast.layers.dense import Dense
from jaxcast.layers.dropout import Dropout
from jaxcast.layers.modulation import PhaseModulation
from jaxcast.layers.normalization import normalize_window
from jaxcast.models.base import ChannelModel
from jaxcast.settings import Count, Share
from jaxcast.types import Window


class Paloma(ChannelModel):
    """For periodic data: what is left after a learned cycle is turned and rescaled by phase.

    GELU takes its tanh form, where the paper has the exact one.
    """

    width: Count = 128
    dropout: Share = 0.5
    normalize: bool = True
    """By each window's own mean and deviation."""
    rotation: bool = True
    scaling: bool = True
    shared_tables: bool = False
    """One set of phase tables for all channels, for panels of many short series."""
    zero_head: bool = True
    """Start from a flat forecast, which trains faster. The paper starts at random."""

    @nn.compact
    def forecast_channel(self, window: Window, train: bool) -> Float[Array, " horizon"]:
        values, level = normalize_window(window.values, self.normalize)
        modulation = PhaseModulation(
            self.width, self.rotation, self.scaling, self.shared_tables, name="modulation"
        )
        hidden = modulation(values, window) + Dense(self.width, name="skip")(values)
        hidden = Dropout(self.dropout)(hidden, train)
        return level.restore(Dense(window.task.horizon, self.zero_head, name="head")(hidden))
