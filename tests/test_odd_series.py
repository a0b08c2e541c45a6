"""Default settings on the kinds of series that make a forecast silly."""

import numpy as np
import pandas as pd
import pytest
from samples import meter

from jaxcast import Forecaster, JaxcastError
from jaxcast.data import Simulation
from jaxcast.predictors.screened import screen
from jaxcast.tables.layout import Layout
from jaxcast.tables.panel import read_panel

HORIZON = 35
"""One for all daily series, so that they share their compiled programs."""
WEEK = np.array([100, 105, 110, 108, 125, 85, 60.0])


def noise(size, seed=0):
    return np.random.default_rng(seed).normal(size=size)


def dated(values, step="D", start="2023-01-02"):
    return pd.DataFrame({"y": values}, pd.date_range(start, periods=len(values), freq=step))


def weekly(days=301):
    return np.resize(WEEK, days) + 3 * noise(days)


def forecast(table, horizon=HORIZON, **options):
    rows = Forecaster(horizon, **options).fit(table).predict(level=[80, 95], mean=True)
    assert np.isfinite(rows.iloc[:, 2:]).all(axis=None)
    return rows.set_index("ds").rename(columns=lambda name: name.removeprefix("jaxcast-"))


def set_aside(table, period=7, **layout):
    panel = read_panel(table, Layout(**layout)).panel
    return np.flatnonzero(np.isnan(screen(panel, period).values) & ~np.isnan(panel.values)).tolist()


@pytest.mark.parametrize(("day", "value"), [(296, 1e4), (296, 500), (300, 500), (150, 9.97e36)])
def test_a_wild_value_is_named_and_steers_nothing(day, value, caplog):
    table = dated(weekly()).assign(neighbour=weekly() + noise(301, 1))
    expected = forecast(table)
    table.iloc[day, 0] = value
    rows = forecast(table)
    assert f"in 'y' at {table.index[day]}" in caplog.text
    np.testing.assert_allclose(rows.iloc[:, 1:], expected.iloc[:, 1:], atol=2.5)


def test_an_incomplete_last_month_is_named_and_left_out(caplog):
    values = 1000 + 8 * np.arange(48) + 10 * noise(48)
    rows = forecast(dated([*values[:-1], 600], "MS"), 12)
    assert "the last row" in caplog.text
    assert rows["jaxcast"].between(1340, 1520).all()
    assert (rows["hi-95"] - rows["lo-95"]).max() < 200


def test_peaks_that_recur_or_are_explained_and_confirmed_jumps_stay():
    table = dated(weekly())
    assert set_aside(table.assign(y=table["y"] + 400 * (table.index.day == 1))) == []
    flag = np.arange(301) == 200
    assert set_aside(table.assign(y=table["y"] + 900 * flag, sale=flag), known=("sale",)) == []
    jumped = table.assign(y=table["y"] + 900 * (np.arange(301) >= 299))
    assert (set_aside(jumped[:-1]), set_aside(jumped)) == ([299], [])
    assert set_aside(dated(100 + noise(30) + 80 * (np.arange(30) == 18), "h"), 1) == []
    glitches = dated(np.where(np.isin(np.arange(900), [50, 201, 333, 470, 702]), 1e5, weekly(900)))
    assert set_aside(glitches) == [50, 201, 333, 470, 702]
    spiking = Simulation("rossler", steps=20_000).load().splits["train"][0].values[2, ::50]
    assert set_aside(pd.DataFrame({"y": spiking}), period=1) == []


def test_a_wild_value_is_found_in_short_or_gappy_rows_and_spares_its_neighbour():
    for values in (weekly(5), weekly(48), np.where(np.arange(49) % 2, np.nan, weekly(49))):
        place = np.flatnonzero(np.isfinite(values))[-2]
        values[place] = 1e6
        assert set_aside(dated(values)) == [place]


def test_leading_zeros_are_a_launch_only_if_implausible():
    rows = forecast(dated(np.where(np.arange(301) < 255, 0, weekly())))
    assert np.abs(rows["jaxcast"] - np.resize(WEEK, HORIZON)).mean() < 5
    assert (rows["hi-80"] - rows["lo-80"]).between(3, 30).all()
    assert set_aside(dated([0] * 12 + [1, 0, 0, 0, 0, 2, 0, 0, 0, 1, 0, 0] * 5)) == []
    assert set_aside(dated(([0] * 40 + [*range(1, 61)]) * 4), period=100) == []
    assert not forecast(dated(np.zeros(301))).iloc[:, 1:].any(axis=None)


def test_a_decline_stops_at_zero_and_says_so_unless_that_bound_is_lifted(caplog):
    table = dated(np.linspace(640, 40, 301) + 3 * noise(301))
    assert forecast(table).iloc[:, 1:].min(axis=None) == 0
    assert "bounds" in caplog.text
    assert forecast(table, bounds=(None, None))["jaxcast"].iloc[-1] < -10
    assert forecast(table, bounds=(20, "auto")).iloc[:, 1:].min(axis=None) == 20
    with pytest.raises(JaxcastError, match="must lie below"):
        Forecaster(7, bounds=(5, 1))


def test_a_temperature_in_its_first_autumn_may_freeze():
    values = np.linspace(22, 3.5, 120) + 1.5 * noise(120)
    assert values.min() > 0
    assert forecast(dated(values))["lo-95"].min() < -1
    assert forecast(dated(values.round()))["lo-95"].min() == 0  # Counts.


def test_a_ceiling_that_is_returned_to_is_kept():
    rows = forecast(dated(np.minimum(weekly(), 107)))
    assert rows.iloc[:, 1:].max(axis=None) == pytest.approx(107)


