"""Holidays, covariates, totals and explanations, on shops whose truth is known."""

import io

import holidays
import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from jaxcast import Forecaster, JaxcastError, diagnostics
from jaxcast.diagnostics import plots
from jaxcast.evaluation.dependence import Dependence

DAYS = pd.date_range("2023-01-02", "2024-04-07")
HORIZON = 28
TODAY, GOOD_FRIDAY, WILD_DAY = DAYS[-HORIZON - 1], "2024-03-29", "2024-02-07"
SIZES = {("a/b", "c"): 1e6, ("a", "b/c"): 2e6, ("a", "=$x$<b>"): 3e6}
WEEK = np.array([1, 1, 1, 1, 1.2, 1.4, 0.7])
LIFTS = {"none": 1, "flyer": 1.2, "tv": 1.5}


def shops():
    random = np.random.default_rng(0)
    feasts = pd.to_datetime(list(holidays.Spain(subdiv="MD", years=[2023, 2024])))
    usual = np.where(DAYS.isin(feasts), 0.4, 1) * WEEK[DAYS.day_of_week]
    parts = []
    for (store, item), size in SIZES.items():
        promo = pd.Series(random.choice(list(LIFTS), len(DAYS), p=[0.8, 0.1, 0.1]))
        truth = size * usual * promo.map(LIFTS)
        labels = {"store": store, "item": item, "region": "north" if size > 2e6 else "south"}
        columns = {"date": DAYS, **labels, "promo": promo, "truth": truth}
        parts.append(pd.DataFrame(columns).assign(sales=truth * random.normal(1, 0.03, len(DAYS))))
    table = pd.concat(parts, ignore_index=True)
    table.loc[(table["date"] == WILD_DAY) & (table["region"] == "north"), "sales"] = 9e8
    return table


SHOPS = shops()
FUTURE = SHOPS[SHOPS["date"] > TODAY]
TABLE = SHOPS.assign(sales=SHOPS["sales"].where(SHOPS["date"] <= TODAY)).drop(columns="truth")
OPTIONS = {"known": ["promo", "region"], "holidays": "ES-MD", "model": "regression"}


@pytest.fixture(scope="module")
def model():
    return Forecaster(HORIZON, id=["store", "item"], **OPTIONS).fit(TABLE)


@pytest.fixture(scope="module")
def forecast(model):
    rows = model.predict(level=[80], mean=True)
    return rows.merge(FUTURE.rename(columns={"date": "ds"}), how="left", validate="one_to_one")


@pytest.fixture
def untrained(monkeypatch):
    monkeypatch.setattr(Forecaster, "fit", lambda *_: pytest.fail("it began to train"))


def test_a_moving_feast_seen_once_and_categories_arrive_whole(forecast):
    assert forecast["unique_id"].nunique() == len(SIZES)
    misses = (forecast["jaxcast"] / forecast["truth"] - 1).abs()
    assert misses[forecast["ds"] == GOOD_FRIDAY].max() < 0.15
    assert misses.groupby(forecast["promo"]).mean().max() < 0.04


def test_a_holiday_never_seen_borrows_from_the_others():
    days = pd.date_range("2023-04-20", "2024-03-20")
    is_off = days.isin(pd.to_datetime(list(holidays.Spain(subdiv="MD", years=[2023, 2024]))))
    trips = np.where(is_off | (days.day_of_week == 6), 40, 100)
    series = pd.Series(trips * np.random.default_rng(0).normal(1, 0.03, len(days)), days)
    rows = Forecaster(14, holidays="es-md", model="regression").fit(series).predict()
    assert rows.set_index("ds")["jaxcast"][GOOD_FRIDAY] == pytest.approx(40, rel=0.25)


def test_easter_moves_between_weeks():
    weeks = pd.date_range("2019-01-07", "2024-05-06", freq="W-MON")
    calendar = holidays.Spain(years=range(2019, 2025), language="en_US")
    fridays = pd.to_datetime(calendar.get_named("Good Friday"))
    truth = 100 + 60 * weeks.isin(fridays - pd.Timedelta("4D"))
    series = pd.Series(truth + np.random.default_rng(0).normal(0, 2, len(weeks)), weeks)
    rows = Forecaster(10, holidays="ES", model="regression").fit(series[:-10]).predict()
    np.testing.assert_allclose(rows["jaxcast"], truth[-10:], atol=12)


