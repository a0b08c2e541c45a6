"""polars and Arrow frames, and NumPy arrays, give what pandas frames do."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from samples import meter

from jaxcast import Forecaster, JaxcastError
from jaxcast.diagnostics import outlooks

HOURS = meter(24 * 6, tz="Europe/Berlin").melt("time", var_name="unique_id", value_name="y")
HOURS = HOURS.rename(columns={"time": "ds"})
LIBRARIES = {
    "polars": (pl.from_pandas, pl.DataFrame),
    "lazy polars": (lambda table: pl.from_pandas(table).lazy(), pl.DataFrame),
    "arrow": (pa.Table.from_pandas, pa.Table),
}


def naive(horizon=4, **options):
    return Forecaster(horizon, model="seasonal_naive", **options)


def results(table):
    model = naive().fit(table)
    return [
        model.predict(level=[80]),
        model.totals([], "horizon"),
        model.sample(2),
        model.explain(),
        naive().cross_validation(table, 2),
    ]


@pytest.mark.parametrize("library", LIBRARIES)
def test_results_come_back_in_the_users_library(library):
    convert, kind = LIBRARIES[library]
    for found, expected in zip(results(convert(HOURS)), results(HOURS), strict=True):
        assert isinstance(found, kind)
        pd.testing.assert_frame_equal(found.to_pandas(), expected, check_dtype=False)


def test_polars_dates_decimals_and_nulls_are_read_and_results_join_to_them():
    days = pl.date_range(pl.date(2024, 1, 1), pl.date(2024, 3, 31), eager=True)
    sales = pl.Series([None if n == 9 else 1.5 + n % 7 for n in range(len(days))])
    table = pl.DataFrame({"shop": "A", "ds": days, "y": sales.cast(pl.Decimal(9, 2))})
    table = table.with_columns(pl.col("shop").cast(pl.Categorical))
    joined = naive().fit(table[:-4]).predict().join(table, on="ds")
    assert joined["jaxcast"].to_list() == sales[-4:].to_list()


def test_a_calls_own_table_sets_the_library_and_analyses_take_any(tmp_path):
    model = naive().fit(pl.from_pandas(HOURS))
    assert isinstance(model.predict(HOURS), pd.DataFrame)
    assert len(outlooks(model)) == 2
    model.save(tmp_path)
    assert isinstance(Forecaster.load(tmp_path).predict(pl.from_pandas(HOURS)), pl.DataFrame)


def test_an_arrays_columns_are_all_series_and_updates_follow_it():
    steps = np.arange(68)
    values = np.column_stack([steps, steps % 4 + 1.5, np.full(68, 7), steps % 2 + 2000])
    model = naive(period=4).fit(values[:40]).update(values[30:64])
    forecast = model.predict().pivot(index="ds", columns="unique_id", values="jaxcast")
    assert list(forecast.index) == [64, 65, 66, 67]
    np.testing.assert_allclose(forecast[[0, 1, 2, 3]], values[60:64])

    masked = np.ma.masked_greater(np.where(steps == 5, 1e9, values[:, 1]), 1e8)
    assert np.isnan(naive().fit(masked).history.values).sum() == 1
    for series in (values[:, 1], pl.Series(values[:, 1])):
        np.testing.assert_allclose(naive(period=4).fit(series).predict()["jaxcast"], values[:4, 1])


def test_an_arrays_columns_share_their_rows_whatever_matches_by_chance():
    sales = np.random.default_rng(0).poisson(0.3, (314, 100)).astype(float)
    model = naive(period=1).fit(sales[:300]).update(sales[300:], train=False)
    np.testing.assert_array_equal(model.history.values, sales.ravel("F"))

    levels = np.random.default_rng(1).normal(size=(64, 2))
    corrected = levels.copy()
    corrected[31, 0] += 1
    model = naive(period=1).fit(levels[:40]).update(corrected[30:], train=False)
    np.testing.assert_array_equal(model.history.values, corrected.ravel("F"))


@pytest.mark.parametrize("table", [np.zeros((9, 2, 2)), np.array(["a", "b"]), [1, 2, 3], None])
def test_what_is_no_table_is_refused(table):
    with pytest.raises(JaxcastError, match="array"):
        naive().fit(table)


@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow"])
def test_pandas_other_column_types_read_alike(backend):
    table = HOURS.rename(columns={"unique_id": "meter"}).assign(y=HOURS["y"].mask(HOURS.index == 9))
    table["ds"] = table["ds"].dt.strftime("%d.%m.%Y %H:%M")
    found, expected = (
        naive().fit(x).history for x in (table.convert_dtypes(dtype_backend=backend), table)
    )
    np.testing.assert_array_equal(found.values, expected.values)
