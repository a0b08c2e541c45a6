"""A forecast as a planner reads it: a few series, their parts, their holidays, and plain words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jaxcast.data.calendar import Calendar
from jaxcast.data.grids import WEEK
from jaxcast.data.holidays import days_of, holidays_around
from jaxcast.data.panel import Panel
from jaxcast.errors import listing
from jaxcast.evaluation.frames import MODEL
from jaxcast.forecaster import Forecaster
from jaxcast.forecaster.explanation import HOLIDAYS, LEVEL, REST
from jaxcast.forecaster.history import History
from jaxcast.forecaster.seasons import SEASON
from jaxcast.tables.names import find_series

_NOTICEABLE, _ROUNDING = 0.02, 1e-12
"""A part that stays below these shares of the forecast's range, and size, is not mentioned."""
_PLACE_IN_CYCLE = {
    "daily": "at %H:%M",
    "weekly": "on %As",
    "monthly": "on day %d of the month",
    "yearly": "in %B",
}


@dataclass(frozen=True)
class Outlook:
    """One series."""

    name: Any
    calendar: Calendar
    past: pd.Series
    """By tick."""
    set_aside: pd.Series
    """The wild values among the past."""
    forecast: pd.DataFrame
    parts: pd.DataFrame
    """Those that matter, under their names in plain words. The first is the level."""
    holidays: pd.Series
    """The names of those in the past and the horizon, by the first tick of their day."""

    @property
    def ticks(self) -> np.ndarray:
        """Of the forecast."""
        return self.past.index[-1] + 1 + np.arange(len(self.forecast))

    def in_words(self) -> dict[str, str]:
        """A sentence for each part."""
        median, level = self.forecast[MODEL], self.parts.iloc[:, 0]
        first, last = (self._when(row) for row in (0, len(median) - 1))
        sentences = {
            "Forecast": f"{amount(median.mean())} per {self._step} on average, "
            f"from {first} to {last}.",
            str(level.name): f"Goes from {amount(level.iloc[0])} to {amount(level.iloc[-1])}.",
        }
        for name, part in self.parts.iloc[:, 1:].items():
            sentences[str(name)] = self._describe(str(name), part.to_numpy())
        if len(self.set_aside):
            times = self.calendar.times(self.set_aside.index)
            named = [
                f"{amount(x)} at {_moment(t)}" for x, t in zip(self.set_aside, times, strict=True)
            ]
            sentences["Set aside"] = f"Not learned from, as far from all around: {listing(named)}."
        return sentences

    @property
    def _step(self) -> str:
        length = self.calendar.describe_step().partition(",")[0].removeprefix("1 ")
        return (
            {"h": "hour", "min": "minute"}.get(length, length)
            if self.calendar.has_dates
            else "step"
        )

    def _describe(self, name: str, part: np.ndarray) -> str:
        if name == plain_name(REST):
            return f"What the parts above do not name: {amount(np.abs(part).max())} at most."
        ends = [(int(part.argmax()), "adds"), (int(part.argmin()), "takes off")]
        ends.sort(key=lambda end: -abs(part[end[0]]))
        phrases = [
            f"{verb} as much as {amount(abs(part[row]))} {self._place(name, row)}"
            for row, verb in ends
            if (part[row] > 0) == (verb == "adds") and abs(part[row]) > np.abs(part).max() / 10
        ]
        sentence = ", and ".join(phrases)
        if not name.endswith(" pattern"):
            sentence += f"; {amount(part.sum(), '+')} in all"
        return f"{sentence[:1].upper()}{sentence[1:]}."

    def _place(self, name: str, row: int) -> str:
        time, cycle = self.forecast["ds"].iloc[row], name.removesuffix(" pattern").lower()
        if isinstance(time, pd.Timestamp) and cycle in _PLACE_IN_CYCLE and cycle != name.lower():
            return time.strftime(_PLACE_IN_CYCLE[cycle])
        holidays = self.holidays if name == plain_name(HOLIDAYS) else self.holidays[:0]
        if len(holidays):
            day = days_of(self.calendar, self.ticks[row : row + 1])
            for holiday in holidays[days_of(self.calendar, holidays.index.to_numpy()) == day][:1]:
                return f"on {holiday}, {self._when(row)}"
        return f"at {self._when(row)}"

    def _when(self, row: int) -> str:
        return _moment(self.forecast["ds"].iloc[row])


