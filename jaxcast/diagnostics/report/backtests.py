"""The page for a backtest."""

from collections.abc import Sequence
from pathlib import Path

from jaxcast.diagnostics import plots
from jaxcast.diagnostics.report.page import Card, Page
from jaxcast.evaluation.frames import MODEL, NAIVE
from jaxcast.forecaster.backtest import Backtest

_WIDTH = 4.8


def backtest_page(folder: Path, own: object, series: Sequence[object] | None = None) -> Page:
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
            plots.plot_backtest(rows, _WIDTH, series),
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
