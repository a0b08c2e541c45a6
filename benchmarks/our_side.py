"""jaxcast's entry in the races: an epoch of one of the experiments, through the real trainer."""

from collections.abc import Callable

from timing import ROOT

from jaxcast.experiment import load_config
from jaxcast.experiment.problem import Problem
from jaxcast.training.loop import start_training, train_epochs


def problem_of(name: str, changes: dict | None = None) -> Problem:
    experiment = load_config(ROOT / "experiments" / f"{name}.py").override(changes or {})
    return Problem(experiment, experiment.data.load())


def our_epoch(problem: Problem, seeds: int = 1) -> Callable[[], object]:
    setup = (problem.model, problem.experiment.train, problem.windows("train"))
    runs = {seed: start_training(*setup, seed) for seed in range(seeds)}
    return lambda: next(train_epochs(*setup, runs))
