"""Small questions about columns and cells, which every part of the reader asks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxcast.errors import unknown_name

_SAMPLED_CELLS = 200


def plain(name: object) -> str:
    return str(name).strip().casefold()


def find_columns(table: pd.DataFrame, names: Sequence[Any]) -> list[Any]:
    """By exact name or, failing that, regardless of letter case."""
    by_name = {plain(column): column for column in table.columns}
    by_name |= {str(column): column for column in table.columns}
    for name in names:
        if str(name) not in by_name and plain(name) not in by_name:
            raise unknown_name("column", name, table.columns)
    return list(dict.fromkeys(by_name.get(str(name), by_name.get(plain(name))) for name in names))


def has_column(table: pd.DataFrame, name: object) -> bool:
    return plain(name) in map(plain, [*table.columns, *table.index.names])


def is_text(column: pd.Series) -> bool:
    return column.dtype.kind in "OU" and not isinstance(column.dtype, pd.PeriodDtype)


def is_blank(column: pd.Series) -> pd.Series:
    if not is_text(column):
        return column.isna()
    return column.isna() | (column.astype("str").str.strip() == "")


def is_total(labels: pd.Series | pd.Index) -> np.ndarray:
    """Which labels name a sum of others."""
    text = pd.Series(labels).astype("str").str.strip()
    return text.str.fullmatch(r"(grand |sub)?totals?:?", case=False, na=False).to_numpy(bool)


def is_from_file(table: pd.DataFrame | pd.Series) -> bool:
    return table.index.name == "line"


def sample(column: pd.Series) -> pd.Series:
    """The first filled cells, as lower-case text."""
    text = column.head(_SAMPLED_CELLS).dropna().astype("str").str.strip().str.lower()
    return text[text != ""]


def locate(column: pd.Series, position: int) -> str:
    """Where a cell is, in the user's terms."""
    return f"{'line' if is_from_file(column) else 'row'} {column.index[position]}"


def quoted(names: Sequence[Any]) -> list[str]:
    return [repr(str(name)) for name in names]


def notes_of(table: pd.DataFrame) -> tuple[str, ...]:
    """What was assumed or skipped so far, for the first line of the log."""
    return tuple(table.attrs.get("jaxcast notes", ()))


def with_note(table: pd.DataFrame, note: str) -> pd.DataFrame:
    noted = table.copy(deep=False)
    noted.attrs = {**table.attrs, "jaxcast notes": (*notes_of(table), note)}
    return noted
