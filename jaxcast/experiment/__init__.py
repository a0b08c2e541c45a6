"""Experiments: a typed config, a run and its folder, and grids of runs."""

from typing import TYPE_CHECKING, Any

from jaxcast.experiment.config import Experiment, load_config
from jaxcast.experiment.grid import Grid, Sweep
from jaxcast.experiment.run import Run, run_experiment

if TYPE_CHECKING:
    from jaxcast.experiment.sweep import run_sweep

__all__ = ["Experiment", "Grid", "Run", "Sweep", "load_config", "run_experiment", "run_sweep"]


def __getattr__(name: str) -> Any:
    if name == "run_sweep":  # It imports pandas, which a single run does without.
        from jaxcast.experiment.sweep import run_sweep

        return run_sweep
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
