"""A forecast as a sum of parts that a planner can name.

What holidays and each covariate add is found by forecasting again without them, so it holds for
any members. The forecast of ordinary days that remains is split into seasons, a line and a rest.
"""

from dataclasses import replace

import numpy as np

from jaxcast.data.panel import Origins, Panel
from jaxcast.forecaster.fitted import Fitted
from jaxcast.forecaster.history import RESERVED, History
from jaxcast.forecaster.seasons import SEASON, line_through, seasons_in
from jaxcast.predictors.base import Around
from jaxcast.predictors.holidays import FittedHolidays
from jaxcast.protocol import Predictor, Rows

LEVEL, HOLIDAYS, REST = "level_and_trend", "holidays", "rest"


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

    seasons = seasons_in(forecast, fitted.ordinary_history(panel), origins.series, fitted.period)
    adjusted = forecast - sum(seasons.values())
    level = line_through(adjusted)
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
