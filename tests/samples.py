"""Small generated inputs that several test files use."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from jaxcast.data import Seasonal
from jaxcast.experiment import Experiment
from jaxcast.models import Paloma
from jaxcast.training import Recipe
from jaxcast.types import Window

ROOT = Path(__file__).parent.parent

TINY = Experiment(
    model=Paloma(width=16, dropout=0.1),
    data=Seasonal(steps=1200, channels=2),
    lookback=48,
    horizon=24,
    train=Recipe(max_epochs=3, batch_size=32, learning_rate=1e-2),
)


def write_config(folder, body="experiment = TINY"):
    path = folder / "config.py"
    head = f"import sys\nsys.path.append({str(ROOT / 'tests')!r})\nfrom samples import TINY\n"
    path.write_text(f"{head}from jaxcast.experiment import Grid, Sweep\n{body}\n")
    return path


def random_window(task, seed=0, clock=5):
    values = np.random.default_rng(seed).normal(size=(task.channels, task.lookback))
    return Window(
        jnp.asarray(values, jnp.float32),
        jnp.ones(values.shape, bool),
        jnp.arange(task.channels),
        jnp.asarray(clock),
        jnp.zeros((task.lookback + task.horizon, 0)),
        task,
    )


def random_variables(model, window, size=0.3):
    """Every weight is random, so that none hides behind a start at zero."""
    shapes = jax.eval_shape(lambda: model.init(jax.random.key(0), window))
    random = np.random.default_rng(1)
    params = jax.tree.map(lambda x: jnp.float32(random.normal(0, size, x.shape)), shapes["params"])
    return {"params": params}


def in_float64(params):
    return jax.tree.map(lambda x: np.asarray(x, float), params)


def dense(layer, inputs):
    return inputs @ layer["kernel"] + layer.get("bias", 0)


def gelu(x):
    return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def same_weights(one, other):
    return jax.tree.all(jax.tree.map(np.array_equal, one, other))


def peak(times, hour):
    return np.exp(-(((np.asarray(times.hour) - hour + 12) % 24 - 12) ** 2) / 2)


def meter(rows=700, start="2024-01-03 05:00", tz=None):
    """Hourly readings: mill peaks at 18:00 and pond at 07:00, by the wall clock."""
    times = pd.date_range(start, periods=rows, freq="h", tz=tz)
    noise = np.random.default_rng(0).normal(size=(2, rows))
    mill, pond = 100 + 80 * peak(times, 18) + noise[0], 20 + 15 * peak(times, 7) + 0.2 * noise[1]
    return pd.DataFrame({"time": times, "mill": mill.round(2), "pond": pond.round(2)})
