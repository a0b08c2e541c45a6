"""Finding lone wild values, and telling them from peaks and jumps that belong to a series."""

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from jaxcast.data.calendar import Calendar
from jaxcast.data.panel import Panel

CODES = (-999999, -99999, -9999, -9999.9, -999.9, -999, 9999, 9999.9, 99999, 999999)
"""Numbers that often stand for "no reading"."""

# Sizes are in usual steps: the change from row to row that a quarter of a series' changes exceed.
_WILD = 8.0
_INCOMPLETE, _INCOMPLETE_SHARE = 4.0, 0.2
"""A last row that falls by this many steps, and by this share, may be a period not yet over."""
_GLITCH, _GLITCH_SHARE = 50.0, 0.01
"""Peaks this large are glitches even if several are alike, unless they fill this share of rows."""
_MODERATE = 3.0
"""Times the neighbouring values."""
_ABSURD = 1000.0
"""No holiday or covariate explains a peak this large."""
_ALIKE, _FEWEST_ALIKE = 3.0, 3
"""A peak recurs if this many others come within this factor of it."""
_ODD_DEVIATIONS = 1.99
"""Just under two, which is the least by which a flag can change."""
_FEWEST_STEPS, _FEWEST_ROWS = 6, 3

Rows = Float[np.ndarray, " row"]


def is_far_outside(values: np.ndarray, lowest: np.ndarray, highest: np.ndarray) -> np.ndarray:
    """Whether a code cannot be a reading, given the range of the other values."""
    margin = 2 * (highest - lowest)
    return (values < lowest - margin) | (values > highest + margin)


def wild_rows(
    panel: Panel, period: int, is_holiday: np.ndarray | bool = False
) -> Bool[np.ndarray, " row"]:
    """Rows far from both neighbours and from the cycle before, that nothing accounts for.

    A jump is no such row once the next confirms it, nor is a peak that recurs, by the calendar or
    often, nor one on a holiday or at which a covariate stands out too.
    """
    is_wild, is_holiday = _is_code(panel), np.broadcast_to(is_holiday, panel.values.shape)
    found = _lone_peaks(panel, np.where(is_wild, np.nan, panel.values), period, is_holiday)
    if found.any():
        # A row at either end has one neighbour, so it is judged again without the wild ones.
        is_inner = panel.row_steps > panel.first_seen[panel.row_series]
        is_wild |= found & is_inner & (panel.row_steps < panel.last_seen[panel.row_series])
        found = _lone_peaks(panel, np.where(is_wild, np.nan, panel.values), period, is_holiday)
    return is_wild | found


def _lone_peaks(
    panel: Panel, values: Rows, period: int, is_holiday: np.ndarray
) -> Bool[np.ndarray, " row"]:
    series, is_wild = panel.row_series, np.zeros(len(values), bool)
    peaks, step = _peaks(panel, values), _usual_step(panel, values)
    if np.isnan(step).any():
        step = np.where(np.isnan(step), _step_from_level(panel, values), step)
    step = step[series]
    size = np.abs(peaks) / step
    if period > 1:
        changes = panel.changes(period, values)
        against_cycle = np.sign(peaks) * _peaks(panel, changes)
        step = np.fmin(step, _usual_step(panel, changes)[series])
        size = np.where(np.isnan(changes), size, np.minimum(np.abs(peaks), against_cycle) / step)

    is_last = panel.row_steps == panel.last_seen[series]
    has_fallen = (values >= 0) & (-peaks > _INCOMPLETE_SHARE * (values - peaks))
    rows = np.flatnonzero(size > np.where(is_last & has_fallen, _INCOMPLETE, _WILD))
    if len(rows):
        alike = _count_alike(panel, peaks, rows)
        is_common = (size[rows] < _GLITCH) | (alike > _GLITCH_SHARE * panel.lengths[series[rows]])
        stays = (alike >= _FEWEST_ALIKE) & is_common
        stays |= _recurs_by_calendar(panel, peaks, rows, period)
        stays |= (is_holiday[rows] | _has_odd_covariate(panel, rows)) & (size[rows] < _ABSURD)
        stays |= is_last[rows] & _continues_a_move(panel, peaks, rows)
        # Before a second cycle, a peak of moderate height has had no chance to recur.
        is_young = panel.lengths[series[rows]] < 2 * panel.calendar.usual_period
        stays |= is_young & (peaks[rows] > 0) & (values[rows] < _MODERATE * (values - peaks)[rows])
        is_wild[rows[~stays]] = True
    return is_wild


