"""The one backtest, which replays a predictor's updates and forecasts, and its scores."""

import logging

import numpy as np
import pandas as pd
from jaxtyping import Int

from jaxcast.data.panel import Panel
from jaxcast.errors import JaxcastError, unknown_name
from jaxcast.evaluation.frames import MODEL, NAIVE, Bands, key_columns, quantile_columns
from jaxcast.protocol import Method, Predictor

_FEWEST_ROWS = 2

logger = logging.getLogger(__name__)


def first_cutoffs(panel: Panel, horizon: int, windows: int) -> Int[np.ndarray, " series"]:
    """The step at which each series' first of `windows` back-to-back horizons begins."""
    stops = panel.common_stops(windows * horizon)
    if np.ptp(stops):
        logger.warning("the series end at unrelated times, so each is cut off before its own end")
    cutoffs = stops - windows * horizon
    if (rows := max((np.minimum(cutoffs, panel.stops) - panel.first_seen).max(), 0)) < _FEWEST_ROWS:
        raise JaxcastError(
            f"{windows} windows of {horizon} leave {rows} rows to fit on; ask for fewer windows"
        )
    return cutoffs


def known_at(panel: Panel, cutoffs: np.ndarray, horizon: int) -> Panel:
    """The series that had begun by their cutoffs, as they were known then."""
    return panel.until(cutoffs, ahead=horizon).take(panel.first_seen < cutoffs)


def replay(
    methods: dict[str, Method],
    panel: Panel,
    cutoffs: Int[np.ndarray, "window series"],
    horizon: int,
    refit: int,
    seed: int,
    bands: Bands,
) -> pd.DataFrame:
    """Each method's forecasts from each row of cutoffs, beside `cutoff` and the truth `y`.

    A method is fitted before the first window and, unless `refit` is 0, before every `refit`-th.
    Before the others it is updated, just as a user's daily job would do it.
    """
    predictors: dict[str, Predictor] = {}
    frames, positions = [], []
    for window, stops in enumerate(cutoffs):
        known = known_at(panel, stops, horizon)
        series = known.positions_in(panel.keys)
        origins = known.latest.take(stops[series] < panel.stops[series])
        if window % (refit or len(cutoffs)) == 0:
            predictors = {
                name: method.fit(known, horizon, seed) for name, method in methods.items()
            }
        else:
            predictors = {name: predictor.updated(known) for name, predictor in predictors.items()}
        if not origins.size:
            continue

        in_panel = origins._replace(series=series[origins.series])
        columns = {
            "cutoff": panel.calendar.times(origins.step - 1).repeat(horizon),
            "y": panel.truth(in_panel, horizon).ravel(),
        }
        for name, predictor in predictors.items():
            columns |= bands.columns(predictor.predict(known, origins), name)
        frames.append(key_columns(known, origins, horizon).assign(**columns))
        positions.append(in_panel.series.repeat(horizon))

    order = np.concatenate(positions)
    if (is_unscored := np.bincount(order, minlength=len(panel)) == 0).any():
        logger.warning(
            "no windows for %s: they begin too late or end too early", panel.describe(is_unscored)
        )
    return pd.concat(frames).iloc[np.argsort(order, kind="stable")].reset_index(drop=True)


def score_rows(
    forecasts: pd.DataFrame, naive_errors: pd.Series, by: str | list[str] | None
) -> pd.DataFrame:
    """The scores of what `replay` gave: by series and then averaged, or by the columns `by`.

    MASE is the absolute error over `naive_errors`. SQL, the scaled quantile loss, is twice the
    pinball loss on that scale, averaged over the quantiles; for the median alone it equals MASE.
    """
    rows = forecasts.dropna(subset="y")
    keys = [by] if isinstance(by, str) else by or ["unique_id"]
    for key in set(keys) - set(rows):
        raise unknown_name("column to score by", key, ["unique_id", "cutoff", "ds"])
    scale = rows["unique_id"].map(naive_errors.replace(0, np.nan)).astype(float)
    tables = {}
    for model in (MODEL, NAIVE):
        error = (rows[model] - rows["y"]).abs()
        steps = pd.DataFrame({"mae": error, "rmse": error**2, "mase": error / scale})
        if quantiles := quantile_columns(rows, model):
            shares = np.array([*quantiles.values()])
            excess = rows[["y"]].to_numpy() - rows[[*quantiles]].to_numpy()
            steps["sql"] = 2 * np.maximum(shares * excess, (shares - 1) * excess).mean(1) / scale
        for lower in rows.filter(like=f"{model}-lo-"):
            inside = rows["y"].between(rows[lower], rows[str(lower).replace("-lo-", "-hi-")])
            steps[f"coverage_{str(lower).rpartition('-')[2]}"] = inside
        means = steps.groupby([rows[key] for key in keys], sort=False).mean()
        tables[model] = means.assign(rmse=np.sqrt(means["rmse"]))
    table = pd.concat(tables, names=["model"])
    return table.reset_index() if by else table.groupby("model", sort=False).mean()
