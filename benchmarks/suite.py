"""The default Forecaster beside Chronos-2 on the suite.

Usage: python suite.py PYTHON [TASK ...] [--pretrained NAME]

PYTHON is an interpreter that has chronos-forecasting and pyarrow. The tasks are read from the
folder `suite` beside $JAXCAST_DATA; docs/accuracy.md gives its layout.
"""

import argparse
import json
import logging
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from jaxcast import Forecaster
from jaxcast.evaluation.backtest import score_rows

FOLDER = Path(os.environ.get("JAXCAST_DATA", "data"), "..", "suite")
QUANTILES = [tenth / 10 for tenth in range(1, 10)]


def chronos_forecasts(python: str, name: str, task: dict) -> tuple[pd.DataFrame, float]:
    """In jaxcast's columns, with the seconds that they took once the model was loaded."""
    with tempfile.TemporaryDirectory() as folder:
        out, side = Path(folder, "out.parquet"), Path(__file__).with_name("chronos_side.py")
        words = [python, side, FOLDER / f"{name}.parquet", json.dumps(task), out]
        seconds = float(subprocess.run(words, check=True, stdout=subprocess.PIPE).stdout)
        columns = {str(share): f"jaxcast-q-{100 * share:g}" for share in QUANTILES}
        return pd.read_parquet(out).rename(columns=columns), seconds


def compare(python: str, name: str, task: dict, pretrained: str | None) -> dict[str, float]:
    table = pd.read_parquet(FOLDER / f"{name}.parquet")
    started = time.perf_counter()
    forecaster = Forecaster(task["horizon"], known=task["known"], pretrained=pretrained)
    ours = forecaster.cross_validation(table, task["windows"], quantiles=QUANTILES)
    our_seconds = time.perf_counter() - started
    theirs, their_seconds = chronos_forecasts(python, name, task)
    theirs = ours.drop(columns=ours.filter(like="jaxcast").columns).merge(theirs)
    theirs["jaxcast"] = theirs["jaxcast-q-50"]

    age = table.groupby("unique_id").cumcount(ascending=False)
    training = table[age >= task["windows"] * task["horizon"]].groupby("unique_id")["y"]
    scale = training.apply(lambda values: values.diff(task["season"]).abs().mean())
    our_scores, their_scores = (score_rows(rows, scale, None) for rows in (ours, theirs))
    return {
        "MASE": our_scores["mase"]["jaxcast"],
        "over Chronos-2's": our_scores["mase"]["jaxcast"] / their_scores["mase"]["jaxcast"],
        "SQL over Chronos-2's": our_scores["sql"]["jaxcast"] / their_scores["sql"]["jaxcast"],
        "MASE over naive's": our_scores["mase"]["jaxcast"] / our_scores["mase"]["SeasonalNaive"],
        "80% covers": ours["y"].between(ours["jaxcast-q-10"], ours["jaxcast-q-90"]).mean(),
        "seconds": our_seconds,
        "Chronos-2's seconds": their_seconds,
    }


def show(name: str, row: pd.Series) -> None:
    forms = ["{:.3f}"] * 4 + ["{:.0%}", "{:.0f}", "{:.0f}"]
    cells = [form.format(value) for form, value in zip(forms, row, strict=True)]
    print("|", " | ".join([name, *cells]), "|", flush=True)


if __name__ == "__main__":
    logging.getLogger("jaxcast").setLevel(logging.ERROR)
    parser = argparse.ArgumentParser()
    parser.add_argument("python")
    parser.add_argument("tasks", nargs="*")
    parser.add_argument("--pretrained")
    given = parser.parse_args()
    tasks, rows = json.loads((FOLDER / "tasks.json").read_text()), []
    for name in given.tasks or tasks:
        rows.append(pd.Series(compare(given.python, name, tasks[name], given.pretrained)))
        if len(rows) == 1:
            print("| task |", " | ".join(rows[0].index), "|")
        show(name, rows[-1])
    table = pd.DataFrame(rows)
    ratios, coverage, seconds = table.iloc[:, :4], table.iloc[:, 4:5], table.iloc[:, 5:]
    show("all", pd.concat([np.exp(np.log(ratios).mean()), coverage.mean(), seconds.sum()]))
