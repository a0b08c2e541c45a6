"""Telling regular closed times, such as nights and Sundays, from gaps."""

import numpy as np
from jaxtyping import Bool

from jaxcast.data.grids import DAY, WEEK, OpenTimes

_FEWEST_PASSES = 3
"""A time must go by this often to be judged: Christmas and New Year empty a weekday twice."""
_FEWEST_SUNDAYS = 2
_STRAY_SHARE, _PASSES_FOR_A_STRAY = 0.05, 10
"""A closed time may have a row on this share of its passes, or one row in this many."""
_BY_CHANCE = 0.01
"""The risk that gaps alone leave any open time so empty."""
_MOST_STRAY_ROWS = 0.02
_MOST_TIMES_OF_DAY = 86_400
_SATURDAY, _SUNDAY = 2, 3
"""In a week that begins on Thursday, as 1970 did."""


def find_open_times(local: np.ndarray, step: int) -> OpenTimes | None:
    """The week's open times, if the rows prove some closed.

    Weekdays and times of day are judged first, as a few days are enough for those, and then each
    time of each weekday, which finds a short Saturday.

    Args:
        local: Distinct times on the wall clock, in order.
        step: The usual distance between them.
    """
    if step >= WEEK or not (np.diff(local) > 0).all():  # Autumn's hour twice: open at night.
        return None
    if step >= DAY:
        local = local // DAY * DAY + int(np.median(local % DAY))
    clock, column = np.unique(local % DAY, return_inverse=True)
    if len(clock) > min(len(local) / 2, _MOST_TIMES_OF_DAY):
        return None
    slots = np.arange(7)[:, None] * DAY + clock
    rows = np.bincount(local % WEEK // DAY * len(clock) + column, minlength=slots.size)
    rows = rows.reshape(slots.shape)
    passes = (local[-1] - slots) // WEEK - (local[0] - 1 - slots) // WEEK

    open_days = ~_is_closed(rows.max(axis=1), passes.max(axis=1))
    weekend = [_SATURDAY, _SUNDAY]
    if passes[weekend].any() and not rows[weekend].any():  # So common that one is proof enough.
        open_days[weekend] = False
    if passes[_SUNDAY].max() >= _FEWEST_SUNDAYS and not rows[_SUNDAY].any():
        open_days[_SUNDAY] = False
    open_hours = ~_is_closed(rows[open_days].sum(axis=0), passes[open_days].sum(axis=0))
    is_open = open_days[:, None] & open_hours
    is_open[is_open] = ~_is_closed(rows[is_open], passes[is_open])

    if is_open.sum() < 2 or rows[~is_open].sum() > max(_MOST_STRAY_ROWS * len(local), 1):
        return None
    hours = clock[open_hours]
    has_nights = np.ptp(np.diff(hours, append=hours[0] + DAY)) > 0
    has_nights &= passes[open_days].sum(axis=0).max() >= _FEWEST_PASSES
    is_irregular = step != DAY and rows[is_open].sum() < passes[is_open].sum() / 2
    if is_irregular or (is_open[:, open_hours].all() and not has_nights):
        return None
    open_slots = tuple(slots[is_open].tolist())
    return OpenTimes(open_slots, round(OpenTimes(open_slots, 0).positions(local[:1])[0]))


def _is_closed(rows: np.ndarray, passes: np.ndarray) -> Bool[np.ndarray, " time"]:
    """Which times have too few rows for their passes, given how often the others lack one."""
    strays = np.maximum(_STRAY_SHARE * passes, passes >= _PASSES_FOR_A_STRAY)
    is_empty = (rows <= strays) & (passes >= _FEWEST_PASSES)
    gaps = np.maximum(passes - rows, 0)
    missed = (gaps[~is_empty].sum() + 0.5) / (passes[~is_empty].sum() + 1)
    log_chance = gaps * np.log(missed) + np.minimum(rows, strays) * np.log(np.maximum(passes, 1))
    return is_empty & (log_chance < np.log(_BY_CHANCE / max(len(rows), 1)))