@pytest.mark.parametrize("by", [None, ["store"], ["region"], ["store", "item"], []])
@pytest.mark.parametrize("over", [None, "month"])
def test_means_add_up_at_every_level(model, forecast, by, over):
    totals = model.totals(by, over, level=[80])
    keys = [*(["store", "item"] if by is None else by), "ds"]
    rows = forecast.assign(ds=forecast["ds"].dt.to_period("M").dt.start_time) if over else forecast
    expected = rows.groupby(keys)["jaxcast-mean"].sum()
    np.testing.assert_allclose(totals.set_index(keys)["jaxcast-mean"].sort_index(), expected)
    assert totals["jaxcast"].between(totals["jaxcast-lo-80"], totals["jaxcast-hi-80"]).all()


def test_periods_that_the_horizon_cuts_are_marked(model):
    assert model.totals([], "month")["partial"].tolist() == [True, True]
    weeks = model.totals([], "week")
    assert (weeks["ds"].tolist(), weeks["partial"].any()) == (list(DAYS[-HORIZON::7]), False)


def test_a_series_that_ended_early_is_pointed_out(model, caplog):
    older = TABLE[(TABLE["item"] != "c") | (TABLE["date"] < TODAY)]
    plan = pd.DataFrame({"date": DAYS, "promo": "none"})
    assert model.totals([], "horizon", df=older, futr_df=plan)["partial"].item()
    assert "ended before other series" in caplog.text


def test_a_total_that_lacks_a_series_is_marked(model):
    totals = model.totals("store", "horizon", df=TABLE[TABLE["item"] != "b/c"])
    assert totals.set_index("store")["partial"].to_dict() == {"a": True, "a/b": False}


def test_a_column_of_totals_is_not_counted_twice():
    table = pd.DataFrame({"north": 100.0, "south": 200.0, "Total": 300.0}, DAYS[:30])
    totals = Forecaster(2, model="seasonal_naive").fit(table).totals([])
    np.testing.assert_allclose(totals["jaxcast-mean"], 300)


def test_later_orders_join_the_history_whole_or_are_refused():
    orders = pd.DataFrame({"date": DAYS[:40].repeat(4), "item": ["jam", "tea"] * 80, "sold": 1})
    model = Forecaster(2, id="item", duplicates="sum", model="seasonal_naive").fit(orders[:120])
    with pytest.raises(JaxcastError, match="less than is stored"):
        model.update(orders[119:])
    only_tea = orders[120:].query("item == 'tea'")
    assert model.predict(only_tea).groupby("unique_id")["jaxcast"].sum().tolist() == [0, 4]


def test_a_price_that_begins_to_change_must_be_known():
    table = pd.DataFrame({"y": np.arange(40.0) % 7, "price": [5] * 35 + [6] * 5}, DAYS[:40])
    model = Forecaster(2, known="price", model="seasonal_naive").fit(table[:30])
    assert len(model.predict()) == 2
    with pytest.raises(JaxcastError, match="'price' must be known"):
        model.update(table[30:]).predict()


def test_autumns_repeated_hour_has_two_totals():
    times = pd.date_range(end="2023-10-29 00:45", periods=200, freq="15min", tz="Europe/Berlin")
    model = Forecaster(16, model="seasonal_naive").fit(pd.Series(10.0, times))
    np.testing.assert_allclose(model.totals(over="hour")["jaxcast-mean"], [40] * 4)


def test_one_more_year_joins_a_table_whose_times_run_across(tmp_path):
    years = pd.DataFrame(np.arange(40.0).reshape(2, 20) ** 2, columns=range(2000, 2020))
    years.set_axis(pd.Index(["Ada", "Bel"], name="land")).to_csv(file := tmp_path / "x.csv")
    model = Forecaster(1, model="seasonal_naive").fit(file)
    file.write_text("land,2020\nAda,400\nBel,1600\n")
    rows = model.update(file).predict()
    assert (set(rows["ds"]), rows["jaxcast"].round().tolist()) == ({2021}, [400, 1600])


