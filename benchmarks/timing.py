"""Timing side by side, and whole processes."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def race(entrants: Mapping[str, Callable[[], object]], rounds: int = 7) -> dict[str, float]:
    """Median seconds after a warm-up. Entrants take turns, so that a busy spell hits them alike."""
    seconds: dict[str, list[float]] = {name: [] for name in entrants}
    for _ in range(rounds + 1):
        for name, run in entrants.items():
            time.sleep(0.1)  # The last entrant's threads spin for a moment before they sleep.
            started = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - started)
    return {name: statistics.median(times[1:]) for name, times in seconds.items()}


def report(title: str, seconds: Mapping[str, float], per: int = 1) -> None:
    ours = seconds["jaxcast"]
    parts = [f"{name} {1e3 * x / per:.3g} ms ({x / ours:.2f}x)" for name, x in seconds.items()]
    print(f"{title}: {', '.join(parts)}", flush=True)


def run_process(*words: object, cache: Path, **environment: str) -> tuple[float, float]:
    """The seconds and peak megabytes of `python WORDS`, with its compilation cache in `cache`."""
    # A child inherits its parent's peak, so a small process in between does the measuring.
    measure = (
        "import resource, subprocess, sys, time; started = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - started, "
        "resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    environment |= {"JAX_COMPILATION_CACHE_DIR": str(cache)}
    environment |= {"JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    command = [sys.executable, "-c", measure, sys.executable, *map(str, words)]
    result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(result.stderr)
    seconds, peak = map(float, result.stdout.split())
    return seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)
