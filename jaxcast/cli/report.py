"""jaxcast report"""

from argparse import Namespace

from jaxcast.diagnostics.report import write_report
from jaxcast.experiment import load_config


def run(arguments: Namespace) -> None:
    own = arguments.config and load_config(arguments.config)
    page = write_report(arguments.run, own, arguments.figures)
    if arguments.figures:
        print(f"figures: {page.parent / 'figures'}")
    print(f"report: {page}")
