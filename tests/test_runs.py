import json
import shutil
import signal
import subprocess
import sys
from dataclasses import asdict, dataclass, replace

import flax.linen as nn
import jax
import numpy as np
import pytest
from samples import ROOT, TINY, meter, same_weights, write_config

from jaxcast import JaxcastError, storage
from jaxcast.data import Dataset, File, Seasonal, Simulation, Track
from jaxcast.data.dataset import split_in_time
from jaxcast.evaluation.predict import predict
from jaxcast.experiment import Experiment, Run, load_config, run_experiment
from jaxcast.models import NVAR, ChannelModel, DLinear, Linear
from jaxcast.training import Recipe
from jaxcast.training.checkpoint import load_checkpoint, save_checkpoint
from jaxcast.training.loop import Epoch
from jaxcast.training.recipe import learning_rates


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    run_experiment(TINY, folder)
    return folder


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_scores_equal_numpys_whatever_the_batch_size(finished):
    run, stored = Run.load(finished), json.loads((finished / "metrics.json").read_text())
    windows = run.problem.windows("test")
    forecast, truth = predict(run.problem.model, run.variables, windows), windows.truth(24)
    exceeded = np.abs(forecast - truth) > 1
    expected = {
        "mse": np.mean((forecast - truth) ** 2),
        "mae": np.mean(np.abs(forecast - truth)),
        "swd": np.mean((np.sort(forecast) - np.sort(truth)) ** 2),
        "ept": np.where(exceeded.any(-1), exceeded.argmax(-1), 24).mean(),
        "never_failed": 1 - exceeded.any(-1).mean(),
        "windows": 240 - 24 + 1,
    }
    assert stored["test"] == pytest.approx(expected, rel=1e-5)
    assert run.evaluate(batch_size=7)["test"] == pytest.approx(expected, rel=1e-5)
    assert stored["test"]["mse"] < stored["seasonal_naive"]["mse"]
    by = run.folder.read("breakdown")["test"]
    np.testing.assert_allclose(
        by["by_step"]["mae"], np.abs(forecast - truth).mean((0, 1)), rtol=1e-5
    )
    np.testing.assert_allclose(
        by["by_channel"]["mae"], np.abs(forecast - truth).mean((0, 2)), rtol=1e-5
    )


@dataclass(frozen=True)
class OtherTestRows(Seasonal):
    def load(self):
        dataset = super().load()
        test = dataset.splits["test"][0]
        test.values[:, test.context :] *= -3  # In place, in the array that every split is cut from.
        return dataset


def test_changing_test_rows_changes_no_weight(finished, tmp_path):
    experiment = replace(TINY, data=OtherTestRows(steps=1200, channels=2))
    metrics = run_experiment(experiment, tmp_path)
    assert same_weights(Run.load(tmp_path, experiment).variables, Run.load(finished).variables)
    assert metrics["test"]["mse"] > 2 * Run.load(finished).folder.read("metrics")["test"]["mse"]


def test_a_killed_run_resumes_to_the_same_weights(finished, tmp_path, command):
    script = f"""
import os, signal
from samples import TINY
from jaxcast.experiment import run
run.SAVE_EVERY_SECONDS = 0
kill = lambda progress: len(progress.history) == 2 and os.kill(os.getpid(), signal.SIGKILL)
run.run_experiment(TINY, {str(tmp_path / "run")!r}, kill)
"""
    killed = subprocess.run([sys.executable, "-c", script], cwd=ROOT / "tests", timeout=200)
    assert killed.returncode == -signal.SIGKILL
    code, _, messages = command(
        "train", "--config", write_config(tmp_path), "--out", tmp_path / "run"
    )
    assert code == 0
    assert "after epoch 2" in messages
    assert same_weights(Run.load(tmp_path / "run").variables, Run.load(finished).variables)


def test_patience_stops_training_and_the_best_epoch_is_kept(tmp_path, monkeypatch):
    scores, seen = iter([3.0, 1.0, 2.0, 2.0, 0.0]), []
    monkeypatch.setattr("jaxcast.experiment.run.validation_score", lambda *_: next(scores))
    experiment = TINY.override({"train.max_epochs": 9, "train.patience": 2})
    metrics = run_experiment(experiment, tmp_path, lambda p: seen.append(p.state.variables))
    assert (len(seen), metrics["best_epoch"]) == (4, 2)
    assert same_weights(Run.load(tmp_path).variables, seen[1])


