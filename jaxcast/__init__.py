"""Long-horizon time-series forecasting in JAX, for periodic and chaotic data."""

from typing import TYPE_CHECKING, Any

from jaxcast.errors import JaxcastError

if TYPE_CHECKING:
    from jaxcast.forecaster import Forecaster

__version__ = "0.1.0"
__all__ = ["Forecaster", "JaxcastError"]


def __getattr__(name: str) -> Any:
    if name == "Forecaster":  # It imports JAX, which `jaxcast --help` must not wait for.
        from jaxcast.forecaster import Forecaster

        return Forecaster
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
