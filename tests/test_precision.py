"""A CPU computes every precision in float32, so these read the programs that JAX lowers."""

import re
from dataclasses import replace
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from samples import TINY, meter

from jaxcast import Forecaster, JaxcastError, diagnostics, metrics, runtime
from jaxcast.evaluation.predict import predict
from jaxcast.experiment import Run, run_experiment
from jaxcast.experiment.export import export_model
from jaxcast.models import Fern
from jaxcast.training.loop import train

SMALL = TINY.override({"train.max_epochs": 1, "train.optimizer": "muon", "horizon": 8})
FERN = replace(SMALL, model=Fern(width=8, rounds=1, reflections=2, components=3, patch=4))
FLOAT32, BFLOAT16 = "precision = [HIGHEST, HIGHEST]", "lhs_precision_type = bf16"


def products_in(program):
    return re.findall(r"stablehlo\.(?:dot_general|convolution).*xf32>.*", program)


@pytest.fixture
def lowered(tmp_path):
    """Calls a function, and returns the matrix products of all the programs that it lowers."""

    def run(function):
        jax.clear_caches()
        jax.config.update("jax_dump_ir_to", str(tmp_path / "programs"))
        try:
            function()
        finally:
            jax.config.update("jax_dump_ir_to", "")
        return products_in("".join(x.read_text() for x in tmp_path.glob("programs/*.mlir")))

    return run


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    run_experiment(FERN, folder := tmp_path_factory.mktemp("run"))
    return Run.load(folder)


def every_forecaster_method(_):
    rows = meter(300)
    model = Forecaster(4, model="linear").fit(rows[:-8]).update(rows[-8:])
    return model.predict(), model.explain(), model.totals([]), model.backtest(rows[:-8])


def probe(run):
    return diagnostics.Probe.of_run(run).at_most(32)


ENTRY_POINTS = {
    "train": lambda run: train(run.problem.model, FERN.train, run.problem.windows("train"), 0),
    "predict": lambda run: predict(run.problem.model, run.variables, probe(run).windows),
    "Run.predict": lambda run: run.predict(np.ones((1, 2, 48))),
    "Run.evaluate": lambda run: run.evaluate(),
    "Probe.inspect": lambda run: probe(run).inspect(),
    "intervene": lambda run: diagnostics.intervene(probe(run), scale=2.0),
    "analyses": lambda run: (
        diagnostics.read_geometry(probe(run)),
        diagnostics.koopman_blocks(probe(run)),
        diagnostics.forecast_examples(run),
        diagnostics.regime_score(probe(run), run.problem.dataset.splits["test"][0]),
    ),
    "metrics": lambda _: (
        metrics.crps(np.ones((4, 3)), np.ones(3)),
        metrics.sliced_wasserstein(np.ones((2, 4)), np.ones((2, 4)), jax.random.key(0)),
    ),
    "Forecaster": every_forecaster_method,
}


@pytest.mark.parametrize("name", ENTRY_POINTS)
def test_every_product_is_in_float32(run, lowered, name):
    products = lowered(lambda: ENTRY_POINTS[name](run))
    assert products
    assert [product for product in products if FLOAT32 not in product] == []


def test_an_export_is_in_float32(run, tmp_path):
    export_model(run.problem, run.variables, file := tmp_path / "model")
    products = products_in(jax.export.deserialize(bytearray(file.read_bytes())).mlir_module())
    assert products
    assert all(FLOAT32 in product for product in products)


@pytest.mark.parametrize(("precision", "mark"), [("float32", FLOAT32), ("bfloat16", BFLOAT16)])
def test_a_run_has_and_records_its_own_precision(lowered, tmp_path, precision, mark):
    experiment = SMALL.override({"precision": precision})
    products = lowered(lambda: run_experiment(experiment, tmp_path / "run"))
    assert products
    assert [product for product in products if mark not in product] == []
    assert Run.load(tmp_path / "run").problem.experiment.precision == precision


def test_a_precision_that_the_caller_set_stands(run, lowered):
    with runtime.precision("tensorfloat32"):
        products = lowered(lambda: ENTRY_POINTS["predict"](run))
    assert products
    assert not any(FLOAT32 in product for product in products)


def test_bfloat16_is_refused_before_ampere(monkeypatch):
    client = SimpleNamespace(platform_version="cuda 12090")
    gpu = SimpleNamespace(platform="gpu", client=client, compute_capability="7.5", device_kind="T4")
    monkeypatch.setattr(jax, "devices", lambda: [gpu])
    with pytest.raises(JaxcastError, match=r"Ampere.*T4"), runtime.precision("bfloat16"):
        pass
