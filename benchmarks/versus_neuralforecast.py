"""Training steps and a backtest beside neuralforecast, on ETTh1's training rows.

Usage: python versus_neuralforecast.py PYTHON, where PYTHON has neuralforecast installed.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from our_side import our_epoch, problem_of
from timing import ROOT, race, report

from jaxcast import Forecaster
from jaxcast.data import Benchmark

BATCH, STEPS, BACKTEST_STEPS = 32, 20, 1000


def step_seconds(name: str) -> float:
    changes = {"train.batch_size": BATCH, "train.max_epoch_steps": STEPS}
    return race({name: our_epoch(problem_of(f"{name.lower()}_etth1", changes))}, 3)[name] / STEPS


def main() -> None:
    values = Benchmark("etth1").load().splits["train"][0].values
    wide = pd.DataFrame(values.T).assign(ds=pd.date_range("2016-07-01", periods=8640, freq="h"))
    rows = wide.melt("ds", var_name="unique_id", value_name="y")
    with tempfile.TemporaryDirectory() as folder:
        rows.to_csv(Path(folder, "rows.csv"), index=False)
        script = ROOT / "benchmarks/neuralforecast_side.py"
        words = [sys.argv[1], script, "rows.csv", str(BATCH), str(BACKTEST_STEPS)]
        output = subprocess.run(words, cwd=folder, check=True, stdout=subprocess.PIPE).stdout
    theirs = json.loads(output.splitlines()[-1])

    # Ours takes these steps and then up to 40% more on the newest rows, and also calibrates.
    for state in ("compiling", "compiled"):
        started = time.perf_counter()
        Forecaster(48, model="dlinear", lookback=336, steps=BACKTEST_STEPS).cross_validation(
            rows, 20
        )
        report(
            f"DLinear backtest, {state}",
            {"jaxcast": time.perf_counter() - started, "neuralforecast": theirs["backtest"]},
        )
    for name in [name for name in theirs if name != "backtest"]:
        report(f"{name}, a step", {"jaxcast": step_seconds(name), "neuralforecast": theirs[name]})


if __name__ == "__main__":
    main()
