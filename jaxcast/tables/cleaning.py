"""Values that cannot be readings, and rows that claim the same time."""

import logging
from typing import Any

import numpy as np
import pandas as pd

from jaxcast.data.calendar import Calendar
from jaxcast.data.outliers import CODES, is_far_outside
from jaxcast.errors import JaxcastError, counted

_MOST_COPIES = 2.5

logger = logging.getLogger(__name__)


def drop_infinite(values: np.ndarray, name: object, times: pd.Index) -> np.ndarray:
    if (infinite := np.isinf(values)).any():
        first = times[int(infinite.argmax())]
        logger.warning("counted %d inf in %r as missing, first at %s", infinite.sum(), name, first)
        values = np.where(infinite, np.nan, values)
    return values


def drop_codes(values: np.ndarray, name: object) -> np.ndarray:
    """Count as missing the codes like -9999 that lie far outside the other values."""
    is_code = np.isin(values, CODES)
    others = values[~is_code & ~np.isnan(values)]
    if not len(others):
        return values
    low, high = others.min(), others.max()
    for code in np.unique(values[is_code]):
        if is_far_outside(code, low, high):
            count = (values == code).sum()
            logger.warning("counted %g in %r as missing (%d times)", code, name, count)
            values = np.where(values == code, np.nan, values)
    if (
        low <= -99
        and low % 1 == 0
        and (others == low).sum() > 2
        and not (others[others > low] < low / 2).any()
    ):
        logger.warning(
            "%r often holds %g; if that means missing, give --missing %g", name, low, low
        )
    return values


def merge_duplicates(
    group: np.ndarray, ticks: np.ndarray, values: np.ndarray, how: str, names: list[Any],
    targets: int, calendar: Calendar,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    """One row for each series and tick, from sorted rows whose first columns are `targets`."""
    is_new = np.append(True, (np.diff(group) != 0) | (np.diff(ticks) != 0))
    if is_new.all():
        return group, ticks, values
    together = pd.DataFrame(values).groupby(np.cumsum(is_new))
    differs = (together.max() > together.min()).to_numpy()
    if how == "refuse":
        conflicts = np.argwhere(differs)
        if len(conflicts):
            row, column = conflicts[0]
            raise JaxcastError(
                f"{calendar.time(ticks[is_new][row].item())} appears twice "
                "with different values of "
                f"{names[column]!r}; combine them with --duplicates mean, sum, first or last, give "
                "--timezone if the clocks went back, or --id if they are different series"
            )
        _refuse_uncounted_events(np.diff(np.flatnonzero(np.append(is_new, True))), values)
        logger.warning("dropped %s", counted((~is_new).sum(), "duplicate row"))
    else:
        logger.info("combined %s by their %s", counted((~is_new).sum(), "duplicate row"), how)
    if how != "sum":
        merged = together.agg(how.replace("refuse", "first")).to_numpy()
        return group[is_new], ticks[is_new], merged
    # A sum of prices would count the orders, and so give the target away.
    is_amount = np.arange(len(names)) < targets
    merged = np.where(is_amount, together.sum(min_count=1), together.mean())
    return group[is_new], ticks[is_new], merged


def _refuse_uncounted_events(repeats: np.ndarray, values: np.ndarray) -> None:
    """Copies are few, or as many for each time. Other equal rows may be orders of one item each."""
    if np.ptp(repeats) and (repeats.mean() > _MOST_COPIES or (values == 1).all()):
        raise JaxcastError(
            f"a time has up to {repeats.max():,} rows with the same values; give --duplicates sum "
            "if they are events such as orders, or --duplicates first if they are copies"
        )
