"""What holidays do to daily and finer data, when each has been seen only once or twice.

A day's effect is a sum, from the general to the particular: what any holiday does, or any eve or
bridge day; what this holiday adds, on the day, before it or after it; and what this very day adds.
Each is learned for the whole panel, and then for each series, as far as the evidence goes. Each
also has two shapes: a step towards the series' own Sunday at that hour, and an even change.
"""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from jaxcast.data.calendar import Calendar
from jaxcast.data.grids import DAY, WEEK
from jaxcast.data.holidays import days_of, nearest_holiday, rest_day, weekday
from jaxcast.data.panel import Panel
from jaxcast.predictors.effects import Effect

_WEEKS_COMPARED = 5
"""An ordinary day is judged from the same weekday up to this many weeks before and after."""
_SHAPES = (_TOWARDS_SUNDAY, _EVEN) = (0, 1)
_LEVELS = (_ANY, _THIS_HOLIDAY, _THIS_DAY) = (0, 1, 2)
_PRIOR_DEVIATION = np.array([[0.7, 0.15], [0.2, 0.08], [0.1, 0.04]])
"""Of the panel's effects on a holiday itself, by level and shape, before any evidence."""
_AROUND_SHARE, _SERIES_SHARE = 0.4, 0.5
"""Of that, for the days around it, and for what one series differs by."""
_PRIOR_EFFECTS = 2.0
"""The prior counts as this many effects that were seen."""
_ROUNDS = 6
_MAX_FACTOR = 10.0
_MAX_GAP = 3.0
_LEAST_NOISE = 1e-3
"""As a share of the level, so that exact data divides by no zero."""


def steps_per_week(calendar: Calendar) -> int:
    """0 unless the steps are at most a day long, and the same in every week."""
    week = max((p for p in calendar.natural_periods if _spans_a_week(calendar, p)), default=0)
    return week if calendar.grid.step <= DAY else 0


def _spans_a_week(calendar: Calendar, steps: int) -> bool:
    return np.ptp(calendar.grid.units(np.array([0, steps]))) == WEEK


@dataclass(frozen=True, eq=False)
class DayEffects:
    region: str
    keys: pd.Index
    labels: pd.Index
    sizes: Float[np.ndarray, "series_and_panel label shape"]
    """The last row, which position -1 finds, is the panel's."""
    sunday_gaps: Float[np.ndarray, "series_and_panel slot"]
    """How far Sunday lies from each step of the week, in the series' units."""
    scale: Float[np.ndarray, " series_and_panel"]
    """The unit of a series that has negative values. Others have NaN, and effects are shares."""

    @classmethod
    def fit(cls, history: Panel, region: str) -> Self:
        series, week = history.row_series, steps_per_week(history.calendar)
        days = _Days.of(region, history.calendar, history.row_steps)
        ordinary = np.where(days.is_near, np.nan, history.values)
        expected = _from_nearby_weeks(history, ordinary, week)
        is_signed = history.reduce(np.logical_or, history.values < 0)
        spread = history.mean(np.abs(ordinary - history.mean(ordinary)[series]))
        scale = np.where(is_signed, spread, np.nan)
        gaps = _sunday_gaps(history, ordinary, week, rest_day(region), scale)

        noise = np.sqrt(history.mean(np.square(ordinary - expected)))
        noise = np.maximum(noise, _LEAST_NOISE * history.mean(np.abs(history.values)) + 1e-300)
        surprise = (history.values - expected) / noise[series]
        unit = np.where(is_signed[series], scale[series], expected) / noise[series]
        shapes = unit * np.stack([gaps[series, history.row_steps % week], np.ones(len(series))])

        is_plain, rows = (np.isfinite(surprise) & part for part in (~days.is_near, days.is_near))
        day = days.day[is_plain] - days.day.min()
        crowding = (
            _crowding(surprise[is_plain], day),
            _crowding(surprise[is_plain], series[is_plain] * (day.max(initial=0) + 1) + day),
        )
        evidence = _Evidence(surprise[rows], shapes[:, rows], series[rows], days.codes[:, rows])
        sizes = _estimate(evidence, len(history), days.is_holiday_label, crowding)
        gaps = np.vstack([gaps, np.median(gaps, axis=0)])
        return cls(region, history.keys, days.labels, sizes, gaps, np.append(scale, np.nan))

    def effect(self, history: Panel, series: np.ndarray, steps: np.ndarray) -> Effect:
        """On these series at these steps, which have one shape."""
        days = _Days.of(self.region, history.calendar, steps.ravel())
        own = history.positions_in(self.keys)[series.ravel()]
        rows, total = np.flatnonzero(days.is_near), np.zeros(steps.size)
        gaps = self.sunday_gaps[own[rows], steps.ravel()[rows] % self.sunday_gaps.shape[1]]
        for codes in self.labels.get_indexer(days.labels)[days.codes[:, rows]]:
            sizes = self.sizes[own[rows], codes] * (codes >= 0)[:, None]
            total[rows] += sizes[:, _TOWARDS_SUNDAY] * gaps + sizes[:, _EVEN]
        total, scale = total.reshape(steps.shape), self.scale[own].reshape(steps.shape)
        factor = np.where(np.isnan(scale), np.clip(1 + total, 0, _MAX_FACTOR), 1)
        return Effect(factor, np.nan_to_num(scale * total))


