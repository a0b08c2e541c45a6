"""Forecasts of the last back-to-back windows, each from the rows before it, and their scores."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from jaxcast import storage
from jaxcast.data.tables.columns import listing
from jaxcast.data.tables.panel import Panel
from jaxcast.data.tables.writing import unescape_formula, write_table
from jaxcast.errors import JaxcastError, unknown_name
from jaxcast.forecaster.blend import MODEL, NAIVE, Blend, Rows, mean_change, truth_at
from jaxcast.forecaster.candidates import Choices
from jaxcast.forecaster.fitting import last_stops, rows_needed
from jaxcast.forecaster.frames import Bands, clock_origins, forecast_frame

FORMAT_VERSION = 1
MARKER = "backtest.json"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Backtest:
    forecasts: pd.DataFrame
    """unique_id, ds, cutoff, y, and each model's columns."""
    naive_errors: pd.Series
    """By series, MASE's denominator: the in-sample error of repeating the day or cycle."""
    horizon: int

    def save(self, path: str | Path) -> None:
        """Write forecasts.csv, windows.csv and scores.csv into a folder of jaxcast's own."""
        folder = Path(path)
        with storage.claim_folder(folder, MARKER, "backtest"):
            errors = {str(name): error for name, error in self.naive_errors.items()}
            storage.write_marker(
                folder / MARKER, FORMAT_VERSION, {"naive_errors": errors, "horizon": self.horizon}
            )
            write_table(self.forecasts, folder / "forecasts.csv")
            write_table(self.scores(["unique_id", "cutoff"]), folder / "windows.csv")
            write_table(self.scores().reset_index(), folder / "scores.csv")

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Names come back as text, and times as the local wall clock showed them."""
        record = storage.read_marker(Path(path, MARKER), FORMAT_VERSION, "backtest")
        rows = pd.read_csv(Path(path, "forecasts.csv"), converters={"unique_id": unescape_formula})
        for name in rows[["ds", "cutoff"]].select_dtypes(exclude="number"):
            local = rows[name].str.replace(r"[+-]\d\d:\d\d$", "", regex=True)
            rows[name] = pd.to_datetime(local, format="ISO8601")
        return cls(rows, pd.Series(record["naive_errors"]), record["horizon"])

    def scores(self, by: str | list[str] | None = None) -> pd.DataFrame:
        """MAE, RMSE, MASE and coverage: by series and then averaged, or by these columns."""
        rows = self.forecasts.dropna(subset="y")
        keys = [by] if isinstance(by, str) else by or ["unique_id"]
        for key in set(keys) - set(rows):
            raise unknown_name("column to score by", key, ["unique_id", "cutoff", "ds"])
        naive_error = rows["unique_id"].map(self.naive_errors.replace(0, np.nan)).astype(float)
        tables = {}
        for model in (MODEL, NAIVE):
            error = (rows[model] - rows["y"]).abs()
            steps = pd.DataFrame({"mae": error, "rmse": error**2, "mase": error / naive_error})
            for lower in rows.filter(like=f"{model}-lo-"):
                inside = rows["y"].between(rows[lower], rows[str(lower).replace("-lo-", "-hi-")])
                steps[f"coverage_{str(lower).rpartition('-')[2]}"] = inside
            means = steps.groupby([rows[key] for key in keys], sort=False).mean()
            tables[model] = means.assign(rmse=np.sqrt(means["rmse"]))
        table = pd.concat(tables, names=["model"])
        return table.reset_index() if by else table.groupby("model", sort=False).mean()


def run_backtest(
    panel: Panel,
    fit: Callable[[Panel], Blend],
    choices: Choices,
    windows: int,
    refit: int,
    bands: Bands,
) -> Backtest:
    """Fit before the first window and, unless `refit` is 0, again after every `refit` windows."""
    horizon, tracks = choices.horizon, list(panel.series.values())
    reach, needed = windows * horizon, rows_needed(choices, panel.calendar.slack)
    stops = np.array(last_stops(tracks, reach, panel.calendar.kind != "number"))
    if len(set(stops)) > 1:
        logger.warning("the series end at unrelated times, so each is cut off before its own end")
    before = max(track.until(stop - reach).steps for track, stop in zip(tracks, stops, strict=True))
    if before < needed:
        raise JaxcastError(
            f"{windows} windows of {horizon} leave {before} rows to fit on, and {needed} are "
            "needed; ask for fewer windows"
        )
    firsts = dict(zip(panel.series, stops - reach, strict=True))

    def known_before(window: int) -> Panel:
        cut = {n: t.until(firsts[n] + window * horizon) for n, t in panel.series.items()}
        return replace(panel, series={n: t for n, t in cut.items() if np.isfinite(t.values).any()})

    blend, frames, training = None, [], known_before(0)
    period = choices.period if panel.calendar.kind == "number" else panel.calendar.usual_period
    for window in range(0, windows, refit or windows):
        blend = fit(known_before(window))
        begins = {name: firsts[name] + window * horizon for name in blend.names}
        count = min(refit or windows, windows - window)
        frames.append(_forecast_windows(blend, panel, begins, count, horizon, bands))
    assert blend is not None
    forecasts = pd.concat(frames).sort_values("position", kind="stable", ignore_index=True)
    if unscored := set(panel.series) - set(forecasts["unique_id"]):
        logger.warning(
            "no windows for %s: they begin too late or end too early", listing([*unscored])
        )
    naive_errors = {n: mean_change(t, period or blend.period) for n, t in training.series.items()}
    return Backtest(forecasts.drop(columns="position"), pd.Series(naive_errors), horizon)


def _forecast_windows(
    blend: Blend, panel: Panel, begins: dict, windows: int, horizon: int, bands: Bands
) -> pd.DataFrame:
    positions = {name: position for position, name in enumerate(panel.series)}
    panel = replace(panel, series={name: panel.series[name] for name in begins})
    stops, offsets = _usable_stops(blend, panel, begins, horizon * np.arange(windows))

    by_window = [blend]
    if windows > 1 and bands.by_suffix():
        errors, ends = errors_between(blend, panel, begins, (windows - 1) * horizon)
        for window in range(1, windows):
            is_new = (ends > (window - 1) * horizon) & (ends <= window * horizon)
            by_window.append(by_window[-1].recalibrated({n: x[is_new] for n, x in errors.items()}))
    sources = [by_window[min(number, len(by_window) - 1)] for number in offsets // horizon]

    frame = forecast_frame(blend, panel, stops, horizon, bands, (MODEL, NAIVE), sources)
    tracks = list(panel.series.values())
    steps = [own - track.start for own, track in zip(stops, tracks, strict=True)]
    frame.insert(2, "cutoff", panel.calendar.times(np.concatenate(stops) - 1).repeat(horizon))
    frame.insert(3, "y", truth_at(tracks, steps, horizon).ravel())
    return frame.assign(position=frame["unique_id"].map(positions))


def errors_between(
    blend: Blend, panel: Panel, begins: dict, span: int
) -> tuple[dict[str, Rows], np.ndarray]:
    """The errors of forecasts that lie within `span` ticks from `begins`, oldest first.

    Also returns the tick, counted from there, by which each forecast's truth is all known.
    """
    length = blend.horizon + panel.calendar.slack
    stops, offsets = _usable_stops(
        blend, panel, begins, np.arange(0, span - length + 1, blend.stride)
    )
    ends = offsets + length
    if not len(ends):
        return dict.fromkeys(blend.calibrations, np.zeros((0, blend.horizon), np.float32)), ends
    tracks = panel.tracks(blend.names)
    origins = clock_origins(panel, tracks, stops)
    errors = blend.errors(tracks, origins, blend.forecast(tracks, origins))
    order = np.argsort(ends, kind="stable")
    return {name: values[order] for name, values in errors.items()}, ends[order]


def _usable_stops(
    blend: Blend, panel: Panel, begins: dict, offsets: np.ndarray
) -> tuple[list[np.ndarray], np.ndarray]:
    """Each series' ticks at `offsets` from its begin that can be forecast, and their offsets."""
    # With less history, the padding of a window would be made from rows after its cutoff.
    least = max(member.task.period for member in [*blend.members, blend.naive])
    stops, kept = [], []
    for name, track in panel.series.items():
        own = begins[name] + offsets
        usable = (own >= track.start + least) & (own < track.stop)
        stops.append(own[usable])
        kept.append(offsets[usable])
    return stops, np.concatenate(kept)
