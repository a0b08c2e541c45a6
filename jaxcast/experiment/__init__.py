"""Experiments: a typed config, a run and its folder."""

from jaxcast.experiment.config import Experiment, load_config
from jaxcast.experiment.run import Run, run_experiment

__all__ = ["Experiment", "Run", "load_config", "run_experiment"]
