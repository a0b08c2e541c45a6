"""The models, one to a file."""

from jaxcast.errors import unknown_name
from jaxcast.models.analogues import Analogues
from jaxcast.models.base import ChannelModel, Model
from jaxcast.models.batched import Batched
from jaxcast.models.covariates import WithCovariates
from jaxcast.models.cyclenet import CycleNet
from jaxcast.models.differenced import Differenced
from jaxcast.models.dlinear import DLinear
from jaxcast.models.echo_state import EchoState
from jaxcast.models.fern import Fern
from jaxcast.models.filternet import FilterNet
from jaxcast.models.gtr import GTR
from jaxcast.models.itransformer import ITransformer
from jaxcast.models.linear import Linear
from jaxcast.models.nvar import NVAR
from jaxcast.models.paloma import Paloma
from jaxcast.models.patchtst import PatchTST
from jaxcast.models.plugin import PalomaPlugin
from jaxcast.models.polynomial_flow import PolynomialFlow
from jaxcast.models.seasonal_naive import SeasonalNaive
from jaxcast.models.timemixer import TimeMixer

MODELS: dict[str, type[Model]] = {
    "paloma": Paloma,
    "fern": Fern,
    "analogues": Analogues,
    "cyclenet": CycleNet,
    "dlinear": DLinear,
    "echo_state": EchoState,
    "filternet": FilterNet,
    "gtr": GTR,
    "itransformer": ITransformer,
    "linear": Linear,
    "nvar": NVAR,
    "patchtst": PatchTST,
    "polynomial_flow": PolynomialFlow,
    "seasonal_naive": SeasonalNaive,
    "timemixer": TimeMixer,
}
MODEL_CLASSES = (*MODELS.values(), Differenced, PalomaPlugin, WithCovariates)


def find_model(name: str) -> Model:
    """A model with its default settings."""
    if (name := name.lower()) not in MODELS:
        raise unknown_name("model", name, MODELS)
    return MODELS[name]()


__all__ = [
    "GTR",
    "MODELS",
    "NVAR",
    "Analogues",
    "Batched",
    "ChannelModel",
    "CycleNet",
    "DLinear",
    "Differenced",
    "EchoState",
    "Fern",
    "FilterNet",
    "ITransformer",
    "Linear",
    "Model",
    "Paloma",
    "PalomaPlugin",
    "PatchTST",
    "PolynomialFlow",
    "SeasonalNaive",
    "TimeMixer",
    "WithCovariates",
    "find_model",
]
