"""The rules that choose among the methods. No other file decides what joins a blend."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from jaxcast.chaos.evidence import FEWEST_ROWS, GAIN, GAIN_BESIDE_CALENDAR, is_deterministic
from jaxcast.chaos.recipe import MAX_SEEN_CHANNELS
from jaxcast.chaos.scales import sampled_series
from jaxcast.data.grids import OpenTimes
from jaxcast.data.panel import Panel
from jaxcast.evaluation.review import MOST_ORIGINS
from jaxcast.models import (
    MODELS,
    Differenced,
    Fern,
    Linear,
    Model,
    Paloma,
    WithCovariates,
    find_model,
)
from jaxcast.predictors.along_paths import AlongPaths
from jaxcast.predictors.attractor import Attractor
from jaxcast.predictors.base import fit_inner, shown_periods
from jaxcast.predictors.blend import Blend
from jaxcast.predictors.bounded import Bound, Bounded
from jaxcast.predictors.calibrated import Calibrated
from jaxcast.predictors.clock import OnTheClock
from jaxcast.predictors.counts import SparseCounts, UnlessSparse
from jaxcast.predictors.effects import Effects
from jaxcast.predictors.holidays import Holidays
from jaxcast.predictors.last_year import LastYear
from jaxcast.predictors.naive import Naive
from jaxcast.predictors.network import Network
from jaxcast.predictors.pretrained import Pretrained
from jaxcast.predictors.regression import Regression
from jaxcast.predictors.screened import Screened, screen
from jaxcast.predictors.smoothers import Smoothers
from jaxcast.protocol import Method, Trainable
from jaxcast.training import Recipe

NAMES = ("auto", "smoothers", "last_year", "regression", "sparse_counts", *MODELS)

_NETWORK_ROWS = 4_000
"""In all series together. On fewer, a network cannot find more than the smoothers do."""
_NETWORK_HORIZONS = 10
"""In a typical series, which must give windows to train on and others to be judged on."""
_COVARIATE_ROWS = _FERN_ROWS = 1_000
"""Networks alone learn how covariates interact, or how a state without a cycle evolves."""
_LINEAR_ROWS = 1_000
_LARGE_ROWS = 10_000
"""From here on, networks are wider and need less dropout."""
_MEMORYLESS = 0.1
"""Changes that correlate less than this with the next ones are those of a random walk."""
_PANEL_SERIES, _OWN_TABLE_CYCLES = 8, 40
"""Phase tables of a series' own need many of its cycles; many shorter series share one set."""
_LONGEST_ASSUMED_PERIOD = 700
"""A longer cycle of the calendar is looked for only where the data shows it."""
_QUARTERLY, _WEEKLY, _DAILY = 4, 50, 400
"""Steps in a year, which tell these kinds of data apart."""
_SEASON_CYCLES = 6
"""A cycle that repeats this often can be regressed on."""
_ATTRACTOR_PRIOR = 100.0
"""The evidence for determinism already speaks for it."""
_LONE_ATTRACTOR_STEPS = 7_500
"""A step on one series is cheaper, and its hidden state is harder to learn."""
_CHAOS_ORIGINS = 48
"""Each costs a filter and an ensemble, and few are enough to show so large a gain."""
_PRETRAINED_ORIGINS = 48
"""Each costs a call of the model. More would overlap, and add little evidence."""
_PRETRAINED_ODDS = 1.0
"""Its prior weight over that of all the other members together."""
_MAX_LOOKBACK = 720
_PASSES, _FEWEST_WINDOWS, _MOST_WINDOWS = 15, 51_200, 640_000

_ADAM = Recipe(batch_size=128, learning_rate=3e-3, loss="l1")
_MUON = Recipe(batch_size=128, learning_rate=5e-3, loss="l1", optimizer="muon", weight_decay=0.05)


class Baseline(NamedTuple):
    method: Method
    """Seasonal naive on the rows as they are, with calibrated intervals."""
    scaling_period: int
    """MASE divides by the mean change over this many steps."""


