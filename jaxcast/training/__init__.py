"""Fitting a model's variables to windows."""

from jaxcast.training.recipe import Recipe

__all__ = ["Recipe"]
