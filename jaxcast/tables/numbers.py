"""Text as numbers, under either decimal mark, without ever guessing between the two."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Float

from jaxcast.errors import JaxcastError
from jaxcast.tables.cells import is_text, locate

_MISSING = [
    *("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"),
    *("-", "--", "\u2013", "?", ".", "..", "...", ":"),
]
_JUDGED_COLUMNS, _JUDGED_ROWS = 32, 1000
_TRUTH = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_GROUPING = " '\u2019\u00a0\u202f"
_FOOTNOTE = r"(?: [bcdefprsuz]{1,3}| ?[(\[][epr][)\]]|\*+)$"
"""Statistics offices mark some values so: provisional, estimated, revised, or after a break."""
_DECORATION = "[$€£¥%]"


def _pattern(decimal: str, thousands: str) -> str:
    gap = f"[{thousands}{_GROUPING}]"
    whole = f"(\\d+|[1-9]\\d{{0,2}}({gap}\\d{{2,3}})*{gap}\\d{{3}})"
    mark = re.escape(decimal)
    return f"[+-]?(({whole}({mark}\\d*)?|{mark}\\d+)(e[+-]?\\d+)?|inf|infinity)"


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


@dataclass(frozen=True)
class Numbers:
    """Reads the columns of one table."""

    table: pd.DataFrame
    decimal: str | None = None
    missing: Sequence[str] = ()
    earlier_mark: str | None = None
    """That of earlier rows, for when these do not show theirs."""

    def is_numeric(self, name: object) -> bool:
        """Also true of numbers with a few stray words, which `read` refuses rather than drops."""
        column = self.table[name]
        if not is_text(column):
            return column.dtype.kind in "iuf"
        text = self._clean(column.iloc[:: max(len(column) // 5000, 1)]).dropna()
        fits = text.str.fullmatch("|".join(_PATTERNS.values()))
        return bool(text.empty or fits.mean() > 0.5 or (fits.any() and text[~fits].nunique() <= 2))

    def is_readable(self, name: object) -> bool:
        """Whether every cell of a text column is a number, a truth value or missing."""
        text = self._clean(self.table[name].drop_duplicates()).dropna()
        return bool(
            text.isin(_TRUTH).all() or text.str.fullmatch("|".join(_PATTERNS.values())).all()
        )

    def mark(self) -> str | None:
        """The decimal mark, if the table's columns show one."""
        columns = [column for _, column in self.table.items() if is_text(column)]
        texts = (self._clean(column.head(_JUDGED_ROWS)) for column in columns[:_JUDGED_COLUMNS])
        settled = {max(marks) for marks in map(self._marks, texts) if len(marks) == 1}
        return settled.pop() if len(settled) == 1 else self.earlier_mark

    def read(self, name: object) -> Float[np.ndarray, " row"]:
        """NaN where a value is missing. Truth values are 0 and 1."""
        column = self.table[name]
        if is_text(column):
            values = self._parse(self._clean(column))
        elif column.dtype.kind in "iufb":
            values = column.to_numpy(np.float64, na_value=np.nan)
        else:
            raise JaxcastError(f"column {name!r} holds {column.dtype}, not numbers")
        codes = pd.to_numeric(
            pd.Series([code.replace(",", ".") for code in self.missing]), "coerce"
        )
        return np.where(np.isin(values, codes), np.nan, values)

    def _clean(self, column: pd.Series) -> pd.Series:
        text = column.astype("str").str.strip().str.lower()
        if 0 < text.str.contains(_FOOTNOTE).mean() < 0.5:
            text = text.str.replace(_FOOTNOTE, "", regex=True)
        absent = [*_MISSING, *(code.lower() for code in self.missing)]
        text = text.mask(text.isin(absent))
        if text.str.contains(f"{_DECORATION}|[(\u2212]|-$").any():
            text = text.str.replace(_DECORATION, "", regex=True).str.strip()
            text = text.str.replace(r"^\((.+)\)$|^\u2212(.+)$|^(.+)-$", r"-\1\2\3", regex=True)
        return text

    def _marks(self, text: pd.Series) -> set[str]:
        """The decimal marks under which the most cells are numbers."""
        counts = {mark: text.str.fullmatch(pattern).sum() for mark, pattern in _PATTERNS.items()}
        return {mark for mark, count in counts.items() if count == max(counts.values())}

    def _parse(self, text: pd.Series) -> np.ndarray:
        if text.dropna().isin(_TRUTH).all():
            return text.map(_TRUTH).to_numpy(np.float64)
        mark = self.decimal or self._find_mark(text)
        if (stray := text.notna() & ~text.str.fullmatch(_PATTERNS[mark], na=False)).any():
            position = int(stray.argmax())
            cell = str(self.table[text.name].iloc[position]).strip()
            raise JaxcastError(
                f"column {text.name!r} holds {cell!r} on {locate(text, position)}, which is not a "
                "number; correct it or, if it means that the value is missing, give it as --missing"
            )
        text = text.str.replace(f"[{'.' if mark == ',' else ','}{_GROUPING}]", "", regex=True)
        numbers = text.str.replace(",", ".").str.removeprefix("+").astype("float64[pyarrow]")
        return numbers.to_numpy(np.float64, na_value=np.nan)

    def _find_mark(self, text: pd.Series) -> str:
        marks = self._marks(text)
        if len(marks) == 1 or not (has_mark := text.str.contains("[.,]", na=False)).any():
            return max(marks)
        # Every cell reads either way, like 1,234. The other columns may settle it.
        if settled := self.mark():
            return settled
        if self.table.attrs.get("separator") != ";" and not text.str.contains(",").any():
            return "."
        position = int(has_mark.argmax())
        raise JaxcastError(
            f"{text.iloc[position]!r} in column {text.name!r}, "
            f"{locate(text, position)}, may hold a "
            "thousands separator or a decimal mark; give --decimal . or --decimal ,"
        )
