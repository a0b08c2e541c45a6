"""The methods and combiners, each beside an independent reference."""

from dataclasses import dataclass, replace

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import meter
from scipy import stats
from utilsforecast.losses import mqloss

from jaxcast import Forecaster, JaxcastError
from jaxcast.evaluation.calibration import Calibration, PastErrors, lead_terms
from jaxcast.evaluation.review import Review, independent_series
from jaxcast.models import DLinear
from jaxcast.predictors import (
    Distribution,
    LastYear,
    LocalMethod,
    Network,
    Origins,
    Regression,
    Smoothers,
    SparseCounts,
)
from jaxcast.predictors.base import LocalPredictor
from jaxcast.predictors.blend import Blend
from jaxcast.predictors.calibrated import Calibrated
from jaxcast.predictors.naive import Naive
from jaxcast.predictors.smoothers import Filters, _run_filters
from jaxcast.predictors.weights import blend_weights
from jaxcast.tables.layout import Layout
from jaxcast.tables.panel import read_panel
from jaxcast.training import Recipe

RANDOM = np.random.default_rng


def panel_of(values, step="MS"):
    values = np.atleast_2d(values).T
    times = pd.date_range("2000-01-01", periods=len(values), freq=step)
    return read_panel(pd.DataFrame(values, times), Layout()).panel


def median(method, panel, horizon=12):
    return method.fit(panel, horizon, 0).predict(panel, panel.latest).median[0]


MONTHS = np.arange(108)
SEASON = np.array([5, -3, 0, 2, 8, 12, 9, -4, -7, -10, -14, 2.0])[MONTHS % 12]
NOISY = panel_of(100 + SEASON + RANDOM(0).normal(size=(3, 108)).cumsum(axis=1))


def test_a_filter_is_the_damped_trend_method():
    values, rate, slope_rate, damping = RANDOM(0).normal(size=40).cumsum(), 0.5, 0.2, 0.9
    level, slope = values[0], 0.0
    for value in values[1:]:  # As Hyndman and Athanasopoulos write it.
        before, level = level, rate * value + (1 - rate) * (level + damping * slope)
        slope = slope_rate * (level - before) + (1 - slope_rate) * damping * slope
    filters = Filters(*jnp.array([[rate], [1e6], [0.0], [slope_rate], [damping]]), 0.0, 1.0)
    state = _run_filters(jnp.asarray(values), jnp.ones(40), filters)
    assert (state.level[-1, 0], state.slope[-1, 0]) == pytest.approx((level, slope), abs=1e-4)


