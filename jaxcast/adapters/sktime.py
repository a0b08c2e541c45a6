"""The Forecaster as an sktime forecaster."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from jaxcast.adapters import numbered
from jaxcast.errors import JaxcastError, missing_extra

try:
    from sktime.forecasting.base import BaseForecaster  # pyright: ignore[reportMissingImports]
except ImportError:
    raise missing_extra("jaxcast.adapters.sktime", "sktime") from None

_FRAMES = ["pd.DataFrame", "pd-multiindex", "pd_multiindex_hier"]


class JaxcastForecaster(BaseForecaster):
    """jaxcast's Forecaster, fitted on all columns and instances of `y` together.

    `fit` needs `fh`. The point forecast is the median. `X` holds covariates that are known in
    advance, and `predict` needs them for every step up to the last of `fh`.

    Parameters
    ----------
    model, pretrained, holidays, bounds, period, lookback, steps, seed
        As in `jaxcast.Forecaster`.

    Examples
    --------
    >>> from sktime.datasets import load_airline
    >>> from jaxcast.adapters.sktime import JaxcastForecaster
    >>> forecaster = JaxcastForecaster().fit(load_airline(), fh=[1, 2, 3])
    >>> forecaster.predict_interval(coverage=0.8).shape
    (3, 2)
    """

    _tags: ClassVar[dict[str, Any]] = {
        "authors": "jaxcast",
        "maintainers": "jaxcast",
        "y_inner_mtype": _FRAMES,
        "X_inner_mtype": _FRAMES,
        "requires-fh-in-fit": True,
        "capability:multivariate": True,
        "capability:exogenous": True,
        "capability:non_contiguous_X": False,
        "capability:missing_values": True,
        "capability:update": True,
        "capability:insample": False,
        "capability:pred_int": True,
        "capability:pred_int:insample": False,
    }

    def __init__(
        self,
        model: Any = "auto",
        pretrained: str | None = None,
        holidays: str | None = None,
        bounds: Any = "auto",
        period: int | None = None,
        lookback: int | None = None,
        steps: int | None = None,
        seed: int = 0,
    ) -> None:
        self.model, self.pretrained = model, pretrained
        self.holidays, self.bounds = holidays, bounds
        self.period, self.lookback, self.steps, self.seed = period, lookback, steps, seed
        super().__init__()

    def _fit(self, y: pd.DataFrame, X: pd.DataFrame | None, fh: Any) -> Self:
        self._past, self._instances = y, _instance_of_rows(y.index).unique()
        self._covariates = [] if X is None else list(X.columns)
        horizon = int(self._leads(fh).max())
        self.forecaster_ = numbered.fit(self._table(y, X), horizon, self.get_params(deep=False))
        return self

    def _update(
        self, y: pd.DataFrame, X: pd.DataFrame | None = None, update_params: bool = True
    ) -> Self:
        self._past = y.combine_first(self._past)[self._past.columns]
        # New instances come last, so that the earlier ones keep their numbers.
        self._instances = self._instances.append(_instance_of_rows(y.index)).unique()
        self.forecaster_.update(self._table(y, X), train=update_params)
        return self

    def _predict(self, fh: Any, X: pd.DataFrame | None = None) -> pd.DataFrame:
        medians = self._forecast(fh, X).median
        return self._frame(medians[..., None], fh, self._past.columns)

    def _predict_quantiles(
        self, fh: Any, X: pd.DataFrame | None, alpha: Sequence[float]
    ) -> pd.DataFrame:
        quantiles = self._forecast(fh, X, alpha).quantiles
        return self._frame(quantiles, fh, self._get_columns("predict_quantiles", alpha=alpha))

    def _leads(self, fh: Any) -> np.ndarray:
        return np.asarray(fh.to_relative(self.cutoff).to_pandas())

    def _table(self, y: pd.DataFrame, X: pd.DataFrame | None) -> pd.DataFrame:
        """Each column of each instance is one series."""
        firsts = self._instances.get_indexer(_instance_of_rows(y.index)) * y.shape[1]
        times = y.index.get_level_values(-1)
        times = times.to_timestamp() if isinstance(times, pd.PeriodIndex) else times
        covariates = (pd.DataFrame() if X is None else X).reindex(y.index, columns=self._covariates)
        return pd.concat(
            numbered.long_table(firsts + number, times, covariates, y[name])
            for number, name in enumerate(self._past.columns)
        ).sort_values("unique_id", kind="stable", ignore_index=True)

    def _forecast(
        self, fh: Any, X: pd.DataFrame | None, quantiles: Sequence[float] = ()
    ) -> numbered.Forecasts:
        past, future = self._until_cutoff(), None
        if self._covariates:
            wanted = fh.get_expected_pred_idx(past)
            if X is None or set(self._covariates) - set(X) or not wanted.isin(X.index).all():
                raise JaxcastError(
                    "this forecaster was fitted with X, so predict needs X too, with the same "
                    "columns and a row for each step of fh"
                )
            X = X[_instance_of_rows(X.index).isin(self._instances)]
            future = self._table(past.iloc[:0].reindex(X.index), X).drop(columns="y")
        return numbered.forecast(self.forecaster_, self._table(past, None), future, quantiles)

    def _until_cutoff(self) -> pd.DataFrame:
        """An update with earlier rows moves sktime's cutoff back."""
        return self._past[self._past.index.get_level_values(-1) <= self.cutoff[-1]]

    def _frame(self, values: np.ndarray, fh: Any, columns: pd.Index) -> pd.DataFrame:
        """From (series, horizon, part) to a row for each instance and step of `fh`."""
        past = self._until_cutoff()
        instances = self._instances[self._instances.isin(_instance_of_rows(past.index))]
        at_cutoff = past.index.get_level_values(-1) == self.cutoff[-1]
        if not fh.is_relative and at_cutoff.sum() < len(instances):
            raise JaxcastError(
                "the instances end at different times; give a relative fh, or add blank rows so "
                "that they end together"
            )
        values = values.reshape(len(instances), -1, *values.shape[1:])
        values = values[:, :, self._leads(fh) - 1].swapaxes(1, 2)
        index = fh.get_expected_pred_idx(past)
        order = instances.get_indexer(_instance_of_rows(index).unique())
        return pd.DataFrame(values[order].reshape(len(index), -1), index, columns)

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """For sktime's checks, which fit hundreds of times."""
        return [{}, {"model": "seasonal_naive", "period": 2}]


def _instance_of_rows(index: pd.Index) -> pd.Index:
    return index.droplevel(-1) if isinstance(index, pd.MultiIndex) else pd.Index([0] * len(index))