@dataclass(frozen=True)
class Auto:
    """The Forecaster's method: what the user has set by hand, and rules for the rest."""

    model: str | Model = "auto"
    period: int | None = None
    lookback: int | None = None
    steps: int | None = None
    low: Bound = "auto"
    high: Bound = "auto"
    extra: tuple[Method, ...] = ()
    lyapunov: float | None = None
    holidays: str | None = None
    pretrained: str | None = None

    def fit(self, history: Panel, horizon: int, seed: int) -> Trainable:
        return fit_inner(self.choose(history, horizon), history, horizon, seed)

    def choose(self, history: Panel, horizon: int) -> Method:
        """The whole method for this history, from its screening to its members."""
        data = _Data(self, history, horizon)
        period = data.periods[0]
        method: Method = SparseCounts()
        if self.model != "sparse_counts":
            weighed = [*data.members(), *((method, 1.0) for method in self.extra)]
            origins = _CHAOS_ORIGINS if data.is_chaotic else MOST_ORIGINS
            if self.pretrained:  # First, so that a wrong name is found before any training.
                weighed.insert(0, (Pretrained(self.pretrained), data.pretrained_prior()))
                origins = _PRETRAINED_ORIGINS
            members, prior = zip(*weighed, strict=True)
            reserve = Smoothers(data.possible_periods)
            method = Blend(members, prior, reserve, data.is_chaotic, origins)
            if self.holidays and self.model != "seasonal_naive":
                method = Holidays(method, self.holidays)
            if history.covariates.shape[1] and self.model != "seasonal_naive":
                method = Effects(method, data.effect_period)
            method = Calibrated(method, period, origins)
            method = AlongPaths(method) if data.is_chaotic else method
        if self.model == "auto":
            method = UnlessSparse(method, data.possible_periods)
        return Screened(Bounded(OnTheClock(method), self.low, self.high), period, self.holidays)

    def baseline(self, history: Panel, horizon: int) -> Baseline:
        """What a backtest of this history compares with."""
        data = _Data(self, history, horizon)
        period, calendar = data.periods[0], history.calendar
        naive = OnTheClock(Calibrated(Blend((data.naive(),)), period))
        scaling_period = calendar.usual_period if calendar.has_dates else period
        return Baseline(Bounded(naive, self.low, self.high), scaling_period)


