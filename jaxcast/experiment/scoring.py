"""A fitted model's scores on every held-out split, beside seasonal naive's."""

from typing import Any

from jaxcast.evaluation.intervals import find_widening, has_spread, score_spread
from jaxcast.evaluation.predict import forecast_batches
from jaxcast.evaluation.scores import score
from jaxcast.experiment.problem import Problem
from jaxcast.models import SeasonalNaive
from jaxcast.types import Variables


def score_problem(
    problem: Problem, variables: Variables, batch_size: int | None = None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The overall scores of each split, and the test scores by channel and by forecast step."""
    dataset = problem.dataset
    metrics: dict[str, Any] = {}
    breakdown: dict[str, Any] = {"channels": dataset.names}
    for split in [name for name in dataset.splits if name != "train"]:
        windows = problem.windows(split)
        entrants = {split: (problem.model, variables)}
        if split == "test":
            entrants["seasonal_naive"] = (SeasonalNaive(), {})
        for name, entrant in entrants.items():
            scores = score(forecast_batches(*entrant, windows, batch_size), problem.units)
            metrics[name] = {**scores.overall, "windows": len(windows)}
            if dataset.lyapunov_per_step:
                metrics[name]["ept_lyapunov"] = scores.overall["ept"] * dataset.lyapunov_per_step
            if split == "test":
                breakdown[name] = {"by_channel": scores.by_channel, "by_step": scores.by_step}
        if split == "test" and has_spread(problem.model, variables, windows):
            widening = find_widening(problem.model, variables, problem.windows("validation"))
            metrics[split] |= score_spread(
                problem.model, variables, windows, problem.units, widening
            )
    return {**metrics, "scale": dataset.scale}, breakdown
