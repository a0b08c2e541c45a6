import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from samples import meter, peak
from utilsforecast.evaluation import evaluate
from utilsforecast.losses import mae
from utilsforecast.plotting import plot_series

from jaxcast import Forecaster, JaxcastError

DATA = meter()
QUICK = {"horizon": 24, "model": "paloma", "lookback": 48, "steps": 240}


@pytest.fixture(scope="module")
def fitted():
    return Forecaster(**QUICK).fit(DATA)


def of(forecast, name):
    return forecast[forecast["unique_id"] == name].set_index("ds")


def mill_error(forecast, name="mill"):
    rows = of(forecast, name)
    return np.sqrt(np.mean((rows["jaxcast"] - 100 - 80 * peak(rows.index, 18)) ** 2))


def test_defaults_forecast_the_cycle_in_silence(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = DATA.assign(valve=7.5, huge=1e9 + DATA["mill"] / 10)
    forecast = Forecaster(24).fit(data).predict(level=[80, 95], quantiles=[0.5])
    assert list(of(forecast, "mill").index) == list(meter(724)["time"][-24:])
    assert mill_error(forecast) < 1.5
    assert mill_error(forecast.assign(jaxcast=(forecast["jaxcast"] - 1e9) * 10), "huge") < 1.5
    np.testing.assert_allclose(of(forecast, "valve").iloc[:, 1:], 7.5, atol=1e-9)
    ordered = forecast[[f"jaxcast{x}" for x in ("-lo-95", "-lo-80", "-q-50", "-hi-80", "-hi-95")]]
    assert (np.diff(ordered, axis=1) >= 0).all()
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())


def test_shifting_and_scaling_the_input_does_so_to_the_output(fitted):
    moved = DATA.assign(mill=DATA["mill"] * 1000 - 5e6, pond=DATA["pond"] * 1000 - 5e6)
    expected = fitted.predict(level=[80]).iloc[:, 2:]
    actual = Forecaster(**QUICK).fit(moved).predict(level=[80]).iloc[:, 2:]
    np.testing.assert_allclose((actual + 5e6) / 1000, expected, rtol=1e-3)


@pytest.mark.parametrize("options", [{"refit": False}, {"refit": 2}])
def test_rows_after_a_cutoff_change_nothing_forecast_at_it(options):
    data = DATA.assign(mill=DATA["mill"].mask(DATA.index.isin(range(620, 628))))
    changed = data.copy()
    changed.loc[628:, ["mill", "pond"]] *= -2
    model = Forecaster(**QUICK) if not options["refit"] else Forecaster(24)
    before, after = (model.cross_validation(x, 4, level=[80], **options) for x in (data, changed))
    early = before["cutoff"] <= DATA["time"][627]
    assert early.sum() == 2 * 2 * 24
    pd.testing.assert_frame_equal(before[early].drop(columns="y"), after[early].drop(columns="y"))
    assert not np.allclose(before.loc[~early, "jaxcast"], after.loc[~early, "jaxcast"])


def test_a_backtest_covers_and_suits_utilsforecast():
    long = meter(1500).melt("time").set_axis(["ds", "unique_id", "y"], axis=1).iloc[:-30]
    backtest = Forecaster(24, model="linear").backtest(long, 15, level=[80])
    rows, scores = backtest.forecasts.dropna(), backtest.scores()
    assert rows["cutoff"].nunique() == 15
    assert 0.73 < scores.loc["jaxcast", "coverage_80"] < 0.87
    assert scores.loc["jaxcast", "mase"] < 0.85 < scores.loc["SeasonalNaive", "mase"] < 1.1
    theirs = evaluate(rows.drop(columns="cutoff"), [mae], models=["jaxcast"])
    assert theirs["jaxcast"].mean() == pytest.approx(scores.loc["jaxcast", "mae"])
    forecast = Forecaster(24, model="linear").fit(long).predict(level=[80])
    assert len(plot_series(long, forecast, level=[80]).axes) >= 2
    assert of(forecast, "mill").index[0] - of(forecast, "pond").index[0] == pd.Timedelta("30h")


