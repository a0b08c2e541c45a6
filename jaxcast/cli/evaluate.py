"""jaxcast evaluate"""

from argparse import Namespace

from jaxcast import storage
from jaxcast.cli.scores import format_scores
from jaxcast.experiment import Run, load_config


def run(arguments: Namespace) -> None:
    stored = Run.load(arguments.run, arguments.config and load_config(arguments.config))
    metrics = stored.evaluate(arguments.horizon, arguments.batch_size)
    print(storage.to_json(metrics) if arguments.json else format_scores(metrics))
