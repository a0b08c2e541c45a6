"""FilterNet with the plain shaping filter (Yi et al. 2024)."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxcast.layers.dense import FeedForward
from jaxcast.layers.normalization import ChannelAffine, normalize_window
from jaxcast.models.base import ChannelModel
from jaxcast.settings import Count
from jaxcast.types import Window


class FilterNet(ChannelModel):
    """A learned circular convolution, applied in the frequency domain, and an MLP."""

    width: Count = 256
    normalize: bool = True

    @nn.compact
    def forecast_channel(self, window: Window, train: bool) -> Float[Array, " horizon"]:
        task = window.task
        values, level = normalize_window(window.values, self.normalize)
        affine = ChannelAffine.learned_by(self, window)
        kernel = self.param("kernel", nn.initializers.normal(0.02), (task.lookback,))

        spectrum = jnp.fft.rfft(affine.apply(values), norm="ortho")
        spectrum *= jnp.fft.rfft(kernel, norm="ortho")
        filtered = jnp.fft.irfft(spectrum, task.lookback, norm="ortho")
        forecast = FeedForward(self.width, task.horizon, nn.leaky_relu)(filtered)
        return level.restore(affine.undo(forecast))
