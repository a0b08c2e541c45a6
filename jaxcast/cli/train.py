"""jaxcast train"""

import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from tqdm import tqdm

from jaxcast import hosts, settings
from jaxcast.cli.scores import format_scores
from jaxcast.experiment import load_config, run_experiment
from jaxcast.training.loop import Progress


def run(arguments: Namespace) -> None:
    given = (arguments.coordinator, arguments.processes, arguments.process_id)
    place = hosts.Place.find(*given, arguments.timeout)
    if place is None or arguments.settings:
        _train(arguments)
        return
    with hosts.joined(place, arguments.timeout) as stop_if_terminated:
        _train(arguments, stop_if_terminated)


def _train(arguments: Namespace, between_epochs: Callable[[], None] = lambda: None) -> None:
    experiment = load_config(arguments.config).override(arguments.overrides)
    if arguments.settings:
        for name, value in settings.flatten(experiment).items():
            print(f"--{name.replace('_', '-')} {value}")
        return
    out = arguments.out or Path("runs", f"{arguments.config.stem}-{experiment.key()}")
    epochs = experiment.train.max_epochs

    # The delay keeps the bar off the screen until the checks have passed and an epoch is done.
    with tqdm(total=epochs, unit="epoch", disable=None, leave=False, delay=1e-9) as bar:

        def show(progress: Progress) -> None:
            line = progress.history[-1].describe(experiment.train)
            if bar.disable:
                print(f"epoch {len(progress.history)}/{epochs}: {line}", file=sys.stderr)
            else:
                bar.set_postfix_str(line, refresh=False)
                bar.update(len(progress.history) - bar.n)
            between_epochs()

        metrics = run_experiment(experiment, out, show)
    print(f"{format_scores(metrics)}\nrun folder: {out}")
