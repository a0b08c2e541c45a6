"""What a released jaxcast stored must open in every later one. Never regenerate the archives."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from samples import ROOT

from jaxcast import Forecaster, JaxcastError
from jaxcast.experiment import Run


@pytest.fixture
def stored(tmp_path):
    for archive in ROOT.glob("tests/stored_format_*.zip"):
        shutil.unpack_archive(archive, tmp_path)
    return tmp_path


def test_format_1_gives_the_numbers_that_it_gave(stored):
    forecast = Forecaster.load(stored / "forecaster").predict(level=[80])
    expected = pd.read_csv(stored / "forecast.csv")
    assert forecast["ds"].astype(str).tolist() == expected["ds"].tolist()
    np.testing.assert_allclose(forecast.iloc[:, 2:], expected.iloc[:, 2:], rtol=1e-4)
    assert Run.load(stored / "run").evaluate()["test"]["mse"] == pytest.approx(
        json.loads((stored / "run/metrics.json").read_text())["test"]["mse"], rel=1e-4
    )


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
