"""The page for a saved Forecaster: the forecast in a planner's words, and then the model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from jaxcast import runtime
from jaxcast.diagnostics import Probe, plots
from jaxcast.diagnostics.geometry import has_ellipsoids
from jaxcast.diagnostics.modulation import has_modulation
from jaxcast.diagnostics.outlook import Outlook, amount, outlooks
from jaxcast.diagnostics.plots.planning import period_name
from jaxcast.diagnostics.report import models
from jaxcast.diagnostics.report.page import Card, Page
from jaxcast.errors import JaxcastError
from jaxcast.evaluation.frames import MODEL
from jaxcast.forecaster import Forecaster
from jaxcast.tables.names import find_series

_WIDTH = 4.8
_SHOWN_SERIES, _SHOWN_TOTALS = 8, 24
_UNITS_A_YEAR = {"year": 1, "quarter": 4, "month": 12, "week": 52, "day": 365}
_FEWEST_PERIODS = 1.9


@runtime.precision("float32")
def forecaster_page(folder: Path, own: object, series: Sequence[object] | None = None) -> Page:
    forecaster = Forecaster.load(folder, own)
    history = forecaster.history
    find_series(history.names, series or ())
    lead = (
        f"{len(history):,} series, step {history.calendar.describe_step()}, "
        f"horizon {forecaster.horizon}."
    )
    if predictability := forecaster.predictability:
        lead += f" Forecasts are {predictability}. After that they show the climate."
    sections: dict[str, list[Card]] = {}
    try:
        shown = outlooks(forecaster, series, _SHOWN_SERIES)
    except JaxcastError as error:
        shown, lead = [], f"{lead} No forecast is shown: {error}."
    if 0 < len(shown) < len(history):
        lead += f" {len(shown)} series are shown; jaxcast report --series chooses others."
    if shown and forecaster.fitted.history.labels:
        sections["Totals"] = [_totals_card(forecaster)]
    headings = [f"Series {outlook.name}" for outlook in shown]
    sections |= dict(zip(headings, map(_series_cards, shown), strict=True))
    inside = _model_sections(forecaster, shown)
    folded = (*headings[1:], *inside)
    return Page(f"Forecaster {folder.resolve().name}", lead, sections | inside, folded)


def _totals_card(forecaster: Forecaster) -> Card:
    """By the longest unit that the horizon holds twice, if that is longer than a step."""
    year = forecaster.history.calendar.steps_per_year or np.inf
    units = [
        unit
        for unit, count in _UNITS_A_YEAR.items()
        if forecaster.horizon / year * count >= _FEWEST_PERIODS and count < year / 2
    ]
    over = units[0] if units else "horizon"
    totals = forecaster.totals([], over, [80], df=forecaster.fitted.history).head(_SHOWN_TOTALS)
    rows = {
        "of": totals["unique_id"].replace("total", "all series"),
        "period": [
            period_name(start, over) + ", in part" * partial
            for start, partial in zip(totals["ds"], totals["partial"], strict=True)
        ],
        "expected": totals[f"{MODEL}-mean"].map(amount),
        "low": totals[f"{MODEL}-lo-80"].map(amount),
        "high": totals[f"{MODEL}-hi-80"].map(amount),
    }
    caption = "Four times in five, the total lies between low and high. Only forecast steps count."
    return Card("All series together", pd.DataFrame(rows), caption)


def _series_cards(outlook: Outlook) -> list[Card]:
    return [
        Card("In words", outlook.in_words(), "The parts add up to the forecast."),
        Card(
            "Forecast",
            plots.plot_outlook([outlook], width=_WIDTH),
            "The truth should stay in the darker band four times in five, and in the lighter one "
            "nineteen times in twenty. Below it, what each part adds to the level.",
        ),
    ]


def _model_sections(forecaster: Forecaster, shown: list[Outlook]) -> dict[str, list[Card]]:
    fitted = forecaster.fitted
    blend = Card(
        "Blend",
        {name: f"{share:.0%}" for name, share in fitted.shares().items()},
        "The forecast is a weighted mean of these. Each series has its own weights, from past "
        "errors; this is their mean.",
    )
    sections = {"Inside the model": [blend, *([_width_card(forecaster, shown)] if shown else [])]}
    networks = sorted(fitted.networks, key=lambda network: not network.variables["params"])
    for network in networks[:1]:
        probe = Probe.of_network(forecaster, network)
        channel = models.busiest_channel(probe)
        cards = models.paloma_cards(probe, channel) if has_modulation(probe) else []
        tracks = replace(network, scaler=network.scaler.for_covariates_only()).scaled_tracks(
            fitted.blend_history()
        )
        if not fitted.predictability:  # A chaotic oscillation keeps no phase.
            cards += models.phase_cards(probe, tracks, channel)
            sections[f"Phase, in {probe.names[channel]}"] = cards
        if has_ellipsoids(probe):
            sections["Geometry, on the training rows"] = models.fern_cards(probe)
    return {heading: cards for heading, cards in sections.items() if cards}


def _width_card(forecaster: Forecaster, shown: list[Outlook]) -> Card:
    frames = [outlook.forecast for outlook in shown]
    widths = np.array([rows[f"{MODEL}-hi-80"] - rows[f"{MODEL}-lo-80"] for rows in frames])
    relative = widths / np.maximum(widths.mean(axis=1, keepdims=True), 1e-300)
    source = "past errors, by lead time, level and place in the cycle"
    source = "the spread of the rolled-out paths" if forecaster.predictability else source
    return Card(
        "Interval width",
        plots.plot_by_lead({MODEL: relative.mean(axis=0)}, "width of the 80% interval"),
        f"Over the mean width of each series above. It follows {source}.",
    )
