"""Distributions as long frames in Nixtla's layout, at the user's own times."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from jaxcast.data.panel import Origins, Panel
from jaxcast.errors import JaxcastError
from jaxcast.protocol import Distribution

MODEL, NAIVE = "jaxcast", "SeasonalNaive"


@dataclass(frozen=True)
class Bands:
    """What to give beside the median: interval levels in per cent, quantiles, and the mean."""

    levels: Sequence[float] = ()
    quantiles: Sequence[float] = ()
    mean: bool = False

    def __post_init__(self) -> None:
        if not all(1 <= level < 100 for level in self.levels):
            raise JaxcastError(f"levels are percentages such as 80, not {list(self.levels)}")
        if not all(0 < quantile < 1 for quantile in self.quantiles):
            raise JaxcastError(f"quantiles lie between 0 and 1, unlike {list(self.quantiles)}")

    def columns(self, forecast: Distribution, model: str = MODEL) -> dict[str, np.ndarray]:
        """Flat, and named as `model`, `model`-lo-80, `model`-q-10 and so on."""
        columns = {model: forecast.median}
        for level in self.levels:
            columns[f"{model}-lo-{level:g}"] = forecast.quantile(0.5 - level / 200)
            columns[f"{model}-hi-{level:g}"] = forecast.quantile(0.5 + level / 200)
        for quantile in self.quantiles:
            columns[f"{model}-q-{100 * quantile:g}"] = forecast.quantile(quantile)
        if self.mean:
            columns[f"{model}-mean"] = forecast.mean()
        return {name: rows.ravel() for name, rows in columns.items()}


def quantile_columns(frame: pd.DataFrame, model: str) -> dict[str, float]:
    """The columns of `model`'s quantiles or, without any, of its bounds, each with its share."""
    bounds, quantiles = {}, {}
    for name in map(str, frame.filter(regex=rf"^{model}-(lo|hi|q)-")):
        kind, number = name.removeprefix(f"{model}-").split("-", 1)
        if kind == "q":
            quantiles[name] = float(number) / 100
        else:
            bounds[name] = 0.5 + float(number) / (200 if kind == "hi" else -200)
    return quantiles or (bounds and {model: 0.5, **bounds})


def key_columns(panel: Panel, origins: Origins, horizon: int) -> pd.DataFrame:
    """`unique_id` and `ds`, for `horizon` rows from each origin."""
    steps = origins.step[:, None] + np.arange(horizon)
    names = panel.names[origins.series].repeat(horizon)
    return pd.DataFrame({"unique_id": names, "ds": panel.calendar.times(steps.ravel())})
