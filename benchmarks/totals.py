"""Coverage of totals on the suite, and what holidays gain. Usage: python totals.py [TASK ...]"""

import json
import logging
import sys
from collections.abc import Iterator

import pandas as pd
from suite import FOLDER

from jaxcast import Forecaster

KINDS = {
    "over the horizon": (None, "horizon"),
    "over all series": ([], None),
    "over both": ([], "horizon"),
}
REGIONS = {"madrid_transport": "ES-MD", "taxi": "US-NY", "wikipedia": "US"}
GOOD_FRIDAY, FITTED_UNTIL = "2024-03-29", "2024-03-10"


def windows(name: str, task: dict) -> Iterator[tuple[Forecaster, pd.DataFrame]]:
    """A model that is up to date before each window, and the window's rows."""
    table, horizon = pd.read_parquet(FOLDER / f"{name}.parquet"), task["horizon"]
    back = table.groupby("unique_id").cumcount(ascending=False) // horizon
    model = Forecaster(horizon, known=task["known"]).fit(table[back >= task["windows"]])
    for window in reversed(range(task["windows"])):
        yield model, table[back == window]
        model.update(table[back == window], train=False)


def coverage(name: str, task: dict) -> pd.Series:
    inside = []
    for model, rows in windows(name, task):
        future = rows.drop(columns="y") if task["known"] else None
        for kind, (by, over) in KINDS.items():
            if by is not None and len(model.history) == 1:
                continue
            totals = model.totals(by, over, [80], futr_df=future).set_index(["unique_id", "ds"])
            keys = rows.assign(
                unique_id=rows["unique_id"] if by is None else "total",
                ds=rows["ds"].min() if over else rows["ds"],
            )
            truth = keys.groupby(["unique_id", "ds"])["y"].sum(skipna=False).dropna()
            bounds = totals.loc[truth.index]
            is_inside = truth.between(bounds["jaxcast-lo-80"], bounds["jaxcast-hi-80"])
            inside += [(kind, hit) for hit in is_inside]
    return pd.DataFrame(inside).groupby(0)[1].mean().reindex(KINDS)


def show(name: str, shares: pd.Series) -> None:
    cells = [f"{share:.0%}" if pd.notna(share) else "" for share in shares]
    print("|", " | ".join([name, *cells]), "|", flush=True)


def show_holidays(name: str, task: dict) -> None:
    table, scores = pd.read_parquet(FOLDER / f"{name}.parquet"), []
    for region in (None, REGIONS[name]):
        backtest = Forecaster(task["horizon"], holidays=region).backtest(table, task["windows"])
        scores.append(f"{backtest.scores()['mase']['jaxcast']:.3f}")
    print(f"{name}: MASE {scores[0]} without holidays, {scores[1]} with {REGIONS[name]}")


def show_good_friday() -> None:
    table = pd.read_parquet(FOLDER / "madrid_transport.parquet")
    model = Forecaster(28, holidays="ES-MD").fit(table[table["ds"] <= FITTED_UNTIL])
    rows = model.predict().merge(table)
    print(rows[rows["ds"] == GOOD_FRIDAY].to_string(index=False, float_format="{:,.0f}".format))


if __name__ == "__main__":
    logging.getLogger("jaxcast").setLevel(logging.ERROR)
    tasks, rows = json.loads((FOLDER / "tasks.json").read_text()), []
    names = sys.argv[1:] or list(tasks)
    print("| task |", " | ".join(KINDS), "|")
    for name in names:
        rows.append(coverage(name, tasks[name]))
        show(name, rows[-1])
    show("mean", pd.DataFrame(rows).mean())
    for name in (name for name in names if name in REGIONS):
        show_holidays(name, tasks[name])
    if "madrid_transport" in names:
        show_good_friday()
