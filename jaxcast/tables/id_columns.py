"""Which columns name the series.

Ids tell the rows of one time apart into lasting series. So the ids are the columns under which the
most rows continue a row of the time before, provided that they leave few rows to share a time.
"""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxcast.errors import JaxcastError, listing
from jaxcast.tables.cells import plain, quoted, sample
from jaxcast.tables.layout import Layout
from jaxcast.tables.numbers import Numbers
from jaxcast.tables.time_columns import PERIODS_A_DAY, TIME_UNITS

_ID_NAME = r"unique_id|(series|item)[_ ]?id|series"
_CODE_NAME = r"(.*[\W_])?(id|sku|code)"
_FEW = 0.05
"""So small a share of repeated times is a slip, and no sign of several series."""
_LASTING = 0.5
"""The share of rows that continue a series."""
_FEWEST_ROWS = 4
"""Of a series with many gaps. With fewer, its label is more likely that of an event."""
_MEETINGS = 10
"""For each label. With so many shared times, labels that come by chance would meet themselves."""
_MOST_CANDIDATES, _BEAM = 12, 4
_JUDGED_ROWS, _JUDGED_TIMES = 200_000, 4
"""A larger table is judged by its last rows, and by at least that many times."""


class _Split(NamedTuple):
    """The series that some columns would make."""

    names: tuple[Any, ...]
    series: np.ndarray
    repeats: int
    """Rows that still share their series and time with another."""
    links: int
    """Rows that continue one of the time before."""


def is_named_like_id(name: Any) -> bool:
    return bool(re.fullmatch(_ID_NAME, plain(name)))


def is_named_like_code(name: Any) -> bool:
    return bool(re.fullmatch(_CODE_NAME, plain(name)))


def find_id_columns(
    table: pd.DataFrame, free: list[Any], times: pd.Index | None, layout: Layout
) -> list[Any]:
    """In the table's order. Where the table reads as well without them, it is refused."""
    named = [name for name in free if is_named_like_id(name)][:1]
    if times is None or (named and plain(named[0]) == "unique_id"):
        return named
    moments = pd.factorize(times, sort=True)[0]
    if moments.max() + 1 > (1 - _FEW) * len(moments):
        return named
    rows_since = np.cumsum(np.bincount(moments)[::-1])
    judged = max(int(np.searchsorted(rows_since, _JUDGED_ROWS)) + 1, _JUDGED_TIMES)
    is_judged = moments > moments.max() - judged
    table, moments = table[is_judged], moments[is_judged]

    labels = {name: pd.factorize(table[name])[0] + 1 for name in [*named, *_labels(table, free)]}
    whole = _Split((), np.zeros(len(table), int), 0, 0)
    start = _divided(whole, named, labels, moments)
    if start.repeats <= _FEW * len(table):
        return named
    found = _search(start, labels, moments)
    if found is None or not _is_proven(found, start, table, moments, layout):
        return named
    if len(found.names) == 1:
        _refuse_part_of_time(table, found.names[0], free)
    return [name for name in free if name in found.names]


def _labels(table: pd.DataFrame, free: list[Any]) -> list[Any]:
    """The columns that may name series: words first, then whole numbers."""
    words, numbers = [], []
    for name in free:
        cells = sample(table[name].drop_duplicates())
        if not cells.str.fullmatch(r"[-+\d., ]+(e[-+]\d+)?|nan?|n/a").all():
            words.append(name)
        elif (
            is_named_like_code(name)
            or cells.str.fullmatch(r"-?\d+(\.0)?|\d+(-\d+)+|\d+(\.\d+){2,}").all()
        ):
            numbers.append(name)
        if len(words) + len(numbers) > 2 * _MOST_CANDIDATES:
            break
    varied = [name for name in words + numbers if 1 < table[name].nunique() <= len(table) / 2]
    return varied[:_MOST_CANDIDATES]


