"""Placing new rows that have no times."""

import numpy as np

from jaxcast.data.panel import Panel
from jaxcast.errors import JaxcastError

_MATCHED_VALUES, _FEWEST_MATCHED_VALUES = 32, 8


def starts_by_values(old: Panel, new: Panel, phase_matters: bool, is_update: bool) -> np.ndarray:
    """The step at which each series of `new` begins: where its first values stand in `old`.

    Rows that are not found there follow the history in an update, and else stand apart from it.
    """
    starts = new.starts.copy()
    tracks = old.tracks()
    is_ambiguous, is_placed = np.zeros((2, len(new)), bool)
    for number, (known, track) in enumerate(
        zip(new.positions_in(old.keys), new.tracks(), strict=True)
    ):
        if known < 0:
            continue
        found = _find(track.values[0], tracks[known].values[0])
        if is_update and track.steps < _FEWEST_MATCHED_VALUES:
            found = []  # So few could match by chance, and would then be lost.
        if not found and phase_matters:
            raise JaxcastError(
                "these rows have no times and do not overlap the model's history, so their place "
                "in the cycle is unknown; add a time or index column, or begin with "
                f"{_FEWEST_MATCHED_VALUES} rows it has seen"
            )
        following = old.stops[known] + (not is_update)
        starts[number] = old.starts[known] + found[0] if found else following
        is_ambiguous[number], is_placed[number] = len(found) > 1, len(found) <= 1
    # A constant or exactly repeating column fits in many places, and goes with those beside it.
    if is_placed.any() and np.ptp(starts[is_placed]) == np.ptp(new.lengths) == 0:
        starts[is_ambiguous] = starts[is_placed][0]
    return starts


def _find(values: np.ndarray, history: np.ndarray) -> list[int]:
    """The first two places, at most, at which `values` may begin in `history`."""
    found = []
    head = values[: min(_MATCHED_VALUES, len(history))]
    starts = np.flatnonzero(np.isclose(history, head[0], rtol=1e-12, atol=0))
    for start in starts[starts <= len(history) - min(len(head), _FEWEST_MATCHED_VALUES)]:
        overlap = history[start : start + len(head)]
        if np.allclose(overlap, head[: len(overlap)], rtol=1e-12, atol=0, equal_nan=True):
            found.append(int(start))
        if len(found) == 2:
            break
    return found
