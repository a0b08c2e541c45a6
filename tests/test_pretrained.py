"""A pretrained member, without a network: a stand-in model, and tiny ones with random weights."""

import json
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri

from jaxcast import Forecaster, JaxcastError
from jaxcast.predictors import Origins, Pretrained, pretrained

PATTERN = np.random.default_rng(0).normal(0, 10, 17)


def table(series=2, steps=150):
    """It repeats after 17 days, which only the stand-in knows."""
    noise = np.random.default_rng(1).normal(size=(steps, series))
    values = 1e9 + np.resize(PATTERN, steps)[:, None] + noise
    return pd.DataFrame(values, pd.date_range("2024-01-01", periods=steps)).add_prefix("meter ")


def forecaster(name, **options):
    return Forecaster(5, model="seasonal_naive", period=1, pretrained=name, **options)


@pytest.fixture
def hub(monkeypatch):
    """In place of the hub and its model. It notes the revisions and the series that it is given."""
    hub = SimpleNamespace(newest="first", loaded=set(), series=[], deviation=0.18)

    def forecast(pipeline, series, horizon, seed):
        hub.series += series
        cycles = np.array([np.resize(values[-17:], horizon) for values, _ in series])
        return cycles[..., None] + hub.deviation * ndtri(np.arange(1, 10) / 10)

    monkeypatch.setattr(pretrained, "_download", lambda _, revision: Path(revision or hub.newest))
    monkeypatch.setattr(pretrained, "_pipeline", lambda *pinned: hub.loaded.add(pinned))
    monkeypatch.setattr(pretrained, "_forecast", forecast)
    return hub


def test_it_is_weighed_on_past_errors_and_stored_by_name_and_revision(hub, tmp_path):
    model = forecaster("lab/model").fit(table()[:-5])
    assert model.fitted.shares()["pretrained lab/model"] > 0.9
    forecast = model.predict(level=[80])
    assert np.abs(forecast["jaxcast"] - table()[-5:].to_numpy().ravel("F")).mean() < 2

    model.save(tmp_path)
    hub.newest = "second"
    pd.testing.assert_frame_equal(Forecaster.load(tmp_path).predict(level=[80]), forecast)
    assert hub.loaded == {("lab/model", "first")}
    forecaster("lab/model@older").fit(table())
    assert ("lab/model", "older") in hub.loaded


def test_its_quantiles_and_the_past_errors_share_the_intervals(hub):
    def width(deviation):
        hub.deviation = deviation
        forecast = forecaster("lab/model").fit(table()).predict(level=[80])
        return (forecast["jaxcast-hi-80"] - forecast["jaxcast-lo-80"]).mean()

    unit = (table() - table().mean()).abs().mean().mean()  # That of the rows which it is given.
    assert width(0) > 0.5
    assert width(1) - width(0) == pytest.approx(0.7 * 2 * ndtri(0.9) * unit, rel=0.01)


def test_its_calls_are_bounded_and_an_update_makes_only_the_new_ones(hub, monkeypatch):
    monkeypatch.setattr(pretrained, "JUDGED_SERIES", 4)
    monkeypatch.setattr(pretrained, "CONTEXT", 60)
    rows = table(series=12, steps=900)
    model = forecaster("lab/model").fit(rows[:-10])
    assert 4 * 20 < len(hub.series) <= 4 * 48
    assert max(len(values) for values, _ in hub.series) == 60
    hub.series.clear()
    forecast = model.update(rows[-10:-5], train=False).predict()
    assert 12 <= len(hub.series) <= 12 + 4
    errors = np.abs(forecast["jaxcast"] - rows[-5:].to_numpy().ravel("F"))
    assert errors.groupby(forecast["unique_id"]).mean().max() < 5  # Judged or not.


def test_a_missing_extra_or_model_gets_one_line(refused, tmp_path, monkeypatch):
    table().to_csv(file := tmp_path / "x.csv")
    words = ("forecast", file, "--horizon", 5, "--pretrained")

    def unreachable(*_, **__):
        raise ConnectionError("no route\nand many more lines")

    monkeypatch.setitem(sys.modules, "chronos", None)
    assert 'its "pretrained" extra' in refused(*words, "lab/model")
    assert 'its "pretrained" extra' in refused(*words, tmp_path)
    monkeypatch.setitem(sys.modules, "chronos", SimpleNamespace())
    monkeypatch.setitem(
        sys.modules, "huggingface_hub", SimpleNamespace(snapshot_download=unreachable)
    )
    assert "'lab/model' (no route); check the name" in refused(*words, "lab/model")


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """The folder of a real Chronos-2, with few and random weights."""
    chronos = pytest.importorskip("chronos")
    patches = {"input_patch_size": 4, "input_patch_stride": 4, "output_patch_size": 4}
    config = chronos.chronos2.Chronos2CoreConfig(
        d_model=8, d_kv=4, d_ff=8, num_layers=1, num_heads=2, initializer_factor=1.0,
        chronos_pipeline_class="Chronos2Pipeline",
        chronos_config={
            "context_length": 256, "quantiles": [n / 10 for n in range(1, 10)],
            "max_output_patches": 4, "use_reg_token": True, **patches,
        },
    )  # fmt: skip
    sys.modules["torch"].manual_seed(0)
    folder = tmp_path_factory.mktemp("tiny")
    chronos.Chronos2Model(config).save_pretrained(folder)
    return folder


def test_chronos_reads_covariates_and_nothing_after_its_origin(tiny):
    rows = table(series=1).assign(price=np.random.default_rng(2).normal(size=150))

    def forecasts(rows, *steps):
        panel = Forecaster(5, known="price", model="seasonal_naive").fit(rows).history
        origins = Origins(np.zeros(len(steps), int), panel.starts[0] + np.array(steps))
        return Pretrained(str(tiny)).fit(panel, 5, 0).predict(panel, origins).median - 1e9

    alone = forecasts(rows, 100)[0]
    changed = rows.copy()
    changed.iloc[100:, 0] += 99
    np.testing.assert_allclose(forecasts(changed, 100, 140)[0], alone, atol=1e-3)
    rows.iloc[100:105, 1] += 3
    assert np.abs(forecasts(rows, 100)[0] - alone).max() > 0.01


def test_a_folder_that_changed_or_holds_no_chronos_is_refused(tiny, tmp_path):
    folder = shutil.copytree(tiny, tmp_path / "model")
    forecaster(folder).fit(table()).save(tmp_path / "saved")
    pretrained._pipeline.cache_clear()
    assert Forecaster.load(tmp_path / "saved").predict()["jaxcast"].notna().all()

    (folder / "config.json").write_text(json.dumps({"model_type": "bert"}))
    pretrained._pipeline.cache_clear()
    with pytest.raises(JaxcastError, match="has changed"):
        Forecaster.load(tmp_path / "saved").predict()
    with pytest.raises(JaxcastError, match="not a Chronos model"):
        forecaster(folder).fit(table())
