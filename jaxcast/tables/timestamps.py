"""A column as times. Explicit formats are tried on the whole column; a true tie is refused."""

import datetime
import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxcast.data.grids import MINUTE
from jaxcast.errors import JaxcastError
from jaxcast.tables.cells import is_text, locate
from jaxcast.tables.spacing import fullness

CLOCK = (
    r"(?P<hour>\d{1,2})"
    r"(?:[:.h](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?|(?= ?[ap]\.?m))"
    r" ?(?P<half>[ap])?(?:\.?m\.?)?"
)
MONTH_NAME = (
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_RANGE_END = r"(?<=.{7})(?: (?:-|\u2013|to) .*\d.*|(?<=\d:\d\d) ?\u2013.*|/\d{4}-\d\d-\d\d.*)$"
"""A period is named by its start."""
_NO_DATE = r"[+-]?\d*[.,]?\d*|.*[^\d]{30}.*|[^\d]*"
"""Numbers, as 2024.01 would pass for a month, and words."""
_STAMP = re.compile(
    rf"^(?P<date>.+?)(?:(?:t|[ ,_]+(?:at )?){CLOCK} ?"
    r"(?P<zone>z|(?:utc|gmt)?[+-]\d\d:?(?:\d\d)?|utc|gmt)?)?$"
)
_WORDS_TO_DROP = r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|(?<=\d)(st|nd|rd|th)\b"
_DATE_FORMATS = (
    "%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d", "%d %b %Y", "%b %d %Y",
    "%Y %b %d", "%d %b %y", "%b %d %y", "%Y %m", "%m %Y", "%b %Y", "%Y %b", "%b %y", "%G w%V %u",
)  # fmt: skip
_WEEK_DIGITS = "%G%V%u"
_DIGIT_FORMATS = {
    6: ("%Y%m", _WEEK_DIGITS), 8: ("%Y%m%d",), 10: ("%Y%m%d%H",), 12: ("%Y%m%d%H%M",),
    14: ("%Y%m%d%H%M%S",),
}  # fmt: skip
_SPLIT_YEAR = r"^(?P<year>\d\d(?P<short>\d\d))[-/](?:\d\d)?(?P<next>\d\d)$"
"""A financial year, such as 2005-06."""
_SPLIT_YEAR_FORM = "%Y-%y"
_EPOCH_UNITS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


class Times(NamedTuple):
    """A column's times as it wrote them."""

    values: pd.Index
    """Timestamps or plain numbers."""
    offsets: np.ndarray | None = None
    """From UTC, in microseconds, if the text gives them."""
    is_utc: bool = False
    since_midnight: np.ndarray | None = None
    """In microseconds, if `values` are dates and another column numbers their periods."""
    form: str | None = None
    """The format that the dates turned out to have."""
    notes: tuple[str, ...] = ()

    def in_order(self) -> pd.Index:
        """One index that sorts as the rows happened."""
        if self.offsets is not None:
            local = pd.DatetimeIndex(self.values)
            return (local - pd.to_timedelta(self.offsets, unit="us")).tz_localize("UTC")
        if self.since_midnight is not None:
            return pd.DatetimeIndex(self.values) + pd.to_timedelta(self.since_midnight, unit="us")
        return self.values


def looks_like_dates(column: pd.Series) -> bool:
    if not is_text(column):
        return column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype)
    cells = column.dropna().iloc[:: max(len(column) // 20, 1)].astype("str").str.strip()
    cells = cells[cells != ""]
    return not cells.empty and are_dates(cells).mean() > 0.5


def are_dates(text: pd.Series) -> np.ndarray:
    """Which cells are dates, in the one format that most of them fit."""
    is_date = ~text.str.fullmatch(_NO_DATE).to_numpy(bool)
    if is_date.any() and _split_years(text[is_date].drop_duplicates(), None) is not None:
        return is_date
    if is_date.any():
        dates = _split(text[is_date])["date"]
        is_date[is_date] = max((_parse_dates(dates, f).notna() for f in _DATE_FORMATS), key=sum)
    return is_date


def parse_times(column: pd.Series, date_format: str | None, usual_form: str | None) -> Times:
    """`date_format` is the user's. `usual_form` is that of earlier rows, which settles a tie."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return Times(pd.PeriodIndex(column).to_timestamp())
    if column.dtype.kind == "M":
        return Times(pd.DatetimeIndex(column))
    # Long data repeats each time for every series, so parse each spelling once.
    codes, _ = pd.factorize(column)
    text = column[~column.duplicated()].astype("str").str.strip()
    numbers = pd.to_numeric(text.str.replace(",", "."), errors="coerce")
    if date_format:
        times = _from_format(text, date_format)
    elif (years := _split_years(text, usual_form)) is not None:
        times = Times(years, form=_SPLIT_YEAR_FORM, notes=("years, each named by its start",))
    elif numbers.notna().mean() > 0.5:
        _require_parsed(numbers, text, "is not a number like the rest")
        times = _from_numbers(numbers, usual_form)
    else:
        times = _from_text(text, usual_form)
    offsets = None if times.offsets is None else times.offsets[codes]
    return times._replace(values=times.values[codes], offsets=offsets)


def _split_years(text: pd.Series, usual_form: str | None) -> pd.Index | None:
    """The first years of cells such as 2005-06. One such cell alone could be a month."""
    if not re.match(_SPLIT_YEAR, text.iloc[0]):
        return None
    parts = text.str.extract(_SPLIT_YEAR).astype(float)
    is_split = ((parts["short"] + 1) % 100 == parts["next"]).all()
    is_proven = usual_form == _SPLIT_YEAR_FORM or (usual_form is None and len(text) > 2)
    return pd.Index(parts["year"].astype(np.int64)) if is_split and is_proven else None


def _require_parsed(parsed: pd.Series, text: pd.Series, problem: str) -> None:
    if (failed := parsed.isna()).any():
        position = int(failed.argmax())
        raise JaxcastError(
            f"{text.iloc[position]!r} in column {text.name!r}, {locate(text, position)}, {problem}"
        )


def _from_format(text: pd.Series, form: str) -> Times:
    try:
        times = pd.to_datetime(text, format=form, errors="coerce", utc="%z" in form)
    except (ValueError, re.error) as error:
        raise JaxcastError(f"--date-format {form!r} cannot be used: {error}") from None
    _require_parsed(times, text, f"does not match --date-format {form!r}")
    return Times(pd.DatetimeIndex(times))


def _from_numbers(numbers: pd.Series, usual_form: str | None) -> Times:
    is_whole = bool((numbers % 1 == 0).all())
    if is_whole and numbers.abs().max() < 2**63:
        numbers = numbers.astype(np.int64)
        if times := _from_digits(numbers.astype("str"), usual_form):
            return times
    for unit, per_second in _EPOCH_UNITS.items():
        if numbers.between(3e8 * per_second, 4e9 * per_second).all():
            instants = pd.DatetimeIndex(pd.to_datetime(numbers, unit=unit))  # pyright: ignore
            return Times(instants, is_utc=True, notes=(f"Unix time in {unit}, in UTC",))
    is_named = "date" in str(numbers.name).lower()
    if numbers.between(20_000, 80_000).all() and (is_named or not is_whole):
        days = pd.DatetimeIndex(pd.to_datetime(numbers, unit="D", origin="1899-12-30"))
        return Times(days.round("s"), notes=("dates as a spreadsheet's day numbers",))
    return Times(pd.Index(numbers))


def _from_digits(digits: pd.Series, usual_form: str | None) -> Times | None:
    """Such as 20240131, or 202401 for a month or, if any ends in more than 12, for a week."""
    if not digits.str.match("19|20").all() or digits.str.len().nunique() > 1:
        return None
    forms = _DIGIT_FORMATS.get(len(digits.iloc[0]), ())
    for form in sorted(forms, key=lambda form: form != usual_form):
        is_week = form == _WEEK_DIGITS
        dates = pd.to_datetime(digits + "1" * is_week, format=form, errors="coerce")
        if is_week and digits.str[-2:].between("00", "53").all() and dates.notna().any():
            _require_parsed(dates, digits, "is no ISO week; give each week's date instead")
        if dates.notna().all():
            notes = ("ISO weeks, each named by its Monday",) * is_week
            return Times(pd.DatetimeIndex(dates), form=form, notes=notes)
    return None


def _split(text: pd.Series) -> pd.DataFrame:
    """The parts of each timestamp, with the date reduced to words that single spaces separate."""
    text = text.str.lower().str.replace(r"\s+", " ", regex=True)
    if text.str.contains(" - | to |\u2013|/\\d{4}-").any():
        text = text.str.replace(re.compile(_RANGE_END), "", regex=True)
    parts = text.str.extract(_STAMP)
    codes, dates = pd.factorize(parts["date"].fillna(""))
    dates = pd.Series(dates).str.replace(_WORDS_TO_DROP, " ", regex=True)
    for pattern, simpler in (
        (r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3"),
        (r"[-/., 年月日]+", " "),
        (r"^q([1-4]) (\d{4})$", r"\2 q\1"),
        (r" ?q0?([1-4])$", lambda match: f" {3 * int(match[1]) - 2}"),
        (r"(?<=\d{4}) ?m(?=\d)", " "),
        (r"^(?:week|wk|cw|kw|w) ?(\d\d?) (\d{4})$", r"\2 w\1"),
        (r"(?<=\d{4}) ?(?:week|wk|cw|kw|w) ?(\d+)$", r" w\1 1"),
        (r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*", r" \1 "),
        (r" +", " "),
    ):
        dates = dates.str.replace(pattern, simpler, regex=True)
    return parts.assign(date=dates.str.strip().to_numpy()[codes])


def _parse_dates(dates: pd.Series, form: str) -> pd.Series:
    days = pd.to_datetime(dates, format=form, errors="coerce")
    if "%y" not in form:
        return days
    # Python reads 60 as 2060, but a history does not lie decades ahead.
    is_ahead = days.dt.year > datetime.date.today().year + 15
    return days.mask(is_ahead, days - pd.DateOffset(years=100))


def _from_text(text: pd.Series, usual_form: str | None) -> Times:
    parts = _split(text)
    clock = _time_of_day(parts)
    codes, dates = pd.factorize(parts["date"])
    parsed = {form: _parse_dates(pd.Series(dates), form) for form in _DATE_FORMATS}
    most = max(days.notna().sum() for days in parsed.values())
    readings = {
        form: clock + days.to_numpy()[codes]
        for form, days in parsed.items()
        if days.notna().sum() == most
    }
    problem = "is not a date like the rest; correct it or give --date-format"
    _require_parsed(next(iter(readings.values())), text, problem)
    form = usual_form if usual_form in readings else _most_regular(readings, text)
    times = Times(pd.DatetimeIndex(readings[str(form)]), form=form)
    if parts["zone"].isna().all():
        return times
    _require_parsed(parts["zone"], text, "has no UTC offset, unlike other rows")
    sign, hours, minutes = parts["zone"].str.extract(r"([+-])(\d\d):?(\d\d)?").fillna("0").T.values
    offsets = (60 * hours.astype(int) + minutes.astype(int)) * np.where(sign == "-", -1, 1)
    return times._replace(offsets=offsets * MINUTE, is_utc=bool((sign == "0").all()))


def _time_of_day(parts: pd.DataFrame) -> pd.Series:
    hour, minute, second = (
        parts[name].str.replace(",", ".").astype(float).fillna(0)
        for name in ("hour", "minute", "second")
    )
    hour = hour.where(parts["half"].isna(), hour % 12 + 12 * (parts["half"] == "p"))
    is_valid = (hour <= 24) & (minute < 60) & (second < 61)
    seconds = (3600 * hour + 60 * minute + second).where(is_valid)
    return pd.to_timedelta((seconds * 1e6).round(), unit="us")


def _most_regular(readings: dict[str, pd.Series], text: pd.Series) -> str:
    """The format whose times fill their grid at least twice as well as any other's."""
    times = {form: pd.DatetimeIndex(reading) for form, reading in readings.items()}
    if len(times) == 1:
        return next(iter(times))
    filled = {form: fullness(index) for form, index in times.items()}
    best, *rivals = sorted(times, key=lambda form: -filled[form])
    for rival in rivals:
        if not times[rival].equals(times[best]) and filled[rival] >= filled[best] / 2:
            position = int((times[rival] != times[best]).argmax())
            one, other = (f"{t.day} {t:%B %Y}" for t in (times[f][position] for f in (best, rival)))
            raise JaxcastError(
                f"{text.iloc[position]!r} in column {text.name!r} could be {one} or {other}; say "
                "which with --date-format, such as '%d/%m/%Y %H:%M' for day first"
            )
    return best
