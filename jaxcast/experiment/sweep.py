"""Running a sweep: check every cell, run what is missing, and write the results."""

import contextlib
import functools
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import pandas as pd

from jaxcast import storage
from jaxcast.data import Dataset, File, Simulation
from jaxcast.data.benchmarks import DataUnavailableError
from jaxcast.errors import JaxcastError
from jaxcast.experiment.comparison import check_comparisons
from jaxcast.experiment.config import Experiment
from jaxcast.experiment.folder import RunFolder
from jaxcast.experiment.grid import Cell, Sweep
from jaxcast.experiment.problem import Problem
from jaxcast.experiment.results import Outcome, collect_results
from jaxcast.experiment.run import run_experiment, train_together
from jaxcast.experiment.tables import write_tables

FORMAT_VERSION = 1
MARKER = "sweep.json"

logger = logging.getLogger(__name__)


def run_sweep(
    sweep: Sweep,
    out: str | Path,
    overrides: Mapping[str, Any] | None = None,
    offline: bool = False,
    scheduler: str | None = None,
    seeds_together: bool | None = None,
) -> pd.DataFrame:
    """Run every cell that is not finished, write the tables, and return one row for each run.

    A run's folder is named by its whole config, so grids that overlap share their runs. Seeds
    train together under vmap if `seeds_together`; by default on a local accelerator.
    """
    out, cells = storage.local_path(out).resolve(), sweep.cells(overrides)
    check_comparisons(cells)
    outcomes = _check(cells, out, offline)
    if seeds_together is None:
        seeds_together = scheduler is None and jax.default_backend() != "cpu"
    families: dict[str, dict[str, Experiment]] = {}
    for experiment in [cell.experiment for cell in cells]:
        if experiment.key() not in outcomes:
            family = replace(experiment, seed=0) if seeds_together else experiment
            families.setdefault(family.training_key(), {})[experiment.key()] = experiment
    jobs = [list(family.values()) for family in families.values()]
    names = {
        c.experiment.key(): f"{c.row}, {c.experiment.data_name}, horizon {c.experiment.horizon}"
        for c in cells
    }

    with storage.claim_folder(out, MARKER, "sweep"):
        storage.write_marker(out / MARKER, FORMAT_VERSION, {"metrics": list(sweep.metrics)})
        for key, outcome in _run_jobs(jobs, out / "runs", scheduler):
            outcomes[key] = outcome
            logger.info("[%d/%d] %s: %s", len(outcomes), len(names), names[key], outcome.summary)
        results = collect_results(cells, outcomes, out / "runs")
        write_tables(results, sweep.metrics, out)
    return results


def _check(cells: Sequence[Cell], out: Path, offline: bool) -> dict[str, Outcome]:
    """Refuse a cell that cannot work. Returns the outcomes that need no run."""
    outcomes: dict[str, Outcome] = {}
    source, dataset = None, None
    for cell in sorted(cells, key=lambda cell: repr(cell.experiment.data)):
        experiment, key = cell.experiment, cell.experiment.key()
        if (folder := RunFolder(out / "runs" / key)).is_finished:
            outcomes[key] = Outcome.of(folder.read("metrics"))
            # A user's file may have been edited since. If it is gone, the scores still stand.
            if not (isinstance(experiment.data, File) and Path(experiment.data.path).exists()):
                continue
        try:
            if experiment.data != source:
                source, dataset = experiment.data, _load_if_possible(experiment.data, offline)
            if dataset is not None and folder.is_finished:
                folder.require_same_data(dataset)
            elif dataset is None:
                outcomes[key] = Outcome("not run", reason="the data is not at hand")
            else:
                Problem(experiment, dataset)
        except JaxcastError as error:
            raise JaxcastError(
                f"{cell.row} on {experiment.data_name} cannot run: {error}"
            ) from None
    _require_same_simulations(cells, outcomes, out)
    return outcomes


def _require_same_simulations(
    cells: Sequence[Cell], outcomes: Mapping[str, Outcome], out: Path
) -> None:
    """The systems' defaults have changed since format 1, and a table must not mix the two."""
    simulated = [cell.experiment for cell in cells if isinstance(cell.experiment.data, Simulation)]
    to_run = [experiment.data for experiment in simulated if experiment.key() not in outcomes]
    for experiment in simulated:
        folder = RunFolder(out / "runs" / experiment.key())
        if experiment.data in to_run and folder.is_finished and folder.format_version == 1:
            raise JaxcastError(
                f"{out} holds runs on {experiment.data_name} as jaxcast 0.1.0 simulated it, which "
                "new runs would not match; choose another folder"
            )


def _load_if_possible(source: Any, offline: bool) -> Dataset | None:
    if offline and not getattr(source, "is_at_hand", True):
        return None
    try:
        return source.load()
    except DataUnavailableError as error:
        logger.warning("%s", error)
        return None


def _run_jobs(
    jobs: list[list[Experiment]], runs: Path, scheduler: str | None
) -> Iterator[tuple[str, Outcome]]:
    work = functools.partial(_run_family, runs=runs)
    if scheduler is None:
        for job in jobs:
            yield from work(job).items()
        return
    from jaxcast.experiment.cluster import map_on_cluster  # Dask is optional.

    for job, result in map_on_cluster(scheduler, work, jobs):
        lost = {experiment.key(): Outcome("failed", reason=str(result)) for experiment in job}
        yield from (lost if isinstance(result, Exception) else result).items()


def _run_family(family: list[Experiment], runs: Path) -> dict[str, Outcome]:
    """Experiments that differ only in rollout or seed. Each seed is trained once."""
    firsts = list({experiment.seed: experiment for experiment in reversed(family)}.values())
    if len(firsts) > 1:
        with contextlib.suppress(Exception):  # Alone, below, each run reports its own failure.
            train_together(firsts, [runs / experiment.key() for experiment in firsts])
    outcomes, trained_in = {}, {}
    for experiment in family:
        folder = runs / experiment.key()
        try:
            metrics = run_experiment(experiment, folder, None, trained_in.get(experiment.seed))
            outcomes[folder.name], trained_in[experiment.seed] = Outcome.of(metrics), folder
        except Exception as error:  # A user's model may raise anything; the other runs go on.
            reason = str(error) if isinstance(error, JaxcastError) else repr(error)
            outcomes[folder.name] = Outcome("failed", reason=reason)
    return outcomes
