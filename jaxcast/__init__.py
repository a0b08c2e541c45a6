"""Long-horizon time-series forecasting in JAX, for periodic and chaotic data."""

__version__ = "0.1.0"
