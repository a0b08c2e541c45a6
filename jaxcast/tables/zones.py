"""Putting times in their zone, or following the UTC offsets that the rows give."""

import datetime
import logging
import re
import zoneinfo
from dataclasses import replace

import numpy as np
import pandas as pd

from jaxcast.data.calendar import Calendar, microseconds
from jaxcast.data.grids import HOUR
from jaxcast.errors import JaxcastError
from jaxcast.tables.cells import plain
from jaxcast.tables.spacing import find_calendar, fullness, require_same_grid
from jaxcast.tables.timestamps import Times

_NAMED_UTC = r"(?<![a-z])(utc|gmt)(?![a-z]| ?[+-])"

logger = logging.getLogger(__name__)


def place_in_zone(
    times: Times, zone: str | None, series: np.ndarray, fitted: Calendar | None
) -> tuple[pd.Index, Calendar]:
    """Zoned times are converted, and others are local. `series` numbers each row's series."""
    index = times.in_order() if zone is None or times.offsets is not None else times.values
    if zone is not None and isinstance(index, pd.DatetimeIndex):
        _check_zone(zone)
        if index.tz is None and times.is_utc:
            index = index.tz_localize("UTC")
        index = _localized(index, zone, series) if index.tz is None else index.tz_convert(zone)
        if times.since_midnight is not None:  # Periods count on through a change of the clocks.
            index += pd.to_timedelta(times.since_midnight, unit="us")
    return index, _calendar_of(index, fitted)


def follow_offsets(times: Times, fitted: Calendar | None) -> tuple[pd.Index, Calendar]:
    """For rows with offsets and no zone. Each keeps its own wall clock; the last offset goes on."""
    assert times.offsets is not None
    instants = pd.DatetimeIndex(times.in_order())
    given = np.column_stack([microseconds(instants, local=False), times.offsets])
    earlier = np.array(_offsets_of(fitted), np.int64).reshape(-1, 2)
    points = pd.DataFrame(np.vstack([earlier, given]), columns=["instant", "offset"])
    points = points.drop_duplicates().sort_values("instant")
    if points["instant"].duplicated().any() or np.ptp(points["offset"]) > HOUR:
        if fitted is not None:  # They are the same times, written for another place.
            return place_in_zone(times, fitted.zone, np.zeros(0), fitted)
        raise JaxcastError(
            "the rows have the UTC offsets of several places; name one zone for all with "
            "--timezone, such as Europe/Berlin or UTC"
        )
    changes = points[points["offset"].diff() != 0].to_numpy().tolist()
    last = datetime.timezone(datetime.timedelta(microseconds=changes[-1][1]))
    fitted = fitted and replace(fitted, zone=str(last))
    if len(changes) > 1:
        logger.info("each row keeps its own UTC offset, and the forecast goes on at the last")
    logger.info("kept the offset %s, which names no zone; --timezone follows clock changes", last)

    elapsed = instants.tz_convert(last)
    local = pd.DatetimeIndex(times.values).tz_localize(last)
    if len(changes) == 1:
        return elapsed, _calendar_of(elapsed, fitted)
    if fitted is None:
        is_elapsed = fullness(elapsed) >= max(fullness(local), 1e-9)
        is_elapsed = is_elapsed and find_calendar(elapsed).is_elapsed
    else:
        is_elapsed = fitted.is_elapsed
    if not is_elapsed:  # Days and opening hours move with the clocks, so only local times count.
        return local, _calendar_of(local, fitted)
    return elapsed, replace(_calendar_of(elapsed, fitted), offsets=tuple(map(tuple, changes)))


def with_named_zone(times: Times, heading: object) -> Times:
    """A heading such as "Time (UTC)" says what the cells do not."""
    is_named = times.offsets is None and re.search(_NAMED_UTC, plain(heading))
    return times._replace(is_utc=True) if is_named else times


def floored(times: Times, unit: str, zone: str | None) -> Times:
    """The start of each time's "hour" or "day", on the wall clock."""
    index = times.in_order() if zone or times.offsets is None else times.values
    if not isinstance(index, pd.DatetimeIndex):
        raise JaxcastError(f"--per {unit} needs dates, and these rows have none")
    if unit == "hour":  # The offsets still tell autumn's two passes apart.
        local = pd.DatetimeIndex(times.values)
        wall = local.tz_localize(None)
        return times._replace(values=local - (wall - wall.floor("h")))
    if zone and (index.tz or times.is_utc):
        _check_zone(zone)
        index = (index if index.tz else index.tz_localize("UTC")).tz_convert(zone)
    return Times(index.tz_localize(None).normalize(), form=times.form, notes=times.notes)


def _calendar_of(times: pd.Index, fitted: Calendar | None) -> Calendar:
    if fitted is None:
        return find_calendar(times)
    require_same_grid(fitted, times)
    return fitted


def _offsets_of(calendar: Calendar | None) -> tuple[tuple[int, int], ...]:
    if calendar is None or calendar.offsets:
        return calendar.offsets if calendar else ()
    instant, local = (microseconds(calendar.times([0]), local)[0] for local in (False, True))
    return ((instant, local - instant),) if calendar.is_elapsed else ()


def _check_zone(zone: str) -> None:
    try:
        pd.DatetimeIndex([]).tz_localize(zone)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        raise JaxcastError(f"unknown time zone {zone!r}; use a name like Europe/Berlin") from None


def _localized(times: pd.DatetimeIndex, zone: str, series: np.ndarray) -> pd.DatetimeIndex:
    """Of a series' two rows in autumn's repeated hour, the earlier in the file's order is first."""
    rows = pd.DataFrame({"series": series, "time": times})
    is_first_pass = ~rows.duplicated(keep="first" if times[0] <= times[-1] else "last")
    local = times.tz_localize(zone, ambiguous=is_first_pass.to_numpy(), nonexistent="NaT")
    if local.hasnans:
        raise JaxcastError(
            f"{times[int(local.isna().argmax())]} does not exist in {zone}, where the clocks skip "
            "it; leave out --timezone if the times ignore clock changes"
        )
    return local
