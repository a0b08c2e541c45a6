"""The pages for a backtest and for a saved Forecaster."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from jaxcast import runtime
from jaxcast.diagnostics import Probe, plots
from jaxcast.diagnostics.geometry import has_ellipsoids
from jaxcast.diagnostics.modulation import has_modulation
from jaxcast.diagnostics.report import models
from jaxcast.diagnostics.report.page import Card, Page
from jaxcast.errors import JaxcastError
from jaxcast.evaluation.frames import MODEL, NAIVE
from jaxcast.forecaster import Forecaster
from jaxcast.forecaster.backtest import Backtest

_WIDTH = 4.8


def backtest_page(folder: Path, own: object) -> Page:
    backtest = Backtest.load(folder)
    rows = backtest.forecasts
    rows["lead"] = rows.groupby("unique_id").cumcount() % backtest.horizon + 1
    by_lead, by_series = (
        dict(iter(backtest.scores(by).groupby("model"))) for by in ("lead", "unique_id")
    )
    by_lead = {model: scores.sort_values("lead") for model, scores in by_lead.items()}
    levels = [str(name).partition("_")[2] for name in by_lead[MODEL].filter(like="coverage_")]
    cards = [
        Card(
            "Forecasts",
            plots.plot_backtest(rows, _WIDTH),
            "The last windows. Each forecast starts at a dotted line and knows nothing after it.",
        ),
        Card(
            "Error by lead time",
            plots.plot_by_lead({model: by_lead[model]["mase"] for model in (MODEL, NAIVE)}, "MASE"),
            "The gap between the lines is what the model gains over repeating the last cycle.",
        ),
        Card(
            "Error by series",
            plots.plot_by_channel(
                list(by_series[MODEL]["unique_id"]),
                {m: by_series[m]["mase"] for m in (MODEL, NAIVE)},
                "MASE",
            ),
            "A blue bar longer than its grey one is a series on which the model loses.",
        ),
    ]
    if levels:
        coverage = {f"{level}% interval": by_lead[MODEL][f"coverage_{level}"] for level in levels}
        figure = plots.plot_by_lead(
            coverage, "truth inside", [float(level) / 100 for level in levels]
        )
        caption = (
            "Honest intervals follow the dashed lines, give or take the luck of a few windows."
        )
        cards.append(Card("Coverage by lead time", figure, caption))
    scores = Card(
        "Scores",
        backtest.scores().rename(columns=_heading).reset_index(),
        "Means over series. MASE is the MAE over that of repeating the day, or cycle, before in "
        "the training rows, and SQL the quantile loss on that scale. "
        "Coverage is the share of true values inside an interval.",
    )
    windows = rows.groupby("unique_id").size().max() // backtest.horizon
    lead = f"{rows['unique_id'].nunique()} series, {windows} windows of {backtest.horizon} steps."
    return Page(
        f"Backtest {folder.resolve().name}", lead, {"Summary": [scores], "Forecasts": cards}
    )


def _heading(score: str) -> str:
    return score.replace("coverage_", "in ") + "%" if "_" in score else score.upper()


@runtime.precision("float32")
def forecaster_page(folder: Path, own: object) -> Page:
    forecaster = Forecaster.load(folder, own)
    fitted, history = forecaster.fitted, forecaster.history
    lead = (
        f"{len(history)} series, step {history.calendar.describe_step()}, "
        f"horizon {forecaster.horizon}."
    )
    summary = Card(
        "Blend",
        {name: f"{share:.0%}" for name, share in fitted.shares().items()},
        "The forecast is a weighted mean of these. Each series has its own weights, from past "
        "errors; this is their mean.",
    )
    sections = {"Summary": [summary]}
    if predictability := forecaster.predictability:
        lead += f" Forecasts are {predictability}. After that they show the climate."
    try:
        sections["Forecast"] = _forecast_cards(forecaster)
    except JaxcastError as error:
        lead += f" No forecast is shown: {error}."

    networks = sorted(fitted.networks, key=lambda network: not network.variables["params"])
    for network in networks[:1]:
        probe = Probe.of_network(forecaster, network)
        channel = models.busiest_channel(probe)
        cards = models.paloma_cards(probe, channel) if has_modulation(probe) else []
        tracks = replace(network, scaler=network.scaler.for_covariates_only()).scaled_tracks(
            fitted.blend_history()
        )
        if not predictability:  # A chaotic oscillation keeps no phase.
            cards += models.phase_cards(probe, tracks, channel)
            sections[f"Phase, in {probe.names[channel]}"] = cards
        if has_ellipsoids(probe):
            sections["Geometry, on the training rows"] = models.fern_cards(probe)
    return Page(f"Forecaster {folder.resolve().name}", lead, sections)


def _forecast_cards(forecaster: Forecaster) -> list[Card]:
    forecast = forecaster.predict(level=[80, 95])
    widths = (forecast[f"{MODEL}-hi-80"] - forecast[f"{MODEL}-lo-80"]).to_numpy()
    widths = widths.reshape(-1, forecaster.horizon)
    relative = widths / np.maximum(widths.mean(axis=1, keepdims=True), 1e-300)
    return [
        Card(
            "Forecast",
            plots.plot_forecast(forecast, forecaster.history, _WIDTH),
            "From the end of the stored history, with intervals.",
        ),
        Card(
            "Interval width",
            plots.plot_by_lead({MODEL: relative.mean(axis=0)}, "width of the 80% interval"),
            "Over each series' own mean width. It follows "
            + (
                "the spread of the rolled-out paths."
                if forecaster.predictability
                else "past errors, by lead time, level and place in the cycle."
            ),
        ),
    ]
