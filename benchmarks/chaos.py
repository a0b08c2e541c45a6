"""The default Forecaster on chaotic data. Usage: python chaos.py suite|ceiling|attractor

suite      eight systems from the folder `suite/chaos` beside $JAXCAST_DATA, beside the baselines
ceiling    named systems, beside their true equations from a filtered start
attractor  how far 100 Lyapunov times of one path lie from the truth's distribution
"""

import itertools
import json
import os
import sys
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from jaxcast import Forecaster, metrics
from jaxcast.chaos.predictability import valid_steps
from jaxcast.data import Track, make_windows
from jaxcast.dynamics import SYSTEMS, simulate
from jaxcast.evaluation.predict import predict
from jaxcast.models import Analogues, EchoState
from jaxcast.training import Recipe
from jaxcast.training.loop import train
from jaxcast.types import Task

FOLDER = Path(os.environ.get("JAXCAST_DATA", "data"), "..", "suite", "chaos")
ROWS, HORIZON, NOISE = 8_000, 320, 0.02
BASELINES = {
    "analogues": [Analogues(*sizes) for sizes in itertools.product((8, 16, 32), (1, 3))],
    "echo state": [
        EchoState(leak=leak, input_scale=scale, ridge=ridge)
        for leak, scale, ridge in itertools.product((0.3, 0.7), (0.3, 1.0), (1e-9, 1e-7, 1e-5))
    ],
}


def show(*cells: object) -> None:
    print("|", " | ".join(f"{c:.2f}" if isinstance(c, float) else str(c) for c in cells), "|")
    sys.stdout.flush()


def mean_valid_steps(errors: np.ndarray) -> float:
    """For errors in deviations, shaped (window, channel, step). A diverged step has failed."""
    return float(np.mean([valid_steps(window) for window in np.nan_to_num(errors, nan=9)]))


def by_window(values: np.ndarray) -> np.ndarray:
    """From (channel, step) to back-to-back horizons."""
    return values.reshape(len(values), -1, HORIZON).swapaxes(0, 1)


