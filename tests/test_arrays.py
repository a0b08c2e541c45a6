"""Models as plain Flax modules, and arrays as an experiment's data."""

from dataclasses import replace

import flax.linen as nn
import jax
import numpy as np
import pytest
from samples import TINY

from jaxcast import JaxcastError
from jaxcast.data import Arrays, Track, make_windows
from jaxcast.evaluation.predict import predict
from jaxcast.experiment import Grid, Run, Sweep, run_experiment
from jaxcast.models import Batched, Fern, Linear, Paloma
from jaxcast.types import Task

pytestmark = pytest.mark.usefixtures("float32")

SERIES = np.random.default_rng(0).normal(size=(400, 3)).cumsum(axis=0) / 10
STARTS = np.arange(0, 320, 5)
PAST, FUTURE = np.split(np.float32([SERIES[start : start + 20] for start in STARTS]), [16], axis=1)


@pytest.mark.parametrize("model", [Paloma(8, zero_head=False), Fern(8, 1, components=4)])
def test_arrays_give_the_engines_forecasts(model):
    network = Batched(model, horizon=4, period=6)
    variables = jax.jit(lambda key: network.init(key, PAST, future=FUTURE))(jax.random.key(0))
    windows = make_windows([Track(SERIES.T)], Task(16, 4, 6, 3), 4, [STARTS + 16])
    expected = predict(model, {name: tree["model"] for name, tree in variables.items()}, windows)
    forecast = jax.jit(network.apply)(variables, PAST, clock=STARTS)
    np.testing.assert_allclose(forecast, expected.swapaxes(1, 2), atol=1e-5)


def test_dropout_follows_flaxs_stream_and_differs_between_windows():
    network, twins = Batched(Paloma(8, zero_head=False), horizon=4), PAST[[0, 0]]
    variables = jax.jit(network.init)(jax.random.key(0), twins)
    noisy = jax.jit(lambda key: network.apply(variables, twins, train=True, rngs={"dropout": key}))
    one, other = noisy(jax.random.key(1)), noisy(jax.random.key(2))
    assert not np.allclose(one[0], one[1])
    assert not np.allclose(one, other)


def test_a_model_solves_inside_a_module_of_ones_own():
    class Own(nn.Module):
        @nn.compact
        def __call__(self, past, future=None):
            return Batched(Linear(), horizon=4)(past, future=future)

    forecast = jax.jit(lambda: Own().apply(Own().init(jax.random.key(0), PAST, FUTURE), PAST))()
    assert np.mean((forecast - FUTURE) ** 2) < np.mean((PAST.mean(1, keepdims=True) - FUTURE) ** 2)


def test_mistakes_with_arrays_are_named():
    network, key = Batched(Linear(), horizon=4), jax.random.key(0)
    with pytest.raises(JaxcastError, match=r"\(batch, time, channel\)"):
        network.init(key, PAST[0])
    with pytest.raises(JaxcastError, match="real training windows"):
        network.init(key, PAST)
    with pytest.raises(JaxcastError, match="outside jit"):
        jax.jit(network.init)(key, PAST, future=FUTURE)
    for values in (np.zeros((2, 3, 4)), [np.inf] * 400, ["a"]):
        with pytest.raises(JaxcastError, match="Arrays needs"):
            Arrays(values).load()
    with pytest.raises(JaxcastError, match=r"Arrays\(values\)"):
        TINY.override({"data": SERIES})
    with pytest.raises(JaxcastError, match="would share one place in the table"):
        Sweep([Grid("x", TINY, {"data": [Arrays(SERIES), Arrays(-SERIES)]})]).cells()


def test_masked_values_are_gaps():
    values = Arrays(np.ma.masked_less(SERIES, 0)).load().splits["test"][0].values
    np.testing.assert_array_equal(np.isnan(values.T), SERIES < 0)


def test_a_run_on_arrays_opens_without_them_and_refuses_others(tmp_path):
    experiment = replace(TINY, model=Linear(), data=Arrays(SERIES))
    metrics = run_experiment(experiment, tmp_path)
    run = Run.load(tmp_path)
    assert run.problem.experiment == experiment
    np.testing.assert_array_equal(run.problem.dataset.splits["train"][0].values, SERIES[:280].T)
    assert run.evaluate()["test"] == pytest.approx(metrics["test"])
    assert run_experiment(replace(experiment, data=Arrays(SERIES.tolist())), tmp_path) == metrics
    with pytest.raises(JaxcastError, match="other settings"):
        run_experiment(replace(experiment, data=Arrays(SERIES + 1e-9)), tmp_path)
