"""Checks jaxcast on this machine's accelerator, and prints the table for docs/scaling.md.

It needs the extras "test" and "benchmarks", and ETTh1. Without an accelerator it rehearses on two
CPU devices. It exits with 1 if a test fails, or if a result differs from one CPU device's.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Several processes use the GPU.

import numpy as np
import pandas as pd
from timing import ROOT, run_process

TESTS = ("product", "metrics", "paloma", "fern", "precision")
"""Those that compare the device's arithmetic with NumPy's, or read its programs."""
MOST_TEST_WORKERS = 6
EXPERIMENTS = {
    "Paloma on ETTh1, test MSE": ("paloma_etth1", 8, 0.015),
    "Fern on Lorenz63 for 10 epochs, test MSE": ("fern_lorenz63_fixed", 10, 0.5),
}
"""Each with its epochs, and the share by which scores may differ. Starting weights differ by
platform, as they do by seed, and chaos magnifies that."""
FORECAST_TOLERANCE = 0.05
FORECAST_ROWS, HORIZON = 4_400, 48
ON_CPU = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "1"}


def find_device() -> tuple[str, dict[str, str]]:
    """Its name, and the environment that uses it. This process must not hold it."""
    code = "import jax; print(jax.devices()[0].device_kind, jax.__version__, sep=', JAX ')"
    name = subprocess.check_output([sys.executable, "-c", code], text=True).strip()
    if name.startswith("cpu"):
        return name.replace("cpu", "two CPU devices"), {"JAX_NUM_CPU_DEVICES": "2"}
    return name, {}


def run_tests(device: str) -> tuple[list[str], bool]:
    files = [f"tests/test_{name}.py" for name in TESTS]
    workers = 0 if "TPU" in device else min(os.cpu_count() or 1, MOST_TEST_WORKERS)
    command = [sys.executable, "-m", "pytest", "-q", "-n", str(workers), "--dist", "loadfile"]
    done = subprocess.run([*command, *files], cwd=ROOT, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        print(done.stdout, file=sys.stderr)
    return ["tests", done.stdout.splitlines()[-1], ""], not done.returncode


def experiment(
    name: str, epochs: int, folder: Path, environment: dict[str, str]
) -> tuple[float, float]:
    """The test MSE, and the whole process's seconds."""
    words = ("--config", ROOT / f"experiments/{name}.py", "--out", folder / name)
    words += ("--train.max-epochs", epochs)
    seconds, _ = run_process("-m", "jaxcast.train", *words, cache=folder / "cache", **environment)
    return json.loads((folder / name / "metrics.json").read_text())["test"]["mse"], seconds


def forecast(folder: Path, environment: dict[str, str]) -> tuple[float, float]:
    """The MAE of a default forecast, on enough rows for the networks to join; and its seconds."""
    hours = pd.date_range("2024-01-01", periods=FORECAST_ROWS + HORIZON, freq="h")
    cycles = 20 * np.sin(hours.hour * np.pi / 12) * (1 + (hours.dayofweek < 5))
    load = pd.Series(100 + cycles + np.random.default_rng(0).normal(0, 3, len(hours)), hours)
    load[:FORECAST_ROWS].rename("load").to_csv(file := folder / "load.csv", index_label="time")
    words = ("forecast", file, "--horizon", HORIZON, "--out", out := folder / "forecast.csv")
    seconds, _ = run_process("-m", "jaxcast", *words, cache=folder / "cache", **environment)
    return float(np.abs(pd.read_csv(out)["jaxcast"] - load.to_numpy()[-HORIZON:]).mean()), seconds


def compared(
    title: str, results: list[tuple[float, float]], tolerance: float
) -> tuple[list[str], bool]:
    cells = [f"{score:.4g} in {seconds:.0f} s" for score, seconds in results]
    return [title, *cells], abs(results[0][0] / results[1][0] - 1) <= tolerance


def race_pytorch() -> list[list[str]]:
    """Last, as it takes hold of the device. PyTorch has no TPU of its own."""
    import versus_pytorch as versus

    with versus.runtime.precision("float32"):
        paloma = versus.problem_of("paloma_etth1_published")
        races = {"Paloma": versus.race_paloma("Paloma", paloma, 3, eager=False)}
        races["Fern"] = versus.race_fern(3)
    ratios = {name: race["torch.compile"] / race["jaxcast"] for name, race in races.items()}
    return [
        [f"{name}'s step", f"{ratio:.1f} times as fast as torch.compile on {versus.DEVICE}", ""]
        for name, ratio in ratios.items()
    ]


def main() -> int:
    started, (device, on_device) = time.monotonic(), find_device()
    checks = [run_tests(device)]
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        sides = [(Path(first), on_device), (Path(second), ON_CPU)]
        for title, (name, epochs, tolerance) in EXPERIMENTS.items():
            results = [experiment(name, epochs, *side) for side in sides]
            checks.append(compared(title, results, tolerance))
        forecasts = [forecast(*side) for side in sides]
        checks.append(compared("a default forecast, MAE", forecasts, FORECAST_TOLERANCE))
    rows = [[row[0] + ("" if passed else ": FAILED"), *row[1:]] for row, passed in checks]
    for row in [["check", device, "one CPU device"], ["---"] * 3, *rows, *race_pytorch()]:
        print("|", " | ".join(row), "|")
    print(f"\nIn all: {time.monotonic() - started:.0f} s.")
    return int(not all(passed for _, passed in checks))


if __name__ == "__main__":
    sys.exit(main())
