"""Settling the settings that an experiment leaves to its data."""

import logging
from dataclasses import replace
from typing import Any

from jaxcast import settings
from jaxcast.chaos.recipe import Plan, Tuning
from jaxcast.errors import JaxcastError
from jaxcast.experiment.problem import Problem

logger = logging.getLogger(__name__)


def tuned_settings(problem: Problem) -> dict[str, Any]:
    """A value for each name in `experiment.tuned`, from the training and validation rows.

    They do not depend on the experiment's seed, so the seeds of a table share one model.
    """
    experiment = problem.experiment
    if not experiment.tuned:
        return {}
    training, validation = (
        [problem.scaler.apply(track) for track in problem.dataset.splits[split]]
        for split in ("train", "validation")
    )
    recipe = replace(experiment.train, patience=None)
    plan = Plan(experiment.model, recipe, experiment.lookback, experiment.trained_horizon)
    found = settings.flatten(Tuning(training, validation).tune(plan, experiment.tuned).plan)
    if unknown := set(experiment.tuned) - set(found):
        raise JaxcastError(f"tuned names what the recipe cannot set: {', '.join(sorted(unknown))}")
    chosen = {name: found[name] for name in experiment.tuned}
    logger.info("from the data: %s", ", ".join(f"{n} {x}" for n, x in chosen.items()))
    return chosen