@pytest.mark.parametrize("kind", ["independent", "shared", "lasting"])
def test_a_total_is_as_unsure_as_its_errors_are_alike(kind):
    random, count, horizon = np.random.default_rng(1), 6, 8
    shocks = random.normal(size=(600, count))
    if kind == "shared":
        shocks = 0.6 * shocks + 0.8 * random.normal(size=(600, 1))
    values = 500 + (shocks.cumsum(axis=0) if kind == "lasting" else shocks)
    variance = {
        "independent": count * horizon,
        "shared": horizon * (0.36 * count + 0.64 * count**2),
        "lasting": count * np.sum(np.arange(1, horizon + 1) ** 2),
    }[kind]
    table = pd.DataFrame(values).add_prefix("shop ")
    total = Forecaster(horizon, model="smoothers").fit(table).totals([], "horizon", [80])
    width = (total["jaxcast-hi-80"] - total["jaxcast-lo-80"]).item()
    # The level is estimated too, and its error is the same at every step.
    assert 0.75 < width / (2 * norm.ppf(0.9) * variance**0.5) < 1.8


def test_draws_have_the_correlation_of_past_errors():
    random = np.random.default_rng(0)
    covariance = np.corrcoef(random.normal(size=(6, 8)))
    errors = random.multivariate_normal(np.zeros(6), covariance, 4000).reshape(-1, 2, 3)
    draws = Dependence.of(errors.swapaxes(0, 1), np.ones(4000)).draw(4000, random)
    np.testing.assert_allclose(np.cov(draws.reshape(-1, 6).T), covariance, atol=0.1)


def test_parts_sum_to_the_forecast_and_are_the_planted_ones(model, forecast):
    parts = model.explain().drop(columns=["unique_id", "ds"])
    np.testing.assert_allclose(parts.sum(axis=1), forecast["jaxcast"])
    size = pd.Series([SIZES[key] for key in zip(forecast["store"], forecast["item"], strict=True)])
    shares, week = parts.div(size, axis=0), WEEK[forecast["ds"].dt.day_of_week]
    feast = np.where(forecast["ds"].between("2024-03-28", GOOD_FRIDAY), 0.4, 1)
    planted = {
        "level_and_trend": WEEK.mean(),
        "weekly_season": week - WEEK.mean(),
        "holidays": week * (feast - 1),
        "promo": week * feast * (forecast["promo"].map(LIFTS) - 1),
    }
    for name in shares:
        np.testing.assert_allclose(shares[name], planted.pop(name, 0), atol=0.07, err_msg=name)
    assert not planted


def test_a_pay_day_is_a_monthly_season_and_a_flat_forecast_has_none():
    random, days = np.random.default_rng(0), pd.date_range("2022-01-01", periods=730)
    paid = 100 + 50 * (days.day == 25) + random.normal(size=730)
    table = pd.DataFrame({"paid": paid, "rare": random.poisson(0.3, 730)}, days)
    parts = Forecaster(35, model="regression").fit(table[["paid"]]).explain().set_index("ds")
    np.testing.assert_allclose(parts["monthly_season"], 50 * (parts.index.day == 25), atol=2)
    assert (
        not Forecaster(91, model="sparse_counts")
        .fit(table[["rare"]])
        .explain()
        .iloc[:, 2:]
        .any(axis=None)
    )


def test_a_saved_model_keeps_ids_categories_and_holidays(model, tmp_path):
    model.save(tmp_path)
    loaded = Forecaster.load(tmp_path)
    pd.testing.assert_frame_equal(loaded.explain(), model.explain())
    pd.testing.assert_frame_equal(*(x.totals("region", "week", [80]) for x in (loaded, model)))

    loaded.update(FUTURE.drop(columns=["truth", "region"]), train=False)
    with pytest.raises(JaxcastError, match=r"'promo' must be known at 2024-04-08.*--known"):
        loaded.predict()
    plan = pd.DataFrame({"date": DAYS[-HORIZON:] + pd.Timedelta(days=HORIZON), "promo": "TV"})
    totals = loaded.totals("region", "horizon", futr_df=plan).set_index("region")["jaxcast"]
    assert totals["north"] == pytest.approx(3e6 * 1.5 * 4 * (WEEK.sum() - 0.3), rel=0.05)


