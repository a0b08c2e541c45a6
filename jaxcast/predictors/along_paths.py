"""A blend whose intervals are those of its attractor's paths."""

from dataclasses import dataclass

import numpy as np

from jaxcast.data.panel import Origins, Panel
from jaxcast.predictors.attractor import FittedAttractor
from jaxcast.predictors.base import Around, fit_inner, layers
from jaxcast.predictors.blend import FittedBlend
from jaxcast.predictors.paths import PathsOr
from jaxcast.protocol import Distribution, Method, Predictor

_LEADING_WEIGHT = 0.5


@dataclass(frozen=True)
class AlongPaths:
    """`inner` is a calibrated blend. Its own intervals stand where the attractor has no paths."""

    inner: Method

    def fit(self, history: Panel, horizon: int, seed: int) -> "FittedAlongPaths":
        return FittedAlongPaths(fit_inner(self.inner, history, horizon, seed))


@dataclass(frozen=True, eq=False)
class FittedAlongPaths(Around):
    def predict(self, history: Panel, origins: Origins) -> Distribution:
        blended = self.inner.predict(history, origins)
        if (attractor := leading_attractor(self)) is None:
            return blended
        blend = layers(self)[-1]
        weights = blend.weights.of(history.positions_in(blend.keys)[origins.series]).mean(axis=1)
        place = [member.predictor for member in blend.members].index(attractor)
        ensemble = attractor.ensemble(history, origins)
        return PathsOr.around(ensemble, blended, is_wanted=weights[:, place] > _LEADING_WEIGHT)


def leading_attractor(predictor: Predictor) -> FittedAttractor | None:
    """The attractor in a predictor's blend, if it makes most of some series' forecast."""
    blend = layers(predictor)[-1]
    if not isinstance(blend, FittedBlend) or blend.weights is None:
        return None
    series = np.arange(len(blend.weights.by_series) - 1)
    for number, member in enumerate(blend.members):
        if isinstance(member.predictor, FittedAttractor):
            is_leading = blend.weights.of(series)[..., number].mean(axis=1) > _LEADING_WEIGHT
            return member.predictor if is_leading.any() else None
    return None
