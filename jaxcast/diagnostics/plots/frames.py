"""Figures of the frames that forecasts, backtests and sweeps return."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from jaxcast.data.panel import Panel
from jaxcast.diagnostics.plots import style
from jaxcast.evaluation.frames import MODEL

MAX_SERIES = 4
_MAX_WINDOWS = 7


def plot_forecast(forecast: pd.DataFrame, history: Panel, width: float = 7.0) -> Figure:
    """A few of the series, each with three horizons of its past."""
    figure, shown = _series_panels(forecast, width)
    for panel, name, rows in shown:
        track = history.series[name]
        track = track.since(track.stop - max(3 * len(rows), 24))
        times = history.calendar.times(track.start + np.arange(track.steps))
        panel.plot(_local(times), track.values[0], color=style.TRUTH, lw=0.9, label="history")
        _draw_rows(panel, rows)
    style.legend(figure, shown[0][0])
    return figure


def plot_backtest(forecasts: pd.DataFrame, width: float = 7.0) -> Figure:
    """The last few windows of a few of the series."""
    figure, shown = _series_panels(forecasts, width)
    for panel, _, rows in shown:
        horizon = len(rows) // rows["cutoff"].nunique()
        rows = rows.tail(horizon * max(min(_MAX_WINDOWS, 400 // horizon), 60 // horizon, 1))
        panel.plot(
            _local(rows["ds"]), rows["y"], color=style.TRUTH, lw=0.9, label="truth", zorder=3
        )
        _draw_rows(panel, rows)
        for cutoff in _local(rows["cutoff"].unique()) if horizon > 3 else ():
            panel.axvline(cutoff, color=style.BASELINE, lw=0.6, ls=":")
    style.legend(figure, shown[0][0])
    return figure


def plot_sweep(results: pd.DataFrame, metric: str = "mse") -> Figure:
    """The selected runs on one data set: a line for each row, a colour for each horizon."""
    runs = results[results["selected"] & (results["status"] == "finished")]
    rows = list(runs["row"].unique())
    figure, (panel,) = style.panels(height=max(1.3 + 0.3 * len(rows), 2.2))
    scores = runs[f"test_{metric}"]
    for horizon, part in runs.groupby("horizon"):
        places = part["row"].map(rows.index)
        panel.plot(scores[part.index], places, "o", ms=5, alpha=0.75, label=f"H {horizon}")
    panel.set_yticks(range(len(rows)), [style.literal(row, 30) for row in rows], fontsize=8)
    panel.set(xlabel=f"test {metric.upper()}", ylim=(len(rows) - 0.5, -0.5))
    panel.grid(axis="y", color=style.BASELINE, lw=0.3)
    if scores.max() > 30 * scores.min() > 0:
        panel.set_xscale("log")
    style.legend(figure, panel)
    return figure


def _series_panels(
    frame: pd.DataFrame, width: float
) -> tuple[Figure, list[tuple[Any, Any, pd.DataFrame]]]:
    names = frame["unique_id"].unique()
    chosen = names[np.unique(np.linspace(0, len(names) - 1, MAX_SERIES).astype(int))]
    figure, axes = style.panels(len(chosen), 1.1 + 1.6 * len(chosen), width)
    for panel, name in zip(axes, chosen, strict=True):
        style.title(panel, style.literal(name))
        if frame["ds"].dtype.kind == "M":
            locator = AutoDateLocator(minticks=3, maxticks=7)
            panel.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
            panel.xaxis.get_offset_text().set_fontsize(8)
    if len(chosen) < len(names):
        figure.supxlabel(f"{len(chosen)} of {len(names)} series", fontsize=9)
    return figure, [
        (p, n, frame[frame["unique_id"] == n]) for p, n in zip(axes, chosen, strict=True)
    ]


def _draw_rows(panel: Any, rows: pd.DataFrame) -> None:
    levels = [str(name).rpartition("-")[2] for name in rows.filter(like=f"{MODEL}-lo-")]
    intervals = {n: (rows[f"{MODEL}-lo-{n}"], rows[f"{MODEL}-hi-{n}"]) for n in levels}
    style.draw_forecast(panel, _local(rows["ds"]), rows[MODEL], intervals)


def _local(times: Any) -> pd.Index:
    index = pd.Index(times)
    return index.tz_localize(None) if isinstance(index, pd.DatetimeIndex) else index
