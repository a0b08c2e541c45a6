"""The default Forecaster on public data. Usage: python backtests.py [FOLDER [NAME ...]]

FOLDER, by default $JAXCAST_DATA/field, holds vic_electricity.csv, m4_hourly.parquet,
AirQualityUCI.csv and santafe_laser.txt. The ETT and Weather benchmarks are used too.
"""

import logging
import os
import sys
import time
from pathlib import Path

import pandas as pd

from jaxcast import Forecaster
from jaxcast.data import Benchmark

FOLDER = Path(sys.argv[1] if sys.argv[1:] else Path(os.environ.get("JAXCAST_DATA", "."), "field"))
VICTORIA = {"target": "Demand", "timezone": "Australia/Melbourne"}


def benchmark(name: str) -> pd.DataFrame:
    dataset = Benchmark(name).load()
    values, (start, step) = dataset.splits["test"][0].values.T, dataset.clock_face
    return pd.DataFrame(values, pd.date_range(start, periods=len(values), freq=pd.Timedelta(step)))


def sensors() -> pd.DataFrame:
    """Three weeks of eight road sensors, with no timestamps."""
    return pd.DataFrame(Benchmark("pems08").load().splits["train"][0].values[:8, : 21 * 288].T)


def victoria(step: str) -> pd.Series:
    rows = pd.read_csv(FOLDER / "vic_electricity.csv", parse_dates=["Date"], index_col="Date")
    return rows["Demand"].resample(step).mean()


# A table, the horizon, the number of windows, and options.
BACKTESTS = {
    "victoria": lambda: (FOLDER / "vic_electricity.csv", 48, 112, VICTORIA),
    "victoria-known": lambda: (
        FOLDER / "vic_electricity.csv",
        48,
        112,
        {**VICTORIA, "known": ["Temperature", "Holiday"]},
    ),
    "m4-hourly": lambda: (FOLDER / "m4_hourly.parquet", 48, 1, {}),
    "air-quality": lambda: (
        FOLDER / "AirQualityUCI.csv",
        24,
        30,
        {"missing": -200, "target": ["CO(GT)", "NO2(GT)", "T", "RH"]},
    ),
    "ettm2-15min-10-weeks": lambda: (benchmark("ettm2")[-70 * 96 :], 96, 14, {}),
    "weather-10min": lambda: (benchmark("weather").iloc[-12_000:, :6], 36, 40, {}),
    "etth2-daily": lambda: (benchmark("etth2").resample("D").mean(), 7, 12, {}),
    "etth1-6-hourly": lambda: (benchmark("etth1").resample("6h").mean(), 12, 25, {}),
    "victoria-daily": lambda: (victoria("D"), 14, 12, {}),
    "victoria-weekly": lambda: (victoria("W"), 4, 6, {}),
    "pems08-5min": lambda: (sensors(), 12, 100, {}),
    "etth2-hourly-8-weeks": lambda: (benchmark("etth2")[:1344], 24, 14, {}),
    "weather-3-hourly": lambda: (
        benchmark("weather").iloc[:, :6].resample("3h").mean(),
        16,
        20,
        {},
    ),
    "laser": lambda: (FOLDER / "santafe_laser.txt", 20, 50, {}),
    "laser-linear": lambda: (FOLDER / "santafe_laser.txt", 20, 50, {"model": "linear"}),
}

if __name__ == "__main__":
    logging.getLogger("jaxcast").setLevel(logging.ERROR)
    print("| backtest | horizon x windows | MASE | seasonal naive | 80% covers | seconds |")
    for name in sys.argv[2:] or BACKTESTS:
        table, horizon, windows, options = BACKTESTS[name]()
        started = time.perf_counter()
        scores = Forecaster(horizon, **options).backtest(table, windows, level=[80]).scores()
        (ours, naive), covered = scores["mase"], scores["coverage_80"].iloc[0]
        seconds = time.perf_counter() - started
        print(
            f"| {name} | {horizon} x {windows} | {ours:.3f} | {naive:.3f} | "
            f"{covered:.0%} | {seconds:.0f} |",
            flush=True,
        )
