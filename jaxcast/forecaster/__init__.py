"""Forecasts for a user's own table, with automatic choices and calibrated intervals."""

from jaxcast.forecaster.interface import Forecaster

__all__ = ["Forecaster"]
