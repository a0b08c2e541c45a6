"""The covariates of the steps that are to be forecast."""

from dataclasses import replace

import numpy as np
import pandas as pd

from jaxcast.data.panel import Origins
from jaxcast.errors import JaxcastError, listing
from jaxcast.forecaster.history import History
from jaxcast.tables.cells import has_column, quoted
from jaxcast.tables.names import folded
from jaxcast.tables.rows import Rows, read_rows


def with_future(history: History, future: pd.DataFrame | None) -> History:
    """With rows for the horizon. Covariates in `future` take the place of any that it holds."""
    panel, layout = history.panel, history.layout
    if not layout.known:
        if future is not None:
            raise JaxcastError("futr_df was given, but the forecaster has no known= covariates")
        return history
    panel = panel.extended(panel.stops + history.horizon)
    if future is not None:
        rows = _read(history, future)
        leads = np.arange(history.horizon)
        steps = panel.stops[:, None] + leads
        # Rows without times begin at each series' end.
        ticks = steps if rows.columns.time else np.broadcast_to(leads, steps.shape)
        groups = _groups(history, rows).repeat(len(leads))
        wanted = pd.MultiIndex.from_arrays([groups, ticks.ravel()])
        found = pd.MultiIndex.from_arrays([rows.ids.group, rows.ticks]).get_indexer(wanted)
        places = panel.rows_at(np.arange(len(panel))[:, None], steps).ravel()
        panel.covariates[places[found >= 0]] = rows.covariates[found[found >= 0]]
    return replace(history, panel=panel).with_static_covariates()


def require_future(history: History, origins: Origins) -> None:
    """Refuse to forecast where a covariate is not known for the whole horizon."""
    panel = history.panel
    steps = origins.step[:, None] + np.arange(history.horizon)
    is_missing = np.isnan(panel.covariates_at(origins.series[:, None], steps))
    for row in np.flatnonzero(is_missing.any(axis=(1, 2)))[:1]:
        lacking = is_missing[row]
        names = [c.name for c, columns in history.covariate_columns() if lacking[:, columns].any()]
        times = panel.calendar.times(steps[row, lacking.any(axis=1)])
        raise JaxcastError(
            f"to forecast {panel.describe([origins.series[row]])}, {listing(quoted(names))} must "
            f"be known at {listing(list(times), most=3)}; give them in rows after the last target "
            "value or, if only the past is known, leave them out of --known"
        )


def _read(history: History, future: pd.DataFrame) -> Rows:
    has_row_numbers = future.index.names == [None] and future.index.dtype.kind == "i"
    if has_row_numbers and history.panel.calendar.has_dates:
        future = future.reset_index(drop=True)  # Row numbers say nothing about dates.
    ids = tuple(name for name in history.layout.id_names if has_column(future, name))
    layout = replace(history.layout, target=(), id=ids or None)
    return read_rows(future, layout, history.earlier, has_targets=False)


def _groups(history: History, rows: Rows) -> np.ndarray:
    """The id among `rows` of each series. Rows that lack an id column serve all its series."""
    if not rows.columns.ids:
        return np.zeros(len(history.panel), int)
    own = {folded(name): labels for name, labels in history.labels.items()}
    names = [str(name) for name in rows.columns.ids]
    if all(folded(name) in own for name in names):
        given = pd.MultiIndex.from_arrays([rows.ids.labels[name].astype(str) for name in names])
        return given.get_indexer(
            pd.MultiIndex.from_arrays([own[folded(n)].astype(str) for n in names])
        )
    ids = rows.ids.names.astype(str)
    groups = ids.get_indexer(history.owners.astype(str))
    return np.where(groups >= 0, groups, history.panel.positions_in(ids))
