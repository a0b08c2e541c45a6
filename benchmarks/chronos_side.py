"""Chronos-2's entry in suite.py, in its own environment. Usage: FILE TASK_AS_JSON OUT"""

import json
import sys
import time

import pandas as pd
from chronos import BaseChronosPipeline

CONTEXT = 2048

table, task = pd.read_parquet(sys.argv[1]), json.loads(sys.argv[2])
pipeline = BaseChronosPipeline.from_pretrained("amazon/chronos-2", device_map="cpu")
horizon, age = task["horizon"], table.groupby("unique_id").cumcount(ascending=False)

started, windows = time.perf_counter(), []
for cut in range(task["windows"] * horizon, 0, -horizon):
    future = table[age.between(cut - horizon, cut - 1)].drop(columns="y")
    windows.append(
        pipeline.predict_df(
            table[age.between(cut, cut + CONTEXT - 1)],
            future_df=future if task["known"] else None,
            id_column="unique_id",
            timestamp_column="ds",
            target="y",
            prediction_length=horizon,
            quantile_levels=[tenth / 10 for tenth in range(1, 10)],
        )
    )
print(time.perf_counter() - started)
pd.concat(windows).to_parquet(sys.argv[3])
