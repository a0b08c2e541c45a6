"""Placing new rows that have no times."""

import functools
from collections import Counter
from typing import NamedTuple

import numpy as np

from jaxcast.data.panel import Panel
from jaxcast.errors import JaxcastError

_MATCHED_VALUES, _FEWEST_MATCHED_VALUES = 32, 8
_TELLING_VALUES = 5
"""With fewer different values, as in rare sales or a constant, a match may be by chance."""


class _Match(NamedTuple):
    places: np.ndarray
    """Every row of the history at which the new values may begin."""
    is_sure: bool


def starts_by_values(old: Panel, new: Panel, phase_matters: bool, is_update: bool) -> np.ndarray:
    """The step at which each series of `new` begins: where its first values stand in `old`.

    Rows that are not found there follow the history in an update, and else stand apart from it.
    """
    known = new.positions_in(old.keys)
    numbers, series = np.flatnonzero(known >= 0), known[known >= 0]
    histories, tracks = old.tracks(), new.tracks()
    matches = [
        _find(tracks[n].values[0], histories[known[n]].values[0], is_update) for n in numbers
    ]
    extents = (old.starts[series], old.stops[series], new.lengths[numbers])
    if matches and not any(map(np.ptp, extents)):  # They are columns, and share their rows.
        shared = _shared_places(matches)
        matches = [match if match.is_sure else _Match(shared, False) for match in matches]

    starts = new.starts.copy()
    for number, own, match in zip(numbers, series, matches, strict=True):
        if len(match.places):
            starts[number] = old.starts[own] + match.places[0]
        elif phase_matters:
            raise JaxcastError(
                "these rows have no times and do not overlap the model's history, so their place "
                "in the cycle is unknown; add a time or index column, or begin with "
                f"{_FEWEST_MATCHED_VALUES} rows it has seen"
            )
        else:
            starts[number] = old.stops[own] + (not is_update)
    return starts


def _shared_places(matches: list[_Match]) -> np.ndarray:
    """The place that most of the sure matches have or, without any, those that fit all."""
    if sure := Counter(int(match.places[0]) for match in matches if match.is_sure):
        return np.array([sure.most_common(1)[0][0]])
    return functools.reduce(np.intersect1d, [match.places for match in matches])


def _find(values: np.ndarray, history: np.ndarray, is_update: bool) -> _Match:
    """Where `values` may begin in `history`. They may run past its end."""
    head = values[: min(_MATCHED_VALUES, len(history))]
    if is_update and len(values) < _FEWEST_MATCHED_VALUES:
        return _Match(np.arange(0), False)  # So few could match by chance, and would then be lost.
    places = np.arange(len(history) - min(len(head), _FEWEST_MATCHED_VALUES) + 1)
    for offset, value in enumerate(head):
        stored = history.take(places + offset, mode="clip")
        is_equal = np.isclose(stored, value, rtol=1e-12, atol=0, equal_nan=True)
        places = places[is_equal | (places + offset >= len(history))]
    is_sure = (
        len(places) == 1 and len(np.unique(history[places[0] :][: len(head)])) >= _TELLING_VALUES
    )
    return _Match(places, is_sure)