def as_table(values: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(values.T).add_prefix("x").assign(ds=np.arange(values.shape[1]))


def ours(noisy: np.ndarray, clean: np.ndarray) -> tuple[float, float, float]:
    """The valid steps after `ROWS`, the 80% interval's coverage, and the seconds from cold."""
    jax.clear_caches()
    started, windows = time.perf_counter(), (noisy.shape[1] - ROWS) // HORIZON
    rows = Forecaster(HORIZON).cross_validation(as_table(noisy), windows, level=[80])
    seconds = time.perf_counter() - started
    errors = rows["jaxcast"].to_numpy().reshape(len(clean), -1) - clean[:, ROWS:]
    coverage = rows["y"].between(rows["jaxcast-lo-80"], rows["jaxcast-hi-80"]).mean()
    return mean_valid_steps(by_window(errors / clean.std(axis=1)[:, None])), coverage, seconds


def baseline(models: list, noisy: np.ndarray, clean: np.ndarray) -> float:
    """The valid steps of the model that is best on the last fifth of the training rows."""
    mean, deviation = noisy[:, :ROWS].mean(axis=1)[:, None], noisy[:, :ROWS].std(axis=1)[:, None]
    noisy, clean = (noisy - mean) / deviation, (clean - mean) / deviation
    task = Task(lookback=128, horizon=HORIZON, channels=len(noisy))

    def valid(model: object, border: int, origins: np.ndarray, truth: np.ndarray) -> float:
        training = make_windows([Track(noisy[:, :border])], task, HORIZON)
        windows = make_windows([Track(noisy)], task, HORIZON, [origins])
        forecasts = predict(model, train(model, Recipe(), training, 0).best, windows)
        truths = truth[:, origins[:, None] + np.arange(HORIZON)].swapaxes(0, 1)
        return mean_valid_steps(forecasts - truths)

    border = ROWS * 4 // 5
    held_out = np.arange(border, ROWS - HORIZON, 40)
    best = max(models, key=lambda model: valid(model, border, held_out, noisy))
    return valid(best, ROWS, np.arange(ROWS, noisy.shape[1], HORIZON), clean)


def suite() -> None:
    peers = pd.read_csv(FOLDER / "peers.csv", index_col=["task", "method"])["valid_time"]
    show("system", "channels", "jaxcast", *BASELINES, "the suite's", "80% covers", "seconds")
    times = []
    for name, task in json.loads((FOLDER / "tasks.json").read_text()).items():
        table = pd.read_parquet(FOLDER / f"{name}.parquet").pivot(index="ds", columns="unique_id")
        noisy, clean = table["y"].to_numpy().T, table["clean"].to_numpy().T
        steps, coverage, seconds = ours(noisy, clean)
        rivals = [baseline(models, noisy, clean) for models in BASELINES.values()]
        times.append(
            [*np.array([steps, *rivals]) / task["lyapunov_steps"], peers[name, "reservoir"]]
        )
        show(name, len(noisy), *times[-1], f"{coverage:.0%}", round(seconds))
    show("geometric mean", "", *np.exp(np.log(times).mean(axis=0)), "", "")


def record(name: str, steps: int) -> tuple[np.ndarray, np.ndarray, float]:
    """Noisy and clean values as (channel, step), and the steps in a Lyapunov time."""
    system = SYSTEMS[name]
    noisy, clean = (simulate(name, steps, noise=noise).values.T for noise in (NOISE, 0))
    return noisy, clean, 1 / (system.lyapunov_exponent * system.step_size * system.every)


@jax.enable_x64(True)
def true_forecasts(name: str, noisy: np.ndarray, clean: np.ndarray, seen: int) -> np.ndarray:
    """By the equations, from an extended Kalman filter's state, given the first `seen` channels."""
    system, noise = SYSTEMS[name], np.diag(np.square(NOISE * clean[:seen].std(axis=1)))
    flow, identity = system.flow(system.step_size), np.eye(len(clean))

    def advance(state: jax.Array) -> jax.Array:
        for _ in range(system.every):
            state = flow.step(state, 0.0, system.parameters, system.step_size)
        return state

    def assimilate(belief: tuple, reading: jax.Array) -> tuple:
        state, covariance = belief
        gain = covariance[:, :seen] @ jnp.linalg.inv(covariance[:seen, :seen] + noise)
        state, covariance = (
            state + gain @ (reading - state[:seen]),
            covariance - gain @ covariance[:seen],
        )
        jacobian, state = jax.jacfwd(advance)(state), advance(state)
        return (state, jacobian @ covariance @ jacobian.T + 1e-8 * identity), state

    states = jax.lax.scan(assimilate, (clean[:, 0], 1e-4 * identity), noisy[:seen].T)[1]
    roll_out = jax.vmap(
        lambda x: jax.lax.scan(lambda x, _: (advance(x), x), x, length=HORIZON)[1].T
    )
    return np.asarray(roll_out(states[ROWS - 1 : -1 : HORIZON]))[:, :seen]


def ceiling() -> None:
    show("system", "channels", "jaxcast", "true equations", "share")
    for name, seen in (("sprott_b", 3), ("chen", 1), ("thomas", 3)):
        noisy, clean, lyapunov_steps = record(name, ROWS + 60 * HORIZON)
        errors = true_forecasts(name, noisy, clean, seen) - by_window(clean[:seen, ROWS:])
        best = mean_valid_steps(errors / clean[:seen].std(axis=1)[:, None])
        steps = ours(noisy[:seen], clean[:seen])[0]
        show(name, seen, steps / lyapunov_steps, best / lyapunov_steps, f"{steps / best:.0%}")


def attractor() -> None:
    def distance(one: np.ndarray, other: np.ndarray) -> float:
        return float(metrics.sliced_wasserstein(one, other, jax.random.key(0)).mean()) ** 0.5

    show("system", "steps", "paths", "other stretches of the truth", "the mean", "exponent", "true")
    for name in ("sprott_b", "burke_shaw", "duffing"):
        steps, count = round(100 * record(name, 2)[2]), 4
        noisy, clean, lyapunov_steps = record(name, ROWS + (count + 1) * steps)
        model = Forecaster(steps, model="fern").fit(as_table(noisy[:, :ROWS]))
        paths = model.sample(count)["jaxcast"].to_numpy().reshape(count, len(clean), steps)
        truth, *others = np.split(noisy[:, ROWS:], count + 1, axis=1)
        mean, deviation = clean.mean(axis=1)[:, None], clean.std(axis=1)[:, None]
        rivals = [paths, others, [np.broadcast_to(mean, truth.shape)]]
        distances = [
            np.mean([distance(one / deviation, truth / deviation) for one in rival])
            for rival in rivals
        ]
        exponents = (f"{x:.4f}" for x in (model.predictability.exponent, 1 / lyapunov_steps))
        show(name, steps, *(f"{x:.3f}" for x in distances), *exponents)


if __name__ == "__main__":
    {"suite": suite, "ceiling": ceiling, "attractor": attractor}[sys.argv[1]]()
