"""The Forecaster."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from jaxcast import runtime, settings
from jaxcast.chaos.predictability import Predictability
from jaxcast.data.panel import Origins, Panel
from jaxcast.errors import JaxcastError
from jaxcast.evaluation.backtest import first_cutoffs, known_at, replay
from jaxcast.evaluation.frames import MODEL, NAIVE, Bands, key_columns
from jaxcast.forecaster import stored
from jaxcast.forecaster.backtest import Backtest
from jaxcast.forecaster.choices import Bounds, Choices
from jaxcast.forecaster.explanation import explain
from jaxcast.forecaster.fitted import Fitted
from jaxcast.forecaster.future import require_future, with_future
from jaxcast.forecaster.history import History
from jaxcast.forecaster.totals import Grouping, lacks_series, summed_series
from jaxcast.models import Model
from jaxcast.protocol import Distribution, Method
from jaxcast.tables.layout import Layout
from jaxcast.tables.libraries import Library, Table, as_pandas
from jaxcast.tables.panel import MAX_VALUES

Frame = Any
"""Of pandas, or of polars or Arrow if that is what the rows came in."""
Names = str | Sequence[str]

logger = logging.getLogger(__name__)


class Forecaster:
    """Forecasts every series in a table `horizon` steps ahead.

    A table is a pandas, polars or Arrow frame, or the path of a CSV, TSV, Parquet or xlsx file:
    long (`unique_id`, `ds`, `y`), or wide (a time column or index, and a column for each series).
    It may also be a NumPy array of (time,) or (time, series). Results are frames of the library
    that the call's table, or else the fit's, came in.

    Args:
        horizon: Steps to forecast.
        known: Columns that are known in advance, such as a temperature forecast or a promotion.
        holidays: The country, or country and subdivision, whose holidays matter, such as "ES-MD".
        model: "auto", a name in `jaxcast.predictors.auto.NAMES`, or a Flax model of your own.
        pretrained: A Chronos model that joins the blend, such as "amazon/chronos-2", or its folder.
        extra: Methods of your own, which join the blend.
        bounds: The lowest and highest possible value. "auto" infers an end, and None lifts it.
        period, lookback, steps: The cycle's length, the steps that a network reads, and its most
            training steps. Each follows from the data unless given.
        lyapunov: The largest Lyapunov exponent of chaotic data, in which its valid time is given:
            per unit of a time column of numbers, and else per step. By default it is estimated.
        seed: The same seed and data give the same forecast.
        time, id, target: Column names, for when they cannot be worked out. `id=False` says that
            the table has no id column.
        timezone: The zone whose wall clock the series follow, such as "Europe/Berlin".
        date_format, decimal: For text that reads two ways, such as 03/04/2024 or 1,234.
        missing: Values or words that mean "no reading".
        duplicates: How to combine rows that give one time different values.
        absent: What a step without a value means. By default it is "unknown", but "zero" where
            the rows are events that `duplicates="sum"` adds up.
        per: Moves each time to the start of its "hour" or "day", for events at irregular times.
    """

    def __init__(
        self,
        horizon: int,
        *,
        known: Names = (),
        holidays: str | None = None,
        model: str | Model = "auto",
        pretrained: str | Path | None = None,
        extra: Sequence[Method] = (),
        bounds: Bounds = "auto",
        period: int | None = None,
        lookback: int | None = None,
        steps: int | None = None,
        lyapunov: float | None = None,
        seed: int = 0,
        time: Names | None = None,
        id: Names | Literal[False] | None = None,
        target: Names = (),
        timezone: str | None = None,
        date_format: str | None = None,
        decimal: Literal[".", ","] | None = None,
        missing: str | float | Sequence[str | float] = (),
        duplicates: Literal["refuse", "mean", "sum", "first", "last"] = "refuse",
        absent: Literal["unknown", "zero"] | None = None,
        per: Literal["hour", "day"] | None = None,
    ) -> None:
        self.choices = Choices.checked(
            horizon, seed, model, extra, bounds, period, lookback, steps, lyapunov, holidays,
            pretrained,
        )  # fmt: skip
        layout = Layout(
            time=_texts(time) or None,
            id=() if id is False else _texts(id) or None,
            target=_texts(target),
            known=_texts(known),
            timezone=None if timezone is None else str(timezone),
            date_format=date_format,
            decimal=decimal,
            missing=_texts(missing),
            duplicates=duplicates,
            absent=absent,
            per=per,
        )
        self.layout = settings.checked(layout)
        self._fitted: Fitted | None = None
        self._saves: dict[Path, int] = {}
        self._library = Library()

    @property
    def horizon(self) -> int:
        return self.choices.horizon

    @property
    def fitted(self) -> Fitted:
        """The predictor and its history."""
        if self._fitted is None:
            raise JaxcastError("this forecaster is not fitted; call fit or load first")
        return self._fitted

    @property
    def history(self) -> Panel:
        """The rows that `predict` forecasts from by default."""
        return self.fitted.history.panel

    @property
    def predictability(self) -> Predictability | None:
        """For how long forecasts can be trusted, if the data was found to be deterministic."""
        return self.fitted.predictability

    @runtime.precision("float32")
    def fit(self, df: Table | History) -> Self:
        """Choose, train and calibrate from scratch."""
        history = self._read(df)
        history.require_recent_values()
        predictor = self.choices.method.fit(history.panel, self.horizon, self.choices.seed)
        self._fitted, self._saves = Fitted(predictor, history), {}
        self._library = _library_of(df) or Library()
        self._fitted.log_choices()
        return self

    @runtime.precision("float32")
    def predict(
        self,
        df: Table | History | None = None,
        futr_df: Table | None = None,
        level: Sequence[float] | None = None,
        quantiles: Sequence[float] | None = None,
        mean: bool = False,
    ) -> Frame:
        """Forecast from the stored history or from `df`, whose rows may simply continue it.

        Args:
            df: Rows to forecast from. They are not kept; `update` keeps them.
            futr_df: The known columns for the steps ahead.
            level, quantiles: Intervals in per cent, and quantiles as shares.
            mean: Whether to add the mean, which unlike the median can be summed.

        Returns:
            `unique_id`, `ds`, the median `jaxcast`, and columns such as `jaxcast-lo-80`,
            `jaxcast-hi-80`, `jaxcast-q-10` and `jaxcast-mean`.
        """
        bands = _bands(level, quantiles, mean)
        keys, forecast = self._forecast(df, futr_df)
        return self._result(keys.assign(**bands.columns(forecast)), df)

    @runtime.precision("float32")
    def totals(
        self,
        by: Names | None = None,
        over: str | None = None,
        level: Sequence[float] | None = None,
        quantiles: Sequence[float] | None = None,
        *,
        df: Table | History | None = None,
        futr_df: Table | None = None,
    ) -> Frame:
        """Sums of the forecast, with intervals from paths that move together as past errors did.

        Args:
            by: The id columns, or static covariates, to keep apart. None keeps each series, and
                an empty list sums them all.
            over: "hour", "day", "week", "month", "quarter", "year", "horizon", or None for each
                step. A period counts its forecast steps only.
            level, quantiles, df, futr_df: As in `predict`.

        Returns:
            `unique_id`, the columns of `by`, each period's start `ds`, the median `jaxcast`, the
            intervals, `jaxcast-mean`, and `partial`, which is true if steps or series are lacking.
        """
        bands = _bands(level, quantiles, mean=True)
        history, origins = self.ready(df, futr_df)
        by = None if by is None else _texts(by)
        summed = summed_series(history, origins, by)
        grouping = Grouping.of(history, summed, by, over)
        forecast = self.fitted.predictor.predict(history.panel, summed)
        totals = grouping.frame(forecast, bands, self.choices.seed)
        totals["partial"] |= lacks_series(
            totals, self.fitted.history, history.panel.keys[origins.series], by
        )
        return self._result(totals, df)

    @runtime.precision("float32")
    def explain(self, df: Table | History | None = None, futr_df: Table | None = None) -> Frame:
        """The forecast as `unique_id`, `ds` and parts that sum to it.

        The parts are `level_and_trend`, each season, `holidays`, each covariate, and `rest`.
        `df` and `futr_df` are as in `predict`.
        """
        history, origins = self.ready(df, futr_df)
        parts = explain(self.fitted, history, origins)
        keys = key_columns(history.panel, origins, self.horizon)
        return self._result(keys.assign(**{name: rows.ravel() for name, rows in parts.items()}), df)

    @runtime.precision("float32")
    def sample(self, count: int, df: Table | None = None, futr_df: Table | None = None) -> Frame:
        """`count` possible futures, as `unique_id`, `ds`, `sample` and `jaxcast`.

        The paths of one sample move together, between steps and between series, as past errors
        did. `df` and `futr_df` are as in `predict`.
        """
        keys, forecast = self._forecast(df, futr_df)
        if not isinstance(count, int | np.integer) or not 1 <= count <= MAX_VALUES // len(keys):
            raise JaxcastError(
                f"count must be from 1 to {MAX_VALUES // len(keys):,}, not {count!r}"
            )
        paths = forecast.paths(count, np.random.default_rng(self.choices.seed))
        rows = keys.iloc[np.tile(np.arange(len(keys)), count)].reset_index(drop=True)
        rows = rows.assign(sample=np.arange(count).repeat(len(keys)), **{MODEL: paths.ravel()})
        return self._result(rows, df)

    @runtime.precision("float32")
    def update(self, df: Table, train: bool = True) -> Self:
        """Add rows to the history, weigh and calibrate anew, and with `train`, train further.

        The rows may be few, have gaps, correct earlier ones, and lack or add series. Without
        `train`, the result does not depend on how they were divided among updates.
        """
        table = as_pandas(df)
        if len(table):
            self._fitted = self.fitted.updated(table, self.layout, train)
        return self

    @runtime.precision("float32")
    def backtest(
        self,
        df: Table | History,
        n_windows: int = 1,
        level: Sequence[float] | None = None,
        refit: bool | int = False,
        quantiles: Sequence[float] | None = None,
        mean: bool = False,
    ) -> Backtest:
        """Forecast the last `n_windows` horizons, beside seasonal naive. It leaves `self` as it is.

        It fits before the first window; with `refit`, before each, or each `refit`-th. Before the
        others it does what `update(train=False)` does.
        """
        if n_windows < 1 or refit < 0:
            raise JaxcastError("n_windows must be at least 1, and refit at least 0")
        bands, method, horizon = _bands(level, quantiles, mean), self.choices.method, self.horizon
        history = self._read(df)
        panel = history.panel.until(history.last_rows() + 1, ahead=horizon)
        firsts = first_cutoffs(panel, horizon, n_windows)
        training = known_at(panel, firsts, horizon)
        baseline = method.baseline(training, horizon)
        cutoffs = firsts + horizon * np.arange(n_windows)[:, None]
        methods = {MODEL: method, NAIVE: baseline.method}
        forecasts = replay(methods, panel, cutoffs, horizon, int(refit), self.choices.seed, bands)
        errors = training.mean(np.abs(training.changes(baseline.scaling_period)))
        forecasts = _with_id_columns(forecasts, history)
        return Backtest(forecasts, pd.Series(errors, training.names), horizon)

    def cross_validation(self, df: Table, n_windows: int = 1, *args: Any, **kwargs: Any) -> Frame:
        """The forecasts of `backtest`, with `cutoff`, `y` and the columns of `SeasonalNaive`."""
        return self._result(self.backtest(df, n_windows, *args, **kwargs).forecasts, df)

    def save(self, path: str | Path) -> None:
        """Into a new or empty folder, or over an earlier save. The history is saved too.

        It refuses a folder that something else has saved to since this forecaster loaded it.
        """
        folder = Path(path)
        expected = self._saves.get(folder.resolve())
        self._saves[folder.resolve()] = stored.save(folder, self.choices, self.fitted, expected)

    @classmethod
    @runtime.precision("float32")
    def load(cls, path: str | Path, model: object = None) -> Self:
        """Loading runs no stored code, so name your own model, or list of methods, as `model`."""
        choices, fitted, number = stored.load(Path(path), model)
        forecaster = cls(choices.horizon)
        forecaster.choices, forecaster.layout = choices, fitted.history.layout
        forecaster._fitted, forecaster._saves = fitted, {Path(path).resolve(): number}
        return forecaster

    def rows_for(self, df: Table | History | None) -> History:
        """The series that `predict(df)` forecasts from."""
        if df is None or isinstance(df, History):
            return df or self.fitted.history
        return self.fitted.rows_for(as_pandas(df), self.layout)

    def ready(
        self, df: Table | History | None = None, futr_df: Table | None = None
    ) -> tuple[History, Origins]:
        """The rows to forecast from, with their future covariates, and where forecasts begin."""
        history = with_future(self.rows_for(df), None if futr_df is None else as_pandas(futr_df))
        origins = history.origins()
        require_future(history, origins)
        return history, origins

    def __repr__(self) -> str:
        lines = [f"\n  {line}" for line in self._fitted.describe_members()] if self._fitted else []
        return f"Forecaster(horizon={self.horizon}){''.join(lines) or ', not fitted'}"

    def _result(self, frame: pd.DataFrame, df: Table | None) -> Frame:
        return (_library_of(df) or self._library).convert(frame)

    def _read(self, df: Table | History) -> History:
        if isinstance(df, History):
            return df
        return History.read(as_pandas(df), self.layout, self.horizon)

    def _forecast(
        self, df: Table | History | None, futr_df: Table | None
    ) -> tuple[pd.DataFrame, Distribution]:
        history, origins = self.ready(df, futr_df)
        forecast = self.fitted.predictor.predict(history.panel, origins)
        return _with_id_columns(
            key_columns(history.panel, origins, self.horizon), history
        ), forecast


def _with_id_columns(frame: pd.DataFrame, history: History) -> pd.DataFrame:
    if len(history.layout.id_names) < 2:
        return frame
    names = history.name_columns(history.panel.names.get_indexer(pd.Index(frame["unique_id"])))
    return pd.concat([names, frame.drop(columns="unique_id")], axis=1)


def _library_of(df: Table | History | None) -> Library | None:
    """The command line and the reports give a `History`, and work in pandas."""
    return Library() if isinstance(df, History) else Library.of(df)


def _texts(values: Any) -> tuple[str, ...]:
    return tuple(map(str, [] if values is None else [values] if np.isscalar(values) else values))


def _bands(level: Any, quantiles: Any, mean: bool) -> Bands:
    levels, shares = ([] if x is None else np.atleast_1d(x).tolist() for x in (level, quantiles))
    return Bands(levels, shares, mean)
