"""Fern: Ellipsoidal Time Series Forecasting (Wang, arXiv 2505.17370)."""

from typing import Any, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxcast.data.windows import Windows
from jaxcast.errors import JaxcastError
from jaxcast.layers.coupling import CouplingEncoder
from jaxcast.layers.deep import shift_head
from jaxcast.layers.dense import Dense
from jaxcast.layers.ellipsoids import Ellipsoids
from jaxcast.layers.normalization import normalize_window
from jaxcast.layers.transport import EllipsoidHead
from jaxcast.models.base import ChannelModel
from jaxcast.settings import Count, Natural, NonNegative, Positive, added
from jaxcast.types import Forecast, Task, Window

_NOISE_DEVIATIONS = 3.0
"""Where the starting noise is cut off."""


class Fern(ChannelModel):
    """For chaotic data: each patch of the horizon is a Gaussian sphere carried to an ellipsoid.

    The defaults are jaxcast's recipe; `Fern.published()` is the paper's model.
    """

    width: Count = 64
    rounds: Natural = 5
    """Of the coupling encoder. With none, the latent is a linear map of the window."""
    patch: Count | None = 24
    """Steps in an ellipsoid. With None, the whole horizon is one."""
    reflections: Natural = 8
    koopman: bool = True
    """Whether K is learned, or stays the identity."""
    components: Count | None = 8
    """Read the window as this many whitened principal components. With None, read it raw."""
    fade: Positive = 48.0
    """Before the components are found, a step of age n is weighted by exp(-n / fade)."""
    compress: bool = False
    """Read asinh((value - median) / interquartile range), which shows what a spiky channel does
    between its spikes."""
    embed_channels: bool = True
    see_channels: bool = False
    """Let the encoder read every channel, in cyclic order from the one that it forecasts."""
    normalize: bool = False
    """By each window's own mean and deviation, for data whose level drifts."""
    likelihood: bool = True
    """Train the ellipsoids by likelihood. Otherwise, as published, on the loss of one sample."""
    cosine_basis: bool = True
    floor: NonNegative = 1e-4
    """Added to every eigenvalue."""
    noise: NonNegative = 0.1
    """The deviation of the latent's start and of the source, when trained on samples."""
    deep: bool = added(False)
    """Give the encoder the paper's trunks and heads, in place of one hidden layer to a coupling."""
    source_rounds: Natural = added(0)
    """After the window's rounds, in which the latent and the source move each other."""
    shift_first: bool = added(False)
    """Forecast A (y + t) with the paper's heads, in place of t + A y. The point forecast then
    passes through the ellipsoids."""

    @classmethod
    def published(cls, **changes: Any) -> Self:
        """The paper's model, with any settings changed."""
        inputs = {"components": None, "embed_channels": False}
        encoder = {"width": 128, "deep": True, "source_rounds": 2}
        transport = {"shift_first": True, "koopman": False, "cosine_basis": False, "floor": 0.0}
        return cls(**{**inputs, **encoder, **transport, "likelihood": False, **changes})

    @property
    def mixes_channels(self) -> bool:
        return self.see_channels

    @property
    def solves(self) -> bool:
        return bool(self.components or self.compress)

    def __call__(self, window: Window, train: bool = False) -> Forecast:
        channels = np.arange(len(window.values))
        views = channels[:, None] + (channels if self.see_channels else 0)
        values = window.values
        if self.compress:
            values = _compress(values, self.get_variable("fitted", "quartiles"))
        return self.map_channels(window.replace(values=values[views % len(channels)]), train)

    @nn.compact
    def forecast_channel(self, window: Window, train: bool) -> Forecast:
        """Here `window.values` has a leading axis: this channel, then any that it may see."""
        horizon = window.task.horizon
        views, level = normalize_window(window.values, self.normalize)
        is_sampling = train and not self.likelihood
        latent, source = self._encode(views, window, is_sampling)

        if self.likelihood:
            centre = Dense(horizon, name="translation")(latent)
            # The spread reads the latent but never trains it, so that it cannot spoil the centre.
            doubt = nn.gelu(Dense(self.width, name="doubt")(jax.lax.stop_gradient(latent)))
            ellipsoids = self._ellipsoids(doubt, horizon)
            lengths = ellipsoids.eigenvalues
        else:
            ellipsoids = self._ellipsoids(latent, horizon)
            lengths = self.noise * jnp.abs(ellipsoids.eigenvalues)
            if self.shift_first:
                centre = ellipsoids.transport(source + shift_head(horizon, "shift")(latent))
            else:
                source += Dense(horizon, name="source")(latent)
                centre = Dense(horizon, name="translation")(latent) + ellipsoids.transport(source)

        mean, deviation = level.mean[0, 0], level.deviation[0, 0]
        spread = None if is_sampling else ellipsoids.replace(eigenvalues=lengths * deviation)
        return Forecast(centre * deviation + mean, spread)

    @nn.nowrap
    def _encode(
        self, views: Float[Array, "view lookback"], window: Window, is_sampling: bool
    ) -> tuple[Float[Array, " width"], Float[Array, " horizon"]]:
        """The latent and the source. Both start as noise when sampling, and otherwise at zero."""
        x = views.ravel()
        if self.components:
            mean, projection = (self.get_variable("fitted", n) for n in ("mean", "projection"))
            x = Dense(self.width, name="lift")(((views - mean[None]) @ projection).ravel())
        if self.embed_channels:
            shape = (window.task.channels, len(x))
            x += self.param("channels", nn.initializers.normal(0.5), shape)[window.channel]

        start = jnp.zeros(self.width + window.task.horizon)
        if is_sampling:
            cut, key = _NOISE_DEVIATIONS, self.make_rng("dropout")
            start = self.noise * jax.random.truncated_normal(key, -cut, cut, start.shape)
        z, y = jnp.split(start, [self.width])
        name = "encoder"
        if not self.rounds:  # A linear map then takes the encoder's place, and its stored name.
            z, name = Dense(self.width, name="encoder")(x), "source_encoder"
        sizes = (self.width, self.rounds, self.source_rounds)
        return CouplingEncoder(*sizes, self.deep, name=name)(x, z, y)

    @nn.nowrap
    def _ellipsoids(self, latent: Float[Array, " width"], horizon: int) -> Ellipsoids:
        size = min(self.patch or horizon, horizon)
        return EllipsoidHead(
            horizon, size, self.reflections, self.koopman, self.cosine_basis, self.floor,
            published=self.shift_first, name="ellipsoids",
        )(latent)  # fmt: skip

    @nn.nowrap
    def check(self, task: Task) -> None:
        if (self.components or 0) > task.lookback:
            raise JaxcastError(f"{self.components} components need a lookback at least as long")
        if self.compress and self.normalize:
            raise JaxcastError("model.compress and model.normalize exclude each other")
        if self.likelihood and not self.floor:
            raise JaxcastError("training by likelihood needs a positive model.floor")
        if self.likelihood and (self.shift_first or self.source_rounds):
            raise JaxcastError("model.shift_first and model.source_rounds need likelihood=False")

    @nn.nowrap
    def solve(self, windows: Windows) -> dict[str, Any]:
        lookback = windows.task.lookback
        rows = windows.at_most(max(16384 // windows.channels, 16)).around(-lookback, 0)
        fitted: dict[str, Any] = {}
        if self.compress:
            quartiles: Any = np.quantile(rows[..., -1], [0.25, 0.5, 0.75], axis=0)
            fitted["quartiles"] = quartiles.astype(np.float32)
            rows = jax.vmap(_compress, (0, None))(rows, fitted["quartiles"])
        if self.components:
            rows, _ = normalize_window(rows.reshape(-1, lookback), self.normalize)
            fitted |= _faded_components(np.asarray(rows, float), self.components, self.fade)
        return fitted


def _compress(
    values: Float[Array, "channel lookback"], quartiles: Float[Array, "3 channel"]
) -> Float[Array, "channel lookback"]:
    lower, median, upper = quartiles[..., None]
    return jnp.arcsinh((values - median) / (upper - lower + 1e-4))


def _faded_components(
    rows: Float[np.ndarray, "row lookback"], components: int, fade: float
) -> dict[str, Any]:
    """A mean and a projection that give coordinates on the attractor, after Takens' theorem.

    The raw window holds hundreds of steps that chaos has made irrelevant, and a network uses
    them to memorise the training trajectory.
    """
    fading = np.exp(-np.arange(rows.shape[1])[::-1] / fade)
    faded = (rows - rows.mean(axis=0)) * fading
    variances, directions = np.linalg.eigh(faded.T @ faded / len(faded))
    variances, directions = variances[-components:], directions[:, -components:]
    # The floor keeps directions in which the training data is flat from amplifying rounding.
    whitening = directions / np.sqrt(np.maximum(variances, 1e-8 * variances[-1] + 1e-8))
    projection = fading[:, None] * whitening
    return {"mean": np.float32(rows.mean(axis=0)), "projection": np.float32(projection)}
