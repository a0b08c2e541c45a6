"""Columns that are known in advance, as numbers: a category becomes a column of flags."""

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from jaxcast.errors import JaxcastError, listing
from jaxcast.tables.cells import is_text, locate, quoted
from jaxcast.tables.layout import Covariate
from jaxcast.tables.names import folded
from jaxcast.tables.numbers import Numbers

MAX_CATEGORIES = 50
_FEW_CODES = 12
"""Words among so few distinct numbers are codes like them, and no slips."""
_TICK_OR_BLANK = {"1", ""}


def learn_covariate(
    numbers: Numbers, name: object, group: np.ndarray, is_past: Bool[np.ndarray, " row"]
) -> Covariate:
    """Its categories are those of the rows `is_past`, which have a value to learn from."""
    column = numbers.table[name]
    labels = _labels(column, numbers)
    is_category = _is_category(column, numbers) or set(labels[is_past]) == _TICK_OR_BLANK
    cells = labels if is_category else pd.Series(numbers.read(name))
    is_seen = (cells.notna() & ((cells != "") | is_past)).to_numpy()
    is_static = bool((cells[is_seen].groupby(group[is_seen]).nunique() <= 1).all())
    if not is_category:
        return Covariate(str(name), (), is_static)
    counts = labels[is_past | is_static].dropna().value_counts().sort_index()
    if len(counts) > MAX_CATEGORIES:
        raise JaxcastError(
            f"column {name!r} has {len(counts):,} categories, and the limit is {MAX_CATEGORIES}; "
            "merge some, or leave it out of --known"
        )
    categories = tuple(counts.sort_values(ascending=False, kind="stable").index)
    return Covariate(str(name), categories or ("",), is_static)


def read_flags(
    numbers: Numbers, name: object, covariate: Covariate
) -> Float[np.ndarray, "row flag"]:
    """NaN for a blank cell, unless blanks were a category of their own."""
    labels = _labels(numbers.table[name], numbers)
    places = pd.Index(covariate.categories).get_indexer(pd.Index(labels))
    is_unknown = (places < 0) & (labels.isna() | (labels == "")).to_numpy()
    if not covariate.is_static and (is_unseen := (places < 0) & ~is_unknown).any():
        column, row = numbers.table[name], int(is_unseen.argmax())
        raise JaxcastError(
            f"{str(column.iloc[row])!r} in column {name!r}, {locate(column, row)}, is a category "
            "that the model has seen no value for; fit on rows that have it, or use one of "
            f"{listing(quoted(covariate.categories))}"
        )
    flags = places[:, None] == np.arange(1, covariate.width + 1)
    return np.where(is_unknown[:, None], np.nan, flags)


def _is_category(column: pd.Series, numbers: Numbers) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    if not is_text(column) or numbers.is_readable(column.name):
        return False
    return not numbers.is_numeric(column.name) or column.nunique() <= _FEW_CODES


def _labels(column: pd.Series, numbers: Numbers) -> pd.Series:
    """In one spelling, by position. A blank is "", and what `--missing` names is missing."""
    codes, distinct = pd.factorize(column)
    labels = pd.Series([*map(folded, distinct), ""], dtype="str").str.removesuffix(".0")
    labels = labels.mask(labels.isin([folded(code) for code in numbers.missing]))
    return labels.iloc[codes].reset_index(drop=True)
