"""Every feature through the command line and Python, cold and warm, at the usual size and tenfold.

Usage: python interfaces.py [--forecaster] [SIZE ...], with sizes from SIZES; "huge" runs only when
named. --forecaster leaves out the commands for experiments.
"""

import copy
import sys
import tempfile
from pathlib import Path

import pandas as pd
from timing import ROOT, race, run_process

from jaxcast import Forecaster
from jaxcast.data import Seasonal
from jaxcast.forecaster.history import History
from jaxcast.tables.reading import read_table

# Rows, series, and whether the file is long.
SIZES = {
    "usual": (1_200, 2, False),
    "rows": (12_000, 2, False),
    "channels": (1_200, 20, False),
    "series": (1_200, 20, True),
    "huge": (17_544, 862, False),
}
SWEEP = """
from jaxcast.experiment import Grid, Sweep, load_config
sweep = Sweep([Grid("demo", load_config({path!r}), {{"seed": [0, 1, 2]}})])
"""


def write_file(path: Path, rows: int, series: int, is_long: bool) -> None:
    values = Seasonal(rows, series).load().splits["test"][0].values.T.round(4)
    table = pd.DataFrame(values, pd.date_range("2024-01-01", periods=rows, freq="h", name="ds"))
    table = table.add_prefix("s").reset_index()
    (table.melt("ds", var_name="unique_id", value_name="y") if is_long else table).to_csv(
        path, index=False
    )


def time_commands(size: str, folder: Path) -> None:
    rows, series, is_long = SIZES[size]
    file, demo = folder / "data.csv", ROOT / "experiments/demo.py"
    (folder / "sweep.py").write_text(SWEEP.format(path=str(demo)))
    data = ("--data.steps", rows, "--data.channels", series)
    lines: dict[str, str] = {}
    for state in ("cold",) if size == "huge" else ("cold", "warm"):
        model, run, out = (folder / f"{name}-{state}" for name in ("model", "run", "out"))
        commands = {
            "forecast": ("forecast", file, "--horizon", 48, "--out", f"{out}.csv", "--save", model),
            "forecast --load": ("forecast", "--load", model, "--out", f"{out}.csv"),
        }
        if size != "huge":
            commands["backtest"] = ("backtest", file, "--horizon", 48, "--windows", 5, "--out", out)
        if size != "huge" and not is_long:
            commands["train"] = ("train", "--config", demo, "--out", run, *data)
            commands |= {"evaluate": ("evaluate", run), "report": ("report", run)}
        if size in ("usual", "rows"):
            commands["sweep"] = (
                "sweep",
                "--config",
                folder / "sweep.py",
                "--out",
                f"{run}s",
                *data,
            )
            commands["simulate"] = (
                "simulate",
                "lorenz63",
                "--steps",
                20 * rows,
                "--out",
                f"{out}.csv",
            )
        if size == "usual":
            commands["--help"] = ("--help",)
        if "--forecaster" in sys.argv:
            commands = {n: w for n, w in commands.items() if w[0] in ("forecast", "backtest")}
        for number, (name, words) in enumerate(commands.items()):
            seconds, peak = run_process("-m", "jaxcast", *words, cache=folder / f"cache{number}")
            lines[name] = lines.get(name, "") + f" {state} {seconds:.2f} s, {peak:.0f} MB;"
    for name, line in lines.items():
        print(f"{size}: jaxcast {name}:{line}", flush=True)


def time_calls(size: str, folder: Path) -> None:
    model, file = Forecaster.load(folder / "model-cold"), folder / "data.csv"
    table = pd.read_csv(file, parse_dates=["ds"])
    last_day = table[table["ds"] > table["ds"].max() - pd.Timedelta("1D")]
    next_day = last_day.assign(ds=last_day["ds"] + pd.Timedelta("1D"))
    calls = {
        "read": lambda: History.read(read_table(file), model.layout, model.horizon),
        "predict()": lambda: model.predict(level=[80, 95]),
        "predict(df)": lambda: model.predict(table, level=[80, 95]),
        "sample(100)": lambda: model.sample(100),
        "update": lambda: copy.copy(model).update(next_day, train=False),
        "save": lambda: model.save(folder / "again"),
        "load": lambda: Forecaster.load(folder / "again"),
        "fit": lambda: Forecaster(48).fit(table),
    }
    for name, call in calls.items():
        seconds = race({name: call}, 1 if name == "fit" else 3)[name]
        print(f"{size}: {name}, repeated: {1e3 * seconds:.1f} ms", flush=True)


def main() -> None:
    for size in [word for word in sys.argv[1:] if word != "--forecaster"] or list(SIZES)[:-1]:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_file(folder / "data.csv", *SIZES[size])
            if size == "usual":
                seconds, peak = run_process("-c", "from jaxcast import Forecaster", cache=folder)
                print(f"import: {seconds:.2f} s, {peak:.0f} MB")
            time_commands(size, folder)
            if size != "huge":
                time_calls(size, folder)


if __name__ == "__main__":
    main()
