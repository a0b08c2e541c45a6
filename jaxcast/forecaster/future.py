"""The covariates of the steps that are to be forecast."""

from dataclasses import replace

import numpy as np
import pandas as pd

from jaxcast.data.panel import Origins, Panel
from jaxcast.errors import JaxcastError, listing
from jaxcast.forecaster.history import History
from jaxcast.tables.columns import assign_columns
from jaxcast.tables.rows import read_rows


def with_future(history: History, future: pd.DataFrame) -> History:
    """Covariates from `future` take the place of any that the history holds for those times."""
    panel, layout = history.panel, history.layout
    if not layout.known:
        raise JaxcastError("futr_df was given, but the forecaster has no known= covariates")
    has_row_numbers = future.index.names == [None] and future.index.dtype.kind == "i"
    if has_row_numbers and panel.calendar.kind != "number":
        future = future.reset_index(drop=True)  # Row numbers say nothing about dates.
    headings = {str(name).casefold() for name in [*future, *future.index.names]}
    has_id = str(layout.id).casefold() in headings
    layout = replace(layout, target=layout.known, known=(), id=layout.id if has_id else None)
    columns = assign_columns(future, layout)
    rows = read_rows(columns, layout, panel.calendar if columns.time is not None else None)

    # Rows without an id serve every series, and rows without times begin at its end.
    ids = pd.Index(rows.ids).astype(str)
    group = np.zeros(len(panel), int)
    if columns.id is not None:
        group = ids.get_indexer(history.owners.astype(str))
        group = np.where(group >= 0, group, panel.positions_in(ids))
    leads = np.arange(history.horizon)
    steps = panel.stops[:, None] + leads
    ticks = np.broadcast_to(leads, steps.shape) if columns.time is None else steps
    wanted = pd.MultiIndex.from_arrays([group.repeat(len(leads)), ticks.ravel()])
    found = pd.MultiIndex.from_arrays([rows.group, rows.ticks]).get_indexer(wanted)

    ends = panel.stops + history.horizon
    longer = Panel.blank(panel.names, panel.calendar, panel.starts, ends, 0)
    covariates = panel.covariates_at(longer.row_series, longer.row_steps)
    places = longer.rows_at(np.arange(len(panel))[:, None], steps).ravel()
    covariates[places[found >= 0]] = rows.values[found[found >= 0]]
    values = panel.values_at(longer.row_series, longer.row_steps)
    return replace(
        history, panel=replace(longer, stops=panel.stops, values=values, covariates=covariates)
    )


def require_future(history: History, origins: Origins) -> None:
    """Refuse to forecast where a covariate is not known for the whole horizon."""
    panel = history.panel
    steps = origins.step[:, None] + np.arange(history.horizon)
    is_missing = np.isnan(panel.covariates_at(origins.series[:, None], steps))
    for row in np.flatnonzero(is_missing.any(axis=(1, 2)))[:1]:
        columns = np.array(history.layout.known)[is_missing[row].any(axis=0)].tolist()
        times = panel.calendar.times(steps[row, is_missing[row].any(axis=1)])
        raise JaxcastError(
            f"to forecast {panel.describe([origins.series[row]])}, {listing(columns)} must be "
            f"known at {listing(list(times))}; give them in rows after the last target value"
        )
