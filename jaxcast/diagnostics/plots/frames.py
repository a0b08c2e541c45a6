"""Figures of the frames that forecasts, backtests and sweeps return."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from jaxcast.data.panel import Panel
from jaxcast.diagnostics.plots import axes, style
from jaxcast.evaluation.frames import MODEL
from jaxcast.tables.names import find_series

MAX_SERIES = 4
_MAX_WINDOWS = 7


def plot_forecast(
    forecast: pd.DataFrame, history: Panel, width: float = 7.0, series: Sequence[Any] | None = None
) -> Figure:
    """The named series, or the largest, each with three horizons of its past."""
    figure, shown = _series_panels(forecast, width, series)
    for panel, name, rows in shown:
        track = history.series[name]
        track = track.since(track.stop - shown_past(len(rows)))
        times = history.calendar.times(track.start + np.arange(track.steps))
        panel.plot(axes.local(times), track.values[0], color=style.TRUTH, lw=0.9, label="history")
        draw_rows(panel, rows, axes.local(rows["ds"]))
    style.legend(figure, shown[0][0])
    return figure


def plot_backtest(
    forecasts: pd.DataFrame, width: float = 7.0, series: Sequence[Any] | None = None
) -> Figure:
    """The last few windows of the named series, or of the largest."""
    figure, shown = _series_panels(forecasts, width, series)
    for panel, _, rows in shown:
        horizon = len(rows) // rows["cutoff"].nunique()
        rows = rows.tail(horizon * max(min(_MAX_WINDOWS, 400 // horizon), 60 // horizon, 1))
        panel.plot(
            axes.local(rows["ds"]), rows["y"], color=style.TRUTH, lw=0.9, label="truth", zorder=3
        )
        draw_rows(panel, rows, axes.local(rows["ds"]))
        for cutoff in axes.local(rows["cutoff"].unique()) if horizon > 3 else ():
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


def shown_past(horizon: int) -> int:
    return max(3 * horizon, 36)


def draw_rows(panel: Any, rows: pd.DataFrame, x: Any) -> None:
    """The forecast in a frame, with the intervals that it has."""
    levels = [str(name).rpartition("-")[2] for name in rows.filter(like=f"{MODEL}-lo-")]
    intervals = {n: (rows[f"{MODEL}-lo-{n}"], rows[f"{MODEL}-hi-{n}"]) for n in levels}
    style.draw_forecast(panel, x, rows[MODEL], intervals)


def _series_panels(
    frame: pd.DataFrame, width: float, series: Sequence[Any] | None
) -> tuple[Figure, list[tuple[Any, Any, pd.DataFrame]]]:
    sizes = frame[MODEL].abs().groupby(frame["unique_id"], sort=False).mean()
    largest = sizes.nlargest(MAX_SERIES).index
    chosen = sizes.index[find_series(sizes.index, series)] if series else largest
    figure, panels = style.panels(len(chosen), 1.1 + 1.7 * len(chosen), width)
    for panel, name in zip(panels, chosen, strict=True):
        style.title(panel, style.literal(name))
        axes.time_axis(panel, frame["ds"].dtype.kind == "M")
        axes.value_axis(panel.yaxis)
    if len(chosen) < len(sizes):
        figure.supxlabel(f"{len(chosen)} of {len(sizes)} series", fontsize=9)
    return figure, [
        (p, n, frame[frame["unique_id"] == n]) for p, n in zip(panels, chosen, strict=True)
    ]