@pytest.mark.parametrize(
    ("method", "values", "tolerance"),
    [
        (Smoothers((12,)), 1e9 + SEASON, 0.01),
        (Smoothers((12,), "drift"), SEASON - 0.5 * MONTHS, 0.4),
        (Smoothers((12,), "drift"), (100 + 3 * SEASON) * 1.01**MONTHS, 2.5),
        (LastYear(), (100 + SEASON) * 1.1 ** (MONTHS // 12), 100),
        (LastYear(), SEASON - 50, 1e-3),
        (Regression(), 100 + SEASON + 0.5 * MONTHS, 0.1),
        (Naive((1, 12)), SEASON, 1e-9),
    ],
    ids=str,
)
def test_a_method_continues_the_pattern_that_it_is_made_for(method, values, tolerance):
    with_gaps = np.where(np.isin(MONTHS, [7, 40, 41]), np.nan, values)
    np.testing.assert_allclose(
        median(method, panel_of(with_gaps[:96])), values[96:], atol=tolerance
    )


def test_last_years_path_is_a_scaled_median_of_three_weeks():
    values = RANDOM(0).uniform(50, 150, 500)

    def earlier(days):
        return np.median([values[days - lag] for lag in (357, 364, 371)], axis=0)

    recent = np.arange(479, 500)
    expected = earlier(500 + np.arange(14)) * np.median(values[recent] / earlier(recent))
    np.testing.assert_allclose(median(LastYear(), panel_of(values, "D"), 14), expected, rtol=1e-4)


@pytest.mark.parametrize(
    "method", [Smoothers((12,)), LastYear(), Regression(), SparseCounts(), Naive((12,))], ids=str
)
@given(age=st.integers(30, 100), series=st.integers(0, 2))
def test_a_method_reads_no_row_from_its_origin_on(method, age, series):
    origins = Origins(np.array([series]), NOISY.starts[[series]] + age)
    predictor = method.fit(NOISY, 12, 0)
    known = NOISY.until(NOISY.starts + age)
    np.testing.assert_allclose(*(predictor.predict(x, origins).median for x in (NOISY, known)))


def test_sparse_counts_follow_a_poisson_distribution_and_a_change_of_rate():
    counts = RANDOM(0).poisson(0.6, 500)
    forecast = SparseCounts().fit(panel := panel_of(counts, "D"), 3, 0).predict(panel, panel.latest)
    for share in (0.3, 0.7, 0.95):
        assert (forecast.quantile(share) == stats.poisson(0.6).ppf(share)).all()
    dead = panel_of([*counts[:100] * 4, *[0] * 60], "D")
    assert SparseCounts().fit(dead, 3, 0).predict(dead, dead.latest).mean().max() < 0.05


def test_weights_follow_each_series_where_it_has_evidence_and_else_the_panel():
    errors = RANDOM(0).normal(size=(30, 40, 4, 2)) * [1, 3]
    errors[0], errors[1, 1:] = errors[0, ..., ::-1], np.nan
    weights = blend_weights(errors, Review(4, 4, 40), np.ones(2)).by_series
    assert weights[-1, 0] == pytest.approx(0.9, abs=0.06)  # Inverse variances: 9 to 1.
    assert weights[0, 0] < 0.3 < 0.7 < weights[1, 0]


def test_weights_can_pass_from_one_member_to_another_with_the_lead_time():
    sizes = np.stack([np.geomspace(0.1, 10, 12), np.ones(12)], axis=-1)
    errors, review = RANDOM(0).normal(size=(1, 60, 12, 2)) * sizes, Review(12, 12, 60)
    first = blend_weights(errors, review, np.ones(2), by_lead=True).of([-1])[0, :, 0]
    assert first[0] > 0.85 > 0.15 > first[-1]
    assert np.ptp(blend_weights(errors, review, np.ones(2)).of([-1])[0, :, 0]) == 0


def test_intervals_are_wider_where_the_members_disagree():
    @dataclass(frozen=True)
    class Offset(LocalMethod, LocalPredictor):
        sign: int

        def fit(self, history, horizon, seed):
            return self

        def predict(self, history, origins):
            return Distribution(self.sign * doubt[origins.step, None])

    doubt = RANDOM(0).choice([0.2, 3.0], 402)
    doubt[-2:] = 0.2, 3.0
    panel = panel_of(doubt[:400] * RANDOM(1).normal(size=400), "D")
    fitted = Calibrated(Blend((Offset(1), Offset(-1)))).fit(panel, 1, 0)
    forecast = fitted.predict(panel, Origins(np.zeros(2, int), np.array([400, 401])))
    calm, unsure = forecast.quantile(0.9) - forecast.quantile(0.1)
    assert unsure > 4 * calm


def test_related_series_count_as_few():
    errors = RANDOM(0).normal(size=(20, 500))
    assert independent_series(errors) > 15
    assert independent_series(errors[[0] * 20] * np.arange(-10, 10)[:, None]) == pytest.approx(1)


def test_calibration_finds_the_sizes_and_the_shape_of_errors():
    shape, sizes = stats.gamma(3), np.array([[1.0], [4.0]]) * np.arange(1, 9) ** 0.8
    errors = (shape.rvs((2, 2000, 8), random_state=0) - shape.median()) * sizes[:, None]
    past = PastErrors(errors, np.ones(2000), np.zeros((2, 2000, 8, 0)))
    calibration = Calibration.fit(past, np.array(lead_terms(0.5)))
    for share in (0.05, 0.2, 0.9):
        found = calibration.sizes(np.arange(2), np.zeros((2, 8, 0)))
        found = found * calibration.offsets(stats.norm.ppf(share))
        np.testing.assert_allclose(found, (shape.ppf(share) - shape.median()) * sizes, rtol=0.08)


def test_paths_have_the_quantiles_and_the_dependence_of_the_errors():
    walk = RANDOM(0).normal(size=600).cumsum()
    table = pd.DataFrame({"a": walk, "b": 5 - 2 * walk, "c": RANDOM(1).normal(size=600).cumsum()})
    model = Forecaster(6, model="seasonal_naive").fit(table)
    samples, bands = model.sample(4000), model.predict(quantiles=[0.9], mean=True)
    assert list(samples) == ["unique_id", "ds", "sample", "jaxcast"]
    paths = samples["jaxcast"].to_numpy().reshape(4000, 3, 6)
    assert np.mean(paths.reshape(4000, -1) < bands["jaxcast-q-90"].to_numpy()) == pytest.approx(
        0.9, abs=0.01
    )
    np.testing.assert_allclose(paths.mean(axis=0).ravel(), bands["jaxcast-mean"], atol=0.3)
    last = np.corrcoef(paths[..., -1].T)
    assert last[0, 1] < -0.8 < -0.5 < last[0, 2] < 0.5
    assert np.corrcoef(paths[:, 0, -2:].T)[0, 1] == pytest.approx((5 / 6) ** 0.5, abs=0.07)


def test_the_quantile_loss_is_that_of_utilsforecast():
    quantiles = np.array([0.1, 0.5, 0.8])
    backtest = Forecaster(24, model="seasonal_naive").backtest(meter(), 3, quantiles=quantiles)
    columns = {"loss": [f"jaxcast-q-{round(100 * share)}" for share in quantiles]}
    theirs = mqloss(backtest.forecasts.drop(columns="cutoff"), columns, quantiles)
    expected = 2 * theirs.set_index("unique_id")["loss"] / backtest.naive_errors
    assert backtest.scores().loc["jaxcast", "sql"] == pytest.approx(expected.mean())


@dataclass(frozen=True)
class Remembered:
    """Knows every row that it was fitted on, which is worth nothing on later ones."""

    def fit(self, history, horizon, seed):
        return Lookup(lambda origins: np.nan_to_num(history.truth(origins, horizon)))


@dataclass(frozen=True)
class Formula:
    failure: str = ""

    def fit(self, history, horizon, seed):
        def forecast(origins):
            rows = signal(origins.step[:, None] + np.arange(horizon))
            return {"": rows, "shape": rows[:, :1], "infinite": rows * np.inf}[self.failure]

        return Lookup(forecast)


class Lookup:
    def __init__(self, forecast):
        self.forecast = forecast

    def predict(self, history, origins):
        return Distribution(self.forecast(origins))

    def updated(self, history):
        return self


def signal(steps):
    return 50 + 10 * np.sin(steps**2.0)


SIGNAL = pd.Series(signal(np.arange(200)) + 0.1 * RANDOM(0).normal(size=200))


def test_a_users_method_is_judged_on_rows_that_it_has_not_seen_and_is_named_to_load(tmp_path):
    model = Forecaster(4, extra=[Remembered(), Formula()]).fit(SIGNAL)
    np.testing.assert_allclose(model.predict()["jaxcast"], signal(np.arange(200, 204)), atol=0.5)
    model.save(tmp_path)
    with pytest.raises(JaxcastError, match=r"Formula\(\) is not part of jaxcast"):
        Forecaster.load(tmp_path, model=[Remembered()])
    loaded = Forecaster.load(tmp_path, model=[Formula(), Remembered()])
    pd.testing.assert_frame_equal(loaded.predict(level=[80]), model.predict(level=[80]))


DIVERGING = Network(DLinear(), 16, recipe=Recipe(learning_rate=1e30), steps=8)


@pytest.mark.parametrize("method", [Formula("shape"), Formula("infinite"), Formula("?"), DIVERGING])
def test_a_member_that_fails_is_left_out_with_a_warning(method, caplog):
    rows = Forecaster(4, extra=[method]).fit(SIGNAL).predict(level=[80])
    assert "left out" in caplog.text
    assert "train." not in caplog.text
    assert rows.iloc[:, 2:].stack().between(30, 70).all()


def test_a_network_can_be_rolled_out():
    panel = panel_of(np.sin(np.arange(400) * np.pi / 6), "D")
    network = Network(DLinear(), 24, recipe=Recipe(learning_rate=0.01), steps=300)
    forecast = median(replace(network, rollout=4), panel)
    np.testing.assert_allclose(forecast, np.sin(np.arange(400, 412) * np.pi / 6), atol=0.1)


def test_little_data_compiles_no_network(monkeypatch):
    monkeypatch.setattr("jaxcast.predictors.network.train", None)
    assert not Forecaster(12).fit(pd.Series(100 + SEASON)).fitted.networks


@pytest.mark.parametrize("name", ["smoothers", "last_year", "regression", "sparse_counts"])
def test_local_methods_can_be_named(name, tmp_path):
    table = pd.Series(100 + SEASON, pd.date_range("2000-01-01", periods=108, freq="MS"))
    Forecaster(12, model=name).fit(table).save(tmp_path)
    rows = Forecaster.load(tmp_path).predict(level=[80])
    tolerance = 15 if name == "sparse_counts" else 0.5
    np.testing.assert_allclose(rows["jaxcast"], 100 + SEASON[:12], atol=tolerance)
