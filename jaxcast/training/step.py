"""The compiled parts of training: initialisation, and an epoch of steps in one scan."""

from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jaxcast import runtime
from jaxcast.data.windows import Tape, Windows
from jaxcast.errors import JaxcastError
from jaxcast.losses import point_loss, spread_loss
from jaxcast.models.base import Model
from jaxcast.training.recipe import Recipe, make_optimizer
from jaxcast.types import Forecast, Task, Variables, Window


class TrainState(struct.PyTreeNode):
    """Everything on the device that the next step depends on."""

    variables: Variables
    optimizer_state: Any


def initial_state(model: Model, recipe: Recipe, windows: Windows, seed: int) -> TrainState:
    """Closed-form parts solved on `windows`, and random weights."""
    model.check(windows.task)
    fitted = model.solve(windows)
    tape, origins = windows.tape, windows.origins[:1]
    return _initialize(model, _step_settings(recipe), windows.task, fitted, tape, origins, seed)


class EpochPlan(NamedTuple):
    """One step for each row of origins in `batches`, at its rate."""

    batches: Int[np.ndarray, "step batch"]
    rates: Float[np.ndarray, " step"]
    noise_seed: Int[np.ndarray, ""]


class Losses(NamedTuple):
    """Training lowers their sum."""

    point: Float[Array, ""]
    spread: Float[Array, ""] | None


def train_epoch(
    model: Model, recipe: Recipe, windows: Windows, runs: list[tuple[TrainState, EpochPlan]]
) -> list[tuple[TrainState, Losses]]:
    """Each run's state after its epoch, and its mean losses. Several go at once, under vmap."""
    assert windows.horizon >= recipe.rollouts * windows.task.horizon
    return _run_epochs(model, _step_settings(recipe), windows.task, windows.tape, runs)


@runtime.jit(0, 1, 2)
def _run_epochs(model: Model, recipe: Recipe, task: Task, tape: Tape, runs: Any) -> Any:
    def epoch(state: TrainState, plan: Any) -> tuple[TrainState, Losses]:
        return scan_steps(model, recipe, task, state, tape, *plan)

    if len(runs) == 1:
        return runtime.join_batch([epoch(*runs[0])])
    results = jax.vmap(epoch)(*jax.tree.map(lambda *leaves: jnp.stack(leaves), *runs))
    return runtime.join_batch([jax.tree.map(itemgetter(n), results) for n in range(len(runs))])


def _step_settings(recipe: Recipe) -> Recipe:
    """The recipe without what a step ignores, which would only force a new compilation."""
    used = ("optimizer", "weight_decay", "clip_norm", "loss", "horizon_decay", "rollouts")
    return Recipe(**{name: getattr(recipe, name) for name in used})


@runtime.jit(0, 1, 2, runs_once=True)
def _initialize(
    model: Model, recipe: Recipe, task: Task, fitted: Any, tape: Tape, origins: Any, seed: int
) -> TrainState:
    window = jax.tree.map(lambda batch: batch[0], tape.gather(origins, task, task.horizon)[0])
    keys = {"params": jax.random.key(seed, impl="rbg")}
    forecast, created = model.apply({"fitted": fitted}, window, rngs=keys, mutable="params")
    if (found := forecast.point.shape) != (wanted := (len(window.values), task.horizon)):
        raise JaxcastError(f"the model returned shape {found}; (channel, horizon) is {wanted}")
    params: Any = created.get("params", {})
    state = TrainState({"params": params, "fitted": fitted}, make_optimizer(recipe).init(params))
    return runtime.join_batch(state)


def scan_steps(
    model: Model,
    recipe: Recipe,
    task: Task,
    state: TrainState,
    tape: Tape,
    batches: Int[Array, "step batch"],
    rates: Float[Array, " step"],
    seed: Int[Array, ""],
) -> tuple[TrainState, Losses]:
    optimizer = make_optimizer(recipe)

    def loss_of(params: Any, origins: Array, key: PRNGKeyArray) -> tuple[Array, Losses]:
        steps = recipe.rollouts * task.horizon
        windows, target = tape.gather(runtime.split_batch(origins), task, steps)
        variables = {**state.variables, "params": params}

        def forecast_window(window: Window, key: PRNGKeyArray) -> tuple[Forecast, Array]:
            """The first forecast, and the path of all the rollouts."""
            covariates, forecasts = window.covariates, []
            for done in range(0, steps, task.horizon):
                known = covariates[done : done + task.lookback + task.horizon]
                own_key = jax.random.fold_in(key, done) if done else key
                keys = {"noise": own_key, "dropout": own_key}
                forecast: Any = model.apply(
                    variables, window.replace(covariates=known), True, rngs=keys
                )
                window = window.followed_by(forecast.point)
                forecasts.append(forecast)
            return forecasts[0], jnp.hstack([forecast.point for forecast in forecasts])

        first, paths = jax.vmap(forecast_window)(windows, jax.random.split(key, len(origins)))
        loss = point_loss(paths, target, recipe.loss, recipe.horizon_decay)
        if first.spread is None:
            return loss, Losses(loss, None)
        spread = spread_loss(first, jax.tree.map(lambda x: x[..., : task.horizon], target))
        return loss + spread, Losses(loss, spread)

    def step(carry: tuple[Any, Any], inputs: tuple[Array, Array, Array]) -> tuple[Any, Losses]:
        params, optimizer_state = carry
        origins, rate, key = inputs
        gradients, losses = jax.grad(loss_of, has_aux=True)(params, origins, key)
        updates, optimizer_state = optimizer.update(gradients, optimizer_state, params)
        params = optax.apply_updates(params, optax.tree.scale(rate, updates))
        return (params, optimizer_state), losses

    keys = jax.random.split(jax.random.key(seed), len(batches))
    carry = (state.variables["params"], state.optimizer_state)
    (params, optimizer_state), losses = jax.lax.scan(step, carry, (batches, rates, keys))
    state = TrainState({**state.variables, "params": params}, optimizer_state)
    return state, jax.tree.map(jnp.mean, losses)
