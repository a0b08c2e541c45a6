"""Which column is which: time, series ids, targets and covariates."""

import logging
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jaxcast.errors import JaxcastError, counted, listing
from jaxcast.tables.across import turned_down
from jaxcast.tables.cells import (
    find_columns,
    has_column,
    is_blank,
    is_from_file,
    is_text,
    notes_of,
    plain,
    quoted,
    sample,
)
from jaxcast.tables.id_columns import find_id_columns, is_named_like_code
from jaxcast.tables.layout import Layout
from jaxcast.tables.names import join_name
from jaxcast.tables.numbers import Numbers
from jaxcast.tables.time_columns import (
    ROW_NUMBER,
    find_time_columns,
    read_times,
    without_untimed_rows,
)
from jaxcast.tables.timestamps import Times

_DATE_PARTS = {
    "year": 9999, "quarter": 4, "month": 12, "week(.?of.?year)?": 54, "day.?of.?year": 366,
    "day(.?of.?month)?": 31, "day.?of.?week|weekday": 7, "hour(.?of.?day)?": 25, "minute": 59,
}  # fmt: skip
"""Their names, and their largest values."""
_FEWEST_COUNTED_ROWS = 10
_ROWS_FOR_A_LABEL = 4
_JUDGED_ROWS = 100_000

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Columns:
    """A table, without its blank and summary rows, and the role of each of its columns."""

    table: pd.DataFrame
    time: list[Any]
    times: Times | None
    ids: list[Any]
    targets: list[Any]
    known: list[Any]

    def log(self) -> None:
        """One line that says how the table was read."""
        used = {*self.time, *self.ids, *self.targets, *self.known}
        roles = {
            "time in": self.time,
            "series id in": self.ids,
            "values in": self.targets,
            "known in advance": self.known,
            "ignored": [name for name in self.table.columns if name not in used],
        }
        parts = [f"{role} {listing(quoted(names))}" for role, names in roles.items() if names]
        parts += ["no time column"] * (not self.time) + ["no id column"] * (not self.ids)
        parts += [*notes_of(self.table), *(self.times.notes if self.times else ())]
        logger.info("read %s: %s", counted(len(self.table), "row"), "; ".join(parts))
        if field := self.table.attrs.get("unnamed field"):
            logger.warning("ignored field %d, which every row has and the header lacks", field)


def assign_columns(
    table: pd.DataFrame,
    layout: Layout,
    date_form: str | None = None,
    step: float | None = None,
    has_targets: bool = True,
) -> Columns:
    """`date_form` and `step` are those of earlier rows. Rows of the future have no targets."""
    table = _index_as_columns(_with_flat_names(table), layout)
    if (repeated := table.columns.astype(str).duplicated()).any():
        raise JaxcastError(f"two columns are named {table.columns[repeated][0]!r}; rename one")
    if has_targets:
        table, layout = turned_down(table, layout)
    known, targets, ids = (
        find_columns(table, names) for names in (layout.known, layout.target, layout.id_names)
    )
    if shared := set(known) & set(targets):
        raise JaxcastError(f"column {shared.pop()!r} cannot be both a target and known in advance")
    free = [name for name in table.columns if name not in {*known, *targets, *ids}]

    time = find_time_columns(table, free, layout)
    table = without_untimed_rows(table, time)
    if table.empty:
        raise JaxcastError("the table has no rows")
    times = read_times(table, time, layout, date_form, step) if time else None
    free = [name for name in free if name not in time]
    if layout.id is None:
        ids = find_id_columns(table, free, times.in_order() if times else None, layout)
    free = [name for name in free if name not in ids]

    if has_targets and not targets:
        targets = _find_targets(table, free, ids, layout, times)
        if not time and not ids:
            _refuse_labelled_rows(table, [name for name in free if name not in targets], layout)
        if not targets:
            raise JaxcastError("found no column of numbers to forecast; name one with --target")
    return Columns(table, time, times, ids, targets, known)


def _with_flat_names(table: pd.DataFrame) -> pd.DataFrame:
    if not isinstance(table.columns, pd.MultiIndex):
        return table
    levels = [[str(part) for part in parts if part != ""] for parts in table.columns]
    names = ["/".join(parts) for parts in levels]
    is_distinct = len(set(names)) == len(names)
    return table.set_axis(names if is_distinct else list(map(join_name, levels)), axis=1)


