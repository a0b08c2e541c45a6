from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from samples import ROOT, TINY, meter, same_weights, write_config

from jaxcast import JaxcastError
from jaxcast.data import File
from jaxcast.experiment import Grid, Run, Sweep, load_config, run_experiment, run_sweep
from jaxcast.models import Linear
from jaxcast.training.recipe import make_optimizer

RATES = [1e-5, 1e-2, 1e30]


def test_a_sweep_selects_survives_failures_and_skips_finished_runs(tmp_path, monkeypatch):
    axes = {"train.learning_rate": RATES, "seed": [0, 1]}
    sweep = Sweep(
        [
            Grid("a_b & c", TINY, axes, select=["train.learning_rate"], published="1 / 2"),
            Grid("mean", TINY, {"seed": [0, 1]}, average_seeds=True),
            Grid("absent", TINY, {"data": ["traffic"]}),
        ]
    )
    results = run_sweep(sweep, tmp_path, offline=True)
    assert results["status"].tolist()[:6] == ["finished"] * 4 + ["failed"] * 2
    chosen = results[results["selected"]].set_index("row")
    assert set(chosen.loc["a_b & c", "train.learning_rate"]) == {"0.01"}
    assert chosen.loc["absent", "status"] == "not run"
    scores = chosen.loc["a_b & c", "test_mse"]
    assert chosen.loc["mean", "test_mse"] < scores.mean()  # By Jensen's inequality.
    assert f"{scores.mean():.3f} ±{np.std(scores, ddof=1):.3f}" in (
        tmp_path / "table.md"
    ).read_text("utf-8")
    assert r"a\_b \& c" in (tmp_path / "table.tex").read_text()

    again = []
    monkeypatch.setattr(
        "jaxcast.experiment.sweep.run_experiment",
        lambda experiment, *rest: again.append(experiment) or run_experiment(experiment, *rest),
    )
    pd.testing.assert_frame_equal(run_sweep(sweep, tmp_path, offline=True), results)
    assert {experiment.train.learning_rate for experiment in again} == {1e30}


def test_seeds_share_a_compilation_and_rollouts_share_a_training(tmp_path, monkeypatch):
    traces, optimizer = [], make_optimizer
    base = TINY.override({"rollout": 24, "model.width": 10})
    monkeypatch.setattr(
        "jaxcast.training.step.make_optimizer", lambda r: traces.append(r) or optimizer(r)
    )
    results = run_sweep(
        Sweep([Grid("x", base, {"horizon": [24, 60], "seed": [0, 1]})]), tmp_path / "s"
    )
    assert len(traces) == 2  # One initialisation and one epoch.
    run_experiment(base.override({"horizon": 60, "seed": 1}), tmp_path / "alone")
    swept = Run.load(tmp_path / "s" / "runs" / results["run"].iloc[-1])
    assert same_weights(swept.variables, Run.load(tmp_path / "alone").variables)


def test_seeds_trained_together_score_as_they_do_alone(tmp_path, caplog):
    caplog.set_level("INFO", "jaxcast")
    sweep = Sweep([Grid("x", TINY, {"seed": [0, 1]})])
    together = run_sweep(sweep, tmp_path / "together", seeds_together=True)
    assert caplog.text.count("after epoch 3") == 2
    alone = run_sweep(sweep, tmp_path / "alone")
    np.testing.assert_allclose(together["test_mse"], alone["test_mse"], rtol=1e-3)


@pytest.mark.parametrize(
    ("axes", "message"),
    [
        ('{"model.widht": [8]}', "did you mean 'model.width'"),
        ('{"model": ["dlinear", "patchtst"], "lookback": [8]}', "longer than the lookback"),
        ('{"seed": 3}', "needs a list"),
    ],
)
def test_a_bad_grid_is_refused_before_the_first_run(refused, tmp_path, axes, message):
    config = write_config(tmp_path, f"sweep = Sweep([Grid('x', TINY, {axes})])")
    assert message in refused("sweep", "--config", config, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/[!r]*.py")), ids=lambda path: path.stem)
def test_the_papers_grids_expand(path):
    assert len(load_config(path, Sweep).cells()) >= 4


def test_a_sweep_notices_that_its_file_was_edited(tmp_path):
    file = tmp_path / "own.csv"
    sweep = Sweep([Grid("x", replace(TINY, model=Linear(), data=File(str(file))))])
    meter().to_csv(file, index=False)
    expected = run_sweep(sweep, tmp_path / "out")
    meter().assign(pond=1.0).to_csv(file, index=False)
    with pytest.raises(JaxcastError, match="data has changed"):
        run_sweep(sweep, tmp_path / "out")
    file.unlink()
    pd.testing.assert_frame_equal(run_sweep(sweep, tmp_path / "out"), expected)