def outlooks(
    forecaster: Forecaster,
    series: Sequence[Any] | None = None,
    most: int = 4,
    df: History | None = None,
    level: Sequence[float] = (80, 95),
) -> list[Outlook]:
    """Of the named series, or else of the `most` largest. `df` is as in `Forecaster.predict`."""
    history, origins = forecaster.ready(df)
    forecast, parts = forecaster.predict(history, level=level), forecaster.explain(history)
    panel, horizon = history.panel, forecaster.horizon
    sizes = forecast[MODEL].abs().to_numpy().reshape(-1, horizon).mean(axis=1)
    largest = np.argsort(-sizes, kind="stable")[:most]
    chosen = find_series(panel.names[origins.series], series) if series else largest
    shown = [panel.take(origins.series[row : row + 1]) for row in chosen]
    rows = [slice(row * horizon, (row + 1) * horizon) for row in chosen]
    return [
        _outlook(forecaster, one, forecast[part], parts[part].drop(columns=["unique_id", "ds"]))
        for one, part in zip(shown, rows, strict=True)
    ]


def plain_name(part: str) -> str:
    if part.endswith(SEASON):
        return part.removesuffix(SEASON).replace("_", "-").capitalize() + " pattern"
    return {LEVEL: "Level and trend", HOLIDAYS: "Holidays", REST: "The rest"}.get(part, part)


def amount(value: float, sign: str = "") -> str:
    """To three digits or to the nearest whole, with separators, and never with an exponent."""
    decimals = int(np.clip(2 - np.floor(np.log10(abs(value))), 0, 12)) if value else 0
    return f"{value:{sign},.{decimals}f}"


def _outlook(
    forecaster: Forecaster, panel: Panel, forecast: pd.DataFrame, parts: pd.DataFrame
) -> Outlook:
    length = int(panel.lengths[0])
    past = pd.Series(panel.values[:length], panel.row_steps[:length])
    median = forecast[MODEL]
    matters = parts.abs().max() > _NOTICEABLE * np.ptp(median) + _ROUNDING * median.abs().max()
    matters[LEVEL] = True
    ticks = np.arange(panel.starts[0], panel.stops[0] + len(forecast))
    return Outlook(
        panel.names[0],
        panel.calendar,
        past,
        past[forecaster.fitted.set_aside(panel)[:length]],
        forecast,
        parts.drop(columns=parts.columns[~matters]).rename(columns=plain_name),
        _holidays(forecaster.choices.method.holidays, panel.calendar, ticks),
    )


def _holidays(region: str | None, calendar: Calendar, ticks: np.ndarray) -> pd.Series:
    """On weekly data, a holiday belongs to the step before it. Months have too many to mark."""
    if region is None or (step := np.ptp(calendar.grid.units(ticks[:2]))) > WEEK:
        return pd.Series([], pd.Index([], dtype=int), dtype="str")
    days = days_of(calendar, ticks)
    names = holidays_around(region, days)
    places = np.maximum(np.searchsorted(days, names.index, side="right") - 1, 0)
    since = names.index.to_numpy() - days[places]
    is_inside = (since >= 0) & (since < (7 if step == WEEK else 1))
    return names[is_inside].set_axis(ticks[np.searchsorted(days, days[places[is_inside]])])


def _moment(time: Any) -> str:
    if not isinstance(time, pd.Timestamp):
        return f"{time:.10g}"
    return f"{time.day} {time:%b %Y}" + f" {time:%H:%M}" * (time != time.normalize())
