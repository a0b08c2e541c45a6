"""jaxcast export"""

from argparse import Namespace

from jaxcast.experiment import Run, load_config
from jaxcast.experiment.export import export_model


def run(arguments: Namespace) -> None:
    stored = Run.load(arguments.run, arguments.config and load_config(arguments.config))
    out = arguments.out or arguments.run / "model.jaxexport"
    shapes = export_model(stored.problem, stored.variables, out)
    print(f"wrote {out}; call it with {', '.join(f'{n}: {shape}' for n, shape in shapes.items())}")