def test_two_decembers_make_a_third():
    weeks = dated(100 + 3 * noise(146), "W-MON", "2021-01-04")
    weeks.loc[(weeks.index.month == 12) & (weeks.index.day < 22), "y"] += 80
    assert forecast(weeks, 13)["jaxcast"]["2023-12-04":"2023-12-18"].min() > 150
    months = dated(100 + 2 * noise(24) + 80 * (np.arange(24) % 12 == 11), "MS", "2019-01-01")
    rows = forecast(months, 12)["jaxcast"]
    assert (rows["2021-12-01"], rows["2021-03-01"]) == pytest.approx((180, 100), abs=10)


def test_the_first_of_the_month_is_learned_from_one_year():
    table = dated(weekly(364))
    table["y"] += 200 * (table.index.day == 1)
    rows = forecast(table)["jaxcast"]
    truth = np.resize(WEEK, HORIZON) + 200 * (rows.index.day == 1)
    assert np.abs(rows - truth).max() < 25


def test_a_year_of_temperatures_has_intervals_near_its_noise():
    rows = forecast(dated(15 - 10 * np.cos(np.arange(1095) * 2 * np.pi / 365) + 2 * noise(1095)))
    assert 3 < (rows["hi-95"] - rows["lo-95"]).mean() / 2 < 6


def test_a_young_series_does_not_replay_its_launch():
    table = dated(np.tile(40 + noise(365).cumsum(), 3) + noise(1095, 1)).assign(new=np.nan)
    table.iloc[-35:, 1] = np.minimum(np.arange(1, 36), 20) + noise(35, 2) / 2
    model = Forecaster(HORIZON).fit(table)
    assert model.predictability is None  # Years that repeat are no chaos.
    assert model.predict().query("unique_id == 'new'")["jaxcast"].between(15, 30).all()


def test_a_flags_effect_passes_whole():
    level = 8000 * np.exp(0.01 * noise(735).cumsum()) * np.resize(WEEK, 735) / 100
    flag = np.isin(np.arange(735), [30, 121, 199, 286, 340, 420, 512, 610, 703])
    table = dated(level * np.where(flag, 0.35, 1) * (1 + 0.02 * noise(735, 1))).assign(holiday=flag)
    table.iloc[700:, 0] = np.nan
    rows = forecast(table, known="holiday")["jaxcast"]
    assert rows.iloc[3] / rows.iloc[10] == pytest.approx(0.35, abs=0.04)


def test_sparse_counts_have_whole_bounds_and_a_mean_that_sums():
    rows = forecast(dated(np.random.default_rng(0).poisson(0.4, 730)))
    assert (rows["jaxcast"] == 0).all()
    assert rows["hi-95"].isin([1, 2, 3]).all()
    assert rows["mean"].sum() == pytest.approx(0.4 * HORIZON, rel=0.2)


def test_skewed_values_have_a_wider_upper_side_and_a_mean_above_the_median():
    rows = forecast(dated(np.exp(2.5 + 0.8 * noise(301))))
    assert rows["lo-95"].min() >= 0
    upper, lower = rows["hi-95"] - rows["jaxcast"], rows["jaxcast"] - rows["lo-95"]
    assert (upper > lower).all()
    assert upper.mean() > 2 * lower.mean()
    assert rows["mean"].mean() == pytest.approx(np.exp(2.5 + 0.32), rel=0.2)


def test_intervals_widen_where_errors_do():
    table = meter(900)[["time", "mill"]]
    is_busy = table["time"].dt.hour.between(6, 13)
    table["mill"] += np.where(is_busy, 8, 0) * noise(900)
    rows = forecast(table, 24, model="linear")
    widths = rows["hi-80"] - rows["lo-80"]
    assert widths[rows.index.hour == 10].item() > 3 * widths[rows.index.hour == 23].item()


@pytest.mark.parametrize("rows", [2, 3, 6, 30])
def test_a_handful_of_rows_gives_a_forecast_with_width_and_a_warning(rows, caplog):
    result = forecast(dated(weekly()[:rows]))
    assert result["jaxcast"].between(50, 160).all()
    assert (result["hi-80"] - result["lo-80"] > 3).all()
    assert f"{rows} rows" in caplog.text


@pytest.mark.parametrize("rows", [5, 12])
def test_intervals_from_a_handful_of_rows_cover(rows):
    walks = 100 + noise((40, rows + 4)).cumsum(axis=1)
    inside = []
    for walk in walks:
        result = Forecaster(4).fit(pd.Series(walk[:rows])).predict(level=[80])
        inside.append(pd.Series(walk[rows:]).between(*result.iloc[:, 3:].T.to_numpy()))
    assert 0.72 < np.mean(inside) < 0.95


def test_copies_are_no_evidence():
    series = meter(240).set_index("time")["mill"] + noise(240).cumsum()
    one, many = (
        forecast(pd.concat([series] * count, axis=1, keys=range(count)), 24, model="seasonal_naive")
        for count in (1, 15)
    )
    np.testing.assert_allclose(many.iloc[:24, 1:], one.iloc[:, 1:], rtol=1e-3)


def test_a_late_series_is_not_scored_on_its_padding():
    table = pd.DataFrame(100 + 10 * noise((1000, 8)), meter(1000)["time"])
    table.iloc[:780, 3:] = np.nan
    rows = forecast(table, 24, model="seasonal_naive")
    assert (rows["hi-80"] - rows["lo-80"]).mean() == pytest.approx(2 * 1.28 * 10 * 2**0.5, rel=0.12)
