"""Does averaging the last epochs' weights help Paloma's short recipe? By ETTh1's validation MSE."""

import jax
import numpy as np
from our_side import problem_of

from jaxcast.evaluation.predict import forecast_batches
from jaxcast.evaluation.scores import mean_loss
from jaxcast.experiment.problem import Problem
from jaxcast.training.loop import start_training, train_epochs
from jaxcast.types import Variables

HORIZONS, SEEDS, AVERAGED_EPOCHS = (96, 192, 336, 720), (0, 1, 2), (2, 3, 4)


def validation_scores(problem: Problem, seed: int) -> list[float]:
    """Of the best single epoch, and then of each average."""
    setup = (problem.model, problem.experiment.train, problem.windows("train"))
    runs = train_epochs(*setup, {seed: start_training(*setup, seed)})
    epochs = [jax.device_get(run[seed].state.variables) for run in runs]
    held_out = problem.windows("validation")

    def score(variables: Variables) -> float:
        return mean_loss(forecast_batches(problem.model, variables, held_out), "mse")

    averages = [jax.tree.map(lambda *x: np.mean(x, axis=0), *epochs[-n:]) for n in AVERAGED_EPOCHS]
    return [min(map(score, epochs)), *map(score, averages)]


if __name__ == "__main__":
    problems = [problem_of("paloma_etth1", {"horizon": horizon}) for horizon in HORIZONS]
    scores = [validation_scores(problem, seed) for problem in problems for seed in SEEDS]
    best, *averaged = np.mean(scores, axis=0)
    print(f"the best epoch: {best:.4f}")
    for count, mse in zip(AVERAGED_EPOCHS, averaged, strict=True):
        print(f"the last {count} epochs averaged: {mse:.4f} ({mse / best - 1:+.2%})")
