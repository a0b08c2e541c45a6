"""What a user may say about a table."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How to read a table. Whatever is left out is worked out from the table itself."""

    time: str | None = None
    id: str | None = None
    target: tuple[str, ...] = ()
    known: tuple[str, ...] = ()
    timezone: str | None = None
    date_format: str | None = None
    decimal: Literal[".", ","] | None = None
    missing: tuple[str, ...] = ()
    duplicates: Literal["refuse", "mean", "sum", "first", "last"] = "refuse"
