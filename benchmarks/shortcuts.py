"""What each of the four CPU shortcuts gains over the plain JAX that it replaces. Needs ETTh1."""

import contextlib
from collections.abc import Callable
from typing import Any
from unittest import mock

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from our_side import problem_of
from timing import race

from jaxcast import metrics, runtime
from jaxcast.evaluation.rollout import roll_out
from jaxcast.experiment.problem import Problem
from jaxcast.layers.dropout import Dropout
from jaxcast.training.loop import start_training
from jaxcast.training.step import scan_steps

STEPS, SCORED_WINDOWS, ROUNDS = 40, 340, 21


def plain_dropout(module: Dropout, inputs: jax.Array, train: bool) -> jax.Array:
    key = module.make_rng("dropout") if train and module.rate else None
    return nn.Dropout(module.rate, parent=None).apply({}, inputs, not train, key)


PLAIN = {
    "the product primitive": ("jaxcast.layers.dense.product", jnp.matmul),
    "hashed dropout": ("jaxcast.layers.dropout.Dropout.__call__", plain_dropout),
    "the polynomial sine": (
        "jaxcast.layers.modulation._cos_and_sin",
        lambda angle: (jnp.cos(angle), jnp.sin(angle)),
    ),
    "the bitonic sort": ("jaxcast.metrics._sort", jnp.sort),
}


def steps(problem: Problem) -> tuple[Callable, tuple]:
    model, recipe, windows = problem.model, problem.experiment.train, problem.windows("train")
    state = start_training(model, recipe, windows, 0).state
    batches = np.random.default_rng(0).choice(windows.origins, (STEPS, recipe.batch_size))
    arguments = (state, windows.tape, batches, np.full(STEPS, 1e-4, np.float32), 0)
    return lambda *rest: scan_steps(model, recipe, windows.task, *rest), arguments


def scoring(problem: Problem) -> tuple[Callable, tuple]:
    model, windows = problem.model, problem.windows("test")
    variables = start_training(model, problem.experiment.train, problem.windows("train"), 0).best

    def score(variables: Any, tape: Any, origins: jax.Array) -> jax.Array:
        past, target = tape.gather(origins, windows.task, windows.horizon)
        paths = jax.vmap(lambda window: roll_out(model, variables, window, windows.horizon))(past)
        return metrics.swd(paths, target.values).mean()

    return score, (variables, windows.tape, windows.origins[:SCORED_WINDOWS])


def compiled(work: tuple[Callable, tuple], shortcut: str | None = None) -> Callable[[], object]:
    """Traced afresh, with the plain form in place of `shortcut`."""
    function, arguments = work
    program = runtime.jit()(lambda *given: function(*given))
    with mock.patch(*PLAIN[shortcut]) if shortcut else contextlib.nullcontext():
        program(*arguments)
    return lambda: jax.block_until_ready(program(*arguments))


def main() -> None:
    print(runtime.describe_environment())
    paloma, fern = problem_of("paloma_etth1"), problem_of("fern_lorenz63_fixed")
    published = problem_of("paloma_etth1_published")
    races = {
        "Paloma's step, published": (steps(published), list(PLAIN)[:3]),
        "Paloma's step": (steps(paloma), list(PLAIN)[:3]),
        "Fern's step": (steps(fern), ["the product primitive"]),
        "Fern's forecasts and their SWD": (scoring(fern), ["the bitonic sort"]),
    }
    print("| shortcut | work | time saved |")
    for title, (work, shortcuts) in races.items():
        seconds = race({name: compiled(work, name) for name in [None, *shortcuts]}, ROUNDS)
        for name in shortcuts:
            print(f"| {name} | {title} | {1 - seconds[None] / seconds[name]:.0%} |", flush=True)


if __name__ == "__main__":
    main()
