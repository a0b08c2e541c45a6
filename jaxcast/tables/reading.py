"""A file as a frame: finding its separator. Cells are left as text."""

import csv
import gzip
import io
import math
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path

import charset_normalizer
import pandas as pd

from jaxcast import storage
from jaxcast.errors import JaxcastError
from jaxcast.tables.cells import with_note
from jaxcast.tables.header import SAMPLE_LINES, with_header

MAX_BYTES = 1_000_000_000

_SEPARATORS = ("\t", ";", "|", ",")
"""The comma comes last, because it may be a decimal mark beside any of the others."""
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_OLD_EXCEL = bytes.fromhex("d0cf11e0a1b11ae1")


def read_table(path: str | Path, encoding: str | None = None) -> pd.DataFrame:
    """CSV, TSV (either may be gzipped), Parquet, or the first sheet of an xlsx workbook.

    Except for Parquet, the index holds each row's line in the file, for messages.
    """
    path = storage.local_path(path)
    if not path.is_file():
        raise JaxcastError(f"there is no file {path}")
    _check_size(path.stat().st_size, path)
    with path.open("rb") as file:
        if file.read(len(_OLD_EXCEL)) == _OLD_EXCEL:
            raise JaxcastError(
                f"{path} is an old .xls workbook, or has a password; save it as .xlsx or CSV"
            )
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            return pd.read_parquet(path)
        if path.suffix.lower() in (".xlsx", ".xlsm"):
            cells = pd.read_excel(
                path, header=None, dtype=str, keep_default_na=False, engine="openpyxl"
            )
        else:
            cells = _read_text(path, encoding)
    except JaxcastError:
        raise
    except (OSError, ValueError, LookupError, EOFError, csv.Error, zipfile.BadZipFile) as error:
        raise JaxcastError(f"could not read {path}: {str(error).strip()}") from None
    if cells.empty:
        raise JaxcastError(f"{path} is empty")
    return with_header(cells.fillna("").set_axis(pd.RangeIndex(1, len(cells) + 1, name="line")))


def _check_size(size: int, path: Path) -> None:
    if size > MAX_BYTES:
        raise JaxcastError(f"{path} holds more than {MAX_BYTES:,} bytes, which is the limit")


def _read_text(path: Path, encoding: str | None) -> pd.DataFrame:
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        raw = file.read(MAX_BYTES + 1)
    _check_size(len(raw), path)
    if encoding:
        return _split_text(raw.decode(encoding).removeprefix("\ufeff"))
    # Tables do not read like prose, so the first encoding that fits counts, however odd the text.
    matches = charset_normalizer.from_bytes(raw, cp_isolation=_ENCODINGS, threshold=math.inf)
    match = min(matches, key=lambda found: _ENCODINGS.index(found.encoding), default=None)
    if match is None:
        raise JaxcastError(f"{path} is not UTF-8, UTF-16 or Windows-1252 text; give --encoding")
    cells = _split_text(str(match))
    if match.encoding.startswith("utf"):
        return cells
    return with_note(cells, f"assumed the encoding {match.encoding} (--encoding sets another)")


def _split_text(text: str) -> pd.DataFrame:
    sample = text[:2_000_000].splitlines()[:SAMPLE_LINES]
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