def test_the_picture_and_its_words_are_a_planners(model):
    (outlook,) = diagnostics.outlooks(model, most=1)
    words = outlook.in_words()
    assert "on Saturdays" in words["Weekly pattern"]
    assert "Good Friday" in words["Holidays"] or "Maundy Thursday" in words["Holidays"]
    assert "900,000,000 at 7 Feb 2024" in words["Set aside"]

    figure = plots.plot_outlook([outlook], model.totals("store", "month", [80]), "month")
    figure.draw_without_rendering()
    texts = " ".join(text.get_text() for text in figure.findobj(lambda x: hasattr(x, "get_text")))
    assert all(text in texts for text in ("Good Friday", "set aside", "4,000,000", "Mar 2024"))
    assert "1e6" not in texts


def test_the_command_totals_explains_and_reports(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("in.csv", index=False)
    words = "in.csv --horizon 28 --id store --id item --known promo --holidays ES-MD"
    words += " --model regression --total-by item --total-over horizon --explain x.csv --save m"
    code, out, _ = command("forecast", *words.split())
    assert code == 0
    assert set(pd.read_csv(io.StringIO(out))["item"]) == {"c", "b/c", "'=$x$<b>"}
    assert set(pd.read_csv("x.csv")["unique_id"]) == {r"a\/b/c", r"a/b\/c", "a/=$x$<b>"}

    assert command("report", "m", "--series", "a/=$x$<b>")[0] == 0
    page = (tmp_path / "m" / "report.html").read_text("utf-8")
    assert "<b>" not in page
    assert page.count("<h2>Series") == 1
    assert page.index("Totals") < page.index("Weekly pattern") < page.index("Inside the model")


UNSEEN = TABLE.assign(promo=TABLE["promo"].mask(TABLE["date"] == DAYS[-3], "radio"))
MISTAKES = {
    "--holidays XX": "unknown country 'XX'",
    "--holidays ES-ZZ": "unknown subdivision of ES",
    "--known promo": "'radio' in column 'promo', line 461",
    "--known sales --target sales": "both a target and known",
    "--total-by store": "add it to --id",
    "--total-over hour": "longer than",
    "--series nobody --plot p.png": "unknown series 'nobody'",
    "--out x.json": "must end in one of",
    "--out in.csv/x.csv": "cannot write",
    "--explain in.csv/x.csv": "cannot write",
    "--save in.csv/model": "cannot write",
}


@pytest.mark.parametrize("words", MISTAKES)
def test_mistakes_are_refused_before_training(refused, untrained, tmp_path, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    UNSEEN.to_csv("in.csv", index=False)
    assert MISTAKES[words] in refused("forecast", "in.csv", "--horizon", 28, *words.split())


def test_more_rows_than_a_sheet_holds_are_refused_before_training(refused, untrained, tmp_path):
    rows = {"unique_id": np.arange(900) // 3, "ds": np.arange(900) % 3, "y": 1.0}
    pd.DataFrame(rows).to_parquet(file := tmp_path / "in.parquet")
    message = refused("forecast", file, "--horizon", 4000, "--out", tmp_path / "x.xlsx")
    assert "1,200,000 rows" in message


def test_an_old_workbook_under_a_new_name_is_called_so(refused, tmp_path):
    (file := tmp_path / "in.xlsx").write_bytes(bytes.fromhex("d0cf11e0a1b11ae1") + bytes(600))
    assert "old .xls" in refused("forecast", file, "--horizon", 3)


def test_intervals_scale_with_new_rows(model):
    later = TABLE.assign(date=TABLE["date"] + pd.Timedelta(weeks=104))
    large, small = (
        model.predict(later.assign(sales=later["sales"] * scale), level=[80]) for scale in (1, 1e-3)
    )
    widths = [(rows["jaxcast-hi-80"] - rows["jaxcast-lo-80"]).mean() for rows in (small, large)]
    assert 0.5 < 1000 * widths[0] / widths[1] < 2
