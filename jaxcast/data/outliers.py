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
_ABSURD = 1000.0
"""No covariate explains a peak this large."""
_ALIKE, _FEWEST_ALIKE = 3.0, 3
"""A peak recurs if this many others come within this factor of it."""
_ODD_DEVIATIONS = 1.99
"""Just under two, which is the least by which a flag can change."""
_FEWEST_STEPS = 6

Rows = Float[np.ndarray, " row"]


def is_far_outside(values: np.ndarray, lowest: np.ndarray, highest: np.ndarray) -> np.ndarray:
    """Whether a code cannot be a reading, given the range of the other values."""
    margin = 2 * (highest - lowest)
    return (values < lowest - margin) | (values > highest + margin)


def wild_rows(panel: Panel, period: int) -> Bool[np.ndarray, " row"]:
    """Rows far from both neighbours and from the cycle before, that nothing accounts for.

    A jump is no such row once the next confirms it, nor is a peak that recurs, by the calendar or
    often, nor one at which a covariate stands out too.
    """
    series = panel.row_series
    is_code = _is_code(panel)
    values = np.where(is_code, np.nan, panel.values)
    peaks, step = _peaks(panel, values), _usual_step(panel, values)[series]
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
        stays |= _has_odd_covariate(panel, rows) & (size[rows] < _ABSURD)
        is_code[rows[~stays]] = True
    return is_code


def _is_code(panel: Panel) -> Bool[np.ndarray, " row"]:
    """The reader drops these too, but cannot judge the few rows of an update by themselves."""
    is_code = np.isin(panel.values, CODES)
    if is_code.any():
        others = np.where(is_code, np.nan, panel.values)
        ends = (panel.reduce(end, others, np.nan)[panel.row_series] for end in (np.fmin, np.fmax))
        is_code &= is_far_outside(panel.values, *ends)
    return is_code


def _peaks(panel: Panel, values: Rows) -> Rows:
    """How far each value lies outside the range of the values before and after it."""
    rows = np.flatnonzero(~np.isnan(values))
    seen, is_border = values[rows], np.diff(panel.row_series[rows]) != 0
    before, after = np.full((2, len(rows)), np.nan)
    before[1:] = np.where(is_border, np.nan, seen[:-1])
    after[:-1] = np.where(is_border, np.nan, seen[1:])
    peaks = np.zeros(len(values))
    peaks[rows] = np.nan_to_num(seen - seen.clip(np.fmin(before, after), np.fmax(before, after)))
    return peaks


def _usual_step(panel: Panel, values: Rows) -> Float[np.ndarray, " series"]:
    """NaN for a series with too few steps to tell. One that rests is judged by its level."""
    steps = np.abs(panel.changes(1, values))
    moves = steps > 0
    usual = pd.Series(steps[moves]).groupby(panel.row_series[moves]).quantile(0.75, "lower")
    usual = usual.reindex(range(len(panel))).to_numpy()
    smallest = panel.reduce(np.fmin, np.abs(values), np.nan)
    is_resting = panel.reduce(np.add, moves) < _FEWEST_STEPS
    usual = np.where(is_resting, np.where(smallest > 0, smallest, np.nan), usual)
    return np.where(panel.reduce(np.add, ~np.isnan(steps)) >= _FEWEST_STEPS, usual, np.nan)


def _count_alike(panel: Panel, peaks: Rows, rows: np.ndarray) -> np.ndarray:
    """The other peaks in each row's series that are nearly as large, or larger."""
    # One sorted array serves all series, as each has its own stretch of the number line.
    stretch = 2000.0
    keys = np.log(np.abs(peaks) + 1e-300) + stretch * panel.row_series
    ordered = np.sort(keys)
    larger = np.searchsorted(ordered, keys[rows] - np.log(_ALIKE))
    return panel.offsets[panel.row_series[rows] + 1] - larger - 1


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
