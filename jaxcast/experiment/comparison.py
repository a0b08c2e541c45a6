"""Testing the rows of a sweep against a chosen row."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from jaxcast import runtime, settings, storage
from jaxcast.errors import JaxcastError, unknown_name
from jaxcast.evaluation.paired import paired_test
from jaxcast.evaluation.predict import Batch, forecast_batches
from jaxcast.evaluation.scores import squared_error_by_window
from jaxcast.experiment.grid import Cell
from jaxcast.experiment.problem import Problem
from jaxcast.experiment.run import Run
from jaxcast.types import Task

logger = logging.getLogger(__name__)


def check_comparisons(cells: Sequence[Cell]) -> None:
    """Each row that is compared with must exist, and be scored on the same data."""
    rows = {cell.row for cell in cells}
    data = {(cell.row, cell.experiment.data_name): _scored_data(cell) for cell in cells}
    for cell in [cell for cell in cells if cell.grid.versus]:
        if cell.grid.versus not in rows:
            raise unknown_name("row to compare with", cell.grid.versus, rows)
        own = _scored_data(cell)
        if data.get((cell.grid.versus, cell.experiment.data_name), own) != own:
            raise JaxcastError(
                f"{cell.row!r} and {cell.grid.versus!r} have different data settings, so their "
                "windows cannot be paired"
            )


def _scored_data(cell: Cell) -> dict[str, Any]:
    """The data's settings but for the period, which changes no window."""
    return settings.encode(cell.experiment.data) | {"period": None}


def with_comparisons(results: pd.DataFrame, cells: Sequence[Cell], runs: Path) -> pd.DataFrame:
    """The results with "versus", "difference" in test MSE and "p_value", where they apply."""
    by_key = {cell.experiment.key(): cell for cell in cells}
    versus_of = {cell.row: cell.grid.versus for cell in cells}
    shown = results[results["selected"]].groupby(["row", "data", "horizon"])
    entries: dict[Any, pd.DataFrame] = {
        place: entry for place, entry in shown if (entry["status"] == "finished").all()
    }

    def seeds_of(entry: pd.DataFrame) -> list[list[Cell]]:
        """The runs behind each line of an entry. An average of seeds names its runs "a+b"."""
        return [[by_key[key] for key in keys.split("+")] for keys in entry["run"]]

    results = results.copy()
    for (row, data, horizon), entry in entries.items():
        if (versus := versus_of[row]) in ("", row):
            continue
        other = entries.get((versus, data, horizon))
        if other is None or {*entry["test_windows"]} != {*other["test_windows"]}:
            logger.warning(
                "%s is not tested on %s at horizon %d: %s has no score on the same windows",
                row, data, horizon, versus,
            )  # fmt: skip
            continue
        sides = [seeds_of(side.sort_values("seed")) for side in (entry, other)]
        first, second = (np.array([_window_errors(seed, runs) for seed in side]) for side in sides)
        lookback = max(cell.experiment.lookback for side in sides for seed in side for cell in seed)
        comparison = paired_test(first, second, Task(lookback, horizon))
        for name, value in {"versus": versus, **comparison._asdict()}.items():
            results.loc[entry.index, name] = value
    return results


def averaged_forecasts(cells: Sequence[Cell], runs: Path) -> tuple[Problem, Iterator[Batch]]:
    """The mean of these runs' forecasts of the test windows."""
    members = [Run.load(runs / cell.experiment.key(), cell.experiment) for cell in cells]
    problem = members[0].problem
    windows = problem.windows("test")
    streams = [forecast_batches(problem.model, run.variables, windows) for run in members]
    return problem, (
        batches[0].replace(forecast=sum(batch.forecast for batch in batches) / len(batches))
        for batches in zip(*streams, strict=True)
    )


def _window_errors(cells: Sequence[Cell], runs: Path) -> Float[np.ndarray, " window"]:
    """A single run keeps them in its folder, so that a finished sweep forecasts nothing again."""
    kept = runs / cells[0].experiment.key() / "windows.json"
    if len(cells) == 1 and kept.exists():
        return np.array(storage.read_json(kept)["mse"])
    problem, batches = averaged_forecasts(cells, runs)
    times = problem.window_times("test")
    with runtime.precision(problem.experiment.precision):
        squares, steps = squared_error_by_window(batches, problem.units)[:, : len(times)]
    # Weighted by the steps observed, so that the mean over times is the test MSE.
    sums = np.bincount(np.unique(times, return_inverse=True)[1], squares)
    errors = sums * len(sums) / steps.sum()
    if len(cells) == 1:
        storage.write_json(kept, {"mse": errors})
    return errors