def _divided(
    split: _Split, names: list[Any], labels: dict[Any, np.ndarray], moments: np.ndarray
) -> _Split:
    series = split.series
    for name in names:
        series = pd.factorize(series * (labels[name].max() + 1) + labels[name])[0]
    cells = np.unique(series * (moments.max() + 2) + moments)
    links = int((np.diff(cells) == 1).sum())
    return _Split((*split.names, *names), series, len(moments) - len(cells), links)


def _search(start: _Split, labels: dict[Any, np.ndarray], moments: np.ndarray) -> _Split | None:
    """The split with most links among those that tell rows apart. A tie goes to the first."""
    separating, beam = [], [start]
    while beam:
        wider = {
            frozenset((*split.names, name)): (split, name)
            for split in reversed(beam)
            for name in reversed(labels)
            if name not in split.names
        }
        splits = []
        for split, name in reversed(wider.values()):
            divided = _divided(split, [name], labels, moments)
            splits += [divided] * (divided.repeats < split.repeats)
        separating += [split for split in splits if split.repeats <= _FEW * start.repeats]
        unfinished = [split for split in splits if split.repeats]
        beam = sorted(unfinished, key=lambda split: -split.links)[:_BEAM]
        if separating and all(split.links < max(s.links for s in separating) for split in beam):
            break
    return max(separating, key=lambda split: split.links, default=None)


def _is_proven(
    found: _Split, start: _Split, table: pd.DataFrame, moments: np.ndarray, layout: Layout
) -> bool:
    """False if the columns are mere labels. It raises if they may be either."""
    rows, count = len(moments), found.series.max() + 1
    is_lasting = found.links > start.links and found.links >= _LASTING * (rows - count)
    if not is_lasting:
        is_short = rows < _FEWEST_ROWS * count
        if is_short or _repeats_are_copies(table, found.names, start.series, moments):
            return False
        # Series with many gaps, such as sales on some days, still never meet themselves.
        could_meet = start.repeats >= min(rows / 4, _MEETINGS * count)
        is_lasting = could_meet and not found.repeats and len(found.names) == 1
    # Whoever asks to combine rows may mean just those that several columns would tell apart.
    may_be_summed = layout.duplicates != "refuse" and len(found.names) > 1 and not found.repeats
    if may_be_summed or not is_lasting:
        names = [name for name in table.columns if name in found.names]
        raise JaxcastError(
            f"several rows share each time, and {listing(quoted(names))} may or may not name "
            f"series; give --id {' '.join(quoted(names))}, or combine the rows with --no-id and "
            "--duplicates"
        )
    return True


def _repeats_are_copies(
    table: pd.DataFrame, labels: tuple[Any, ...], series: np.ndarray, moments: np.ndarray
) -> bool:
    """Whether the rows of one time mostly have the same numbers."""
    numbers = Numbers(table)
    values = [name for name in table if name not in labels and numbers.is_numeric(name)]
    cells = table[values].set_axis(range(len(values)), axis=1).assign(a=series, b=moments)
    return cells.duplicated().sum() > cells.duplicated(["a", "b"]).sum() / 2


def _refuse_part_of_time(table: pd.DataFrame, name: Any, free: list[Any]) -> None:
    """A number along which the values run smoothly round the day may be the time of day."""
    is_suspect = plain(name) in TIME_UNITS
    number = pd.to_numeric(table[name], errors="coerce").astype(float)
    if not is_suspect and number.nunique() == number.max() - number.min() + 1 in PERIODS_A_DAY:
        reader = Numbers(table)
        for other in [other for other in free if other != name and reader.is_numeric(other)][:1]:
            values = pd.to_numeric(table[other].astype("str").str.replace(",", "."), "coerce")
            profile = values.groupby(number.to_numpy()).mean().to_numpy()
            steps, spread = np.abs(profile - np.roll(profile, 1)), profile.std()
            is_suspect = steps.mean() < spread / 2 and steps[0] < spread
    if is_suspect:
        raise JaxcastError(
            f"column {name!r} seems to be part of the time; name it with a second --time or, if "
            "it names series, with --id"
        )
