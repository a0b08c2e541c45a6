"""A file as a frame: finding its separator and its header. Cells are left as text."""

import csv
import gzip
import io
import logging
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path

import charset_normalizer
import pandas as pd

from jaxcast.errors import JaxcastError
from jaxcast.tables.writing import unescape_formula

MAX_BYTES = 1_000_000_000

_SAMPLE_LINES = 200
_SEPARATORS = ("\t", ";", "|", ",")
"""The comma comes last, because it may be a decimal mark beside any of the others."""

logger = logging.getLogger(__name__)


def read_table(path: str | Path, encoding: str | None = None) -> pd.DataFrame:
    """CSV, TSV (either may be gzipped), Parquet, or the first sheet of an xlsx workbook.

    Except for Parquet, the index holds each row's line in the file, for messages.
    """
    path = Path(path)
    if not path.is_file():
        raise JaxcastError(f"there is no file {path}")
    _check_size(path.stat().st_size, path)
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            return pd.read_parquet(path)
        if path.suffix.lower() in (".xlsx", ".xlsm"):
            cells = pd.read_excel(path, header=None, dtype=str, keep_default_na=False)
        else:
            cells = _split_text(_read_text(path, encoding))
    except JaxcastError:
        raise
    except (OSError, ValueError, LookupError, EOFError, csv.Error, zipfile.BadZipFile) as error:
        raise JaxcastError(f"could not read {path}: {str(error).strip()}") from None
    if cells.empty:
        raise JaxcastError(f"{path} is empty")
    return _with_header(cells.fillna("").set_axis(pd.RangeIndex(1, len(cells) + 1, name="line")))


def _check_size(size: int, path: Path) -> None:
    if size > MAX_BYTES:
        raise JaxcastError(f"{path} holds more than {MAX_BYTES:,} bytes, which is the limit")


def _read_text(path: Path, encoding: str | None) -> str:
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        raw = file.read(MAX_BYTES + 1)
    _check_size(len(raw), path)
    if encoding:
        return raw.decode(encoding).removeprefix("\ufeff")
    match = charset_normalizer.from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if match is None:
        raise JaxcastError(f"{path} is not UTF-8, UTF-16 or Windows-1252 text; give --encoding")
    if not match.encoding.startswith("utf"):
        logger.info("assumed the encoding %s; --encoding sets another", match.encoding)
    return str(match)


def _split_text(text: str) -> pd.DataFrame:
    sample = text[:2_000_000].splitlines()[:_SAMPLE_LINES]
    if not any(line.strip() for line in sample):
        return pd.DataFrame()
    separator = _find_separator([line for line in sample if line.strip()])
    is_spaced = separator == " "
    width = max(map(len, _rows(sample, separator)))
    chunks = pd.read_csv(
        io.BytesIO(text.encode()), sep=r"\s+" if is_spaced else separator, header=None,
        names=range(width), dtype=str, na_filter=False, skip_blank_lines=False,
        skipinitialspace=not is_spaced, chunksize=max(2_000_000 // width, 1),
    )  # fmt: skip
    cells = pd.concat(chunks)
    cells.attrs["separator"] = separator
    return cells


def _rows(lines: Sequence[str], separator: str) -> list[list[str]]:
    stripped = (line.strip(" ") for line in lines)
    return list(csv.reader(stripped, delimiter=separator, skipinitialspace=True))


def _find_separator(lines: Sequence[str]) -> str:
    for separator in (*_SEPARATORS, " "):
        rows = _rows(lines, separator)
        body = rows[len(rows) // 2 :]
        if sum(len(row) > 1 for row in body) < 0.9 * len(body):
            continue
        # One column of values such as "1,5", under a header without a comma.
        is_decimal = all(re.fullmatch(r"-?\d+(,\d+)?", line.strip()) for line in lines[1:])
        if not (separator == "," and is_decimal and len(rows[0]) == 1):
            return separator
    return "\t"


def _is_data(cell: str) -> bool:
    """Whether a cell is mostly digits, as numbers and dates are and names are not."""
    return sum(map(str.isdigit, cell)) > sum(map(str.isalpha, cell))


def _with_header(cells: pd.DataFrame) -> pd.DataFrame:
    top = [[cell.strip() for cell in row] for row in cells.head(_SAMPLE_LINES).to_numpy()]
    body = [row for row in top if any(row)] or top
    body = body[len(body) // 2 :]
    numeric = [
        n for n in range(cells.shape[1]) if 2 * sum(_is_data(r[n]) for r in body) > len(body)
    ]
    if not numeric:
        raise JaxcastError("found no rows with numbers or dates in a column of their own")
    start = next(n for n, row in enumerate(top) if _is_data(row[numeric[0]]))
    # Of the rows above the data, the header is the fullest that names the numeric columns.
    fullness = [sum(bool(row[n]) and not _is_unit(row[n]) for n in numeric) for row in top[:start]]
    header = max(range(start), key=lambda n: (fullness[n], n), default=None)
    if header is None or not fullness[header]:
        names = ["y"] if cells.shape[1] == 1 else [f"column_{n + 1}" for n in range(cells.shape[1])]
        header = -1
    else:
        names = [str(unescape_formula(name)) for name in top[header]]
        if header:
            logger.info("skipped %d lines above the header", header)
    while header + 1 < start and not any(_is_data(top[header + 1][n]) for n in numeric):
        header += 1  # A row of units.

    table = cells.iloc[header + 1 :]
    table = table[table[numeric[0]] != names[numeric[0]]] if names[numeric[0]] else table
    for number in reversed(range(len(names))):
        filled = table.index[table[number] != ""]
        if not names[number] and not len(filled):
            table = table.drop(columns=number)
        elif not any(names[number:]):
            raise JaxcastError(f"line {filled[0]} has more fields than the header has names")
    return table.set_axis([names[n] or f"column_{n + 1}" for n in map(int, table.columns)], axis=1)


def _is_unit(cell: str) -> bool:
    return bool(re.fullmatch(r"[\[(].*[\])]", cell))


def locate(column: pd.Series, position: int) -> str:
    """Where a cell is, in the user's terms."""
    label = column.index[position]
    return f"line {label}" if column.index.name == "line" else f"row {label}"
