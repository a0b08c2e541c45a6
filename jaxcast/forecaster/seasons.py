"""The seasons in a forecast. They are measured on the forecast and its past, whatever made it."""

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from jaxcast.data.calendar import Calendar
from jaxcast.data.grids import DAY, WEEK, Months
from jaxcast.data.panel import Panel
from jaxcast.predictors.base import row_mean
from jaxcast.protocol import Rows

SEASON = "_season"

Values = Float[np.ndarray, "origin step"]
"""The recent past, and then the forecast."""

_CYCLES = 3
"""A season that is longer than the horizon is measured over this many of its cycles."""
_FEWEST_CYCLES = 1.5
_REPEATED_SHARE = 0.3
"""Such a season counts if one cycle's swings correlate this much with those of the cycle before."""
_FINEST_DETAIL = 27
"""And it is smoothed over this part of its length, a fortnight of a year, to leave noise out."""
_UNFOLLOWED_SHARE = 0.1
"""A past season is no part of a forecast that goes against more of it than this."""
_YEAR_MARGIN = 0.02
"""52 weeks are a year too."""
_FEWEST_MONTHS, _STANDS_OUT = 4, 7.0
"""A day of the month stands out by so many typical deviations, over the root of its count."""
_VALUES_AT_ONCE = 4_000_000


