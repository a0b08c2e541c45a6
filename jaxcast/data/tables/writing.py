"""Writing tables in which users' names stay text."""

import re
from pathlib import Path

import pandas as pd

from jaxcast import storage

_FORMULA = re.compile(r"^('*[=+\-@\t\r])")
_ESCAPED = re.compile(r"^'('*[=+\-@\t\r])")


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
            with partial.open("wb") as file:
                table.astype(zoned).to_excel(file, index=False, engine="openpyxl")
        else:
            compression = "gzip" if kind == ".gz" else None
            separator = "\t" if kind == ".tsv" else ","
            table.to_csv(partial, index=False, sep=separator, compression=compression)


def as_text_cells(table: pd.DataFrame) -> pd.DataFrame:
    table = table.rename(columns=escape_formula)
    for name in table.select_dtypes(["object", "string", "category"]):
        table[name] = table[name].astype("category").map(escape_formula)
    return table


def escape_formula(name: object) -> object:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    return _FORMULA.sub(r"'\1", name) if isinstance(name, str) else name


def unescape_formula(name: object) -> object:
    return _ESCAPED.sub(r"\1", name) if isinstance(name, str) else name
