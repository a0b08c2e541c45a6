"""A sweep's outcomes as one tidy table, with choices made on validation scores alone."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

import pandas as pd

from jaxcast import runtime, settings
from jaxcast.evaluation.scores import score
from jaxcast.experiment.comparison import averaged_forecasts, with_comparisons
from jaxcast.experiment.folder import RunFolder
from jaxcast.experiment.grid import Cell

_SPLITS = ("validation", "test", "last_tenth")
_TABLE_CELL = ["row", "data", "horizon"]


@dataclass(frozen=True)
class Outcome:
    status: Literal["finished", "diverged", "failed", "not run"]
    metrics: dict[str, Any] = field(default_factory=dict)
    reason: str = ""

    @classmethod
    def of(cls, metrics: dict[str, Any]) -> Self:
        return cls("diverged" if metrics["test"]["mse"] is None else "finished", metrics)

    @property
    def summary(self) -> str:
        if self.status == "finished":
            return f"test MSE {self.metrics['test']['mse']:.4g}"
        return ": ".join(filter(None, [self.status, self.reason]))


def collect_results(
    cells: Sequence[Cell], outcomes: Mapping[str, Outcome], runs: Path
) -> pd.DataFrame:
    """One row for each run and for each average of seeds. Those in the tables are `selected`."""
    results = pd.DataFrame([_record(cell, outcomes[cell.experiment.key()], runs) for cell in cells])
    # A setting that failed or diverged for any seed is chosen only if there is no other.
    validation = results.get("validation_mse", pd.Series(index=results.index)).astype(float)
    results["rank"] = validation.fillna(float("inf"))
    results["rank"] = results.groupby([*_TABLE_CELL, "choice"])["rank"].transform("mean")
    best = results.groupby(_TABLE_CELL)["rank"].transform("idxmin")
    results["selected"] = results["choice"] == results["choice"][best].to_numpy()

    groups: dict[tuple, list[int]] = defaultdict(list)
    for number, cell in enumerate(cells):
        if cell.grid.average_seeds and results["selected"][number]:
            groups[cell.row, cell.experiment.data_name, cell.experiment.horizon].append(number)
    averages = []
    for members in groups.values():
        if (results["status"][members] == "finished").all():
            scores = _score_average([cells[number] for number in members], runs)
            shared = [*_TABLE_CELL, "model", "choice", "recipe", "published", "test_windows"]
            facts = results.loc[members[0], shared]
            joined = {n: "+".join(map(str, results.loc[members, n])) for n in ("seed", "run")}
            averages.append({**facts, **joined, "status": "finished", "selected": True, **scores})
            results.loc[members, "selected"] = False
    results = pd.concat([results, pd.DataFrame(averages)], ignore_index=True).drop(columns="rank")
    return with_comparisons(results, cells, runs)


def _record(cell: Cell, outcome: Outcome, runs: Path) -> dict[str, Any]:
    experiment, metrics = cell.experiment, outcome.metrics
    if experiment.tuned and (folder := RunFolder(runs / experiment.key())).is_started:
        experiment = experiment.override(folder.tuned)
    recipe = f"{settings.describe(experiment.model)}, {settings.describe(experiment.train)}"
    rollout = f", rolled out from {experiment.rollout}" if experiment.rollout else ""
    return {
        "row": cell.row,
        "model": type(experiment.model).__name__,
        "data": cell.experiment.data_name,
        "horizon": experiment.horizon,
        "seed": experiment.seed,
        "choice": cell.describe(cell.grid.select),
        "status": outcome.status,
        **{f"{s}_{name}": value for s in _SPLITS for name, value in metrics.get(s, {}).items()},
        "parameters": metrics.get("parameters"),
        "train_seconds": sum(metrics.get("epoch_seconds", ())),
        **{n: settings.describe(v) for n, v in cell.choices.items() if "." in n or n == "lookback"},
        "published": cell.grid.published,
        "recipe": f"{recipe}, lookback {experiment.lookback}{rollout}",
        "reason": outcome.reason,
        "run": cell.experiment.key(),
    }


def _score_average(cells: list[Cell], runs: Path) -> dict[str, float]:
    problem, averaged = averaged_forecasts(cells, runs)
    with runtime.precision(problem.experiment.precision):
        return {f"test_{name}": x for name, x in score(averaged, problem.units).overall.items()}
