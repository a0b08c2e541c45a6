"""Writing tables in which users' names stay text."""

import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from jaxcast import storage
from jaxcast.errors import JaxcastError

SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".parquet", ".pq", ".xlsx")
_MAX_SHEET_ROWS = 1_048_575

_FORMULA = re.compile(r"^('*[=+\-@\t\r])")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_ESCAPED = re.compile(r"^'('*[=+\-@\t\r])")


def check_room(path: Path, rows: int) -> None:
    if path.suffix.lower() == ".xlsx" and rows > _MAX_SHEET_ROWS:
        raise JaxcastError(
            f"{path} would have {rows:,} rows, and a sheet holds {_MAX_SHEET_ROWS:,}; write CSV "
            "or Parquet"
        )


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Parquet, xlsx, TSV or CSV, by the file's ending. An interrupted write changes nothing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    kind = path.suffix.lower()
    with storage.replacing(path) as partial:
        if kind in (".parquet", ".pq"):
            table.to_parquet(partial, index=False)
            return
        table = as_text_cells(table)
        if kind == ".xlsx":  # A spreadsheet cell cannot hold a time zone.
            zoned = dict.fromkeys(table.select_dtypes("datetimetz"), str)
            table = _with_text_changed(table.astype(zoned), _escape_control_characters)
            with partial.open("wb") as file:
                table.to_excel(file, index=False, engine="openpyxl")
        else:
            compression = "gzip" if kind == ".gz" else None
            separator = "\t" if path.name.lower().endswith((".tsv", ".tsv.gz")) else ","
            table.to_csv(partial, index=False, sep=separator, compression=compression)


def as_text_cells(table: pd.DataFrame) -> pd.DataFrame:
    return _with_text_changed(table, escape_formula)


def _with_text_changed(table: pd.DataFrame, change: Callable[[object], object]) -> pd.DataFrame:
    table = table.rename(columns=change)
    for name in table.select_dtypes(["object", "string", "category"]):
        table[name] = table[name].astype("category").map(change)
    return table


def _escape_control_characters(name: object) -> object:
    """XML cannot hold them, so spreadsheets spell them as _x000B_."""
    if not isinstance(name, str):
        return name
    return _CONTROL.sub(lambda match: f"_x{ord(match[0]):04X}_", name)


def escape_formula(name: object) -> object:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    return _FORMULA.sub(r"'\1", name) if isinstance(name, str) else name


def unescape_formula(name: object) -> object:
    return _ESCAPED.sub(r"\1", name) if isinstance(name, str) else name
