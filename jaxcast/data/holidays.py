"""Public holidays and the days around them, from the `holidays` package.

A day is a number of days since 1970, on the local wall clock.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int

from jaxcast.data.calendar import Calendar
from jaxcast.data.grids import DAY
from jaxcast.errors import JaxcastError, unknown_name

DAYS_AROUND = 3
"""From Holy Monday to Maundy Thursday, or from Christmas halfway to the New Year."""

_FRIDAY, _SUNDAY = 4, 6
_MOST_A_YEAR = 12
"""Some countries list every Sunday."""


class Nearest(NamedTuple):
    """The holiday that is nearest to each of some days."""

    name: np.ndarray
    offset: Int[np.ndarray, " day"]
    """The days since it, which are negative before it."""
    is_bridge: Bool[np.ndarray, " day"]
    """A working day between a holiday and another day off."""

    @property
    def is_near(self) -> Bool[np.ndarray, " day"]:
        return np.abs(self.offset) <= DAYS_AROUND


def checked_region(region: str) -> str:
    """A country, or a country and a subdivision, in the package's spelling: "ES" or "ES-MD"."""
    import holidays  # Slow to import.

    if not isinstance(region, str):
        raise JaxcastError(f'holidays takes a country such as "ES" or "ES-MD", not {region!r}')
    country, _, part = region.strip().replace("_", "-").partition("-")
    try:
        parts = holidays.country_holidays(country.upper()).subdivisions
    except (NotImplementedError, TypeError):
        raise JaxcastError(
            f"unknown country {country!r} for holidays; give its ISO code, such as US, DE or ES-MD"
        ) from None
    if not part:
        return country.upper()
    if (spelled := {name.casefold(): name for name in parts}.get(part.casefold())) is None:
        if not parts:
            raise JaxcastError(f"{country.upper()} has no subdivisions; give the country alone")
        raise unknown_name(f"subdivision of {country.upper()}", part, parts)
    return f"{country.upper()}-{spelled}"


def days_of(calendar: Calendar, steps: np.ndarray) -> np.ndarray:
    return calendar.local(steps) // DAY


def rest_day(region: str) -> int:
    """The weekday that a holiday most resembles, with Monday as 0."""
    return _SUNDAY if _SUNDAY in _package_calendar(region, ()).weekend else _FRIDAY


def weekday(days: np.ndarray) -> np.ndarray:
    """Monday is 0. 1970 began on a Thursday."""
    return (days + 3) % 7


def holidays_around(region: str, days: np.ndarray) -> pd.Series:
    """The names, by day, of the holidays in these days' years and in the years beside them."""
    first, last = np.array([days.min(), days.max()], "datetime64[D]").astype("datetime64[Y]")
    years = range(int(str(first)) - 1, int(str(last)) + 2)
    named = {day: name for year in years for day, name in _year(region, year).items()}
    return pd.Series(named, dtype="str").sort_index()


def nearest_holiday(region: str, days: Int[np.ndarray, " day"]) -> Nearest:
    """Halfway between two, the coming one counts."""
    names = holidays_around(region, days)
    never = np.iinfo(np.int32).max
    dates = np.r_[-never, names.index.to_numpy(np.int64), never]
    following = np.searchsorted(dates, days)
    nearest = following - (days - dates[following - 1] < dates[following] - days)

    def is_off(some: np.ndarray) -> np.ndarray:
        weekend = list(_package_calendar(region, ()).weekend)
        return np.isin(some, dates) | np.isin(weekday(some), weekend)

    offset = days - dates[nearest]
    is_bridge = (np.abs(offset) == 1) & is_off(days - 1) & is_off(days + 1) & ~is_off(days)
    return Nearest(np.array(["", *names, ""], object)[nearest], offset, is_bridge)


def is_near_holiday(region: str, calendar: Calendar, steps: np.ndarray) -> np.ndarray:
    distinct, places = np.unique(steps, return_inverse=True)
    return nearest_holiday(region, days_of(calendar, distinct)).is_near[places]


@functools.cache
def _year(region: str, year: int) -> dict[int, str]:
    listed = _package_calendar(region, (year,))
    days = np.array(list(listed), "datetime64[D]").astype(np.int64).tolist()
    names = [name.split("; ")[0] for name in listed.values()]
    return {d: n for d, n in zip(days, names, strict=True) if names.count(n) <= _MOST_A_YEAR}


@functools.cache
def _package_calendar(region: str, years: tuple[int, ...]) -> Any:
    """In English, whatever the machine's language, as a saved model knows holidays by name."""
    import holidays

    country, _, part = region.partition("-")
    native = holidays.country_holidays(country)
    language = "en_US" if "en_US" in native.supported_languages else native.default_language
    return holidays.country_holidays(country, part or None, years, language=language)
