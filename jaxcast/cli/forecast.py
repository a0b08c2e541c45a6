"""jaxcast forecast"""

import sys
from argparse import Namespace
from pathlib import Path

import pandas as pd

from jaxcast import settings, storage
from jaxcast.cli import options
from jaxcast.errors import JaxcastError
from jaxcast.forecaster import Forecaster, stored
from jaxcast.forecaster.choices import read_bounds
from jaxcast.forecaster.future import require_future
from jaxcast.forecaster.history import History
from jaxcast.tables.reading import read_table
from jaxcast.tables.writing import as_text_cells, write_table


def run(arguments: Namespace) -> None:
    bands = options.bands(arguments)
    _check_outputs(arguments)
    table = arguments.file and read_table(arguments.file, arguments.encoding)
    if arguments.load:
        forecaster = _load(arguments, table)
    elif table is None or arguments.horizon is None or arguments.update:
        raise JaxcastError("give a FILE and --horizon, or --load a saved model")
    else:
        forecaster = Forecaster(**options.forecaster_options(arguments))
        history = History.read(table, forecaster.layout, forecaster.horizon)
        if not arguments.save:  # A model that is saved is worth fitting even so.
            require_future(history, history.panel.latest)
        forecaster.fit(history)

    rows = forecaster.rows_for(table if arguments.load and not arguments.update else None)
    if arguments.save:
        forecaster.save(arguments.save)
        print(f"saved the model in {arguments.save}", file=sys.stderr)
    forecast = forecaster.predict(rows, **bands)
    if arguments.out:
        write_table(forecast, arguments.out)
        print(f"wrote {len(forecast):,} rows to {arguments.out}", file=sys.stderr)
    else:
        as_text_cells(forecast).to_csv(sys.stdout, index=False)
    if arguments.plot:
        from jaxcast.diagnostics import plots  # Matplotlib is slow to import.

        plots.save_figure(plots.plot_forecast(forecast, rows.panel), arguments.plot)


def _check_outputs(arguments: Namespace) -> None:
    """Before any training, so that a mistake here costs nothing."""
    paths: list[Path] = [p for p in (arguments.file, arguments.out, arguments.plot) if p]
    if len({path.resolve() for path in paths}) < len(paths):
        raise JaxcastError("FILE, --out and --plot must be different files")
    for path in filter(Path.is_dir, paths):
        raise JaxcastError(f"{path} is a folder, and a file is needed")
    if arguments.plot and arguments.plot.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise JaxcastError("--plot must end in .png, .pdf or .svg")
    if arguments.save:
        storage.check_folder(arguments.save, stored.MARKER, "forecaster")


def _load(arguments: Namespace, table: pd.DataFrame | None) -> Forecaster:
    forecaster = Forecaster.load(arguments.load, options.own_parts(arguments))
    choices, method = forecaster.choices, forecaster.choices.method
    names = ("model", "period", "lookback", "steps", "lyapunov")
    fitted = {name: getattr(method, name) for name in names}
    fitted |= {
        "horizon": choices.horizon,
        "seed": choices.seed,
        "bounds": (method.low, method.high),
    }
    fitted |= {"known": list(forecaster.layout.known), "timezone": forecaster.history.calendar.zone}
    for name, value in options.given(arguments, tuple(fitted)).items():
        if (read_bounds(value) if name == "bounds" else value) != fitted[name]:
            raise JaxcastError(
                f"the saved model has {name} {fitted[name]}; to use --{name} {value}, fit a new one"
            )
    forecaster.layout = settings.override(
        forecaster.layout, options.given(arguments, options.READING)
    )
    if arguments.update and table is None:
        raise JaxcastError("--update needs a FILE of new rows")
    if table is not None and (arguments.update or arguments.save):
        forecaster.update(table, train=arguments.update)
        if not arguments.save:
            print("the update serves this forecast only; --save keeps it", file=sys.stderr)
    return forecaster
