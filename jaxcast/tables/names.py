"""The series' names, from the cells of their id columns."""

import logging
import unicodedata
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Int

from jaxcast.errors import JaxcastError, listing, unknown_name
from jaxcast.tables.cells import is_from_file, is_text, locate
from jaxcast.tables.writing import unescape_formula

logger = logging.getLogger(__name__)


class Ids(NamedTuple):
    group: Int[np.ndarray, " row"]
    """Each row's id. They are numbered in the order of their names, so row order cannot matter."""
    names: pd.Index
    """One None if there is no id column."""
    labels: dict[str, pd.Index]
    """What each id column holds for each id."""


def read_ids(table: pd.DataFrame, columns: list[Any], times: pd.Index | None) -> Ids:
    group, labels = np.zeros(len(table), int), {}
    if not columns:
        return Ids(group, pd.Index([None]), labels)
    coded = [read_labels(table[name]) for name in columns]
    for number, (codes, spellings) in enumerate(coded):
        if (is_unnamed := codes < 0).any():
            where = locate(table[columns[number]], int(is_unnamed.argmax()))
            raise JaxcastError(f"{where} has no {columns[number]!r}")
        if times is not None and spellings.inferred_type == "string":
            others = [other for other, _ in coded if other is not codes]
            coded[number] = _with_cases_joined(codes, spellings, [times, *others]), spellings
        group = pd.factorize(group * len(spellings) + coded[number][0], sort=True)[0]

    first_rows = np.unique(group, return_index=True)[1]
    for name, (codes, spellings) in zip(columns, coded, strict=True):
        labels[str(name)] = spellings[codes[first_rows]]
    return Ids(group, join_labels(list(labels.values())), labels)


def read_labels(column: pd.Series) -> tuple[Int[np.ndarray, " row"], pd.Index]:
    """Each cell's place among the distinct labels, which are in order; -1 for a blank."""
    codes, found = pd.factorize(column)
    labels = pd.Series(np.asarray(found, object) if is_text(column) else found).infer_objects()
    if labels.dtype.kind == "f" and (labels % 1 == 0).all():
        labels = labels.astype(np.int64)  # A merge or a blank turns whole ids into floats.
    elif pd.api.types.infer_dtype(labels).startswith(("mixed", "string")):
        labels = labels.astype("str").str.normalize("NFC")
        if is_from_file(column):
            labels = labels.str.strip().replace("", None).map(unescape_formula)
    places, distinct = pd.factorize(labels, sort=True)
    return np.append(places, -1)[codes], pd.Index(distinct)


def join_labels(columns: list[pd.Index]) -> pd.Index:
    """One name for each row of these labels. Those of a single column stay as they are."""
    if len(columns) == 1:
        return columns[0]
    return pd.Index([join_name(parts) for parts in zip(*columns, strict=True)], dtype="str")


def join_name(parts: Iterable[Any]) -> str:
    """With slashes between the parts, and those inside a part escaped, so that none collide."""
    return "/".join(str(part).replace("\\", "\\\\").replace("/", "\\/") for part in parts)


def find_series(names: pd.Index, wanted: Iterable[Any]) -> np.ndarray:
    """The places among `names` of those that a user asks for."""
    texts = pd.Index([str(name) for name in wanted], dtype="str").unique()
    places = names.astype(str).get_indexer(texts)
    if (places < 0).any():
        raise unknown_name("series", texts[int(places.argmin())], names)
    return places


def folded(name: object) -> str:
    """The same for every way to spell a name in Unicode, and in any letter case."""
    return unicodedata.normalize("NFC", str(name)).strip().casefold()


def _with_cases_joined(codes: np.ndarray, spellings: pd.Index, rest: list[Any]) -> np.ndarray:
    """Spellings that differ only in case are one, unless they have a row with the same `rest`."""
    family = pd.factorize(spellings.str.lower())[0]
    is_varied = np.bincount(family)[family] > 1
    if not is_varied.any():
        return codes
    rows = pd.DataFrame(dict(enumerate([family[codes], *rest]))).assign(spelling=codes)
    rows = rows[is_varied[codes]].drop_duplicates()
    meeting = rows[0][rows.drop(columns="spelling").duplicated()]
    meets = np.isin(family, meeting)

    counts = pd.Series(np.bincount(codes, minlength=len(spellings)))
    usual = counts.groupby(family).transform("idxmax").to_numpy()
    is_variant = usual != np.arange(len(spellings))

    def pairs(which: np.ndarray) -> str:
        named = zip(spellings[which], spellings[usual[which]], strict=True)
        return listing([f"{variant!r} and {main!r}" for variant, main in named])

    if (is_variant & meets).any():
        logger.warning("kept apart, as they share a time: %s", pairs(is_variant & meets))
    if (is_variant & ~meets).any():
        logger.info("read as one, as they never share a time: %s", pairs(is_variant & ~meets))
    return np.where(meets[codes], codes, usual[codes])
