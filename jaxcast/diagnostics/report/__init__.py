"""report.html for any folder that jaxcast wrote."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from jaxcast import storage
from jaxcast.diagnostics.plots import save_figure
from jaxcast.diagnostics.report.backtests import backtest_page
from jaxcast.diagnostics.report.forecasters import forecaster_page
from jaxcast.diagnostics.report.page import Page
from jaxcast.diagnostics.report.runs import run_page, sweep_page
from jaxcast.errors import JaxcastError
from jaxcast.experiment import folder, sweep
from jaxcast.forecaster import backtest, stored

_PAGES: dict[str, Callable[..., Page]] = {
    folder.MARKER: run_page,
    sweep.MARKER: sweep_page,
    backtest.MARKER: backtest_page,
    stored.MARKER: forecaster_page,
}


def write_report(
    path: str | Path,
    model: object = None,
    figures: str | None = None,
    series: Sequence[object] | None = None,
) -> Path:
    """Write report.html into the folder `path`.

    Args:
        model: Your own model or methods, if it has any.
        figures: A format such as "pdf", in which each figure is also saved, under figures/.
        series: Those to show of a saved forecaster or a backtest. By default, the largest.
    """
    path = Path(path)
    build = next((build for marker, build in _PAGES.items() if (path / marker).is_file()), None)
    if build is None:
        raise JaxcastError(f"{path} is not the folder of a run, sweep, backtest or saved model")
    if series and build not in (backtest_page, forecaster_page):
        raise JaxcastError("--series is for the reports of saved forecasters and backtests")
    page = build(path, model, series) if series else build(path, model)
    storage.write_text(path / "report.html", page.html())
    for title, figure in page.figures().items() if figures else ():
        name = re.sub(r"\W+", "_", title.lower())
        save_figure(figure, path / "figures" / f"{name}.{figures}")
    return path / "report.html"
