"""What every model must do."""

import functools

import jax
import numpy as np
import pytest
from samples import same_weights

from jaxcast import models, settings
from jaxcast.data import Track, make_windows
from jaxcast.evaluation.predict import predict
from jaxcast.training import Recipe
from jaxcast.training.checkpoint import load_checkpoint, save_checkpoint
from jaxcast.training.loop import train
from jaxcast.training.step import initial_state, scan_steps
from jaxcast.types import Task

pytestmark = pytest.mark.usefixtures("float32")

TASK = Task(lookback=21, horizon=7, period=6, channels=3)
SMALL = [
    models.Paloma(width=16, dropout=0.1),
    models.Fern(width=16, rounds=2, patch=4, reflections=2, components=4),
    models.Fern.published(width=16, rounds=1, source_rounds=1, patch=5, reflections=1),
    models.Analogues(span=1, neighbours=66),
    models.CycleNet(width=16),
    models.CycleNet(width=None),
    models.DLinear(span=5),
    models.EchoState(units=32, leak=1.0, radius=0.3, ridge=1e-4),
    models.FilterNet(width=16),
    models.GTR(width=16, span=5, dropout=0.1),
    models.ITransformer(width=16, heads=2, layers=1, feed_forward=16),
    models.Linear(),
    models.NVAR(degree=1, states=2, ridge=1e-4),
    models.PatchTST(patch=8, stride=4, layers=1, feed_forward=16, dropout=0.1),
    models.PolynomialFlow(degree=1),
    models.SeasonalNaive(),
    models.TimeMixer(width=4, feed_forward=8, blocks=1, halvings=1, span=5),
    models.PalomaPlugin(models.DLinear(span=5), width=8),
    models.Differenced(models.Linear(), period=6),
    models.WithCovariates(models.DLinear(span=5), width=8),
]


def windows_of(values):
    covariates = np.cos(np.arange(values.shape[1]))[:, None]
    return make_windows([Track(values, covariates=covariates)], TASK, TASK.horizon)


def test_every_model_is_under_contract():
    assert {type(model) for model in SMALL} == set(models.MODEL_CLASSES)


@pytest.mark.parametrize("model", SMALL, ids=lambda model: type(model).__name__)
def test_contract(model, tmp_path):
    signal = np.sin(2 * np.pi * np.arange(400) / 6 + np.arange(3)[:, None])
    signal[0, 0] = np.nan  # So that all windows here have masks, and share one compilation.
    windows = windows_of(signal)
    # Fern's deep networks need more and smaller steps.
    epochs, rate = (60, 5e-3) if getattr(model, "deep", False) else (12, 2e-2)
    recipe = Recipe(max_epochs=epochs, batch_size=16, learning_rate=rate)

    # It learns a simple signal, under jit and at odd lengths.
    variables = train(model, recipe, windows, seed=0).best
    forecast = predict(model, variables, windows)
    assert forecast.shape == (len(windows), 3, 7)
    assert np.mean((forecast - windows.truth(7)) ** 2) < 0.05

    # Channels are independent exactly where that is claimed.
    changed = signal * np.array([[1], [1], [0.5]]) + np.array([[0], [0], [0.3]]) * np.cos(
        np.arange(400)
    )
    others = predict(model, variables, windows_of(changed))[:, :2]
    assert np.array_equal(others, forecast[:, :2]) != model.mixes_channels

    # Flat and gappy windows give finite gradients: training raises on any that is not.
    awkward = signal.copy()
    awkward[:, 100:200], awkward[1, 250:330], awkward[2] = 0.0, np.nan, 7.5
    weights = train(model, recipe, windows_of(awkward), seed=0).best
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(weights))

    # Its training lowers for accelerators, with no call back to the host.
    state = initial_state(model, recipe, windows, 0)
    epoch = jax.jit(functools.partial(scan_steps, model, recipe, TASK))
    batches = (windows.origins[:8].reshape(2, 4), np.ones(2, np.float32), 0)
    lowered = jax.export.export(epoch, platforms=["cuda", "tpu"])(state, windows.tape, *batches)
    assert "callback" not in lowered.mlir_module()

    save_checkpoint(tmp_path, variables, {"model": settings.encode(model)})
    arrays, metadata = load_checkpoint(tmp_path)
    assert settings.decode(metadata["model"], models.MODEL_CLASSES) == model
    assert same_weights({"params": {}, "fitted": {}, **arrays}, variables)
