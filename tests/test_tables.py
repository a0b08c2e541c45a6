"""Files as people save them must read as the clean one does, or name what is wrong."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import meter

from jaxcast import JaxcastError
from jaxcast.tables.layout import Layout
from jaxcast.tables.panel import read_panel
from jaxcast.tables.reading import read_table
from jaxcast.tables.writing import escape_formula, unescape_formula, write_table

CLEAN = meter(400)
TEXT = CLEAN.to_csv(index=False, lineterminator="\n")
HEADER, *LINES = TEXT.splitlines(keepends=True)


def csv(frame=CLEAN, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def with_cell(column, row, value):
    frame = CLEAN.astype(str)
    frame.loc[row, column] = value
    return csv(frame)


def assert_clean(panel):
    np.testing.assert_array_equal(
        [t.values[0] for t in panel.series.values()], CLEAN[["mill", "pond"]].T
    )
    track = next(iter(panel.series.values()))
    assert list(panel.calendar.times(track.start + np.arange(400))) == list(CLEAN["time"])


SAME = {
    "semicolons": (csv(sep=";", decimal=","), ""),
    "tabs": (csv(sep="\t"), ""),
    "title": ("Meter export\nPeriod: 2024, hourly\n\n" + TEXT, "skipped 3 lines"),
    "padded title": ("Export,,\nYear,2024,\n" + TEXT, "skipped 2 lines"),
    "units": (HEADER + ",kW,l/s\n" + "".join(LINES), ""),
    "no header": ("".join(LINES), ""),
    "footer": (TEXT + "\nTotal,1,2\n", "totals"),
    "bom and crlf": (TEXT.replace("\n", "\r\n").encode("utf-8-sig"), ""),
    "utf-16": (csv(sep="\t").encode("utf-16"), ""),
    "cp1252": (TEXT.replace("mill", "Mühle °C").encode("cp1252"), "cp1252"),
    "blank rows and columns": (TEXT.replace("\n", ",,\n") + ",,,,\n\n", ""),
    "day first": (csv(date_format="%d/%m/%Y %H:%M"), ""),
    "month first": (csv(date_format="%m/%d/%y %I:%M %p"), ""),
    "month names": (csv(date_format="%a, %d %B %Y %H:%M"), ""),
    "bare midnight": (TEXT.replace(" 00:00:00", ""), ""),
    "two columns": (csv(
        CLEAN.assign(time=CLEAN["time"].dt.strftime("%H.%M.%S"), day=CLEAN["time"].dt.date)), ""),
    "epoch": (csv(CLEAN.assign(time=CLEAN["time"].astype("datetime64[s]").astype(int))), "Unix"),
    "jitter": (csv(CLEAN.assign(time=CLEAN["time"] + pd.to_timedelta(CLEAN.index % 3, "s"))), ""),
    "reversed": (csv(CLEAN[::-1]), ""),
    "repeated rows": (TEXT + "".join(LINES[5:12]), "dropped 7"),
    "index column": (csv(index=True), ""),
    "remarks": (csv(CLEAN.assign(remark="fine, thanks")), "'remark'"),
    "long": (csv(CLEAN.melt("time", var_name="site").sample(frac=1, random_state=0)), "series id"),
}  # fmt: skip


@pytest.mark.parametrize("kind", SAME)
def test_reads_as_the_clean_file(read, caplog, kind):
    content, notice = SAME[kind]
    assert_clean(read(content))
    assert notice in caplog.text


@pytest.mark.parametrize("name", ["x.xlsx", "x.parquet", "x.tsv", "x.csv.gz"])
def test_reads_what_it_writes_and_names_stay_text(tmp_path, name):
    write_table(CLEAN.rename(columns={"pond": "=1+1"}), tmp_path / name)
    panel = read_panel(read_table(tmp_path / name), Layout()).panel
    assert_clean(panel)
    assert list(panel.series) == ["mill", "=1+1"]


@given(st.text("'=+-@\t a1", max_size=5))
def test_escaping_a_formula_is_safe_and_reversible(name):
    assert not escape_formula(name).startswith(tuple("=+-@\t"))
    assert unescape_formula(escape_formula(name)) == name


MINUTES = csv(
    CLEAN.assign(time=pd.date_range("2024-04-03", periods=400, freq="min")),
    date_format="%d/%m/%Y %H:%M",
)
THOUSANDS = "time,mill\n" + "".join(f'{t},"{10_000 + n:,}"\n' for n, t in enumerate(CLEAN["time"]))
BERLIN = meter(4000, "2023-10-20", "Europe/Berlin")
REFUSED = {
    "ambiguous dates": (MINUTES, "3 April 2024 or 4 March 2024.*--date-format"),
    "ambiguous numbers": (THOUSANDS, "'mill'.*--decimal"),
    "stray word": (with_cell("mill", 100, "offline"), "'mill' holds 'offline' on line 102"),
    "bad date": (with_cell("time", 100, "2024-13-45 00:00"), "line 102"),
    "no time": (with_cell("time", 100, ""), "line 102"),
    "mistyped year": (with_cell("time", 100, "2204-01-07 09:00:00"), "2204-01-07"),
    "next year": (with_cell("time", 100, "2025-01-07 09:00:00"), "2025-01-07"),
    "off the grid": (with_cell("time", 100, "2024-01-07 09:30:00"), "09:30:00 does not lie"),
    "conflict": (TEXT + "2024-01-03 06:00:00,5,5\n", "2024-01-03 06:00:00.*'mill'.*--duplicates"),
    "extra field": (with_cell("mill", 20, "X").replace("X", "1,5"), "line 22"),
    "repeated hour": (csv(BERLIN, date_format="%Y-%m-%d %H:%M"), "2023-10-29 02:00.*--timezone"),
    "same name twice": (TEXT.replace("pond", "mill"), "two columns"),
    "empty": ("", "empty"),
    "header alone": (HEADER, "no rows with numbers"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_is_refused_with_the_cause(read, kind):
    content, message = REFUSED[kind]
    with pytest.raises(JaxcastError, match=message):
        read(content)


def test_the_options_that_messages_name_settle_the_matter(read):
    assert read(MINUTES, date_format="%d/%m/%Y %H:%M").calendar.time(0) == pd.Timestamp(
        "2024-04-03"
    )
    assert read(THOUSANDS, decimal=".").series["mill"].values[0, 13] == 10_013
    summed = read(TEXT + "2024-01-03 05:00:00,5,5\n", duplicates="sum")
    assert summed.series["mill"].values[0, 0] == CLEAN["mill"][0] + 5
    for content in (csv(BERLIN), csv(BERLIN, date_format="%Y-%m-%d %H:%M")):
        panel = read(content, timezone="Europe/Berlin")
        np.testing.assert_array_equal(panel.series["mill"].values[0], BERLIN["mill"])
        on_clock = panel.on_clock().tracks()[0].values[0]
        assert (np.nanargmax(on_clock[: 166 * 24].reshape(-1, 24), axis=1) == 18).all()


@pytest.mark.parametrize(
    ("cell", "options"),
    [("", {}), ("N/A", {}), ("inf", {}), ("-9999", {}), ("off", {"missing": ("off",)})],
)
def test_a_missing_value_is_a_gap_and_is_reported(read, caplog, cell, options):
    values = read(with_cell("mill", 100, cell), **options).series["mill"].values[0]
    assert np.flatnonzero(np.isnan(values)).tolist() == [100]
    assert "1 missing in 'mill'" in caplog.text


def test_absent_rows_keep_their_place(read, caplog):
    values = read(csv(CLEAN.drop(range(50, 60)))).series["pond"].values[0]
    np.testing.assert_array_equal(values, CLEAN["pond"].mask(CLEAN.index.isin(range(50, 60))))
    assert "10 steps are missing, first at 2024-01-05 07:00:00" in caplog.text


@pytest.mark.parametrize("zone", [None, "America/New_York"])
@pytest.mark.parametrize(
    "step", ["10s", "15min", "h", "6h", "D", "B", "W-WED", "28D", "MS", "ME", "QE", "YS"]
)
def test_the_calendar_continues_as_pandas_does(step, zone):
    times = pd.date_range("2023-01-31", periods=300 if step != "YS" else 160, freq=step, tz=zone)
    known = times[:-60].delete([7, 8, 20])
    panel = read_panel(pd.DataFrame({"y": 1.0}, index=known), Layout()).panel
    assert list(panel.calendar.times(panel.series["y"].stop + np.arange(60))) == list(times[-60:])


def test_us_monthly_dates_are_months(read):
    frame = pd.DataFrame({"date": pd.date_range("2019-01", periods=40, freq="MS"), "y": 1.5})
    assert read(csv(frame, date_format="%m/%d/%Y")).calendar.describe_step() == "1 month"


def test_a_bare_column_of_numbers(read):
    panel = read("86 \n 141\n\n 95\n41\n")
    np.testing.assert_array_equal(panel.series["y"].values[0], [86, 141, np.nan, 95, 41])
    assert read("level\n1,5\n2,25\n3,5\n").series["level"].values[0].tolist() == [1.5, 2.25, 3.5]


DAYS = pd.date_range("2020-01-01", periods=48, freq="D")
VALUES = np.random.default_rng(0).normal(size=48)
STORES = pd.DataFrame({"order_date": DAYS[:24].repeat(2), "store": ["a", "b"] * 24, "v": VALUES})
FRAMES = {
    "numbered weeks": (
        {"store": np.repeat(["a", "b"], 24), "week": [*range(1, 25)] * 2},
        "1",
        ["a", "b"],
    ),
    "date and hour": ({"date": DAYS[:2].repeat(24), "hour": [*range(24)] * 2}, "1 h", ["v"]),
    "year and quarter": (
        {"year": np.arange(48) // 4 + 2000, "quarter": [1, 2, 3, 4] * 12},
        "3 months",
        ["v"],
    ),
    "year and week": ({"year": 2021, "week": range(1, 49)}, "1 week", ["v"]),
    "a time that is data": (
        {"date": DAYS, "sunrise": [f"07:{59 - n:02}" for n in range(48)]},
        "1 day",
        ["v"],
    ),
    "filtered": (STORES[STORES["store"] == "b"], "1 day", ["v"]),
    "pivoted": (STORES.pivot(index="order_date", columns="store"), "1 day", ["v/a", "v/b"]),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_frames_as_analysts_build_them(kind):
    columns, step, names = FRAMES[kind]
    frame = pd.DataFrame({**columns, "v": VALUES}) if isinstance(columns, dict) else columns
    panel = read_panel(frame, Layout()).panel
    assert (panel.calendar.describe_step(), list(panel.series)) == (step, names)


def test_two_digit_years_lie_in_the_past(read):
    frame = pd.DataFrame({"month": pd.date_range("1960-01", periods=600, freq="MS"), "y": 1.5})
    assert read(csv(frame, date_format="%b-%y")).calendar.time(599) == pd.Timestamp("2009-12")


def test_months_by_name_with_a_total_or_across_the_columns(read):
    months = pd.date_range("2021-01-01", periods=30, freq="MS")
    table = pd.DataFrame({"month": months.strftime("%b-%y"), "sales": np.arange(30.0) ** 2})
    panel = read(csv(table) + "Total 2021-23,8555\n")
    np.testing.assert_array_equal(panel.series["sales"].values[0], table["sales"])
    across = read(table.set_index("month").T.to_csv(index_label="measure"))
    np.testing.assert_array_equal(across.values, table["sales"])