class _Data:
    """What the rules know of a history."""

    def __init__(self, given: Auto, history: Panel, horizon: int) -> None:
        self.given, self.horizon, self.calendar = given, horizon, history.calendar
        screened = screen(history.until(history.stops), history.calendar.usual_period)
        self.history = screened.on_clock()
        self.periods = [given.period] if given.period else shown_periods(self.history)
        self.rows = int(np.isfinite(history.values).sum())
        self.length = self.history.typical_length
        self.has_covariates = history.covariates.shape[1] > 0
        self.year = self.calendar.steps_per_year or np.inf
        self.has_long_year = _WEEKLY < self.year < _DAILY

    @property
    def possible_periods(self) -> tuple[int, ...]:
        """The cycles shown, and the calendar's, which a series may show only later."""
        if self.given.period:
            return tuple(period for period in self.periods if period > 1)
        usual = self.calendar.usual_period
        natural = [p for p in self.calendar.natural_periods if usual <= p < _LONGEST_ASSUMED_PERIOD]
        periods = {*natural, *self.periods} - {1}
        if isinstance(self.calendar.grid, OpenTimes) and self.has_long_year:
            periods.add(52 * len(self.calendar.grid.slots))
        # A year of whole weeks keeps its weekdays in place.
        return tuple(sorted({364 if period == 365 else period for period in periods}))

    @property
    def effect_period(self) -> int:
        """The longest cycle that repeats many times, as a week does and a year of days does not."""
        return max([p for p in self.periods if _SEASON_CYCLES * p <= self.length], default=1)

    @cached_property
    def is_chaotic(self) -> bool:
        """Whether to learn the flow. It is looked for in a few long series without covariates."""
        history, given = self.history, self.given
        has_causes = self.has_covariates or given.holidays or (given.period or 1) > 1
        if given.model not in ("auto", "fern") or has_causes:
            return False
        if len(history) > MAX_SEEN_CHANNELS or self.length - self.horizon < FEWEST_ROWS:
            return False
        together = np.ptp(history.starts) == np.ptp(history.stops) == 0
        periods = {*self.possible_periods, *self.periods} - {1}
        periods = [period for period in periods if _SEASON_CYCLES * period <= self.length]
        is_judged = history.lengths >= FEWEST_ROWS  # Young series would hide the others' year.
        shown = (
            self.periods
            if is_judged.all() or given.period
            else shown_periods(history.take(is_judged))
        )
        follows_calendar = set(shown) & set(self.calendar.natural_periods)
        if follows_calendar - {*periods}:  # A few like years would pass for a recurring state.
            return False
        gain = GAIN_BESIDE_CALENDAR if follows_calendar else GAIN
        return is_deterministic(sampled_series(history.tracks()), periods, bool(together), gain)

    def members(self) -> list[tuple[Method, float]]:
        """Each with its prior weight, beside 1 for a smoother."""
        if (model := self.given.model) != "auto":
            return [(member, 1.0) for member in self.named(model)]
        if self.is_chaotic:
            climate = [Smoothers(self.possible_periods), self.regressions()[0]]
            return [(self.attractor(), _ATTRACTOR_PRIOR), *((member, 1.0) for member in climate)]
        members: list[tuple[Method, float]] = [(member, 1.0) for member in self.smoothers()]
        members.append((self.naive(), 0.02))
        if _QUARTERLY <= self.year < _DAILY or self.length > 1.1 * self.year:
            members.append((LastYear(), 0.5))
        if self.has_long_year:
            members.append((Regression(), 0.5))
        has_windows = self.length >= _NETWORK_HORIZONS * self.horizon
        if has_windows and self.rows >= _LINEAR_ROWS:
            members += [(member, 0.5) for member in self.regressions()]
        if has_windows and self.periods[-1] > 1:
            if self.rows >= (_COVARIATE_ROWS if self.has_covariates else _NETWORK_ROWS):
                members += [(member, 1.5) for member in self.palomas()]
        elif has_windows and self.length >= _FERN_ROWS and not self.is_random_walk():
            members += [(member, 1.0) for member in self.ferns()]
        return members

    def pretrained_prior(self) -> float:
        """A model that has seen no such system cannot rival one that has learned its flow."""
        if self.is_chaotic:
            return 1.0
        return _PRETRAINED_ODDS * sum(prior for _, prior in self.members())

    def named(self, model: str | Model) -> list[Method]:
        families = {
            "smoothers": self.smoothers,
            "last_year": lambda: [LastYear()],
            "regression": lambda: [Regression()],
            "seasonal_naive": lambda: [self.naive()],
            "linear": self.regressions,
            "paloma": self.palomas,
            "fern": self.ferns,
        }
        if isinstance(model, str) and model in families:
            return families[model]()
        model = find_model(model) if isinstance(model, str) else model
        return [self.network(model, self.long_lookback, self.periods[-1])]

    def naive(self) -> Method:
        if self.given.period:
            return Naive((self.given.period,))
        return Naive(tuple(sorted({1, *self.calendar.natural_periods, *self.periods})))

    def smoothers(self) -> list[Method]:
        periods = self.possible_periods
        members: list[Method] = [
            Smoothers(periods, trend) for trend in ("level", "drift", "damped")
        ]
        # A wandering level can pass for a year, so the blend decides unless the data shows one.
        if self.has_long_year and max(periods, default=1) > _WEEKLY > self.periods[-1]:
            members.append(Smoothers(periods, year=False))
        return members

    def regressions(self) -> list[Method]:
        lookback, period = self.long_lookback, self.periods[0]
        return [Network(Linear(ridge), lookback, period) for ridge in (0.003, 0.3)]

    def palomas(self) -> list[Method]:
        short, long = self.periods[0], self.periods[-1]
        is_many, is_large = len(self.history) > _PANEL_SERIES, self.rows > _LARGE_ROWS
        shares_tables = is_many and self.length < _OWN_TABLE_CYCLES * long
        dropout = 0.3 if not is_large else 0.0 if is_many else 0.1
        model = Paloma(width=128 if is_large else 64, dropout=dropout, shared_tables=shares_tables)
        differenced = Differenced(model, min(short, self.long_lookback))
        if shares_tables:
            # On these wide kernels, Muon's update costs more than a small batch's gradient.
            return [
                self.network(model, self.long_lookback, short, replace(_MUON, batch_size=256)),
                self.network(differenced, self.long_lookback, short),
            ]
        return [
            self.network(model, self.short_lookback, long),
            self.network(differenced, self.long_lookback, long, replace(_ADAM, weight_decay=0.3)),
        ]

    def attractor(self) -> Method:
        given = self.given
        usual_steps = _LONE_ATTRACTOR_STEPS if len(self.history) == 1 else Attractor.steps
        exponent = given.lyapunov and given.lyapunov * self.calendar.time_per_step
        return Attractor(
            given.steps or usual_steps, given.lookback, given.model == "auto", exponent
        )

    def ferns(self) -> list[Method]:
        if self.is_chaotic:
            return [self.attractor()]
        members = []
        for lookback, normalize in ((self.short_lookback, False), (self.long_lookback, True)):
            # The intervals come from past errors, so the ellipsoids may be plain.
            model = Fern(
                width=64, rounds=3, components=min(24, lookback), fade=lookback / 4, reflections=0,
                normalize=normalize, embed_channels=len(self.history) > 1 and not normalize,
            )  # fmt: skip
            recipe = _MUON if self.rows > _LARGE_ROWS else _ADAM
            members.append(self.network(model, lookback, self.periods[-1], recipe))
        return members

    def network(self, model: Model, lookback: int, period: int, recipe: Recipe = _ADAM) -> Method:
        windows = int(np.clip(_PASSES * self.rows, _FEWEST_WINDOWS, _MOST_WINDOWS))
        steps = self.given.steps or windows // recipe.batch_size
        if self.has_covariates and not isinstance(model, Linear):
            model = WithCovariates(model)
        return Network(model, lookback, period, recipe, steps)

    @property
    def long_lookback(self) -> int:
        return self._lookback(max(7 * self.horizon, self.periods[-1], 3 * self.periods[0], 32))

    @property
    def short_lookback(self) -> int:
        return self._lookback(max(2 * self.horizon, 2 * self.periods[0], 16))

    def _lookback(self, wanted: int) -> int:
        """At most half of the rows that remain to train on, so that there are windows to slide."""
        training = self.length - max(self.length // 5, self.horizon)
        room = max((training - self.horizon) // 2, 4)
        return self.given.lookback or min(wanted, room, _MAX_LOOKBACK)

    def is_random_walk(self) -> bool:
        history = self.history
        changes = history.changes(1)
        earlier = changes - history.changes(1, changes)
        correlation = history.mean(changes * earlier) / (history.mean(changes**2) + 1e-300)
        return bool(np.median(np.abs(correlation)) < _MEMORYLESS)
