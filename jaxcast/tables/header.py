"""Finding a file's header among its titles, units and data."""

import re

import numpy as np
import pandas as pd

from jaxcast.errors import JaxcastError, counted
from jaxcast.tables.across import time_headings
from jaxcast.tables.cells import with_note
from jaxcast.tables.time_columns import is_named_like_time
from jaxcast.tables.timestamps import are_dates
from jaxcast.tables.writing import unescape_formula

SAMPLE_LINES = 200
_FLAG_VALUES = 3
"""An unnamed field with more numbers than this may be a value's decimals or thousands."""

Row = list[str]


def with_header(cells: pd.DataFrame) -> pd.DataFrame:
    """The rows below the header, under its names. `cells` holds the whole file, as text."""
    top = [[cell.strip() for cell in row] for row in cells.head(SAMPLE_LINES).to_numpy()]
    filled = [row for row in top if any(row)] or top
    body = filled[-max(len(filled) // 2, 1) :]
    numeric = [n for n in range(len(top[0])) if 2 * sum(_is_data(r[n]) for r in body) > len(body)]
    if not numeric:
        raise JaxcastError("found no rows with numbers or dates in a column of their own")

    # A line above the header may hold a number too, but it is narrower than the table.
    usual_width = np.median([sum(map(bool, row)) for row in body if _is_data(row[numeric[0]])])
    first_full = next(
        number
        for number, row in enumerate(top)
        if _is_data(row[numeric[0]]) and sum(map(bool, row)) >= usual_width
    )
    header = _find_header(top[: first_full + 1], numeric, below=top[first_full + 1 :])
    if header is None:
        names, start = ["y"] if cells.shape[1] == 1 else [""] * cells.shape[1], 0
    else:
        names, start = _names(top[: header + 1], numeric), header + 1
        if _lacks_first_name(names, body, cells.attrs.get("separator")):
            names = ["", *names[:-1]]
        if header:
            cells = with_note(cells, f"skipped {counted(header, 'line')} above the header")
    while start < first_full and not any(_is_data(top[start][n]) for n in numeric):
        start += 1  # A row of units.

    table = cells.iloc[start:]
    if header is not None:
        if repeated := names[numeric[0]] * (not _is_data(names[numeric[0]])):
            table = table[table[numeric[0]] != repeated]  # Files that were joined repeat it.
        table = _without_unnamed_end(table, names)
    empty = [n for n in map(int, table.columns) if not names[n] and (table[n] == "").all()]
    table = table.drop(columns=empty)
    return table.set_axis([names[n] or f"column_{n + 1}" for n in map(int, table.columns)], axis=1)


def _find_header(rows: list[Row], numeric: list[int], below: list[Row]) -> int | None:
    """The row that names most columns of numbers: by times, or else by words."""

    def count_words(row: Row) -> int:
        if _is_data(row[numeric[0]]):
            return 0
        return sum(bool(row[n]) and not re.fullmatch(r"[\[(].*[\])]", row[n]) for n in numeric)

    best = max(reversed(rows), key=count_words)
    for number, row in enumerate(rows):
        if 2 * sum(_is_data(row[n]) for n in numeric) > len(numeric) > 2 * count_words(best):
            times = time_headings(row)
            later = [*filter(any, [*rows[number + 1 :], *below])] or [row]
            is_last = not (time_headings(later[0]) or time_headings(later[len(later) // 2]))
            if times and 2 * len(times.places) > len(numeric) and is_last:
                return number
    return rows.index(best) if count_words(best) else None


def _names(rows: list[Row], numeric: list[int]) -> Row:
    """The last row's or, if those repeat, joined with the groups that the row above spans."""
    names = rows[-1]
    given = [names[n] for n in numeric if names[n]]
    if len(set(given)) < len(given) and len(rows) > 1 and any(rows[-2][1:]):
        groups = pd.Series(rows[-2]).replace("", None).ffill().fillna("")
        pairs = zip(groups, names, strict=True)
        names = ["/".join(filter(None, pair)) for pair in pairs]
    return [str(unescape_formula(name)) for name in names]


def _lacks_first_name(names: Row, body: list[Row], separator: str | None) -> bool:
    """R writes no heading over its row names, which are row numbers or dates.

    Between commas, dates prove nothing: the further field may be the decimals of a value.
    """
    if names[-1] or not all(names[:-1]) or not all(row[-1] for row in body):
        return False
    first, second = (are_dates(pd.Series([row[n] for row in body], dtype="str")) for n in (0, 1))
    if is_named_like_time(names[0]):
        return bool(second.all() and not first.any())
    return bool(separator != "," and first.all())


def _is_data(cell: str) -> bool:
    """Whether a cell is mostly digits, as numbers and dates are and names are not."""
    if re.fullmatch(r"[A-Za-z]+[-_ ]?\d+", cell):  # A code, such as P100.
        return False
    return sum(map(str.isdigit, cell)) > sum(map(str.isalpha, cell))


def _without_unnamed_end(table: pd.DataFrame, names: Row) -> pd.DataFrame:
    """A last field that the header lacks is a flag if every row has it, and else a slip."""
    named = max(number for number, name in enumerate(names) if name) + 1
    for number in range(named, len(names)):
        field = table[number][table[named - 1] != ""]
        lines = table.index[table[number] != ""]
        if not len(lines):
            continue
        is_flag = field.nunique() <= _FLAG_VALUES or not field.head().map(_is_data).any()
        if (field == "").any() or not is_flag:
            raise JaxcastError(
                f"line {lines[0]} has more fields than the header has names; add the missing name, "
                "or put quotes around values that hold the separator"
            )
        table.attrs["unnamed field"] = number + 1
    return table.iloc[:, :named]