def test_a_new_process_forecasts_alike_from_any_point_of_the_cycle(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    DATA.to_parquet(tmp_path / "data.parquet")
    script = """
import pandas as pd
from jaxcast import Forecaster
model, data = Forecaster.load("model"), pd.read_parquet("data.parquet")[["pond", "time", "mill"]]
cuts = [model.predict(data[300 + cut : 500], level=[80]) for cut in range(0, 24, 5)]
latest = [model.predict(level=[80]), model.predict(data[-5:], level=[80])]
pd.concat(latest + cuts).to_parquet("out.parquet")
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, timeout=200)
    earlier = fitted.predict(DATA[:500], level=[80])
    expected = pd.concat([fitted.predict(level=[80])] * 2 + [earlier] * 5)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), expected)
    assert mill_error(earlier) < 5


def test_new_rows_extend_the_history_or_are_refused(fitted, tmp_path):
    longer = meter(760).assign(mill=lambda x: x["mill"].where(x.index >= 700, DATA["mill"]))
    longer = pd.concat([DATA, longer[700:]])
    pd.testing.assert_frame_equal(fitted.predict(longer[700:703]), fitted.predict(longer[:703]))
    fitted.save(tmp_path)
    updated = Forecaster.load(tmp_path).update(longer[700:])
    updated.save(tmp_path)
    forecast = Forecaster.load(tmp_path).predict()
    assert forecast["ds"][0] == longer["time"].iloc[-1] + pd.Timedelta("1h")
    assert mill_error(forecast) < 5
    assert not forecast.equals(fitted.predict(longer))
    for rows, message in [
        (DATA[100:130], "30 rows.*needs 48"),
        (DATA[::2], "2 h.*1 h"),
        (DATA[["mill"]], "timestamps"),
    ]:
        with pytest.raises(JaxcastError, match=message):
            fitted.predict(rows)


@pytest.mark.parametrize("start", ["2024-03-01 08:00", "2023-09-29 08:00"])
def test_peaks_stay_on_the_wall_clock_across_a_change(start):
    data = meter(700, start, "Europe/Berlin")
    forecast = Forecaster(48, model="linear").fit(data).predict()
    times = of(forecast, "mill").index
    assert times[0].utcoffset() != times[-1].utcoffset()
    assert (np.diff(times) == pd.Timedelta("1h")).all()
    assert mill_error(forecast) < 1.5


def test_covariates_are_used_and_must_be_known(tmp_path):
    whole = meter(1024)[["time", "mill"]]
    whole["price"] = np.random.default_rng(1).normal(size=1024)
    whole["mill"] += 30 * whole["price"]
    past, future = whole[:1000], whole[1000:]
    model = Forecaster(24, known=["price"], model="dlinear", lookback=48, steps=600).fit(past)
    model.save(tmp_path)
    forecast = Forecaster.load(tmp_path).predict(futr_df=future[["time", "price"]])
    assert np.abs(forecast["jaxcast"].to_numpy() - future["mill"]).mean() < 8
    in_file = whole.assign(mill=whole["mill"].where(whole.index < 1000))
    pd.testing.assert_frame_equal(model.predict(in_file), forecast)
    with pytest.raises(JaxcastError, match=f"'price' must be known at {future['time'][1003]};"):
        model.predict(futr_df=future.drop(1003))


def test_data_without_times_or_a_cycle_gets_its_map():
    values = [0.3]
    for _ in range(1500):
        values.append(3.9 * values[-1] * (1 - values[-1]))
    model = Forecaster(2, steps=600).fit(pd.Series(values[:-2]))
    assert "NVAR" in repr(model)
    assert model.predictability.exponent == pytest.approx(0.494, rel=0.1)
    assert model.predict()["ds"].tolist() == [1499, 1500]
    np.testing.assert_allclose(model.predict()["jaxcast"], values[-2:], atol=1e-3)


def test_stale_and_short_series(caplog):
    stale = DATA.assign(pond=DATA["pond"].where(DATA.index < 580))
    forecast = Forecaster(24, model="linear").fit(stale).predict()
    assert set(forecast["unique_id"]) == {"mill"}
    assert f"'pond', last read at {DATA['time'][579]}" in caplog.text
    newcomer = DATA.assign(pond=DATA["pond"].where(DATA.index > 690))
    assert np.isfinite(
        Forecaster(24, model="linear").fit(newcomer).predict(level=[80]).iloc[:, 2:]
    ).all(axis=None)
    assert "smoothers" in repr(Forecaster(24, model="linear").fit(DATA[:30]))
    assert "left out Linear" in caplog.text


def test_the_commands(command, refused, tmp_path):
    file, out, saved = tmp_path / "in.csv", tmp_path / "out.csv", tmp_path / "model"
    DATA.rename(columns={"pond": "=pond"}).to_csv(file, index=False)
    words = (file, "--horizon", 24, "--model", "linear")
    code, _, messages = command(
        "forecast", *words, "--out", out, "--save", saved, "--plot", tmp_path / "p.png"
    )
    assert code == 0
    assert "period 24" in messages
    assert set(pd.read_csv(out)["unique_id"]) == {"mill", "'=pond"}
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
    assert command("forecast", "--load", saved)[1] == out.read_text()

    assert "MASE".lower() in command("backtest", *words, "--windows", 3, "--out", tmp_path / "b")[1]
    assert len(pd.read_csv(tmp_path / "b" / "windows.csv")) == 2 * 2 * 3

    assert "different files" in refused("forecast", *words, "--out", file)
    assert "not a jaxcast forecaster" in refused("forecast", *words, "--save", tmp_path)
    assert "has horizon 24" in refused("forecast", "--load", saved, "--horizon", 12)
    assert "did you mean '--horizon'" in refused("forecast", file, "--horizn", 12)
    assert "did you mean 'mill'" in refused("forecast", *words, "--target", "mil")
    assert "has bounds" in refused("forecast", "--load", saved, "--bounds", 0, "none")
    rows = command("forecast", *words, "--mean", "--bounds", "none", 150)[1]
    assert pd.read_csv(io.StringIO(rows))["jaxcast-mean"].max() == pytest.approx(150)
    assert "fewer windows" in refused("backtest", *words, "--windows", 50)


def test_an_update_with_corrections_loses_no_history():
    model = Forecaster(24, model="linear").fit(DATA[:690])
    model.update(pd.concat([DATA[100:105].assign(mill=1.0), DATA[690:]]), train=False)
    expected = DATA["mill"].mask(DATA.index.isin(range(100, 105)), 1.0)
    np.testing.assert_array_equal(model.history.series["mill"].values[0], expected)


def test_times_filled_in_ahead_are_forecast():
    ahead = pd.concat([DATA, meter(724)[700:][["time"]]])
    model = Forecaster(24, model="linear")
    assert model.fit(ahead).predict()["ds"][0] == ahead["time"][700]
    assert model.cross_validation(ahead)["y"].notna().all()


def test_a_backtest_keeps_up_with_naive_once_the_cycle_changes():
    data = meter(1300)
    data.loc[700:, "mill"] = 100 + 80 * peak(pd.DatetimeIndex(data["time"][700:]), 3)
    data["pond"] = data["mill"] / 2
    rows = Forecaster(24, steps=50).cross_validation(data, 25).tail(10 * 24)
    errors = rows[["jaxcast", "SeasonalNaive"]].sub(rows["y"], axis=0).abs().mean()
    assert errors["jaxcast"] < errors["SeasonalNaive"] + 0.1


def test_a_promotion_is_learned_from_few_rows():
    random = np.random.default_rng(2)
    promotion = random.random(130) < 0.2
    sales = 200 + np.arange(130) / 4 + 80 * promotion + 5 * random.normal(size=130)
    weeks = pd.date_range("2022-01-03", periods=130, freq="W-MON")
    table = pd.DataFrame({"week": weeks, "sales": sales, "promotion": promotion})
    scores = Forecaster(8, known="promotion", steps=16).backtest(table, 3).scores()
    assert (
        scores.loc["jaxcast", "mae"] < 0.5 * 80 * promotion.mean()
    )  # Half the cost of ignoring it.


def test_counts_keep_their_floor_and_a_falling_series_has_none():
    counts = np.random.default_rng(0).poisson(0.5, 400)
    table = pd.DataFrame({"counts": counts + 10.0, "falling": -(np.arange(400) // 3)})
    forecast = Forecaster(7, model="linear").fit(table).predict(level=[95])
    assert of(forecast, "counts").min(axis=None, numeric_only=True) == 10
    assert of(forecast, "falling")["jaxcast"].iloc[-1] < table["falling"].min()


def test_a_forgotten_covariate_is_pointed_out(caplog):
    Forecaster(24, model="seasonal_naive").fit(DATA.assign(mill=DATA["mill"][:-24]))
    assert "--known" in caplog.text


def test_a_control_character_in_a_name_can_be_written_to_a_spreadsheet(command, tmp_path):
    DATA.rename(columns={"pond": "a\x0bb"}).to_parquet(file := tmp_path / "in.parquet")
    words = ("--horizon", 24, "--model", "seasonal_naive", "--out", tmp_path / "out.xlsx")
    assert command("forecast", file, *words)[0] == 0
    assert pd.read_excel(tmp_path / "out.xlsx")["unique_id"].nunique() == 2
