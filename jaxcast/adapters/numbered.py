"""The Forecaster as other libraries want it: numbered series in, and arrays out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from jaxcast import runtime
from jaxcast.data.panel import Panel
from jaxcast.forecaster import Forecaster
from jaxcast.forecaster.future import with_future

KEYS = ["unique_id", "ds"]


class Forecasts(NamedTuple):
    """NaN for a series that has no values."""

    median: Float[np.ndarray, "series horizon"]
    mean: Float[np.ndarray, "series horizon"]
    quantiles: Float[np.ndarray, "series horizon quantile"]


def long_table(
    series: Any, times: Any, covariates: pd.DataFrame, values: Any = None
) -> pd.DataFrame:
    """Under names of our own, so that none of the user's columns is taken for another thing."""
    names = [f"covariate {number}" for number in range(covariates.shape[1])]
    table = covariates.set_axis(names, axis=1).reset_index(drop=True)
    table = table.assign(unique_id=np.asarray(series), ds=pd.Index(times))
    return table if values is None else table.assign(y=np.asarray(values, float))


def fit(table: pd.DataFrame, horizon: int, options: Mapping[str, Any]) -> Forecaster:
    """On a `long_table`."""
    known = [name for name in table if name not in (*KEYS, "y")]
    columns: dict[str, Any] = {"time": "ds", "id": "unique_id", "target": "y", "known": known}
    return Forecaster(horizon, **columns, **options).fit(table)


@runtime.precision("float32")
def forecast(
    forecaster: Forecaster,
    past: pd.DataFrame,
    future: pd.DataFrame | None,
    quantiles: Sequence[float] = (),
) -> Forecasts:
    """The steps after each series' last row in `past`, in the order in which the series appear.

    `past` holds the forecaster's history, or the start of it. `Forecaster.predict` would begin
    after the last value, and skip a series that has gone silent.
    """
    by_series = past["y"].notna().groupby(past["unique_id"], sort=False)
    age = by_series.cumcount(ascending=False).where(past["y"].notna())
    blank_rows = age.groupby(past["unique_id"], sort=False).min()
    history = forecaster.fitted.history
    panel, stops = history.panel, history.panel.stops.copy()
    found = panel.names.get_indexer(blank_rows.dropna().index)
    counts = by_series.sum()[blank_rows.notna()].to_numpy()
    stops[found] = _step_of_value(panel, found, counts) + 1 + blank_rows.dropna().to_numpy(int)

    panel = replace(
        panel.extended(np.maximum(panel.ends, stops)), stops=np.maximum(panel.stops, stops)
    )
    panel = panel.until(stops, ahead=forecaster.horizon)
    if history.layout.known:
        panel = with_future(replace(history, panel=panel), future).panel
    distribution = forecaster.fitted.predictor.predict(panel, panel.latest.take(found))
    parts = [distribution.median, distribution.mean(), *map(distribution.quantile, quantiles)]
    rows = np.full((len(blank_rows), forecaster.horizon, len(parts)), np.nan)
    rows[blank_rows.notna()] = np.stack(parts, axis=-1)
    return Forecasts(rows[..., 0], rows[..., 1], rows[..., 2:])


def _step_of_value(panel: Panel, series: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The step at which each of these series has had so many values."""
    seen = np.flatnonzero(~np.isnan(panel.values))
    firsts = np.searchsorted(seen, panel.offsets)
    return panel.row_steps[seen[np.minimum(firsts[series] + counts, firsts[series + 1]) - 1]]