def seasons_in(forecast: Rows, past: Panel, series: np.ndarray, found: int) -> dict[str, Rows]:
    """By name. Each is measured on what the shorter ones leave.

    Args:
        forecast: From the end of each of `series`.
        past: Without wild values and effects.
        found: The length of the cycle that the data showed.
    """
    calendar, longest, horizon = past.calendar, int(past.lengths.max()), forecast.shape[1]
    names = {p: n for p, n in _names(calendar, found).items() if _FEWEST_CYCLES * p <= longest}
    is_daily = calendar.has_dates and calendar.grid.step == DAY and calendar.usual_period in names
    window = min(_CYCLES * max(names, default=1), longest)
    window = max(window, min(365, longest)) if is_daily else window
    seasons = {
        name: np.zeros(forecast.shape) for name in [*names.values(), *["monthly"] * is_daily]
    }

    chunks = min(len(series) * (window + horizon) // _VALUES_AT_ONCE + 1, len(series))
    for rows in np.array_split(np.arange(len(series)), chunks):
        ends = past.latest.take(series[rows])
        values = np.hstack([past.past(ends, window), forecast[rows]])
        if is_daily:  # First, as a pay day would pass for a busy weekday.
            steps = ends.step[:, None] + np.arange(-window, horizon)
            monthly = _by_day_of_month(values, steps, calendar)
            monthly *= _follows(forecast[rows], monthly[:, -horizon:])
            seasons["monthly"][rows], values = monthly[:, -horizon:], values - monthly
        left = values[:, -horizon:]
        for period, name in names.items():
            season = _season(values, period, horizon)
            seasons[name][rows] = season * (_follows(left, season) | (period <= horizon))
            left, values = left - seasons[name][rows], _moving_mean(values, period)
    return {name + SEASON: season for name, season in seasons.items()}


def line_through(rows: Rows) -> Rows:
    """By least squares."""
    time = np.arange(rows.shape[1]) - (rows.shape[1] - 1) / 2
    slope = rows @ time / max(time @ time, 1e-9)
    return rows.mean(axis=1, keepdims=True) + slope[:, None] * time


def _names(calendar: Calendar, found: int) -> dict[int, str]:
    """By length in steps: the calendar's day, week and year, and a cycle that the data showed."""
    names = {}
    if year := calendar.steps_per_year:
        for period in calendar.natural_periods:
            span = np.ptp(calendar.grid.units(np.array([0, period])))
            if isinstance(calendar.grid, Months):
                names[period] = "monthly"
            elif calendar.usual_period <= period and span <= WEEK:
                names[period] = "weekly" if span == WEEK else "daily"
        names |= {round(year): "yearly"} if year >= 2 else {}
    is_year = bool(year and year >= 2 and abs(found / year - 1) < _YEAR_MARGIN)
    if found > 1 and found not in names and not is_year:
        names[found] = f"{found}_step"
    return dict(sorted(names.items()))


def _season(values: Values, period: int, horizon: int) -> Rows:
    """The mean shape of a cycle over the last `horizon` steps, once the drift is taken out.

    It is read from the forecast alone if that holds a whole cycle, and else with the past.
    """
    is_long = period > horizon
    cycles = _CYCLES if is_long else horizon // period
    padding = max((cycles + 1) * period - values.shape[1], 0)
    values = np.pad(values, ((0, 0), (padding, 0)), constant_values=np.nan)
    recent = values[:, -(cycles + (cycles == 1)) * period :]
    drift = np.nan_to_num(row_mean(recent[:, period:] - recent[:, :-period])) / period
    level = values[:, -cycles * period :] - drift * np.arange(cycles * period)
    by_cycle = (level - row_mean(level)).reshape(len(values), cycles, period)
    shape = row_mean(by_cycle.swapaxes(1, 2))[..., 0]
    shape = np.nan_to_num(shape - row_mean(shape))
    if is_long:
        wrapped = _moving_mean(np.tile(shape, 3), period // _FINEST_DETAIL | 1)
        shape = wrapped[:, period : 2 * period] * _repeats(by_cycle)
    return shape[:, np.arange(-horizon, 0) % period]


def _by_day_of_month(
    values: Values, steps: Int[np.ndarray, "origin step"], calendar: Calendar
) -> Values:
    """How far some days of every month lie from the same weekday in the weeks around them."""
    week = calendar.usual_period
    padded = np.pad(values, ((0, 0), (2 * week, 2 * week)), constant_values=np.nan)
    nearby = [padded[:, weeks * week :][:, : values.shape[1]] for weeks in (0, 1, 3, 4)]
    deviations = pd.Series((values - np.median(nearby, axis=0)).ravel())

    dates = (calendar.local(steps).ravel() // DAY).astype("datetime64[D]")
    days = (dates - dates.astype("datetime64[M]")).astype(int)
    rows = np.arange(len(values)).repeat(values.shape[1])
    by_day = deviations.groupby(31 * rows + days)
    size, count = by_day.transform("median"), by_day.transform("count")
    typical = deviations.abs().groupby(rows).transform("median")
    stands_out = (size.abs() * count**0.5 > _STANDS_OUT * typical) & (count >= _FEWEST_MONTHS)
    return size.where(stands_out, 0).to_numpy(copy=True).reshape(values.shape)


def _repeats(by_cycle: Float[np.ndarray, "origin cycle phase"]) -> Bool[np.ndarray, "origin 1"]:
    """Whether each cycle moves as the one before did. Levels would agree by drift alone."""
    lag = max(by_cycle.shape[2] // 12, 1)
    moves = by_cycle[..., lag:] - by_cycle[..., :-lag]
    earlier, later = (part.reshape(len(moves), -1) for part in (moves[:, :-1], moves[:, 1:]))
    return row_mean(earlier * later) > _REPEATED_SHARE * row_mean((earlier**2 + later**2) / 2)


def _follows(forecast: Rows, season: Rows) -> Bool[np.ndarray, "origin 1"]:
    """Whether taking the season off leaves the forecast about as near a line, or nearer."""
    before, after = (row_mean((x - line_through(x)) ** 2) for x in (forecast, forecast - season))
    is_flat = (np.ptp(forecast, axis=1, keepdims=True) == 0) & (forecast.shape[1] > 1)
    return (after <= before + _UNFOLLOWED_SHARE * row_mean(season**2)) & ~is_flat


def _moving_mean(values: Values, span: int) -> Values:
    """Centred, and without gaps. Near an end, the window stays inside."""
    steps, seen = values.shape[1], np.isfinite(values)
    sums, counts = (
        np.pad(np.cumsum(x, axis=1), ((0, 0), (1, 0))) for x in (np.where(seen, values, 0), seen)
    )
    first = np.clip(np.arange(steps) - span // 2, 0, max(steps - span, 0))
    last = np.minimum(first + span, steps)
    count = counts[:, last] - counts[:, first]
    return (sums[:, last] - sums[:, first]) / np.where(2 * count > span, count, np.nan)
