"""Figures for any model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from jaxcast.diagnostics.examples import Examples
from jaxcast.diagnostics.plots import style

MAX_CHANNELS = 12


def plot_training(history: Sequence[Mapping[str, Any]]) -> Figure:
    figure, axes = style.panels(2, 3.6, sharex=True)
    epochs = np.arange(1, len(history) + 1)
    for panel, name in zip(axes, ("loss", "validation"), strict=True):
        scores = np.array([epoch[name] for epoch in history], float)
        panel.plot(epochs, scores, "o-", color=style.MODEL, ms=3)
        panel.set_ylabel("training loss" if name == "loss" else "validation score")
        if name == "validation" and np.isfinite(scores).any():
            panel.plot(np.nanargmin(scores) + 1, np.nanmin(scores), "o", color=style.ACCENT, ms=7)
    axes[1].set_xlabel("epoch")
    axes[1].xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure


def plot_examples(examples: Examples, ranks: Mapping[str, float] | None = None) -> Figure:
    ranks = ranks or {"best": 0.0, "median": 0.5, "worst": 1.0}
    figure, axes = style.panels(len(ranks), 1.0 + 1.5 * len(ranks), sharex=True)
    before, after = examples.past.shape[-1], examples.truth.shape[-1]
    for panel, (label, share) in zip(axes, ranks.items(), strict=True):
        at = examples.ranked(share)
        truth = np.append(examples.past[at], examples.truth[at])
        panel.plot(
            np.arange(1 - before, after + 1), truth, color=style.TRUTH, lw=0.9, label="truth"
        )
        bands = {level: (low[at], high[at]) for level, (low, high) in examples.intervals.items()}
        style.draw_forecast(panel, np.arange(1, after + 1), examples.forecast[at], bands)
        name = style.literal(examples.names[examples.channel[at]], 24)
        style.title(panel, f"{label}: {name}, MSE {examples.error[at]:.3g}")
    axes[-1].set_xlabel("steps ahead")
    style.legend(figure, axes[0])
    return figure


def plot_by_lead(curves: Mapping[str, Any], label: str, targets: Sequence[float] = ()) -> Figure:
    """Curves over lead time. With `targets`, they are shares that should lie on those lines."""
    figure, (panel,) = style.panels()
    spare = iter((style.MODEL, style.ACCENT, *(f"C{n + 2}" for n in range(len(curves)))))
    for name, curve in curves.items():
        colour = style.COLOURS.get(name) or next(spare)
        marker = "o" if len(curve) < 16 else None
        panel.plot(
            np.arange(1, len(curve) + 1),
            np.array(curve, float),
            color=colour,
            marker=marker,
            ms=3,
            label=name,
        )
    for target in targets:
        panel.axhline(target, color=style.BASELINE, ls="--", lw=0.8)
    if targets:
        panel.set_ylim(min(panel.get_ylim()[0], 0.5), 1.01)
        panel.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    elif label == "MSE" and panel.dataLim.y1 > 1000 * panel.dataLim.y0 > 0:
        panel.set_yscale("log")
    else:
        panel.set_ylim(bottom=min(panel.dataLim.y0, 0))
    panel.set(xlabel="steps ahead", ylabel=label)
    panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    style.legend(figure, panel)
    return figure


def plot_by_channel(names: Sequence[object], errors: Mapping[str, Any], label: str) -> Figure:
    """Bars for each model; of many channels, those where the first model does worst and best."""
    columns = {name: np.array(values, float) for name, values in errors.items()}
    order = np.argsort(-np.nan_to_num(next(iter(columns.values()))), kind="stable")
    if len(order) > MAX_CHANNELS:
        order = np.append(order[: MAX_CHANNELS - 4], order[-4:])
    figure, (panel,) = style.panels(height=max(1.3 + 0.27 * len(order), 2.2))
    thickness = 0.8 / len(columns)
    for number, (name, values) in enumerate(columns.items()):
        places = np.arange(len(order)) + (number + 0.5) * thickness - 0.4
        panel.barh(places, values[order], thickness, color=style.COLOURS[name], label=name)
    panel.set_yticks(range(len(order)), [style.literal(names[int(number)], 20) for number in order])
    panel.invert_yaxis()
    shown = f" (the 8 worst and 4 best of {len(names)})" if len(order) < len(names) else ""
    panel.set_xlabel(label + shown)
    style.legend(figure, panel)
    return figure


def plot_ept(effective: Mapping[str, Any]) -> Figure:
    """From each model's share of forecasts that are still effective at each step."""
    figure = plot_by_lead(effective, "forecasts with a longer EPT")
    figure.axes[0].set_ylim(0, 1.02)
    figure.axes[0].yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure
