"""Tables in the shapes that statistics offices, grids, meters, exchanges and shops give them."""

import unicodedata

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import meter

from jaxcast import JaxcastError
from jaxcast.tables.names import join_name

DAYS = pd.date_range("2023-01-02", periods=60)
HOURS = meter(24 * 14, "2024-01-01")[["time", "mill"]]


def noise(*shape):
    return np.random.default_rng(0).normal(100, 10, shape).round(2)


def csv(columns):
    return pd.DataFrame(columns).to_csv(index=False, lineterminator="\n")


def times_of(panel, ahead=0):
    """Those of the first series, and of so many steps after it."""
    return list(panel.calendar.times(np.arange(panel.starts[0], panel.stops[0] + ahead)))


def crossed(**columns):
    rows = pd.MultiIndex.from_product(columns.values(), names=list(columns)).to_frame(index=False)
    return rows.assign(sales=noise(len(rows)))


MONTHS = pd.date_range("2021-01", periods=24, freq="MS")
ACROSS = {
    "years": (range(2000, 2024), range(2000, 2024)),
    "coded years": ([f"{year} [YR{year}]" for year in range(2000, 2024)], range(2000, 2024)),
    "months": (MONTHS.strftime("%Y-%m"), MONTHS),
    "month names": (MONTHS.strftime("%b %Y"), MONTHS),
    "numbered days": ([f"d_{day}" for day in range(1, 25)], range(1, 25)),
}


@pytest.mark.parametrize("kind", ACROSS)
def test_time_may_run_across_the_columns(read, caplog, kind):
    headings, times = ACROSS[kind]
    values = noise(12, 24)
    labels = {"name": [f"Land {letter}" for letter in "ABCDEFGHIJKL"], "indicator": "GDP"}
    panel = read("Source,Office\n\n" + csv(labels | dict(zip(headings, values.T, strict=True))))
    assert list(panel.names) == labels["name"]
    assert times_of(panel) == list(times)
    np.testing.assert_array_equal(panel.values, values.ravel())
    assert "across the columns" in caplog.messages[0]


@pytest.mark.parametrize(
    ("rows", "headings", "times"),
    [
        ({"year": [2021, 2022]}, MONTHS[:12].strftime("%b"), MONTHS),
        ({"date": DAYS[:2]}, [f"{hour:02}:00" for hour in range(24)], meter(48, DAYS[0])["time"]),
        ({"date": DAYS[:2]}, [f"HE{hour}" for hour in range(1, 25)], meter(48, DAYS[0])["time"]),
    ],
)
def test_each_row_may_be_a_year_or_a_day(read, rows, headings, times):
    values = noise(2, len(headings))
    panel = read(csv(rows | dict(zip(headings, values.T, strict=True))))
    assert times_of(panel) == list(times)
    np.testing.assert_array_equal(panel.values, values.ravel())


@pytest.mark.parametrize("options", [{}, {"id": ("store", "item")}])
def test_several_id_columns(read, caplog, options):
    table = crossed(store=[1, 2, 3], item=[1, 2], date=DAYS)
    panel = read(csv(table.sample(frac=1, random_state=0)), **options)
    assert list(panel.names) == ["1/1", "1/2", "2/1", "2/2", "3/1", "3/2"]
    np.testing.assert_array_equal(panel.values, table["sales"])
    assert "series id in 'store', 'item'" in caplog.messages[0]


@given(st.lists(st.tuples(*[st.text("a/\\", max_size=3)] * 2), unique=True, min_size=30))
def test_joined_ids_never_collide(pairs):
    assert len(set(map(join_name, pairs))) == len(pairs)


def test_a_label_that_comes_and_goes_is_no_id(read):
    random = np.random.default_rng(0)
    sky = HOURS.assign(sky=random.choice(["Clear", "Clouds"], len(HOURS)))
    panel = read(csv(pd.concat([sky, sky[::9].assign(sky="Mist")]).sort_values("time")))
    assert list(panel.names) == ["mill"]
    np.testing.assert_array_equal(panel.values, HOURS["mill"])


def test_orders_are_summed_by_the_date_that_is_named(read):
    random = np.random.default_rng(0)
    ordered = DAYS.delete(20)[np.sort(random.integers(0, 59, 900))]
    shipped = ordered + pd.to_timedelta(random.integers(1, 6, 900), "D")
    columns = {"ordered": ordered, "shipped": shipped, "product_id": random.integers(1, 40, 900)}
    orders = pd.DataFrame(columns).assign(amount=noise(900))
    with pytest.raises(JaxcastError, match=r"'ordered', 'shipped'.*--time"):
        read(csv(orders), duplicates="sum")

    options = {"duplicates": "sum", "time": "ordered", "id": ()}
    expected = orders.groupby("ordered")["amount"].sum().reindex(DAYS)
    np.testing.assert_allclose(read(csv(orders), **options).values, expected.fillna(0))
    np.testing.assert_allclose(read(csv(orders), **options, absent="unknown").values, expected)


def test_spellings_of_an_id_are_one_unless_they_share_a_time(read, caplog):
    table = crossed(shop=["North", "Zürich"], date=DAYS)
    later = {"North": "NORTH", "Zürich": unicodedata.normalize("NFD", "Zürich")}
    respelled = table["shop"].mask(table["date"] > DAYS[40], table["shop"].map(later))
    panel = read(csv(table.assign(shop=respelled)))
    assert list(panel.names) == ["North", "Zürich"]
    np.testing.assert_array_equal(panel.values, table["sales"])
    assert "read as one" in caplog.text

    assert len(read(csv(crossed(shop=["North", "NORTH"], date=DAYS)))) == 2
    assert "kept apart" in caplog.text


def test_numbered_periods_of_the_day_are_time(read):
    table = crossed(SETTLEMENT_DATE=DAYS[:5], SETTLEMENT_PERIOD=range(1, 49))
    assert times_of(read(csv(table))) == list(pd.date_range(DAYS[0], periods=240, freq="30min"))

    daily = np.sin(table["SETTLEMENT_PERIOD"] * np.pi / 24).round(3)
    with pytest.raises(JaxcastError, match=r"'n' seems to be part of the time.*--time.*--id"):
        read(csv({"date": table["SETTLEMENT_DATE"], "n": table["SETTLEMENT_PERIOD"], "y": daily}))


def open_hours(weekmask, *stretches):
    clock = pd.date_range("2024-01-01 00:30", periods=24 * 70, freq="h")
    is_open = np.any([(first <= clock.hour) & (clock.hour <= last) for first, last in stretches], 0)
    return clock[is_open & np.is_busday(clock.date.astype("datetime64[D]"), weekmask)]


CALENDARS = {
    "trading hours": open_hours("1111100", (9, 15)),
    "a lunch break": open_hours("1111110", (8, 12), (15, 19)),
    "a short Saturday": open_hours("1111100", (9, 17)).union(open_hours("0000010", (9, 12))),
    "no Sundays": pd.bdate_range("2023-01-02", periods=120, freq="C", weekmask="1111110"),
    "market days": pd.bdate_range("2023-01-02", periods=120, freq="C", weekmask="0100110"),
    "half months": pd.date_range("2020-01-01", periods=120, freq="SMS"),
    "half month ends": pd.date_range("2020-01-01", periods=120, freq="SME"),
    "business month ends": pd.date_range("2015-01-01", periods=120, freq="BME"),
    "business month starts": pd.date_range("2015-01-01", periods=120, freq="BMS"),
}


@pytest.mark.parametrize("kind", CALENDARS)
def test_only_times_that_can_occur_come_next(read, caplog, kind):
    times = CALENDARS[kind]
    assert times_of(read(csv({"time": times[:-30], "y": 1.5})), ahead=30) == list(times)
    assert "missing" not in caplog.text


def test_a_row_at_a_closed_time_is_left_out_and_named(read, caplog):
    times = CALENDARS["trading hours"]
    closing = pd.DatetimeIndex([times[-8] + pd.Timedelta("30min")])
    assert times_of(read(csv({"time": times[:-7].union(closing), "y": 1.5})), 7) == list(times)
    assert f"left out 1 row at times that are otherwise closed: {closing[0]}" in caplog.text


@pytest.mark.parametrize(
    ("absent", "step"), [("Sunday", "1 day, closed Sun"), ("Wednesday", "1 day")]
)
def test_two_empty_days_close_a_sunday_and_no_other(read, absent, step):
    days = pd.date_range("2024-12-20", periods=16)
    panel = read(csv({"time": days[days.day_name() != absent], "y": 1.5}))
    assert panel.calendar.describe_step() == step


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_many_years_of_opening_hours_overflow_nothing(read):
    hours = pd.date_range("2010-01-01", "2024-01-01", freq="h")
    panel = read(csv({"time": hours[hours.hour.isin([9, 10, 11])], "y": 1.5}))
    assert panel.calendar.describe_step() == "1 h, 21 open times a week"


def test_gaps_at_random_close_nothing(read):
    kept = np.random.default_rng(0).random(len(HOURS)) < 0.7
    assert read(csv(HOURS[kept])).calendar.describe_step() == "1 h"


@pytest.mark.parametrize("form", ["%G%V", "%G-W%V"])
def test_week_numbers_turn_over_with_the_year(read, caplog, form):
    mondays = pd.date_range("2019-01-07", periods=160, freq="W-MON")  # 2020 has a week 53.
    panel = read(csv({"yearweek": mondays[:-6].strftime(form), "units": noise(154)}))
    assert times_of(panel, ahead=6) == list(mondays)
    assert "missing" not in caplog.text


def test_each_row_keeps_its_own_offset_and_the_last_goes_on(read, caplog):
    table = meter(24 * 30, "2024-02-20", "America/Chicago")[["time", "mill"]]
    panel = read(csv(table))
    assert times_of(panel) == list(table["time"])
    assert times_of(panel, ahead=1)[-1].utcoffset() == pd.Timedelta("-5h")
    by_day = panel.on_clock().values[: 29 * 24].reshape(-1, 24)
    assert (np.nanargmax(by_day, axis=1) == 18).all()
    assert "goes on at the last" in caplog.text


STARTS, ENDS = (HOURS["time"] + pd.Timedelta(hours=hours) for hours in (0, 1))
METERS = {
    "a range": csv({
        "Time": STARTS.dt.strftime("%d.%m.%Y %H:%M - ") + ENDS.dt.strftime("%d.%m.%Y %H:%M"),
        "mill": HOURS["mill"],
    }),
    "a start and an end": csv({"from": STARTS, "to": ENDS, "mill": HOURS["mill"]}),
    "a preamble": 'Name,A Mill\nAddress,"1 Lane, Town 12345"\nAccount,8812\n\n' + csv({
        "KIND": "Electric", "DATE": STARTS.dt.date, "START TIME": STARTS.dt.strftime("%H:%M"),
        "END TIME": STARTS.dt.strftime("%H:59"), "mill": HOURS["mill"], "UNITS": "kWh",
    }),
    "a field without a name": csv(HOURS.assign(flag=0)).replace(",flag", ""),
}  # fmt: skip


@pytest.mark.parametrize("kind", METERS)
def test_meter_exports(read, caplog, kind):
    panel = read(METERS[kind])
    assert (list(panel.names), times_of(panel)) == (["mill"], list(STARTS))
    np.testing.assert_array_equal(panel.values, HOURS["mill"])
    assert ("ignored field 3" in caplog.text) == (kind == "a field without a name")


def test_a_pivot_table_loses_its_totals_and_keeps_its_groups(read):
    labels = {
        "Region": ["East", "", "East Total", "West", "", "West Total", "Grand Total"],
        "Product": ["Jam", "Tea", "", "Jam", "Tea", "", ""],
    }
    values = noise(7, 24)
    months = dict(zip(MONTHS.strftime("%b-%y"), values.T, strict=True))
    panel = read(csv(labels | months | {"Grand Total": values.sum(axis=1).round()}))
    assert list(panel.names) == ["East/Jam", "East/Tea", "West/Jam", "West/Tea"]
    np.testing.assert_array_equal(panel.values, values[[0, 1, 3, 4]].ravel())


VALUES = noise(24)
LINES = [f"{month:%Y-%m},{value}\n" for month, value in zip(MONTHS, VALUES, strict=True)]
MONTHLY = {
    "coded months": csv({"year": MONTHS.year, "period": MONTHS.strftime("M%m"), "y": VALUES}),
    "dates above the table": "Title,GDP\nNext release,15 August 2024\nNotes,\n" + "".join(LINES),
    "provisional values": "month,y\n" + "".join(LINES)[:-1] + " p\n",
    "unnamed row numbers": "month,y\n" + "".join(f"{n},{line}" for n, line in enumerate(LINES, 1)),
    "years above months": ",2021" + "," * 12 + "2022" + "," * 11 + "\n"
        + ",".join(["item", *MONTHS.strftime("%b")]) + "\n" + ",".join(["Tea", *map(str, VALUES)]),
}  # fmt: skip


