"""jaxcast report"""

from argparse import Namespace

from jaxcast.cli import options
from jaxcast.diagnostics.report import write_report
from jaxcast.experiment import load_config
from jaxcast.forecaster import stored


def run(arguments: Namespace) -> None:
    own = None
    if arguments.config:
        is_forecaster = (arguments.run / stored.MARKER).is_file()
        own = options.own_parts(arguments) if is_forecaster else load_config(arguments.config)
    page = write_report(arguments.run, own, arguments.figures, arguments.series)
    if arguments.figures:
        print(f"figures: {page.parent / 'figures'}")
    print(f"report: {page}")
