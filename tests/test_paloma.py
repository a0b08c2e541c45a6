import jax
import numpy as np
import pytest
from samples import dense, gelu, in_float64, random_variables, random_window

from jaxcast.layers.dropout import Dropout
from jaxcast.models import DLinear, Paloma, PalomaPlugin
from jaxcast.types import Task

pytestmark = pytest.mark.usefixtures("float32")

TASK = Task(lookback=20, horizon=7, period=6, channels=3)


def paloma_in_numpy(params, x, channel, clock, model):
    """The paper's formulas for one channel, in float64."""

    def read(table):
        assert len(table["table"]) == (1 if model.shared_tables else TASK.channels)
        row = 0 if model.shared_tables else channel
        return table["table"][row, (clock + np.arange(len(x))) % TASK.period]

    mean, deviation = (x.mean(), np.sqrt(x.var(ddof=1) + 1e-5)) if model.normalize else (0, 1)
    x = (x - mean) / deviation
    modulation = params["modulation"]
    r = x - read(modulation["prototype"])
    z = 0 if model.rotation or model.scaling else dense(modulation["plain"], r)
    if model.rotation:
        p = modulation["rotation"]
        u, v = dense(p["u"], r), dense(p["v"], r)
        v = v - u * (v @ u) / (u @ u + 1e-6)
        theta = np.pi * np.tanh(dense(p["angle"], read(p["control"])))
        y = dense(p["mix"], np.cos(theta) * u + np.sin(theta) * v) + dense(p["skip"], r)
        z += (y - y.mean()) / np.sqrt(y.var() + 1e-5) * p["norm"]["scale"] + p["norm"]["bias"]
    if model.scaling:
        p = modulation["scaling"]
        a = read(p["control"])
        gate = 1 / (1 + np.exp(-dense(p["gate"], a)))
        z += dense(p["mix"], gate * dense(p["value"], r) + dense(p["shift"], a))
    hidden = gelu(dense(modulation["fuse"], z)) + dense(params["skip"], x)
    return dense(params["head"], hidden) * deviation + mean


@pytest.mark.parametrize(
    ("switches", "batch_rows"),
    [
        ({}, 1),
        ({}, 1000),  # Controls are then computed once for each phase, and looked up.
        ({"normalize": False, "shared_tables": True}, 1),
        ({"shared_tables": True}, 1000),
        ({"rotation": False}, 1),
        ({"scaling": False}, 1),
        ({"rotation": False, "scaling": False}, 1),
    ],
)
def test_forward_pass_equals_the_formulas(switches, batch_rows):
    model = Paloma(width=12, **switches)
    window = random_window(TASK, clock=41).replace(batch_rows=batch_rows)
    variables = random_variables(model, window)
    params = in_float64(variables["params"])
    rows = np.asarray(window.values, float)
    expected = [paloma_in_numpy(params, x, n, 41, model) for n, x in enumerate(rows)]
    np.testing.assert_allclose(jax.jit(model.apply)(variables, window).point, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("task", "width", "count"),
    [(Task(96, 720, 144, 21), 128, 251_072), (Task(96, 96, 24, 7), 256, 421_720)],
)
def test_parameter_count_is_the_published_one(task, width, count):
    variables = random_variables(Paloma(width=width), random_window(task))
    assert sum(x.size for x in jax.tree.leaves(variables)) == count


def test_plugin_starts_as_the_identity():
    window, model = random_window(TASK), PalomaPlugin(DLinear(), width=8)
    variables = jax.jit(model.init)(jax.random.key(0), window)
    bare = jax.jit(DLinear().apply)({"params": variables["params"]["backbone"]}, window)
    np.testing.assert_allclose(jax.jit(model.apply)(variables, window).point, bare.point, atol=1e-6)


def test_dropout_masks_have_the_rate_and_are_independent():
    def mask(key):
        return Dropout(0.3).apply({}, np.ones(256), True, rngs={"dropout": key})

    kept = np.asarray(jax.jit(jax.vmap(mask))(jax.random.split(jax.random.key(0), 4000)))
    assert kept.mean() == pytest.approx(1, abs=0.005)
    assert (kept == 0).mean() == pytest.approx(0.3, abs=0.003)
    assert np.abs(np.corrcoef(kept.T) - np.eye(256)).max() < 0.08
