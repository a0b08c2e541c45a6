"""A column as times. Explicit formats are tried on the whole column; a true tie is refused."""

import datetime
import logging
import re
import zoneinfo

import numpy as np
import pandas as pd

from jaxcast.errors import JaxcastError
from jaxcast.tables.numbers import is_text
from jaxcast.tables.reading import locate
from jaxcast.tables.spacing import fullness

CLOCK = (
    r"(?P<hour>\d{1,2})"
    r"(?:[:.h](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?|(?= ?[ap]\.?m))"
    r" ?(?P<half>[ap])?(?:\.?m\.?)?"
)
_STAMP = re.compile(
    rf"^(?P<date>.+?)(?:(?:t|[ ,_]+(?:at )?){CLOCK} ?"
    r"(?P<zone>z|(?:utc|gmt)?[+-]\d\d:?(?:\d\d)?|utc|gmt)?)?$"
)
_WORDS_TO_DROP = r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|(?<=\d)(st|nd|rd|th)\b"
_DATE_FORMATS = (
    "%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d", "%d %b %Y", "%b %d %Y",
    "%Y %b %d", "%d %b %y", "%b %d %y", "%Y %m", "%m %Y", "%b %Y", "%Y %b", "%b %y", "%G w%V %u",
)  # fmt: skip
_DIGIT_FORMATS = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_EPOCH_UNITS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}

logger = logging.getLogger(__name__)