def _is_code(panel: Panel) -> Bool[np.ndarray, " row"]:
    """The reader drops these too, but cannot judge the few rows of an update by themselves."""
    is_code = np.isin(panel.values, CODES)
    if is_code.any():
        others = np.where(is_code, np.nan, panel.values)
        ends = (panel.reduce(end, others, np.nan)[panel.row_series] for end in (np.fmin, np.fmax))
        is_code &= is_far_outside(panel.values, *ends)
    return is_code


def _neighbours(panel: Panel, values: Rows) -> tuple[Rows, Rows]:
    """The values before and after each value, across any gap; NaN at the ends of a series."""
    rows = np.flatnonzero(~np.isnan(values))
    is_pair = np.diff(panel.row_series[rows]) == 0
    earlier, later = rows[:-1][is_pair], rows[1:][is_pair]
    before, after = np.full((2, len(values)), np.nan)
    before[later], after[earlier] = values[earlier], values[later]
    return before, after


def _peaks(panel: Panel, values: Rows) -> Rows:
    """How far each value lies outside the range of its neighbours."""
    before, after = _neighbours(panel, values)
    return np.nan_to_num(values - values.clip(np.fmin(before, after), np.fmax(before, after)))


def _usual_step(panel: Panel, values: Rows) -> Float[np.ndarray, " series"]:
    """NaN for a series that moves too seldom to tell."""
    steps = np.abs(values - _neighbours(panel, values)[0])
    moves = steps > 0
    usual = pd.Series(steps[moves]).groupby(panel.row_series[moves]).quantile(0.75, "lower")
    usual = usual.reindex(range(len(panel))).to_numpy()
    return np.where(panel.reduce(np.add, moves) >= _FEWEST_STEPS, usual, np.nan)


def _step_from_level(panel: Panel, values: Rows) -> Float[np.ndarray, " series"]:
    """For a series that is very short or at rest: only `_GLITCH` times its level is wild."""
    level = pd.Series(np.abs(values)).groupby(panel.row_series).quantile(0.5, "lower")
    level = level.reindex(range(len(panel))).to_numpy()
    has_rows = panel.reduce(np.add, ~np.isnan(values)) >= _FEWEST_ROWS
    return np.where(has_rows & (level > 0), level * _GLITCH / _WILD, np.nan)


def _count_alike(panel: Panel, peaks: Rows, rows: np.ndarray) -> np.ndarray:
    """The other peaks in each row's series that are nearly as large, or larger."""
    # One sorted array serves all series, as each has its own stretch of the number line.
    stretch = 2000.0
    keys = np.log(np.abs(peaks) + 1e-300) + stretch * panel.row_series
    ordered = np.sort(keys)
    larger = np.searchsorted(ordered, keys[rows] - np.log(_ALIKE))
    return panel.offsets[panel.row_series[rows] + 1] - larger - 1


def _continues_a_move(panel: Panel, peaks: Rows, rows: np.ndarray) -> np.ndarray:
    """Whether the two steps before each row already went its way, the later at half its size."""
    steps = panel.row_steps[rows, None] + np.arange(-3, 0)
    earlier, later = np.diff(panel.values_at(panel.row_series[rows, None], steps)).T / peaks[rows]
    return (earlier > 0) & (later > 0.5)


def _recurs_by_calendar(panel: Panel, peaks: Rows, rows: np.ndarray, period: int) -> np.ndarray:
    """Whether the series moves as sharply a cycle, a month or a year before or after each row."""
    lags = _calendar_lags(panel.calendar, period)
    series = panel.row_series[rows, None]
    steps = panel.row_steps[rows, None] + np.concatenate([-lags, lags])
    moves = panel.values_at(series, steps) - panel.values_at(series, steps - 1)
    ratios = moves / peaks[rows, None]
    return np.logical_or.reduce((ratios > 0.5) & (ratios < 2), axis=1)


def _calendar_lags(calendar: Calendar, period: int) -> np.ndarray:
    lags = [period, *calendar.natural_periods]
    if year := calendar.steps_per_year:
        days = [28, 29, 30, 31] * (year > 200) + [364, 365, 366, 371]
        lags += [round(count * year / 365.2425) for count in days]
    return np.array([lag for lag in lags if lag > 1], int)


def _has_odd_covariate(panel: Panel, rows: np.ndarray) -> np.ndarray:
    """Whether some covariate differs from the row before by about two of its deviations."""
    is_past = panel.row_steps < panel.stops[panel.row_series]
    covariates = np.where(is_past[:, None], panel.covariates, np.nan)
    deviation = np.sqrt(panel.mean((covariates - panel.mean(covariates)[panel.row_series]) ** 2))
    moves = np.abs(panel.changes(1, covariates)[rows])
    return np.logical_or.reduce(moves > _ODD_DEVIATIONS * deviation[panel.row_series[rows]], axis=1)
