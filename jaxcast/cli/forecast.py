"""jaxcast forecast"""

import sys
from argparse import Namespace
from pathlib import Path

import pandas as pd

from jaxcast import settings, storage
from jaxcast.cli import options
from jaxcast.data.holidays import checked_region
from jaxcast.errors import JaxcastError
from jaxcast.forecaster import Forecaster, stored
from jaxcast.forecaster.choices import read_bounds
from jaxcast.forecaster.future import require_future, with_future
from jaxcast.forecaster.history import History
from jaxcast.forecaster.totals import Grouping
from jaxcast.tables import writing
from jaxcast.tables.names import find_series
from jaxcast.tables.reading import read_table

_PICTURES = (".png", ".pdf", ".svg")
_DRAWN_SERIES = 3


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
            require_future(with_future(history, None), history.panel.latest)
        _check_results(arguments, history)
        forecaster.fit(history)

    rows = forecaster.rows_for(table if arguments.load and not arguments.update else None)
    if arguments.save:
        forecaster.save(arguments.save)
        print(f"saved the model in {arguments.save}", file=sys.stderr)
    totals = None
    if _wants_totals(arguments):
        by, over = arguments.total_by, arguments.total_over
        totals = forecaster.totals(by, over, bands["level"], bands["quantiles"], df=rows)
    _write(forecaster.predict(rows, **bands) if totals is None else totals, arguments.out)
    if arguments.explain:
        _write(forecaster.explain(rows), arguments.explain)
    if arguments.plot:
        from jaxcast.diagnostics import outlooks, plots  # Matplotlib is slow to import.

        most = _DRAWN_SERIES if totals is None else 1
        shown = outlooks(forecaster, arguments.series, most, rows, bands["level"])
        plots.save_figure(plots.plot_outlook(shown, totals, arguments.total_over), arguments.plot)


def _wants_totals(arguments: Namespace) -> bool:
    return arguments.total_by is not None or arguments.total_over is not None


def _write(table: pd.DataFrame, path: Path | None) -> None:
    if path is None:
        writing.as_text_cells(table).to_csv(sys.stdout, index=False, lineterminator="\n")
    else:
        writing.write_table(table, path)
        print(f"wrote {len(table):,} rows to {path}", file=sys.stderr)


def _check_outputs(arguments: Namespace) -> None:
    """Before any training, so that a mistake here costs nothing."""
    files: list[Path] = [p for p in (arguments.out, arguments.explain, arguments.plot) if p]
    paths = [path.resolve() for path in (arguments.file, *files, arguments.save) if path]
    if len(set(paths)) < len(paths):
        raise JaxcastError("FILE, --out, --explain, --plot and --save must be different files")
    for path in files:
        storage.check_file(path, _PICTURES if path == arguments.plot else writing.SUFFIXES)
    if arguments.save:
        storage.check_folder(arguments.save, stored.MARKER, "forecaster")
    if arguments.series and not arguments.plot:
        raise JaxcastError("--series chooses what --plot draws; give --plot too")


def _check_results(arguments: Namespace, history: History) -> None:
    """The same, for what can be told only once the series are known."""
    if not (arguments.load and arguments.file):  # New rows may bring new series.
        find_series(history.panel.names, arguments.series or ())
    steps = results = len(history.panel) * history.horizon
    if _wants_totals(arguments):
        by, over = arguments.total_by, arguments.total_over
        results = len(Grouping.of(history, history.panel.latest, by, over).keys)
    for path, rows in ((arguments.out, results), (arguments.explain, steps)):
        if path:
            writing.check_room(path, rows)


def _load(arguments: Namespace, table: pd.DataFrame | None) -> Forecaster:
    forecaster = Forecaster.load(arguments.load, options.own_parts(arguments))
    choices, method = forecaster.choices, forecaster.choices.method
    names = ("model", "period", "lookback", "steps", "lyapunov", "holidays", "pretrained")
    fitted = {name: getattr(method, name) for name in names}
    fitted |= {
        "horizon": choices.horizon,
        "seed": choices.seed,
        "bounds": (method.low, method.high),
    }
    fitted |= {"known": list(forecaster.layout.known), "timezone": forecaster.history.calendar.zone}
    for name, value in options.given(arguments, tuple(fitted)).items():
        spelled = {"bounds": read_bounds, "holidays": checked_region}.get(name, lambda same: same)
        if spelled(value) != fitted[name]:
            raise JaxcastError(
                f"the saved model has {name} {fitted[name]}; to use --{name} {value}, fit a new one"
            )
    reading = options.given(arguments, options.READING)
    if reading.get("id") is False:
        reading["id"] = ()
    forecaster.layout = settings.override(forecaster.layout, reading)
    _check_results(arguments, forecaster.fitted.history)
    if arguments.update and table is None:
        raise JaxcastError("--update needs a FILE of new rows")
    if table is not None and (arguments.update or arguments.save):
        forecaster.update(table, train=arguments.update)
        if not arguments.save:
            print("the update serves this forecast only; --save keeps it", file=sys.stderr)
    return forecaster
