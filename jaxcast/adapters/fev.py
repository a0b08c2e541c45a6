"""The Forecaster as a model for fev, the forecast evaluation library."""

import importlib
from typing import Any

import pandas as pd

from jaxcast.adapters import numbered
from jaxcast.errors import missing_extra

try:
    fev: Any = importlib.import_module("fev")
except ImportError:
    raise missing_extra("jaxcast.adapters.fev", "fev") from None

_METRICS_OF_THE_MEAN = ("MSE", "RMSE", "RMSSE")
_MOST_CATEGORIES = 12
"""The commonest of a text covariate each get a flag. Rare and new ones get none."""


class JaxcastModel(fev.ForecastingModel):
    """`fit_predict(task)` gives what `task.evaluation_summary` takes.

    It reads the covariates that are known in advance, and no others.

    Args:
        refit: Fit before every window. By default it fits before the first and is updated before
            the others, unless the task limits the context, which an update would exceed.
        options: For `Forecaster`, such as `pretrained` or `holidays`.
    """

    model_name = "jaxcast"

    def __init__(self, refit: bool = False, **options: Any) -> None:
        super().__init__()
        self.refit, self.options = refit, options

    def _fit_predict(self, task: Any) -> list[Any]:
        reader, forecaster, predictions = _Reader(), None, []
        for window in task.iter_windows():
            past, future = reader.tables(window)
            with self._record_training_time():
                if forecaster is None or self.refit or task.max_context_length:
                    forecaster = numbered.fit(past, task.horizon, self.options)
                else:
                    forecaster.update(past, train=False)
            with self._record_inference_time():
                forecasts = numbered.forecast(forecaster, past, future, task.quantile_levels)
            predictions.append(_as_predictions(forecasts, task))
        return predictions


class _Reader:
    """Turns windows into tables, alike from each window to the next."""

    def __init__(self) -> None:
        self.numbers: dict[Any, int] = {}
        self.categories: dict[str, pd.Index] = {}

    def tables(self, window: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The past and the future."""
        past, future, _ = fev.convert_input_data(window, adapter="pandas", as_univariate=True)
        for name in past[window.id_column].unique():
            self.numbers.setdefault(name, len(self.numbers))
        for name in past[window.known_dynamic_columns].select_dtypes(exclude=["number", "bool"]):
            self.categories.setdefault(name, past[name].value_counts().index[:_MOST_CATEGORIES])
        return self._table(past, window), self._table(future, window)

    def _table(self, rows: pd.DataFrame, window: Any) -> pd.DataFrame:
        """The Forecaster refuses a new category, which a task's user could do nothing about."""
        numbers = rows.reindex(columns=window.known_dynamic_columns).drop(
            columns=[*self.categories]
        )
        flags = [rows[name] == kind for name, kinds in self.categories.items() for kind in kinds]
        covariates = pd.concat([numbers, *flags], axis=1).astype(float)
        series, times = rows[window.id_column].map(self.numbers), rows[window.timestamp_column]
        return numbered.long_table(series, times, covariates, rows.get("target"))


def _as_predictions(forecasts: numbered.Forecasts, task: Any) -> Any:
    point = forecasts.mean if task.eval_metric in _METRICS_OF_THE_MEAN else forecasts.median
    quantiles = {str(q): forecasts.quantiles[..., n] for n, q in enumerate(task.quantile_levels)}
    columns = {"predictions": point, **quantiles}
    # fev takes no NaN, even for a series that has had no value yet.
    rows = pd.DataFrame({name: values.ravel() for name, values in columns.items()}).fillna(0.0)
    return fev.utils.convert_forecast_df_to_predictions(
        rows, task.horizon, task.quantile_levels, task.target_columns
    )