def _index_as_columns(table: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    index = table.index
    if is_from_file(table) or set(index.names) & set(table.columns):
        return table
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
        return table.rename_axis(str(index.name or "time")).reset_index()
    if any(index.names) or is_text(index.to_series()):
        return table.reset_index()
    # A slice of a frame keeps its row numbers, which then tell where in the cycle it starts.
    is_slice = index.dtype.kind == "i" and len(index) and index[0] and (np.diff(index) == 1).all()
    is_named = any(has_column(table, name) for name in layout.time_names)
    if is_slice and not is_named and not find_time_columns(table, list(table.columns), Layout()):
        return table.rename_axis(ROW_NUMBER).reset_index()
    return table


def _find_targets(
    table: pd.DataFrame, free: list[Any], ids: list[Any], layout: Layout, times: Times | None
) -> list[Any]:
    """The columns of numbers, less those that only count, date or describe the rows."""
    numbers = Numbers(table, missing=layout.missing)
    numeric = [name for name in free if numbers.is_numeric(name)]
    if {"ds", "unique_id"} & {plain(name) for name in table.columns}:
        numeric = [name for name in numeric if plain(name) == "y"] or numeric
    if len(numeric) < 2:
        return numeric

    has_labels = bool(ids) or (times is not None and times.in_order().has_duplicates)

    def is_measured(name: Any) -> bool:
        is_date_part = times is not None and _is_date_part(table[name])
        is_row_number = name == table.columns[0] and _counts_rows(table[name])
        is_code = is_named_like_code(name) and (has_labels or _is_ordered(table[name]))
        is_unused = bool(ids) and is_blank(table[name]).all()
        is_label = is_date_part or is_row_number or is_code or _is_renamed_id(table, name, ids)
        return not (is_label or is_unused)

    return [name for name in numeric if is_measured(name)] or numeric


def _is_date_part(column: pd.Series) -> bool:
    """By its values too, as a meter's Day beside its Night is none."""
    for unit, largest in _DATE_PARTS.items():
        if re.fullmatch(rf"({unit})(.?(number|num|no))?", plain(column.name)):
            values = pd.to_numeric(column[~is_blank(column)], errors="coerce")
            return bool(values.isin(range(largest + 1)).all())
    return False


def _is_ordered(column: pd.Series) -> bool:
    values = pd.to_numeric(sample(column), errors="coerce")
    return values.is_monotonic_increasing or values.is_monotonic_decreasing


def _counts_rows(column: pd.Series) -> bool:
    steps = np.diff(pd.to_numeric(sample(column), errors="coerce"))
    return len(steps) + 1 >= _FEWEST_COUNTED_ROWS and bool(
        (steps == 1).all() or (steps == -1).all()
    )


def _is_renamed_id(table: pd.DataFrame, name: Any, ids: list[Any]) -> bool:
    """Whether a column is constant in each series and differs between them, as a latitude does."""
    if not ids or table[name].head(_JUDGED_ROWS).nunique() > _JUDGED_ROWS / _ROWS_FOR_A_LABEL:
        return False
    series = len(table[ids].drop_duplicates())
    is_varied = table[name].nunique() > 1 and _ROWS_FOR_A_LABEL * series <= len(table)
    return is_varied and len(table[[*ids, name]].drop_duplicates()) == series


def _refuse_labelled_rows(table: pd.DataFrame, ignored: list[Any], layout: Layout) -> None:
    """Without times, rows are steps only if no column says that they are different things."""
    if not ignored or layout.id is not None:
        return
    name, count = ignored[0], table[ignored[0]].nunique()
    if 1 < count < len(table) / _ROWS_FOR_A_LABEL:
        raise JaxcastError(
            f"found no time column, and {name!r} may tell several series apart; name the columns "
            "with --time and --id, or give --no-id"
        )
    if count == len(table) > 1 and name == table.columns[0] and is_text(table[name]):
        raise JaxcastError(
            f"found no times, and {name!r} names each row; head the columns with dates or years, "
            "or give --no-id if the rows are steps in time"
        )
