"""Training and scoring beside PyTorch, on a GPU if there is one. Needs ETTh1 and PEMS08."""

import os
import statistics
import tempfile
from pathlib import Path

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Leave PyTorch some GPU memory.

import jax
import numpy as np
import torch
from our_side import our_epoch, problem_of
from timing import ROOT, race, report, run_process
from torch_fern import TorchFern
from torch_paloma import TorchPaloma, WindowSet, compiled_epoch, compiled_scoring, eager_epoch

from jaxcast import runtime
from jaxcast.evaluation.predict import forecast_batches
from jaxcast.evaluation.scores import mean_loss
from jaxcast.experiment.problem import Problem
from jaxcast.training.loop import start_training

DEVICE = "cuda" if jax.default_backend() == "gpu" else "cpu"
HARNESS_EPOCHS = 26
"""The PyTorch research harness takes as long for its whole run as this many eager epochs."""


def torch_windows(problem: Problem, split: str) -> WindowSet:
    track, task = problem.scaler.apply(problem.dataset.splits[split][0]), problem.task
    values = track.values[:, max(track.context - task.lookback, 0) :].astype(np.float32)
    return WindowSet(values, task.lookback, task.horizon)


def torch_paloma(problem: Problem, shortcuts: bool) -> TorchPaloma:
    task, model = problem.task, problem.model
    sizes = (task.channels, task.period, task.lookback, task.horizon, model.width)
    return TorchPaloma(*sizes, model.dropout, model.normalize, shortcuts).to(DEVICE)


def race_paloma(title: str, problem: Problem, rounds: int, eager: bool) -> dict[str, float]:
    windows, recipe = torch_windows(problem, "train"), problem.experiment.train
    steps = recipe.max_epoch_steps or len(windows) // recipe.batch_size
    entrants = {
        "jaxcast": our_epoch(problem),
        "torch.compile": compiled_epoch(
            torch_paloma(problem, True), windows, recipe.batch_size, steps
        ),
    }
    if eager:
        entrants["eager"] = eager_epoch(torch_paloma(problem, False), windows, recipe.batch_size)
    seconds = race(entrants, rounds)
    report(title, seconds, steps)
    return seconds


def matrix_products(problem: Problem) -> None:
    """A floor for Paloma's step: its multiply-accumulates at the rate of one large product."""
    task, width = problem.task, problem.model.width
    rows = problem.experiment.train.batch_size * task.channels
    controls = min(rows, task.period * task.channels)
    forward = width * (
        rows * (5 * task.lookback + 3 * width + task.horizon) + controls * 3 * task.lookback
    )
    step = 3 * forward - rows * task.lookback * width  # The window itself needs no gradient.
    square, product = jax.numpy.ones((1024, 1024)), jax.jit(lambda x: x @ x)
    rate = (
        20
        * 1024**3
        / race({"": lambda: [product(square).block_until_ready() for _ in range(20)]})[""]
    )
    print(f"  its matrix products at {2 * rate / 1e9:.0f} GFLOP/s: {1e3 * step / rate:.3g} ms")


def race_scoring(problem: Problem) -> None:
    windows, theirs = problem.windows("test"), torch_windows(problem, "test")
    variables = start_training(problem.model, problem.experiment.train, windows, 0).best
    entrants = {
        "jaxcast": lambda: mean_loss(forecast_batches(problem.model, variables, windows), "mse")
    }
    for batch in (128, 557):
        entrants[f"torch.compile by {batch}"] = compiled_scoring(
            torch_paloma(problem, True), theirs, batch
        )
    report("Paloma, MSE of all ETTh1 test windows", race(entrants, 15))


def race_fern(rounds: int = 7) -> dict[str, float]:
    problem = problem_of(
        "fern_lorenz63_fixed", {"train.optimizer": "adam", "train.weight_decay": 0}
    )
    windows, batch = torch_windows(problem, "train"), problem.experiment.train.batch_size
    projection = torch.as_tensor(problem.model.solve(problem.windows("train"))["projection"])
    model = TorchFern(3, projection, problem.task.horizon).to(DEVICE)
    steps = len(windows) // batch
    theirs = compiled_epoch(model, windows, batch, steps, model.loss)
    seconds = race({"jaxcast": our_epoch(problem), "torch.compile": theirs}, rounds)
    report("Fern, Lorenz63, a step with Adam", seconds, steps)
    return seconds


def whole_process(harness_seconds: float) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, train = (
            Path(name),
            ("-m", "jaxcast.train", "--config", ROOT / "experiments/paloma_etth1.py"),
        )
        for state in ("cold", "cached"):
            runs = [
                run_process(*train, "--out", folder / f"{state}{n}", cache=folder / str(n))
                for n in range(3)
            ]
            seconds, peak = map(statistics.median, zip(*runs, strict=True))
            print(
                f"paloma_etth1.py, {state}: {seconds:.2f} s, {peak:.0f} MB, "
                f"{harness_seconds / seconds:.1f}x the harness's {harness_seconds:.1f} s"
            )


@runtime.precision("float32")
def main() -> None:
    print(runtime.describe_environment(), "torch", torch.__version__)
    published = problem_of("paloma_etth1_published")
    seconds = race_paloma("Paloma, ETTh1, a step", published, rounds=7, eager=True)
    matrix_products(published)
    three = race({"jaxcast": our_epoch(published), "3 seeds at once": our_epoch(published, 3)}, 2)
    report("Paloma, ETTh1, an epoch", three)
    whole_process(HARNESS_EPOCHS * seconds["eager"])
    race_scoring(published)
    race_fern()
    model = {"model.width": 512, "model.dropout": 0.1, "model.normalize": False}
    pems = problem_of(
        "paloma_etth1_published",
        {"data": "pems08", "horizon": 12, "train.max_epoch_steps": 50, **model},
    )
    race_paloma("Paloma, PEMS08, a step", pems, rounds=1, eager=False)
    matrix_products(pems)


if __name__ == "__main__":
    main()
