"""The pages for a run and for a sweep."""

from pathlib import Path
from typing import Any

import pandas as pd

from jaxcast import diagnostics, runtime, settings, storage
from jaxcast.diagnostics import Probe, plots
from jaxcast.diagnostics.geometry import has_ellipsoids
from jaxcast.diagnostics.modulation import has_modulation
from jaxcast.diagnostics.report import models
from jaxcast.diagnostics.report.page import Card, Page
from jaxcast.errors import JaxcastError
from jaxcast.experiment import Run, sweep
from jaxcast.experiment.tables import describe_table, summarize
from jaxcast.tables.writing import unescape_formula


def run_page(folder: Path, own: object) -> Page:
    run = Run.load(folder, own)
    if not run.folder.is_finished:
        raise JaxcastError(f"the run in {folder} is not finished; run its command again")
    experiment, splits = run.problem.experiment, run.problem.dataset.splits
    with runtime.precision(experiment.precision):
        probe, examples = Probe.of_run(run), diagnostics.forecast_examples(run)
        sections = {"Summary": _summary(run, probe), "Forecasts": _forecast_cards(run, examples)}
        if has_modulation(probe):
            channel = models.busiest_channel(probe)
            cards = models.paloma_cards(probe, channel) + models.phase_cards(
                probe, splits["train"], channel
            )
            sections[f"Phase, in {probe.names[channel]}"] = cards
        if has_ellipsoids(probe):
            cards = models.trajectory_cards(probe, examples, splits) + models.fern_cards(probe)
            sections["Geometry"] = cards
    lead = (
        f"Run {folder.resolve().name}: lookback {experiment.lookback}, horizon "
        f"{experiment.horizon}, seed {experiment.seed}."
    )
    return Page(f"{type(experiment.model).__name__} on {experiment.data_name}", lead, sections)


def _summary(run: Run, probe: Probe) -> list[Card]:
    metrics, experiment = run.folder.read("metrics"), run.problem.experiment
    rows = [
        {
            "": name.replace("_", " "),
            **{k.upper(): x[k] for k in ("mse", "mae", "swd", "ept")},
            "n": x["windows"],
        }
        for name, x in metrics.items()
        if isinstance(x, dict)
    ]
    note = ""
    if never_failed := metrics["test"].get("never_failed"):
        note += f" {never_failed:.0%} of the test forecasts never did, so EPT is a lower bound."
    if lyapunov_times := metrics["test"].get("ept_lyapunov"):
        bound = "at least " if never_failed else ""
        note += f" The test's EPT is {bound}{lyapunov_times:.2g} Lyapunov times."
    if diverged := metrics["test"].get("diverged"):
        note += f" {diverged:.1%} of the test forecasts diverged, so they have no score."
    cost = {
        "model": settings.describe(experiment.model),
        "recipe": settings.describe(experiment.train),
        "parameters": f"{metrics['parameters']:,}",
        "MACs": f"{diagnostics.multiply_accumulates(probe):,}",
        "training": f"{sum(metrics['epoch_seconds']):.1f} s in "
        f"{len(metrics['epoch_seconds'])} epochs",
    }
    return [
        Card(
            "Scores",
            pd.DataFrame(rows).astype({"MSE": float, "MAE": float, "SWD": float}),
            f"In {metrics['scale']} units; n counts windows, and seasonal naive "
            "has the test windows. Lower is "
            f"better, except for EPT: the steps before the error exceeds one deviation.{note}",
        ),
        Card(
            "Cost",
            cost,
            "MACs are the multiply-accumulates of one window at the trained horizon. "
            "The time includes compilation.",
        ),
    ]


def _forecast_cards(run: Run, examples: diagnostics.Examples) -> list[Card]:
    breakdown, history = run.folder.read("breakdown"), run.folder.read("history")

    def both(part: str, name: str) -> dict[str, Any]:
        return {
            "model": breakdown["test"][part][name],
            "seasonal naive": breakdown["seasonal_naive"][part][name],
        }

    coverage = {f"{level}% interval": examples.coverage(level) for level in examples.intervals}
    cards = [
        Card(
            "Forecasts",
            plots.plot_examples(examples),
            f"The best, median and worst of {examples.error.size:,} evenly sampled test forecasts. "
            "The truth should usually stay inside the shaded intervals.",
        ),
        Card(
            "Error by lead time",
            plots.plot_by_lead(both("by_step", "mse"), "MSE"),
            "The gap between the lines is what the model gains over repeating the last cycle.",
        ),
        Card(
            "Coverage by lead time",
            plots.plot_by_lead(
                coverage, "truth inside", [level / 100 for level in examples.intervals]
            ),
            "Honest intervals follow the dashed lines: below them they are "
            "too narrow, above too wide.",
        ),
        Card(
            "Error by channel",
            plots.plot_by_channel(breakdown["channels"], both("by_channel", "mse"), "MSE"),
            "A blue bar longer than its grey one is a channel on which the model loses.",
        ),
        Card(
            "Effective prediction time",
            plots.plot_ept(both("by_step", "effective")),
            "The share of forecasts whose error has not yet exceeded the channel's deviation. "
            "Where a line crosses 50% is the median EPT.",
        ),
    ]
    if history:
        caption = (
            "The orange dot is the epoch whose weights were kept. A validation score that "
            "rises while the loss falls is overfitting."
        )
        cards.append(Card("Training", plots.plot_training(history), caption))
    return cards


def sweep_page(folder: Path, own: object) -> Page:
    metrics = storage.read_marker(folder / sweep.MARKER, sweep.FORMAT_VERSION, "sweep")["metrics"]
    if not (folder / "results.csv").exists():
        raise JaxcastError(f"the sweep in {folder} is not finished; run its command again")
    text: Any = dict.fromkeys(("row", "data", "seed", "published"), unescape_formula)
    text["versus"] = lambda cell: unescape_formula(cell) or None
    results = pd.read_csv(folder / "results.csv", converters=text)
    caption = describe_table(results, metrics)
    finished = results[results["status"] == "finished"]
    charts = [
        Card(
            str(data),
            plots.plot_sweep(runs),
            "Each dot is a run, and further left is better. Rows whose dots of one colour "
            "overlap differ by less than the seeds do.",
        )
        for data, runs in finished[finished["selected"]].groupby("data", sort=False)
    ]
    counts = ", ".join(
        f"{count} {status}" for status, count in results["status"].value_counts().items()
    )
    sections = {
        "Results": [Card("Table", summarize(results, metrics), caption)],
        "By data set": charts,
    }
    return Page(f"Sweep {folder.resolve().name}", f"Runs: {counts}.", sections)