class _Days(NamedTuple):
    """What some steps have to do with holidays."""

    day: Int[np.ndarray, " step"]
    is_near: Bool[np.ndarray, " step"]
    codes: Int[np.ndarray, "level step"]
    """The places of their labels."""
    labels: pd.Index
    is_holiday_label: Bool[np.ndarray, " label"]

    @classmethod
    def of(cls, region: str, calendar: Calendar, steps: np.ndarray) -> Self:
        first = steps.min()
        each_step = days_of(calendar, np.arange(first, steps.max() + 1))
        days, places = np.unique(each_step, return_inverse=True)
        places, nearest = places[steps - first], nearest_holiday(region, days)
        name, offset = nearest.name * nearest.is_near, nearest.offset * nearest.is_near
        sides = np.array(["on ", "after ", "before "], object)[np.sign(offset)]
        counted = offset.astype(str).astype(object)
        levels = [
            np.where(nearest.is_bridge, "bridge", counted),
            sides + name,
            counted + " " + name,
        ]
        codes, labels = pd.factorize(np.concatenate(levels))
        codes = codes.reshape(len(levels), -1)
        is_holiday = np.isin(np.arange(len(labels)), codes[:, offset == 0])
        return cls(
            days[places], nearest.is_near[places], codes[:, places], pd.Index(labels), is_holiday
        )


class _Evidence(NamedTuple):
    """The rows near holidays, in deviations of an ordinary day."""

    surprise: Float[np.ndarray, " row"]
    shapes: Float[np.ndarray, "shape row"]
    series: Int[np.ndarray, " row"]
    codes: Int[np.ndarray, "level row"]


def _estimate(
    evidence: _Evidence, count: int, is_holiday: np.ndarray, crowding: tuple[float, float]
) -> Float[np.ndarray, "series_and_panel label shape"]:
    """Each group of effects in turn takes its share of what the others leave (backfitting).

    The share follows from the group's variance, which MacKay's update learns along the way.
    """
    labels, left = len(is_holiday), evidence.surprise.copy()
    terms = list(product(_LEVELS, _SHAPES, (False, True)))
    sizes = {term: np.zeros((count if term[-1] else 1, labels)) for term in terms}
    variances = {}
    for _, term in product(range(_ROUNDS), terms):
        level, shape, is_own = term
        cause, size = evidence.shapes[shape], sizes[term]
        cells = evidence.series * labels * is_own + evidence.codes[level]
        left += cause * size.flat[cells]
        weight, pull = (
            np.bincount(cells, cause * other, size.size).reshape(size.shape) / crowding[is_own]
            for other in (cause, left)
        )
        deviation = _PRIOR_DEVIATION[level, shape] * np.where(is_holiday, 1, _AROUND_SHARE)
        prior = np.square(deviation * (_SERIES_SHARE if is_own else 1))
        precision = weight + 1 / variances.get(term, prior)
        size[:] = pull / precision
        left -= cause * size.flat[cells]

        kind = is_holiday.astype(int)
        squares, seen = (
            np.bincount(kind, x.sum(axis=0))[kind] for x in (size**2, weight / precision)
        )
        variances[term] = (squares + _PRIOR_EFFECTS * prior) / (seen + _PRIOR_EFFECTS)

    total = np.zeros((count + 1, labels, len(_SHAPES)))
    for (_, shape, is_own), size in sizes.items():
        total[: count if is_own else None, :, shape] += size
    return total


def _from_nearby_weeks(history: Panel, ordinary: np.ndarray, week: int) -> np.ndarray:
    """For each row, the ordinary values at its time of week before and after it, interpolated."""
    means, distances = [], []
    for side in (-1, 1):
        total, weight = np.zeros((2, len(ordinary)))
        distance = np.zeros(len(ordinary))
        for weeks in range(1, _WEEKS_COMPARED + 1):
            rows = history.rows_at(history.row_series, history.row_steps + side * weeks * week)
            share = np.where((rows >= 0) & np.isfinite(ordinary[rows]), weeks**-2.0, 0)
            total += share * np.nan_to_num(ordinary[rows])
            weight += share
            distance += share * weeks
        means.append(total / np.where(weight > 0, weight, np.nan))
        distances.append(distance / np.where(weight > 0, weight, np.nan))
    (before, after), (since, until) = means, distances
    between = before + (after - before) * since / (since + until)
    return np.where(np.isnan(between), np.fmax(before, after), between)


def _sunday_gaps(
    history: Panel, ordinary: np.ndarray, week: int, sunday: int, scale: np.ndarray
) -> Float[np.ndarray, "series slot"]:
    """0 where the calendar has no Sunday, or no such hour on it."""
    cells, seen = history.row_series * week + history.row_steps % week, np.isfinite(ordinary)
    sums, counts = (
        np.bincount(cells, x, len(history) * week) for x in (np.nan_to_num(ordinary), seen)
    )
    profile = (sums / np.where(counts > 0, counts, np.nan)).reshape(-1, week)
    local = history.calendar.local(np.arange(week))
    on_sunday = local + (sunday - weekday(local // DAY)) * DAY
    slots = pd.Index(local % WEEK).get_indexer(pd.Index(on_sunday % WEEK))
    unit = np.where(np.isnan(scale)[:, None], profile, scale[:, None])
    gaps = (profile[:, slots] - profile) / np.where(unit > 0, unit, np.nan)
    return np.nan_to_num(gaps * (slots >= 0)).clip(-_MAX_GAP, _MAX_GAP)


def _crowding(errors: np.ndarray, groups: np.ndarray) -> float:
    """How many rows of a group are worth one independent row, as its errors go together."""
    sums = np.bincount(pd.factorize(groups)[0], errors)
    return max(float(np.square(sums).sum() / (np.square(errors).sum() + 1e-300)), 1)