def looks_like_dates(column: pd.Series) -> bool:
    if not is_text(column):
        return column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype)
    sample = column.dropna().iloc[:: max(len(column) // 20, 1)].astype("str").str.strip()
    sample = sample[sample != ""]
    # 2024.01 would pass for a month.
    if sample.empty or sample.str.fullmatch(r"[+-]?\d*[.,]?\d*|.*[^\d]{30}.*|[^\d]*").mean() > 0.5:
        return False
    dates = _split(sample)["date"]
    return any(_parse_dates(dates, form).notna().mean() > 0.5 for form in _DATE_FORMATS)


def parse_times(column: pd.Series, date_format: str | None, zone: str | None) -> pd.Index:
    """Timestamps, which are zoned if the text or an epoch says so, or else plain numbers."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return pd.PeriodIndex(column).to_timestamp()
    if column.dtype.kind == "M":
        return pd.DatetimeIndex(column)
    # Long data repeats each time for every series, so parse each spelling once.
    codes, _ = pd.factorize(column)
    distinct = column[~column.duplicated()]
    text = distinct.astype("str").str.strip()
    if date_format:
        try:
            times = pd.to_datetime(
                text, format=date_format, errors="coerce", utc="%z" in date_format
            )
        except (ValueError, re.error) as error:
            raise JaxcastError(f"--date-format {date_format!r} cannot be used: {error}") from None
        _require_parsed(times, text, f"does not match --date-format {date_format!r}")
        return pd.DatetimeIndex(times)[codes]
    numbers = pd.to_numeric(text.str.replace(",", "."), errors="coerce")
    if numbers.notna().mean() > 0.5:
        _require_parsed(numbers, text, "is not a number like the rest")
        return _from_numbers(numbers, zone)[codes]
    return _from_text(text, zone)[codes]


def put_in_zone(times: pd.Index, zone: str | None, series: np.ndarray) -> pd.Index:
    """Convert zoned times, and read naive ones as local. `series` numbers each row's series."""
    if zone is None or not isinstance(times, pd.DatetimeIndex):
        return times
    try:
        times[:0].tz_localize(None).tz_localize(zone)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        raise JaxcastError(f"unknown time zone {zone!r}; use a name like Europe/Berlin") from None
    if times.tz is not None:
        return times.tz_convert(zone)
    rows = pd.DataFrame({"series": series, "time": times})
    is_first_pass = ~rows.duplicated(
        ["series", "time"], "first" if times[0] <= times[-1] else "last"
    )
    local = times.tz_localize(zone, ambiguous=is_first_pass.to_numpy(), nonexistent="NaT")
    if local.hasnans:
        raise JaxcastError(
            f"{times[int(local.isna().argmax())]} does not exist in {zone}, where the clocks skip "
            "it; leave out --timezone if the times ignore clock changes"
        )
    return local


def _require_parsed(parsed: pd.Series, text: pd.Series, problem: str) -> None:
    if (failed := parsed.isna()).any():
        position = int(failed.argmax())
        raise JaxcastError(
            f"{text.iloc[position]!r} in column {text.name!r}, {locate(text, position)}, {problem}"
        )


def _from_numbers(numbers: pd.Series, zone: str | None) -> pd.Index:
    name, is_whole = str(numbers.name), bool((numbers % 1 == 0).all())
    if is_whole and numbers.abs().max() < 2**63:
        numbers = numbers.astype(np.int64)
        digits = numbers.astype("str")
        form = _DIGIT_FORMATS.get(len(digits.iloc[0]))
        if form and digits.str.match("19|20").all() and digits.str.len().nunique() == 1:
            dates = pd.to_datetime(digits, format=form, errors="coerce")
            if dates.notna().all():
                return pd.DatetimeIndex(dates)
    for unit, per_second in _EPOCH_UNITS.items():
        if numbers.between(3e8 * per_second, 4e9 * per_second).all():
            logger.info("read column %r as Unix time in %s, in UTC", name, unit)
            times = pd.DatetimeIndex(pd.to_datetime(numbers, unit=unit))  # pyright: ignore
            return times.tz_localize("UTC") if zone else times
    if numbers.between(20_000, 80_000).all() and ("date" in name.lower() or not is_whole):
        logger.info("read column %r as spreadsheet day numbers", name)
        return pd.DatetimeIndex(pd.to_datetime(numbers, unit="D", origin="1899-12-30")).round("s")
    return pd.Index(numbers)


def _split(text: pd.Series) -> pd.DataFrame:
    """The parts of each timestamp, with the date reduced to words that single spaces separate."""
    parts = text.str.lower().str.replace(r"\s+", " ", regex=True).str.extract(_STAMP)
    codes, dates = pd.factorize(parts["date"].fillna(""))
    dates = pd.Series(dates).str.replace(_WORDS_TO_DROP, " ", regex=True)
    for pattern, plain in (
        (r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3"),
        (r"[-/., 年月日]+", " "),
        (r"^q([1-4]) (\d{4})$", r"\2 q\1"),
        (r" ?q([1-4])$", lambda match: f" {3 * int(match[1]) - 2}"),
        (r"(?<=\d{4}) ?m(?=\d)", " "),
        (r"(?<=\d{4}) ?w(\d+)$", r" w\1 1"),
        (r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*", r" \1 "),
        (r" +", " "),
    ):
        dates = dates.str.replace(pattern, plain, regex=True)
    return parts.assign(date=dates.str.strip().to_numpy()[codes])


def _parse_dates(dates: pd.Series, form: str) -> pd.Series:
    days = pd.to_datetime(dates, format=form, errors="coerce")
    if "%y" not in form:
        return days
    # Python reads 60 as 2060, but a history does not lie decades ahead.
    is_ahead = days.dt.year > datetime.date.today().year + 15
    return days.mask(is_ahead, days - pd.DateOffset(years=100))


def _from_text(text: pd.Series, zone: str | None) -> pd.DatetimeIndex:
    parts = _split(text)
    hour, minute, second = (
        parts[name].str.replace(",", ".").astype(float).fillna(0)
        for name in ("hour", "minute", "second")
    )
    hour = hour.where(parts["half"].isna(), hour % 12 + 12 * (parts["half"] == "p"))
    seconds = (3600 * hour + 60 * minute + second).where(
        (hour <= 24) & (minute < 60) & (second < 61)
    )
    clock = pd.to_timedelta((seconds * 1e6).round(), unit="us")

    codes, dates = pd.factorize(parts["date"])
    parsed = [_parse_dates(pd.Series(dates), form) for form in _DATE_FORMATS]
    most = max(days.notna().sum() for days in parsed)
    readings = [clock + days.to_numpy()[codes] for days in parsed if days.notna().sum() == most]
    _require_parsed(
        readings[0], text, "is not a date like the rest; correct it or give --date-format"
    )
    return _apply_offsets(_most_regular(readings, text), parts["zone"], text, zone)


def _most_regular(readings: list[pd.Series], text: pd.Series) -> pd.DatetimeIndex:
    best, *rivals = [pd.DatetimeIndex(reading) for reading in readings]
    if rivals:
        best, *rivals = sorted([best, *rivals], key=fullness, reverse=True)
    for rival in rivals:
        if not rival.equals(best) and fullness(rival) >= fullness(best) / 2:
            position = int((rival != best).argmax())
            one, other = (f"{t.day} {t:%B %Y}" for t in (best[position], rival[position]))
            raise JaxcastError(
                f"{text.iloc[position]!r} in column {text.name!r} could be {one} or {other}; say "
                "which with --date-format, such as '%d/%m/%Y %H:%M' for day first"
            )
    return best


def _apply_offsets(
    local: pd.DatetimeIndex, offsets: pd.Series, text: pd.Series, zone: str | None
) -> pd.DatetimeIndex:
    if offsets.isna().all():
        return local
    _require_parsed(offsets, text, "has no UTC offset, unlike other rows")
    parts = offsets.str.extract(r"([+-])(\d\d):?(\d\d)?").fillna("0")
    minutes = (60 * parts[1].astype(int) + parts[2].astype(int)) * np.where(parts[0] == "-", -1, 1)
    instants = (local - pd.to_timedelta(minutes.to_numpy(), unit="min")).tz_localize("UTC")
    if zone is not None:
        return instants
    if minutes.nunique() > 1:
        raise JaxcastError(
            f"the UTC offset in column {text.name!r} changes, and offsets do not say when it will "
            "next; name the zone with --timezone, such as Europe/Berlin"
        )
    fixed = datetime.timezone(datetime.timedelta(minutes=int(minutes.iloc[0])))
    logger.info("kept the offset %s, which names no zone; --timezone follows clock changes", fixed)
    return instants.tz_convert(fixed)