def test_the_log_names_its_figures():
    assert Epoch(0.5, 0.25, 2.0).describe(Recipe(horizon_decay=0.5, criterion="mse")) == (
        "training weighted l1 0.5, validation mse 0.25, 2.0 s"
    )
    assert Epoch(0.5, None, 2.0, spread_loss=-5.0).describe(Recipe(loss="huber")) == (
        "training huber 0.5, spread's negative log-likelihood -5, validation huber diverged, 2.0 s"
    )


def test_the_published_schedule():
    rates = [learning_rates(Recipe(learning_rate=1, schedule="stepped"), n, 1)[0] for n in range(6)]
    assert rates == pytest.approx([0.04, 1, 1, 1, 0.8, 0.64])


def test_divergence_ends_the_run_and_keeps_good_weights(tmp_path, refused):
    words = ("--config", write_config(tmp_path), "--out", tmp_path / "run")
    assert "stopped being finite" in refused("train", *words, "--train.learning-rate", "1e30")
    assert all(np.isfinite(x).all() for x in jax.tree.leaves(Run.load(tmp_path / "run").variables))


def test_a_diverged_rollout_has_no_score_and_generated_data_is_kept(tmp_path, monkeypatch):
    data = Simulation(steps=4000)
    experiment = Experiment(DLinear(), data, Recipe(1, learning_rate=1e-9), 32, 48, rollout=4)
    monkeypatch.setattr("jaxcast.layers.dense.fan_in_uniform", lambda *_: jax.nn.initializers.ones)
    scores = run_experiment(experiment, tmp_path)["test"]
    assert (scores["mse"], scores["mae"], scores["swd"]) == (None, None, None)
    assert scores["diverged"] > 0.5
    checksum = data.load().checksum()
    monkeypatch.setattr(Simulation, "load", None)
    assert Run.load(tmp_path).problem.dataset.checksum() == checksum


@dataclass(frozen=True)
class Ragged:
    def load(self):
        random = np.random.default_rng(0)
        tracks = [
            Track(random.normal(size=(1, 900 - start)), start, number, random.normal(size=(950, 2)))
            for number, start in enumerate([0, 70])
        ]
        return Dataset(("a", "b"), 24, split_in_time(tracks, [600, 750, 900]))


@pytest.mark.parametrize("source", [TINY.data, Ragged()])
def test_a_run_opens_without_generating_its_data_again(source, tmp_path, monkeypatch):
    experiment, expected = replace(TINY, model=Linear(), data=source), source.load()
    run_experiment(experiment, tmp_path)
    monkeypatch.setattr(type(source), "load", None)
    stored = Run.load(tmp_path, experiment).problem.dataset
    np.testing.assert_equal(asdict(stored), asdict(expected))


