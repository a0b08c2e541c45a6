"""Splitting a series into a trend and the rest."""

import numpy as np
from jaxtyping import Array, Float


def split_trend(
    values: Float[Array, "*batch step"], span: int
) -> tuple[Float[Array, "*batch step"], Float[Array, "*batch step"]]:
    """The seasonal part, and the moving average over `span` steps with the ends repeated."""
    steps = values.shape[-1]
    # One matrix product is far quicker on the CPU than a sliding sum.
    sources = np.clip(np.arange(steps)[:, None] + np.arange(span) - span // 2, 0, steps - 1)
    averaging = np.zeros((steps, steps), np.float32)
    np.add.at(averaging, (sources, np.arange(steps)[:, None]), 1 / span)
    trend = values @ averaging
    return values - trend, trend
