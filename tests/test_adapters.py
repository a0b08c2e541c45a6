"""The Forecaster inside sktime and fev. These run where the extras are installed."""

import importlib
import sys

import numpy as np
import pandas as pd
import pytest

from jaxcast import Forecaster, JaxcastError

MONTHS = pd.period_range("2015-01", periods=72, freq="M")
CYCLE = 50 + 10 * np.sin(np.arange(72) * np.pi / 6)
NOISY = CYCLE + np.random.default_rng(0).normal(size=72)


@pytest.mark.parametrize("library", ["sktime", "fev"])
def test_a_missing_extra_is_named(library, monkeypatch):
    for name in (library, f"{library}.forecasting.base"):
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.delitem(sys.modules, f"jaxcast.adapters.{library}", raising=False)
    with pytest.raises(JaxcastError, match=f'its "{library}" extra'):
        importlib.import_module(f"jaxcast.adapters.{library}")


@pytest.fixture
def adapter():
    pytest.importorskip("sktime")
    from jaxcast.adapters.sktime import JaxcastForecaster

    return JaxcastForecaster


def test_sktimes_own_checks_pass(adapter):
    from sktime.utils.estimator_checks import check_estimator

    outcomes = check_estimator(adapter, verbose=False)
    assert len(outcomes) > 100
    assert {name: outcome for name, outcome in outcomes.items() if outcome != "PASSED"} == {}


def test_sktime_gets_the_forecasters_figures(adapter):
    ours = Forecaster(6).fit(pd.Series(NOISY, MONTHS.to_timestamp())).predict(level=[80])
    model = adapter().fit(pd.Series(NOISY, MONTHS), fh=[2, 6])
    assert list(model.predict().index) == [MONTHS[-1] + 2, MONTHS[-1] + 6]
    np.testing.assert_allclose(model.predict(), ours["jaxcast"][[1, 5]])
    np.testing.assert_allclose(model.predict_interval(coverage=0.8), ours.iloc[[1, 5], -2:])


def test_sktime_keeps_instances_columns_covariates_and_last_gaps_in_place(adapter):
    index = pd.MultiIndex.from_product([["west", "east"], MONTHS])
    promotion = pd.DataFrame({"y": np.random.default_rng(1).random(144) < 0.3}, index, dtype=float)
    sales = np.append(CYCLE, CYCLE + 100) + 30 * promotion["y"]
    truth = pd.DataFrame({"tea": sales, "jam": 1000 + sales})
    months = np.tile(np.arange(72), 2)
    y = truth.mask((months[:, None] == [65, -1]) | (months[:, None] == [64, -1]))
    first, second, last = months < 60, (months >= 60) & (months < 66), months >= 66

    model = adapter().fit(y[first], promotion[first], fh=range(1, 7))
    model.update(y[second], promotion[second], update_params=False)
    forecast = model.predict(X=promotion[last])
    pd.testing.assert_frame_equal(forecast.sort_index(), truth[last].sort_index(), atol=3)
    for too_little in (None, promotion[last][1:], promotion[last].add_prefix("other ")):
        with pytest.raises(JaxcastError, match="needs X"):
            model.predict(X=too_little)
    more = pd.concat([promotion[last], promotion[last].rename({"west": "north"})[:6]])
    pd.testing.assert_frame_equal(model.predict(X=more), forecast)


def test_sktime_forecasts_from_its_cutoff_when_that_moves_back(adapter):
    y = pd.Series(np.arange(72.0) ** 1.5, MONTHS)
    model = adapter(model="seasonal_naive", period=1).fit(y, fh=[1])
    forecast = model.update(y[:50], update_params=False).predict()
    assert forecast.to_dict() == {MONTHS[50]: y.iloc[49]}


@pytest.mark.parametrize("target", ["a", ["a", "b"]])
def test_fev_scores_its_forecasts(tmp_path, target):
    fev = pytest.importorskip("fev")
    from jaxcast.adapters.fev import JaxcastModel

    promotion = (np.random.default_rng(1).random(72) < 0.3).astype(float)
    gaps = np.where(np.isin(np.arange(72), [64, 65]), np.nan, 0)  # Just before the last window.
    series = [
        {"id": name, "timestamp": list(MONTHS.to_timestamp()), "y": promotion}
        | {"event": ["none"] * 20 + ["fair"] + ["none"] * 49 + ["new", "none"]}
        | {"a": level + NOISY + 30 * promotion + gaps, "b": 3 * (level + NOISY)}
        for name, level in (("n", 0), ("N", 500))
    ]
    pd.DataFrame(series).to_parquet(tmp_path / "data.parquet")
    task = fev.Task(
        str(tmp_path / "data.parquet"), horizon=6, num_windows=2, target=target,
        known_dynamic_columns=["y", "event"], quantile_levels=[0.1, 0.9],
        extra_metrics=["MAE", "SQL"],
    )  # fmt: skip
    summary = task.evaluation_summary(JaxcastModel().fit_predict(task), "jaxcast")
    assert summary["MAE"] < 3  # The noise is 1 or 3, the cycle 10 or 30, and the promotion 30.
    assert summary["SQL"] < summary["MASE"]
