"""A forecast as a sum of parts that a planner can name.

What holidays and each covariate add is found by forecasting again without them, so it holds for
any members. The forecast of ordinary days that remains is split into seasons, a line and a rest.
"""

from dataclasses import replace

import numpy as np
from jaxtyping import Float

from jaxcast.data.calendar import Calendar
from jaxcast.data.grids import WEEK
from jaxcast.data.panel import Origins, Panel
from jaxcast.forecaster.fitted import Fitted
from jaxcast.forecaster.history import RESERVED, History
from jaxcast.predictors.base import Around, row_mean
from jaxcast.predictors.holidays import FittedHolidays
from jaxcast.protocol import Predictor, Rows

LEVEL, HOLIDAYS, REST = "level_and_trend", "holidays", "rest"
SEASON = "_season"

_CYCLES = 3
"""A season that is longer than the horizon is measured over this many of its cycles."""
_FEWEST_CYCLES = 1.5
_REPEATED_SHARE = 0.3
"""Such a season counts if one cycle's swings correlate this much with those of the cycle before."""
_FINEST_DETAIL = 26
"""And it is smoothed over this part of its length, a fortnight of a year, to leave noise out."""
_YEAR_MARGIN = 0.02
"""52 weeks are a year too."""
_VALUES_AT_ONCE = 4_000_000


def explain(fitted: Fitted, history: History, origins: Origins) -> dict[str, Rows]:
    """Parts that sum to the median forecast from `origins`, by name."""
    predictor, panel = fitted.predictor, history.panel
    forecast, causes = predictor.predict(panel, origins).median, {}
    for covariate, columns in history.covariate_columns():
        if not covariate.is_static:
            panel = _with_usual_future(panel, columns)
            without = predictor.predict(panel, origins).median
            is_taken = covariate.name in (*RESERVED, LEVEL, HOLIDAYS, REST)
            name = covariate.name + "_effect" * (is_taken or covariate.name.endswith(SEASON))
            causes[name], forecast = forecast - without, without
    if (muted := _without_holidays(predictor)) is not predictor:
        without = muted.predict(panel, origins).median
        causes, forecast = {HOLIDAYS: forecast - without, **causes}, without

    seasons = _seasons(fitted, panel, origins, forecast)
    adjusted = forecast - sum(seasons.values())
    level = _line(adjusted)
    return {LEVEL: level, **seasons, **causes, REST: adjusted - level}


def _with_usual_future(panel: Panel, columns: slice) -> Panel:
    """Flags are off, a category is the most common one, and other numbers are at their mean."""
    is_future = panel.row_steps >= panel.stops[panel.row_series]
    past = np.where(is_future[:, None], np.nan, panel.covariates[:, columns])
    is_flag = (np.isin(past, (0, 1)) | np.isnan(past)).all(axis=0)
    usual = np.where(is_flag, 0, panel.mean(past))
    covariates = panel.covariates.copy()
    covariates[is_future, columns] = usual[panel.row_series[is_future]]
    return replace(panel, covariates=covariates)


def _without_holidays(predictor: Predictor) -> Predictor:
    if isinstance(predictor, FittedHolidays):
        return replace(predictor, is_muted=True)
    if isinstance(predictor, Around):
        inner = _without_holidays(predictor.inner)
        return predictor if inner is predictor.inner else replace(predictor, inner=inner)
    return predictor


def _seasons(fitted: Fitted, panel: Panel, origins: Origins, forecast: Rows) -> dict[str, Rows]:
    """Shortest first. Each is measured on what the shorter ones leave, in past and forecast."""
    past = fitted.ordinary_history(panel)
    names = _season_names(past.calendar, fitted.period)
    names = {p: name for p, name in names.items() if _FEWEST_CYCLES * p <= past.lengths.max()}
    seasons = {name: np.zeros(forecast.shape) for name in names.values()}
    window = min(_CYCLES * max(names, default=1), int(past.lengths.max()))
    horizon = forecast.shape[1]
    chunks = origins.size * (window + horizon) // _VALUES_AT_ONCE + 1
    for rows in np.array_split(np.arange(origins.size), min(chunks, origins.size)):
        values = np.hstack(
            [past.past(past.latest.take(origins.series[rows]), window), forecast[rows]]
        )
        for period, name in names.items():
            seasons[name][rows] = _season(values, period, horizon)
            values = _moving_mean(values, period)
    return seasons


def _season_names(calendar: Calendar, found: int) -> dict[int, str]:
    """By length in steps: the calendar's day, week and year, and a cycle that the data showed."""
    names = {}
    if year := calendar.steps_per_year:
        for period in calendar.natural_periods:
            span = np.ptp(calendar.grid.units(np.array([0, period])))
            if calendar.usual_period <= period <= year / 12:
                names[period] = "weekly" if span == WEEK else "daily" if span < WEEK else "monthly"
        names |= {round(year): "yearly"} if year >= 2 else {}
    is_year = bool(year and year >= 2 and abs(found / year - 1) < _YEAR_MARGIN)
    if found > 1 and found not in names and not is_year:
        names[found] = f"{found}_step"
    return {period: names[period] + SEASON for period in sorted(names)}


def _season(values: Float[np.ndarray, "origin step"], period: int, horizon: int) -> Rows:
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


def _repeats(by_cycle: Float[np.ndarray, "origin cycle phase"]) -> np.ndarray:
    """Whether each cycle moves as the one before did. Levels would agree by drift alone."""
    lag = max(by_cycle.shape[2] // 12, 1)
    moves = by_cycle[..., lag:] - by_cycle[..., :-lag]
    earlier, later = (part.reshape(len(moves), -1) for part in (moves[:, :-1], moves[:, 1:]))
    return row_mean(earlier * later) > _REPEATED_SHARE * row_mean((earlier**2 + later**2) / 2)


def _moving_mean(values: Float[np.ndarray, "origin step"], span: int) -> np.ndarray:
    """Centred, and without gaps. Near an end, the window stays inside."""
    steps, seen = values.shape[1], np.isfinite(values)
    sums, counts = (
        np.pad(np.cumsum(x, axis=1), ((0, 0), (1, 0))) for x in (np.where(seen, values, 0), seen)
    )
    first = np.clip(np.arange(steps) - span // 2, 0, max(steps - span, 0))
    last = np.minimum(first + span, steps)
    count = counts[:, last] - counts[:, first]
    return (sums[:, last] - sums[:, first]) / np.where(2 * count > span, count, np.nan)


def _line(rows: Rows) -> Rows:
    """The least-squares line through each row."""
    time = np.arange(rows.shape[1]) - (rows.shape[1] - 1) / 2
    slope = rows @ time / max(time @ time, 1e-9)
    return rows.mean(axis=1, keepdims=True) + slope[:, None] * time
