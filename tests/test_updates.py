"""The daily job: updates in any pieces, the backtest that replays them, and saving."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import meter

from jaxcast import Forecaster, JaxcastError

FITTED_DAYS, DAYS, HORIZON = 372, 400, 7
DATES = pd.date_range("2023-01-02", periods=DAYS + HORIZON)
BANDS = {"level": [80], "mean": True}
OPTIONS = {"horizon": HORIZON, "known": "promo", "steps": 16}


def shops():
    """With a gap, a wild value, a sparse series, and a shop that opens after the fit."""
    random = np.random.default_rng(0)
    promo = (random.random(len(DATES)) < 0.15) * 1.0
    week = np.array([0, 1, 2, 3, 9, 14, 5])[DATES.day_of_week]
    sales = {n: 50 + 2 * week + 20 * promo + random.normal(size=len(DATES)) for n in "abz"}
    sales["rare"] = random.poisson(0.3, len(DATES)) * 1.0
    wide = pd.DataFrame(sales, DATES.rename("ds"))
    wide.iloc[:376, 2] = wide.iloc[300:303, 0] = wide.iloc[380:383, 0] = np.nan
    wide.iloc[388, 1] = 900
    long = wide.assign(promo=promo).reset_index().melt(["ds", "promo"], None, "unique_id", "y")
    is_open = long["y"].notna() | long["ds"].between(DATES[380], DATES[382])
    return long[is_open].sort_values("ds", ignore_index=True)


SHOPS = shops()
PROMOTIONS = SHOPS[["ds", "promo"]].drop_duplicates()


def days(first, stop):
    return SHOPS[SHOPS["ds"].between(DATES[first], DATES[stop - 1])]


def forecast(model):
    return model.predict(futr_df=PROMOTIONS, **BANDS)


def assert_alike(one, other):
    pd.testing.assert_frame_equal(one, other, rtol=1e-4, atol=1e-4)


@pytest.fixture(scope="module")
def fitted():
    model = Forecaster(**OPTIONS).fit(days(0, FITTED_DAYS))
    assert model.fitted.networks
    return model


@pytest.fixture(scope="module")
def backtest():
    return Forecaster(**OPTIONS).cross_validation(days(0, DAYS), 4, **BANDS)


@settings(max_examples=5)
@given(cuts=st.sets(st.integers(1, 99), min_size=1, max_size=5), shuffled=st.booleans())
def test_any_way_of_cutting_rows_into_updates_gives_one_forecast(fitted, cuts, shuffled):
    rows = days(FITTED_DAYS, DAYS)
    expected = forecast(copy.copy(fitted).update(rows, train=False))
    rows = rows.sample(frac=1, random_state=0) if shuffled else rows
    model = copy.copy(fitted)
    for part in np.split(np.arange(len(rows)), sorted(cuts)):
        model.update(rows.iloc[part], train=False)
    assert_alike(forecast(model), expected)
    assert list(expected["unique_id"].unique()) == ["a", "b", "rare", "z"]


@given(window=st.integers(0, 3))
def test_a_backtest_is_update_and_predict(fitted, backtest, window):
    stop = FITTED_DAYS + HORIZON * window
    by_hand = forecast(copy.copy(fitted).update(days(0, stop)[len(days(0, FITTED_DAYS)) :], False))
    replayed = backtest[backtest["cutoff"] == DATES[stop - 1]]
    assert_alike(replayed[by_hand.columns].reset_index(drop=True), by_hand)


@given(levels=st.lists(st.floats(1, 99.9), max_size=3), quantile=st.floats(0.001, 0.999))
def test_asking_for_intervals_changes_no_point(fitted, levels, quantile):
    banded = fitted.predict(futr_df=PROMOTIONS, level=levels, quantiles=[quantile, 0.5])
    plain = fitted.predict(futr_df=PROMOTIONS)
    pd.testing.assert_frame_equal(banded[plain.columns], plain)
    np.testing.assert_allclose(banded["jaxcast-q-50"], plain["jaxcast"], atol=1e-9)
    assert (banded.filter(like="-lo-").le(plain["jaxcast"] + 1e-9, axis=0)).all(axis=None)


@settings(max_examples=3)
@given(day=st.integers(FITTED_DAYS, DAYS - HORIZON), factor=st.sampled_from([-3, 0, 1e6]))
def test_no_forecast_depends_on_a_later_row(backtest, day, factor):
    rows = days(0, DAYS)
    changed = rows.assign(y=rows["y"].mask(rows["ds"] >= DATES[day], factor * rows["y"]))
    after = Forecaster(**OPTIONS).cross_validation(changed, 4, **BANDS)
    early, still_early = (x[x["cutoff"] < DATES[day]] for x in (backtest, after))
    assert_alike(*(x.drop(columns="y").reset_index(drop=True) for x in (early, still_early)))


def test_training_further_moves_the_networks_and_survives_saving(fitted, tmp_path):
    rows = days(FITTED_DAYS, DAYS)
    trained, kept = copy.copy(fitted).update(rows), copy.copy(fitted).update(rows, train=False)
    assert not forecast(trained).equals(forecast(kept))
    truth = days(DAYS, DAYS + HORIZON).merge(forecast(trained)).query("unique_id in ['a', 'b']")
    assert (truth["y"] - truth["jaxcast"]).abs().mean() < 1.5
    trained.save(tmp_path)
    loaded, later = Forecaster.load(tmp_path), days(DAYS, DAYS + HORIZON)[:0]
    assert_alike(forecast(loaded.update(later)), forecast(trained))
    assert_alike(forecast(loaded.update(rows[-4:], train=False)), forecast(trained))


METER = meter(900)


@pytest.fixture(scope="module")
def _linear():
    return Forecaster(24, model="linear").fit(METER[:600])


@pytest.fixture
def linear(_linear):
    return copy.deepcopy(_linear)


def test_single_rows_may_be_blank_or_hold_a_code(linear):
    rows = METER[600:604].copy()
    rows.loc[600, "pond"], rows.loc[603, "mill"] = np.nan, -9999
    for number in range(4):
        linear.update(rows[number : number + 1], train=False)
    result = linear.predict()
    assert (result.groupby("unique_id")["ds"].min() == METER["time"][604]).all()
    assert result["jaxcast"].between(15, 190).all()


def test_a_value_that_looks_like_a_code_stays_where_it_is_a_reading():
    table = METER.assign(mill=METER["mill"] + 9850)
    table.loc[599, "mill"] = 9999
    model = Forecaster(24, model="linear").fit(table[:599]).update(table[599:600], train=False)
    assert model.fitted.blend_history().series["mill"].values[0, -1] == 9999


def test_skipped_days_are_gaps_and_a_mistyped_year_is_refused(linear):
    before = linear.predict()
    late = METER[600:800].assign(time=METER["time"] + pd.DateOffset(years=20))
    with pytest.raises(JaxcastError, match=r"nothing between 2024.* and 2044"):
        linear.update(late)
    pd.testing.assert_frame_equal(linear.predict(), before)
    linear.update(METER[600:612]).update(METER[800:803:2])
    assert linear.predict()["ds"][0] == METER["time"][803]


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_updates_recalibrate(zone):
    table = meter(900, "2024-03-01", zone)
    table.loc[600:, "mill"] += 10 * np.random.default_rng(1).normal(size=300)
    model = Forecaster(24, model="linear", target="mill").fit(table[:600])

    def width():
        rows = model.predict(level=[80])
        return (rows["jaxcast-hi-80"] - rows["jaxcast-lo-80"]).mean()

    before = width()
    for start in range(600, 900, 30):
        model.update(table[start : start + 30], train=False)
    assert before < 4 < 20 < width() < 45


def test_only_the_history_grows():
    table = meter(3000)[["time", "mill"]]
    model = Forecaster(24, model="linear").fit(table[:600])
    sizes = [
        len(pickle.dumps(model.update(table[start : start + 1200], train=False)))
        for start in (600, 1800)
    ]
    assert sizes[1] - sizes[0] < 9 * 1200


def test_overlapping_updates_of_one_folder_lose_nothing(linear, tmp_path):
    linear.save(tmp_path)
    first, second = Forecaster.load(tmp_path), Forecaster.load(tmp_path)
    first.update(METER[["time", "mill"]][600:610], train=False).save(tmp_path)
    first.save(tmp_path)
    with pytest.raises(JaxcastError, match="load it again"):
        second.update(METER[["time", "pond"]][600:610], train=False).save(tmp_path)
    assert Forecaster.load(tmp_path).history.lengths.tolist() == [610, 600]


WALK = 100 + np.random.default_rng(0).normal(size=40).cumsum()


@pytest.mark.parametrize("time", ["year", "step", "index", None])
def test_rows_with_plain_numbers_or_no_time_can_come_one_by_one(time):
    table = pd.DataFrame({time: np.arange(1980, 2020)} if time in ("year", "step") else {})
    table = table.assign(v=WALK)
    model = Forecaster(3, model="seasonal_naive").fit(table[:35])
    for row in range(35, 40):
        model.update(
            table[row : row + 1].reset_index(drop=True) if not time else table[row : row + 1]
        )
    np.testing.assert_array_equal(model.history.values, WALK)


def test_ids_are_found_however_they_are_typed(tmp_path):
    table = pd.DataFrame({"unique_id": [1, 2] * 20, "ds": DATES[:20].repeat(2), "y": WALK})
    model = Forecaster(3, model="seasonal_naive").fit(table[:30])
    model.update(table[30:34].astype({"unique_id": float}))
    table[34:].replace({"unique_id": {2: 9}}).to_csv(tmp_path / "new.csv", index=False)
    assert model.update(tmp_path / "new.csv").history.names.tolist() == [1, 2, 9]
    assert model.history.lengths.tolist() == [20, 17, 3]
    model.update(table[-1:].assign(unique_id="x")).predict().to_parquet(tmp_path / "out.parquet")


def test_a_blank_series_in_rows_that_stand_alone_gets_no_forecast(linear):
    assert set(linear.predict(METER[700:].assign(pond=np.nan))["unique_id"]) == {"mill"}
    with pytest.raises(JaxcastError, match="no values"):
        linear.predict(METER[700:].assign(mill=np.nan, pond=np.nan))
