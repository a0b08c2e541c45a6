"""The rows that a fitted forecaster forecasts from: its stored history, joined with new ones."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from jaxcast.data.dataset import Track
from jaxcast.data.tables.columns import assign_columns, listing
from jaxcast.data.tables.panel import Panel
from jaxcast.data.tables.rows import read_rows
from jaxcast.errors import JaxcastError

logger = logging.getLogger(__name__)


def without_blank_end(panel: Panel, most: float = np.inf) -> Panel:
    """Last rows in which no target has a value are times filled in ahead, and not the past."""
    blank: dict[Any, int] = {}
    for name, track in panel.series.items():
        owner = panel.owners[name]
        blank[owner] = min(blank.get(owner, track.steps), _silence(track))
    blank = {owner: rows for owner, rows in blank.items() if 0 < rows <= most}
    if blank:
        logger.warning("left out %d rows without values at the end", sum(blank.values()))
    cut = {n: t.until(t.stop - blank.get(panel.owners[n], 0)) for n, t in panel.series.items()}
    return replace(panel, series=cut) if blank else panel


def _silence(track: Track) -> int:
    return int(np.isfinite(track.values[0])[::-1].argmax())


def without_stale_series(panel: Panel, horizon: int) -> Panel:
    """A series whose readings stopped long before its rows do has nothing to forecast from."""
    allowed = max(2 * horizon, panel.calendar.usual_period, 4)
    panel, stale = without_blank_end(panel, allowed), {}
    for name, track in panel.series.items():
        if (silence := _silence(track)) > allowed:
            stale[name] = f"{name!r}, last read at {panel.calendar.time(track.stop - silence - 1)}"
    if len(stale) == len(panel.series):
        raise JaxcastError(f"there are no recent values of {listing([*stale.values()])}")
    if stale:
        logger.warning("skipped for lack of recent values: %s", listing([*stale.values()]))
    return replace(panel, series={n: t for n, t in panel.series.items() if n not in stale})


def join_rows(stored: Panel, new: Panel, lookback: int, has_cycle: bool) -> Panel:
    """The series in `new`, by name. Rows that reach the end of the history extend it."""
    by_text = {str(name): track for name, track in new.series.items()}
    present = [name for name in stored.series if str(name) in by_text]
    if unknown := sorted(by_text.keys() - set(map(str, present))):
        if not present:
            raise JaxcastError(
                f"the model knows {listing([*stored.series])}, not {listing(unknown)}"
            )
        logger.warning("ignored %s, which the model was not fitted on", listing(unknown))
    if absent := [repr(name) for name in stored.series if str(name) not in by_text]:
        logger.warning("there are no rows for %s, so no forecast", listing(absent))

    series = {}
    for name in present:
        old, track = stored.series[name], by_text[str(name)]
        if not new.has_times:
            track = _placed_by_values(old, track, has_cycle or stored.has_times)
        if track.start <= old.stop <= track.stop:
            track = extended(old, track)
        elif track.steps < (needed := min(lookback, old.steps)):
            raise JaxcastError(
                f"{name!r} has {track.steps} rows, and a forecast needs {needed}, or rows that "
                f"continue the model's history from {stored.calendar.time(old.stop)}"
            )
        series[name] = track
    return replace(stored, series=series)


def with_future(panel: Panel, future: pd.DataFrame) -> Panel:
    """Covariates from `future` take the place of any that the panel holds for those times."""
    layout = panel.layout
    if not layout.known:
        raise JaxcastError("futr_df was given, but the forecaster has no known= covariates")
    if (
        panel.calendar.kind != "number"
        and future.index.names == [None]
        and future.index.dtype.kind == "i"
    ):
        future = future.reset_index(drop=True)  # Row numbers say nothing about dates.
    has_id = str(layout.id).casefold() in {
        str(n).casefold() for n in [*future, *future.index.names]
    }
    layout = replace(layout, target=layout.known, known=(), id=layout.id if has_id else None)
    columns = assign_columns(future, layout)
    rows = read_rows(columns, layout, panel.calendar if columns.time is not None else None)
    groups = dict(zip(map(str, rows.ids), rows.slices(), strict=True))

    series = {}
    for name, track in panel.series.items():
        own = groups.get("None") or groups.get(str(panel.owners[name])) or groups.get(str(name))
        ticks, values = (x[own or slice(0)] for x in (rows.ticks, rows.values))
        steps = ticks + (track.steps if columns.time is None else -track.start)
        wanted = (steps >= track.steps) & (steps < track.steps + 2 * len(steps) + 1000)
        covariates = _resized(track.covariates, steps[wanted].max(initial=0) + 1)
        covariates[steps[wanted]] = values[wanted]
        series[name] = replace(track, covariates=covariates)
    return replace(panel, series=series)


def require_future_covariates(panel: Panel, horizon: int) -> None:
    for name, track in panel.series.items() if panel.layout.known else ():
        missing = np.isnan(_resized(track.covariates, track.steps + horizon))
        missing = missing[track.steps : track.steps + horizon]
        if missing.any():
            columns = [
                n for n, gaps in zip(panel.layout.known, missing.T, strict=True) if gaps.any()
            ]
            times = panel.calendar.times(track.stop + np.flatnonzero(missing.any(axis=1)))
            raise JaxcastError(
                f"to forecast {name!r}, {listing(columns)} must be known at "
                f"{listing(list(times))}; "
                "give them in rows after the last target value, or in futr_df"
            )


def _resized(rows: Any, at_least: int) -> np.ndarray:
    padding = [(0, max(at_least - len(rows), 0)), (0, 0)]
    return np.pad(rows, padding, constant_values=np.nan)


def extended(old: Track, new: Track) -> Track:
    """Both tracks as one. Where both have a value, the new one counts."""
    start = min(old.start, new.start)

    def merged(old_rows: Any, new_rows: Any) -> np.ndarray:
        stop = max(old.start + len(old_rows), new.start + len(new_rows))
        rows = np.full((stop - start, old_rows.shape[1]), np.nan)
        for first, own in ((old.start - start, old_rows), (new.start - start, new_rows)):
            np.copyto(rows[first : first + len(own)], own, where=~np.isnan(own))
        return rows

    covariates = None if old.covariates is None else merged(old.covariates, new.covariates)
    return Track(merged(old.values.T, new.values.T).T, start, covariates=covariates)


def _placed_by_values(old: Track, new: Track, phase_matters: bool) -> Track:
    """Rows without times can only be placed by finding their first values in the history."""
    head = new.values[0, : min(32, old.steps)]
    starts = np.flatnonzero(np.isclose(old.values[0], head[0], rtol=1e-12, atol=0))
    for start in starts[starts <= old.steps - min(len(head), 8)]:
        overlap = old.values[0, start : start + len(head)]
        if np.allclose(overlap, head[: len(overlap)], rtol=1e-12, atol=0, equal_nan=True):
            return replace(new, start=old.start + int(start))
    if phase_matters:
        raise JaxcastError(
            "these rows have no times and do not overlap the model's history, so their place in "
            "the cycle is unknown; add a time or index column, or begin with 8 rows it has seen"
        )
    return replace(new, start=old.stop + 1)  # Apart from the history, which they may not continue.
