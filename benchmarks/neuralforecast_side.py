"""neuralforecast's half of versus_neuralforecast.py. It runs in an environment of its own."""

import json
import sys
import time

import pandas as pd
from neuralforecast import NeuralForecast, models
from pytorch_lightning import Callback

QUIET = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
SIZES = {
    "DLinear": {},
    "PatchTST": {
        "hidden_size": 16,
        "n_heads": 4,
        "linear_hidden_size": 128,
        "dropout": 0.3,
        "fc_dropout": 0.0,
    },
    "iTransformer": {"n_series": 7, "hidden_size": 128, "d_ff": 128, "e_layers": 2, "n_heads": 8},
    "TimeMixer": {
        "n_series": 7,
        "d_model": 16,
        "d_ff": 32,
        "e_layers": 2,
        "down_sampling_layers": 3,
        "channel_independence": 1,
    },
}


class StepTimer(Callback):
    """From the start of a step to its end, which leaves out neuralforecast's data loader."""

    def __init__(self) -> None:
        self.seconds: list[float] = []

    def __deepcopy__(self, memo: dict) -> "StepTimer":
        return self

    def on_train_batch_start(self, *_: object) -> None:
        self.started = time.perf_counter()

    def on_train_batch_end(self, *_: object) -> None:
        self.seconds.append(time.perf_counter() - self.started)


def step_seconds(name: str, rows: pd.DataFrame, batch: int) -> float:
    # A window of its univariate models is one series', and of the others all seven.
    windows, timer = batch * (1 if "n_series" in SIZES[name] else 7), StepTimer()
    model = getattr(models, name)(
        h=96, input_size=96, max_steps=25, batch_size=7, windows_batch_size=windows,
        callbacks=[timer], **SIZES[name], **QUIET,
    )  # fmt: skip
    NeuralForecast([model], freq="h").fit(rows)
    return float(pd.Series(timer.seconds[5:]).median())


def backtest_seconds(rows: pd.DataFrame, steps: int) -> float:
    started = time.perf_counter()
    model = models.DLinear(h=48, input_size=336, max_steps=steps, windows_batch_size=128, **QUIET)
    NeuralForecast([model], freq="h").cross_validation(rows, n_windows=20, step_size=48)
    return time.perf_counter() - started


if __name__ == "__main__":
    table = pd.read_csv(sys.argv[1], parse_dates=["ds"])
    seconds = {name: step_seconds(name, table, int(sys.argv[2])) for name in SIZES}
    print(json.dumps({**seconds, "backtest": backtest_seconds(table, int(sys.argv[3]))}))
