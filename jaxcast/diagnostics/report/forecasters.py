"""The pages for a backtest and for a saved Forecaster."""

from pathlib import Path

from jaxcast import runtime
from jaxcast.diagnostics import Probe, plots
from jaxcast.diagnostics.geometry import has_ellipsoids
from jaxcast.diagnostics.modulation import has_modulation
from jaxcast.diagnostics.report import models
from jaxcast.diagnostics.report.page import Card, Page
from jaxcast.errors import JaxcastError
from jaxcast.forecaster import Forecaster
from jaxcast.forecaster.backtest import Backtest
from jaxcast.forecaster.blend import MODEL, NAIVE
from jaxcast.forecaster.fitting import describe_member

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
        "the training rows. Coverage is the share of true values inside an interval.",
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
    blend, history = forecaster.blend, forecaster.history
    members = sorted(blend.members, key=lambda member: -member.weight)
    table = {describe_member(member): f"{member.weight:.0%}" for member in members}
    lead = (
        f"{len(blend.names)} series, step {history.calendar.describe_step()}, "
        f"horizon {forecaster.horizon}."
    )
    widths = {m: blend.calibrations[m].offset(0.9)[: forecaster.horizon] for m in (MODEL, NAIVE)}
    cards = [
        Card(
            "Interval width",
            plots.plot_by_lead(widths, "half-width of the 80% interval"),
            "From held-out errors, in units of a series' mean change over one cycle. The lower "
            "line belongs to the more accurate forecast.",
        )
    ]
    try:
        figure = plots.plot_forecast(forecaster.predict(level=[80, 95]), history, _WIDTH)
        cards.insert(
            0, Card("Forecast", figure, "From the end of the stored history, with intervals.")
        )
    except JaxcastError as error:
        lead += f" No forecast is shown: {error}."
    summary = Card("Blend", table, "The forecast is this weighted mean, chosen on validation rows.")
    sections = {"Summary": [summary], "Forecast": cards}

    probes = [Probe.of_member(forecaster, m) for m in members if m.variables["params"]][:1]
    probe = probes[0] if probes else Probe.of_member(forecaster, members[0])
    channel = models.busiest_channel(probe)
    cards = models.paloma_cards(probe, channel) if has_modulation(probe) else []
    cards += models.phase_cards(probe, history.tracks(blend.names), channel)
    sections[f"Phase, in {probe.names[channel]}"] = cards
    sections["Geometry, on the training rows"] = (
        models.fern_cards(probe) if has_ellipsoids(probe) else []
    )
    return Page(f"Forecaster {folder.resolve().name}", lead, sections)
