"""A blend whose intervals are those of its attractor's paths."""

from dataclasses import dataclass

from jaxcast.data.panel import Origins, Panel
from jaxcast.predictors.attractor import FittedAttractor
from jaxcast.predictors.base import Around, fit_inner, layers
from jaxcast.predictors.blend import FittedBlend
from jaxcast.predictors.paths import PathsOr
from jaxcast.protocol import Distribution, Method, Predictor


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
        return PathsOr.around(attractor.ensemble(history, origins), blended)


def leading_attractor(predictor: Predictor) -> FittedAttractor | None:
    """The attractor in a predictor's blend, if it makes most of the first step's forecast."""
    blend = layers(predictor)[-1]
    if not isinstance(blend, FittedBlend) or blend.weights is None:
        return None
    for member, weight in zip(blend.members, blend.weights.of_panel[0], strict=True):
        if isinstance(member.predictor, FittedAttractor) and weight > 0.5:
            return member.predictor
    return None
