"""jaxcast sweep"""

from argparse import Namespace
from pathlib import Path

from jaxcast.errors import JaxcastError
from jaxcast.experiment import Sweep, load_config, run_sweep
from jaxcast.experiment.tables import summarize, to_markdown


def run(arguments: Namespace) -> None:
    sweep = load_config(arguments.config, Sweep)
    if arguments.versus:
        sweep = sweep.versus(arguments.versus)
    out = arguments.out or Path("runs", arguments.config.stem)
    results = run_sweep(sweep, out, arguments.overrides, arguments.offline, arguments.scheduler)
    print(f"{to_markdown(summarize(results, sweep.metrics))}\nsweep folder: {out}")
    if failed := (results["status"] == "failed").sum():
        raise JaxcastError(f"{failed} runs failed; {out / 'results.csv'} gives the reasons")
