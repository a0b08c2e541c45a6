"""jaxcast backtest"""

from argparse import Namespace

from jaxcast import storage
from jaxcast.cli import options
from jaxcast.forecaster import Forecaster
from jaxcast.forecaster.backtest import MARKER
from jaxcast.forecaster.history import History
from jaxcast.tables.names import find_series
from jaxcast.tables.reading import read_table


def run(arguments: Namespace) -> None:
    bands, forecaster = (
        options.bands(arguments),
        Forecaster(**options.forecaster_options(arguments)),
    )
    if arguments.out:
        storage.check_folder(arguments.out, MARKER, "backtest")
    table = read_table(arguments.file, arguments.encoding)
    history = History.read(table, forecaster.layout, forecaster.horizon)
    find_series(history.panel.names, arguments.series or ())
    backtest = forecaster.backtest(history, arguments.windows, refit=arguments.refit, **bands)
    print(backtest.scores().rename_axis(None).to_string(float_format="{:.4g}".format))
    if arguments.out:
        from jaxcast.diagnostics import plots  # Matplotlib is slow to import.

        backtest.save(arguments.out)
        figure = plots.plot_backtest(backtest.forecasts, series=arguments.series)
        plots.save_figure(figure, arguments.out / "backtest.png")
        print(f"backtest folder: {arguments.out}")
