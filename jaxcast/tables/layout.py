"""What a user may say about a table, and what a table shows by itself."""

from dataclasses import dataclass
from typing import Literal

from jaxcast.settings import added


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How to read a table. Whatever is left out is worked out from the table itself."""

    time: str | tuple[str, ...] | None = None
    id: str | tuple[str, ...] | None = None
    """No names at all say that the table has no id column."""
    target: tuple[str, ...] = ()
    known: tuple[str, ...] = ()
    timezone: str | None = None
    date_format: str | None = None
    decimal: Literal[".", ","] | None = None
    missing: tuple[str, ...] = ()
    duplicates: Literal["refuse", "mean", "sum", "first", "last"] = "refuse"
    absent: Literal["unknown", "zero"] | None = added(None)
    per: Literal["hour", "day"] | None = added(None)

    @property
    def time_names(self) -> tuple[str, ...]:
        return _as_tuple(self.time)

    @property
    def id_names(self) -> tuple[str, ...]:
        return _as_tuple(self.id)


@dataclass(frozen=True)
class Covariate:
    """A column that is known in advance."""

    name: str
    categories: tuple[str, ...] = ()
    """Empty for numbers. The most common is first, and each of the others has a column of flags."""
    is_static: bool = False
    """Whether it is constant in every series, so that its future need not be given."""

    @property
    def width(self) -> int:
        return max(len(self.categories) - 1, 1)


@dataclass(frozen=True)
class Habits:
    """How a table was written. Later rows are read alike, as a few cannot show it again."""

    time_columns: tuple[str, ...] = ()
    date_form: str | None = None
    has_offsets: bool = False
    decimal: str | None = None
    covariates: tuple[Covariate, ...] = ()


def _as_tuple(names: str | tuple[str, ...] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else names or ()
