"""The Forecaster."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from jaxcast import runtime, settings
from jaxcast.data.tables.layout import Layout
from jaxcast.data.tables.panel import Panel, make_panel
from jaxcast.data.tables.reading import read_table
from jaxcast.errors import JaxcastError, unknown_name
from jaxcast.forecaster import history, stored
from jaxcast.forecaster.backtest import Backtest, errors_between, run_backtest
from jaxcast.forecaster.blend import MODEL, Blend
from jaxcast.forecaster.candidates import MAX_HORIZON, MAX_LOOKBACK, Choices
from jaxcast.forecaster.fitting import describe_member, fit_blend
from jaxcast.forecaster.frames import Bands, forecast_frame
from jaxcast.models import MODELS, Model

Table = pd.DataFrame | pd.Series | str | Path
Names = str | Sequence[str]


class Forecaster:
    """Forecasts every series in a table `horizon` steps ahead.

    A table is a pandas frame or the path of a CSV, TSV, Parquet or xlsx file: long (`unique_id`,
    `ds`, `y`), or wide (a time column or index, and a column for each series).

    Args:
        horizon: Steps to forecast.
        known: Columns that are known in advance, such as a temperature forecast.
        model: "auto", a name in `jaxcast.models.MODELS`, or a model with settings of your own.
        period, lookback, steps: The cycle's length, the steps that a model reads, and the most
            training steps. Each is chosen on validation rows unless given.
        seed: The same seed and data give the same forecast.
        time, id, target: Column names, for when they cannot be worked out.
        timezone: The zone whose wall clock the series follow, such as "Europe/Berlin".
        date_format, decimal: For text that reads two ways, such as 03/04/2024 or 1,234.
        missing: Values or words that mean "no reading".
        duplicates: How to combine rows that give one time different values.
    """

    def __init__(
        self,
        horizon: int,
        *,
        known: Names = (),
        model: str | Model = "auto",
        period: int | None = None,
        lookback: int | None = None,
        steps: int | None = None,
        seed: int = 0,
        time: str | None = None,
        id: str | None = None,
        target: Names = (),
        timezone: str | None = None,
        date_format: str | None = None,
        decimal: Literal[".", ","] | None = None,
        missing: str | float | Sequence[str | float] = (),
        duplicates: Literal["refuse", "mean", "sum", "first", "last"] = "refuse",
    ) -> None:
        if not isinstance(model, Model) and model not in ("auto", *MODELS):
            raise unknown_name("model", model, ["auto", *MODELS])
        self.model = settings.checked(model) if isinstance(model, Model) else model
        self.choices = settings.checked(Choices(horizon, period, lookback, steps, seed))
        if self.horizon > MAX_HORIZON or max(lookback or 0, period or 0) > MAX_LOOKBACK:
            raise JaxcastError(
                f"the limits are a horizon of {MAX_HORIZON}, and a lookback or period of "
                f"{MAX_LOOKBACK}"
            )
        layout = Layout(
            time=time,
            id=id,
            target=_texts(target),
            known=_texts(known),
            timezone=None if timezone is None else str(timezone),
            date_format=date_format,
            decimal=decimal,
            missing=_texts(missing),
            duplicates=duplicates,
        )
        self.layout = settings.checked(layout)
        self._state: tuple[Blend, Panel] | None = None

    @property
    def horizon(self) -> int:
        return self.choices.horizon

    @property
    def blend(self) -> Blend:
        """The fitted members, with their weights and variables."""
        return self._fitted()[0]

    @property
    def history(self) -> Panel:
        """The rows that `predict` forecasts from by default."""
        return self._fitted()[1]

    @runtime.precision("float32")
    def fit(self, df: Table | Panel) -> Self:
        """Choose, train and calibrate from scratch."""
        panel = history.without_stale_series(self.read(df), self.horizon)
        self._state = self._fit_blend(panel), panel
        return self

    @runtime.precision("float32")
    def predict(
        self,
        df: Table | Panel | None = None,
        futr_df: Table | None = None,
        level: Sequence[float] | None = None,
        quantiles: Sequence[float] | None = None,
    ) -> pd.DataFrame:
        """Forecast from the stored history or from `df`, whose rows may simply continue it.

        `futr_df` holds the known columns for the steps ahead. The result has `unique_id`, `ds`,
        `jaxcast`, and columns such as `jaxcast-lo-80`, `jaxcast-hi-80` and `jaxcast-q-10`.
        """
        bands, panel = _bands(level, quantiles), self.rows_for(df)
        if futr_df is not None:
            panel = history.with_future(panel, _frame(futr_df))
        history.require_future_covariates(panel, self.horizon)
        stops = [np.array([track.stop]) for track in panel.series.values()]
        return forecast_frame(self.blend, panel, stops, self.horizon, bands, [MODEL])

    @runtime.precision("float32")
    def update(self, df: Table, train: bool = True) -> Self:
        """Add rows to the stored history, and their errors to the intervals; then train further."""
        blend, old = self._fitted()
        new = self.rows_for(df)
        for name, track in new.series.items():
            if track.stop < old.series[name].stop:
                raise JaxcastError(f"the rows of {name!r} end before its history does; use fit")
        begins = {name: old.series[name].stop for name in new.series}
        span = max(track.stop - begins[name] for name, track in new.series.items())
        blend = blend.recalibrated(errors_between(blend, new, begins, span)[0])
        joined = {n: history.extended(t, new.series.get(n, t)) for n, t in old.series.items()}
        panel = replace(old, series=joined)
        if train:
            blend = blend.trained_further(panel.tracks(blend.names), self.choices.seed)
        self._state = blend, panel
        return self

    @runtime.precision("float32")
    def backtest(
        self,
        df: Table,
        n_windows: int = 1,
        level: Sequence[float] | None = None,
        refit: bool | int = False,
        quantiles: Sequence[float] | None = None,
    ) -> Backtest:
        """Forecast the last `n_windows` horizons, beside seasonal naive. It leaves `self` as it is.

        It fits once, before the first window; with `refit`, before each, or each `refit`-th.
        """
        if n_windows < 1 or refit < 0:
            raise JaxcastError("n_windows must be at least 1, and refit at least 0")
        bands = _bands(level, quantiles)
        return run_backtest(
            history.without_blank_end(self.read(df)),
            self._fit_blend,
            self.choices,
            n_windows,
            int(refit),
            bands,
        )

    def cross_validation(
        self, df: Table, n_windows: int = 1, *args: Any, **kwargs: Any
    ) -> pd.DataFrame:
        """The forecasts of `backtest`, with `cutoff`, `y` and the columns of `SeasonalNaive`."""
        return self.backtest(df, n_windows, *args, **kwargs).forecasts

    def save(self, path: str | Path) -> None:
        """Into a new or empty folder, or over an earlier save. The history is saved too."""
        stored.save(Path(path), self.model, self.choices, *self._fitted())

    @classmethod
    def load(cls, path: str | Path, model: object = None) -> Self:
        """Loading runs no stored code, so pass a `model` of your own again."""
        chosen, choices, blend, panel = stored.load(Path(path), model)
        forecaster = cls(model=chosen, **settings.fields(choices))
        forecaster.layout, forecaster._state = panel.layout, (blend, panel)
        return forecaster

    def read(self, df: Table | Panel) -> Panel:
        """A table as series on a calendar grid."""
        return df if isinstance(df, Panel) else make_panel(_frame(df), self.layout)

    def rows_for(self, df: Table | Panel | None) -> Panel:
        """The series that `predict(df)` forecasts from."""
        blend, old = self._fitted()
        if df is None or isinstance(df, Panel):
            return df or old
        layout = replace(self.layout, id=self.layout.id or old.layout.id)
        layout = replace(layout, target=layout.target or old.layout.target)
        has_cycle = any(
            member.task.period > 1 and member.variables["params"] for member in blend.members
        )
        new = make_panel(_frame(df), layout, old.calendar)
        joined = history.join_rows(old, new, blend.lookback, has_cycle)
        return history.without_stale_series(joined, self.horizon)

    def __repr__(self) -> str:
        members = self._state[0].members if self._state else []
        lines = [f"\n  {member.weight:4.0%} {describe_member(member)}" for member in members]
        return f"Forecaster(horizon={self.horizon}){''.join(lines) or ', not fitted'}"

    def _fit_blend(self, panel: Panel) -> Blend:
        return fit_blend(panel, self.model, self.choices)

    def _fitted(self) -> tuple[Blend, Panel]:
        if self._state is None:
            raise JaxcastError("this forecaster is not fitted; call fit or load first")
        return self._state


def _frame(table: Table) -> pd.DataFrame:
    if isinstance(table, str | Path):
        return read_table(table)
    if isinstance(table, pd.Series):
        return table.to_frame("y" if table.name is None else table.name)
    if not isinstance(table, pd.DataFrame):
        raise JaxcastError(f"expected a pandas frame or a file's path, not {type(table).__name__}")
    return table


def _texts(values: Any) -> tuple[str, ...]:
    return tuple(map(str, [] if values is None else [values] if np.isscalar(values) else values))


def _bands(level: Any, quantiles: Any) -> Bands:
    return Bands(*([] if x is None else np.atleast_1d(x).tolist() for x in (level, quantiles)))