def test_a_file_with_covariates_and_unequal_series_is_an_experiments_data(tmp_path):
    long = meter().melt("time", var_name="site").iloc[:-30].assign(price=lambda x: x.index % 5)
    long.to_csv(tmp_path / "own.csv", index=False)
    experiment = replace(TINY, data=File(str(tmp_path / "own.csv"), known=("price",)))
    metrics = run_experiment(experiment, tmp_path / "run")
    assert metrics["test"]["mse"] < 0.3
    assert Run.load(tmp_path / "run").problem.task.period == 24
    with pytest.raises(JaxcastError, match="mixes channels"):
        run_experiment(replace(experiment, model=NVAR()), tmp_path / "other")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--train.max-epoch", 2], "did you mean 'train.max_epochs'"),
        (["--horizon", "soon"], "horizon cannot be 'soon'"),
        (["--model.dropout", 1.5], "model.dropout"),
        (["--train.loss", "l3"], "choose from: l1"),
        (["--data", "etth9"], "unknown data set"),
        (["--horizon", 200], "validation split, which has 120 rows"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(refused, tmp_path, words, message):
    out = tmp_path / "run"
    assert message in refused("train", "--config", write_config(tmp_path), "--out", out, *words)
    assert not out.exists()


def test_other_contents_of_a_folder_are_left_alone(finished, refused, tmp_path):
    config, foreign = write_config(tmp_path), tmp_path / "foreign"
    foreign.mkdir()
    (foreign / "config.json").write_text("{}")
    before = snapshot(finished) | snapshot(foreign)
    assert "seed is 0, not 1" in refused(
        "train", "--config", config, "--out", finished, "--seed", 1
    )
    assert "not a jaxcast run" in refused("train", "--config", config, "--out", foreign)
    assert "not a jaxcast run" in refused("evaluate", foreign)
    assert snapshot(finished) | snapshot(foreign) == before
    with storage.claim_folder(finished, "config.json", "run"):
        assert "another jaxcast command" in refused("train", "--config", config, "--out", finished)


def test_a_damaged_checkpoint_is_refused(finished, refused, tmp_path):
    copy = shutil.copytree(finished, tmp_path / "run")
    largest = max(snapshot(copy / "checkpoint"), key=lambda path: path.stat().st_size)
    content = largest.read_bytes()
    largest.write_bytes(content[:500] + bytes(len(content) - 500))
    assert "damaged" in refused("evaluate", copy)
    assert "damaged" in refused("train", "--config", write_config(tmp_path), "--out", copy)


def test_a_failed_save_keeps_the_previous_checkpoint(tmp_path):
    """A limit on file size stands in for a full disk."""
    save_checkpoint(tmp_path, {"x": np.arange(3)}, {"save": 1})
    script = f"""
import resource, pathlib, numpy
from jaxcast import JaxcastError
from jaxcast.training.checkpoint import save_checkpoint
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
try:
    save_checkpoint(pathlib.Path({str(tmp_path)!r}), {{"x": numpy.random.rand(100_000)}}, {{}})
except JaxcastError as error:
    print(error)
"""
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=200
    )
    assert "could not save" in result.stdout
    assert load_checkpoint(tmp_path)[1] == {"save": 1}


@pytest.mark.parametrize("path", sorted(ROOT.glob("experiments/*.py")), ids=lambda path: path.stem)
def test_experiments_load_and_pass_their_checks(path):
    experiment = load_config(path)
    assert experiment.override({}) == experiment


def test_help_does_not_import_jax_and_importing_changes_no_setting():
    script = """
import sys
from jaxcast.cli import main, parser
parser.make_parser()
assert "jax" not in sys.modules
import jax
before = dict(jax.config.values)
import jaxcast.diagnostics.report
assert all(jax.config.values[name] == value for name, value in before.items())
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=200).returncode == 0


def test_an_outside_model_may_use_flaxs_dropout_and_must_return_the_horizon(tmp_path):
    class Outside(ChannelModel):
        steps: int

        @nn.compact
        def forecast_channel(self, window, train):
            return nn.Dense(self.steps)(nn.Dropout(0.1)(window.values, deterministic=not train))

    metrics = run_experiment(replace(TINY, model=Outside(24)), tmp_path / "right")
    assert metrics["test"]["mse"] < metrics["seasonal_naive"]["mse"]
    with pytest.raises(JaxcastError, match=r"returned shape \(2, 5\)"):
        run_experiment(replace(TINY, model=Outside(5)), tmp_path / "wrong")


def test_the_units_of_a_series_that_begins_after_training_do_not_matter(tmp_path):
    scores = []
    for factor in (1, 1000):
        table = meter().assign(pond=lambda x, factor=factor: factor * x["pond"][520:])
        table.to_csv(file := tmp_path / f"{factor}.csv", index=False)
        experiment = replace(TINY, model=Linear(), data=File(str(file)))
        scores.append(run_experiment(experiment, tmp_path / str(factor))["test"]["mse"])
    assert scores[0] == pytest.approx(scores[1], rel=1e-3)


def test_advice_on_a_file_names_the_flags_that_train_has(tmp_path):
    meter().astype(str).replace("100.13", "offline").to_csv(tmp_path / "own.csv", index=False)
    with pytest.raises(JaxcastError, match=r"--data\.missing"):
        File(str(tmp_path / "own.csv")).load()
