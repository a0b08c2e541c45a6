"""Axes that read as a planner writes: whole numbers with separators, and complete dates."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import FuncFormatter, MaxNLocator, ScalarFormatter

from jaxcast.data.calendar import Calendar
from jaxcast.data.grids import DAY, OpenTimes

# By the unit in which ticks differ, from years to seconds. Each label can be read by itself.
_DATE_LABELS = ["%Y", "%b\n%Y", "%d %b\n%Y", "%H:%M\n%d %b", "%H:%M\n%d %b", "%H:%M:%S"]
_TICKS_AN_INCH = 1.25
_FEWEST_DAYS, _MOST_DAYS = 3, 59


class PlainNumbers(ScalarFormatter):
    """With no exponent or offset in the corner."""

    def __init__(self, separator: str = ",") -> None:
        super().__init__(useOffset=False)
        self.set_scientific(False)
        self.separator = separator

    def __call__(self, x: float, pos: int | None = None) -> str:
        decimals = len(super().__call__(x, pos).partition(".")[2])
        return self.fix_minus(f"{round(x, decimals) + 0.0:{self.separator}.{decimals}f}")


def value_axis(axis: Any) -> None:
    axis.set_major_formatter(PlainNumbers())


def time_axis(panel: Any, has_dates: bool) -> None:
    most = max(int(_TICKS_AN_INCH * panel.figure.get_figwidth()), 5)
    if not has_dates:
        panel.xaxis.set_major_locator(MaxNLocator(most, integer=True))
        panel.xaxis.set_major_formatter(PlainNumbers(separator=""))  # Years have none.
        return
    # Round days of the month are unevenly spaced, so that the 31st would run into the 1st.
    marks_days = _FEWEST_DAYS < np.ptp(panel.get_xlim()) < _MOST_DAYS
    locator = AutoDateLocator(minticks=2, maxticks=most, interval_multiples=not marks_days)
    labels = ConciseDateFormatter(locator, None, _DATE_LABELS, None, _DATE_LABELS, False)
    panel.xaxis.set(major_locator=locator, major_formatter=labels)


def calendar_axis(panel: Any, calendar: Calendar) -> None:
    """For what `places` gives."""
    if not _skips_nights(calendar):
        return time_axis(panel, calendar.has_dates)
    panel.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    label = FuncFormatter(lambda tick, _: calendar.time(round(tick)).strftime(_DATE_LABELS[3]))
    panel.xaxis.set_major_formatter(label)


def places(calendar: Calendar, ticks: Any) -> Any:
    """Along the axis. Closed hours take no room, or they would take most of it."""
    return np.asarray(ticks) if _skips_nights(calendar) else local(calendar.times(ticks))


def local(times: Any) -> pd.Index:
    index = pd.Index(times)
    return index.tz_localize(None) if isinstance(index, pd.DatetimeIndex) else index


def _skips_nights(calendar: Calendar) -> bool:
    return isinstance(calendar.grid, OpenTimes) and calendar.grid.step < DAY