@pytest.mark.parametrize("kind", MONTHLY)
def test_official_tables(read, kind):
    panel = read(MONTHLY[kind])
    assert times_of(panel) == list(MONTHS)
    np.testing.assert_array_equal(panel.values, VALUES)


def test_financial_years_are_no_months(read):
    years = [f"{year}-{year % 100 + 1:02}" for year in range(2000, 2012)]
    assert times_of(read(csv({"FY": years, "y": noise(12)})), 1) == list(range(2000, 2013))


def test_a_heading_that_says_utc_is_believed(read):
    panel = read(csv(HOURS.rename(columns={"time": "time_utc"})), timezone="Asia/Tokyo")
    assert times_of(panel)[0] == pd.Timestamp("2024-01-01 09:00", tz="Asia/Tokyo")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_odd_names_keep_their_letters(read, encoding):
    names = ["$\\é$", "A\u2013B", "C°"]
    assert list(read(csv(crossed(shop=names, date=DAYS)).encode(encoding)).names) == names


def test_orders_at_any_time_are_counted_by_day(read):
    seconds = np.sort(np.random.default_rng(0).integers(0, 30 * 86_400, 400))
    times = pd.Timestamp("2024-03-01", tz="UTC") + pd.to_timedelta(seconds, "s")
    orders = csv({"time": times, "items": 1})
    with pytest.raises(JaxcastError, match="--per day --duplicates sum"):
        read(orders)
    with pytest.raises(JaxcastError, match="--duplicates sum if they are events"):
        read(orders, per="day")
    with pytest.raises(JaxcastError, match="--time"):
        read(csv({"ordered": times, "sent": times + pd.to_timedelta(seconds % 9999, "s"), "y": 1}))

    panel = read(orders, per="day", duplicates="sum", timezone="America/Chicago")
    expected = pd.Series(1, times.tz_convert("America/Chicago")).resample("D").sum()
    assert times_of(panel) == list(expected.index)
    np.testing.assert_array_equal(panel.values, expected)


WIDE = {
    "numbered shops": (range(1, 11), "%m/%d/%Y"),
    "coded meters": (["S2001", "S2002", "S2003"], "%d.%m.%Y"),
    "contracts": (["Mar 2025", "Jun 2025", "Sep 2025"], "%Y-%m-%d"),
    "two rates": (["Day", "Night"], "%Y-%m-%d"),
    "states": (["CA", "ID", "NY"], "%Y-%m-%d"),
}


@pytest.mark.parametrize("kind", WIDE)
def test_series_may_be_named_like_times_or_codes(read, kind):
    names, form = WIDE[kind]
    values = dict(zip(map(str, names), noise(len(names), 60).round(), strict=True))
    panel = read(csv({"Fecha": DAYS[::-1].strftime(form), **values}))
    assert (list(panel.names), times_of(panel)) == (list(values), list(DAYS))


@pytest.mark.parametrize("names", [["E06001", "E06002", "E06003"], ["NA", "EU", "AS"]])
def test_ids_may_look_like_numbers_and_have_many_gaps(read, names):
    table = crossed(area=names, date=pd.date_range("2022-01-01", periods=800))
    kept = np.random.default_rng(0).random(len(table)) < 0.27
    assert set(read(csv(table[kept])).names) == set(names)


def test_a_covariate_of_summed_orders_does_not_count_them(read):
    prices = noise(180)
    orders = csv({"date": DAYS.repeat(3), "sold": 2, "price": prices})
    panel = read(orders, duplicates="sum", known=("price",), id=())
    np.testing.assert_allclose(panel.covariates[:, 0], prices.reshape(60, 3).mean(axis=1))


def test_a_flag_may_be_one_or_blank(read):
    is_on = DAYS.day % 7 == 0
    table = csv({"date": DAYS, "y": noise(60), "promo": np.where(is_on, "1", "")})
    np.testing.assert_array_equal(read(table, known=("promo",)).covariates[:, 0], is_on)
