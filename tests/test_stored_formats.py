"""What a released jaxcast stored must open in every later one. Never regenerate the archives."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from samples import ROOT

from jaxcast import Forecaster, JaxcastError
from jaxcast.experiment import Run
from jaxcast.forecaster.backtest import Backtest


@pytest.fixture
def stored(tmp_path):
    for archive in ROOT.glob("tests/stored_format_*.zip"):
        shutil.unpack_archive(archive, tmp_path)
    return tmp_path


@pytest.mark.parametrize(("folder", "file"), [("forecaster", "forecast"), ("blend", "blend")])
def test_a_format_1_forecaster_gives_the_points_that_it_gave(stored, folder, file):
    expected = pd.read_csv(stored / f"{file}.csv")
    for _ in range(2):  # Also once it is saved in today's format.
        model = Forecaster.load(stored / folder)
        forecast = model.predict(level=[80])
        assert forecast["ds"].astype(str).tolist() == expected["ds"].tolist()
        np.testing.assert_allclose(forecast["jaxcast"], expected["jaxcast"], rtol=1e-4, atol=1e-4)
        now, then = ((x["jaxcast-hi-80"] - x["jaxcast-lo-80"]).mean() for x in (forecast, expected))
        assert 0.4 * then < now < 2.5 * then
        model.save(stored / folder)


@pytest.mark.parametrize("train", [False, True])
def test_a_format_1_forecaster_can_be_updated_and_saved(stored, train):
    model = Forecaster.load(stored / "blend")
    assert (len(model.fitted.networks), model.history.lengths.tolist()) == (5, [240, 240, 240, 140])
    before = model.predict()
    model.update(before.pivot(index="ds", columns="unique_id", values="jaxcast"), train)
    model.save(stored / "blend")
    after = Forecaster.load(stored / "blend").predict(level=[80])
    assert (after["ds"] - before["ds"] == pd.Timedelta(days=7)).all()
    assert np.isfinite(after.iloc[:, 2:]).all(axis=None)
    assert (after["jaxcast"] - before["jaxcast"]).abs().median() < 2


def test_a_format_1_backtest_has_its_scores(stored):
    expected = pd.read_csv(stored / "backtest/scores.csv", index_col="model")
    pd.testing.assert_frame_equal(
        Backtest.load(stored / "backtest").scores()[[*expected]], expected
    )


def test_a_format_1_run_gives_the_score_that_it_gave(stored):
    assert Run.load(stored / "run").evaluate()["test"]["mse"] == pytest.approx(
        json.loads((stored / "run/metrics.json").read_text())["test"]["mse"], rel=1e-4
    )


@pytest.mark.parametrize("name", ["fern_published", "itransformer", "patchtst", "timemixer"])
def test_a_format_1_model_whose_defaults_changed_forecasts_as_it_did(stored, name):
    run, case = Run.load(stored / name), np.load(stored / f"{name}.npz")
    assert run.problem.experiment.key() == case["key"]
    np.testing.assert_allclose(run.predict(case["values"], 5), case["forecast"], atol=1e-4)


def test_a_format_1_run_opens_where_its_data_rounds_differently(stored, monkeypatch):
    sine = np.sin
    monkeypatch.setattr(np, "sin", lambda angle: sine(angle) * (1 + 1e-15))
    assert Run.load(stored / "run").problem.dataset.names == ("series 1", "series 2")


def test_a_format_1_run_keeps_its_simulation(stored):
    record = json.loads((stored / "simulated/config.json").read_text())
    assert Run.load(stored / "simulated").problem.dataset.checksum() == record["data_sha256"]


def test_a_newer_format_asks_for_an_upgrade(stored):
    (stored / "forecaster/forecaster.json").write_text('{"jaxcast_format": 99}')
    with pytest.raises(JaxcastError, match="upgrade jaxcast"):
        Forecaster.load(stored / "forecaster")
