"""The models, one to a file."""

from jaxcast.models.base import ChannelModel, Model
from jaxcast.models.paloma import Paloma
from jaxcast.models.seasonal_naive import SeasonalNaive

MODELS: dict[str, type[Model]] = {
    "paloma": Paloma,
    "seasonal_naive": SeasonalNaive,
}

__all__ = ["MODELS", "ChannelModel", "Model", "Paloma", "SeasonalNaive"]
