"""jaxcast backtest"""

from argparse import Namespace

from jaxcast import storage
from jaxcast.cli import options
from jaxcast.forecaster import Forecaster
from jaxcast.forecaster.backtest import MARKER
from jaxcast.tables.reading import read_table


def run(arguments: Namespace) -> None:
    bands, forecaster = (
        options.bands(arguments),
        Forecaster(**options.forecaster_options(arguments)),
    )
    if arguments.out:
        storage.check_folder(arguments.out, MARKER, "backtest")
    table = read_table(arguments.file, arguments.encoding)
    backtest = forecaster.backtest(table, arguments.windows, refit=arguments.refit, **bands)
    print(backtest.scores().rename_axis(None).to_string(float_format="{:.4g}".format))
    if arguments.out:
        from jaxcast.diagnostics import plots  # Matplotlib is slow to import.

        backtest.save(arguments.out)
        plots.save_figure(plots.plot_backtest(backtest.forecasts), arguments.out / "backtest.png")
        print(f"backtest folder: {arguments.out}")
