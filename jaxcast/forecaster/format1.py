"""Opening a forecaster of format 1, whose members were Flax models with one set of weights."""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from jaxcast import settings
from jaxcast.data.calendar import Calendar
from jaxcast.data.dataset import Scaler
from jaxcast.data.grids import Counts, Durations, Months, OpenTimes
from jaxcast.data.panel import Origins, Panel
from jaxcast.evaluation.calibration import Calibration, PastErrors, lead_terms
from jaxcast.evaluation.frames import MODEL
from jaxcast.evaluation.review import Review
from jaxcast.forecaster.choices import Choices
from jaxcast.forecaster.fitted import Fitted
from jaxcast.forecaster.history import History
from jaxcast.predictors.auto import Auto
from jaxcast.predictors.base import Around, layers
from jaxcast.predictors.blend import FittedBlend, Member
from jaxcast.predictors.bounded import FittedBounded, resting_floor
from jaxcast.predictors.calibrated import FittedCalibrated, default_terms
from jaxcast.predictors.clock import FittedOnTheClock
from jaxcast.predictors.network import FittedNetwork, Network
from jaxcast.predictors.screened import FittedScreened, screen
from jaxcast.predictors.smoothers import Smoothers
from jaxcast.predictors.weights import Weights
from jaxcast.protocol import Distribution
from jaxcast.tables.layout import Covariate, Habits, Layout
from jaxcast.tables.panel import TARGET
from jaxcast.training import Recipe
from jaxcast.types import Task

_LEAST_PRIOR = 1e-3
"""So that a member without weight can still earn some."""


@dataclass(frozen=True, eq=False)
class Unchanged(Around):
    """The points of format 1, which had a floor and no screening, until the first update."""

    def predict(self, history: Panel, origins: Origins) -> Distribution:
        clock = next(layer for layer in layers(self) if isinstance(layer, FittedOnTheClock))
        known = history.before(origins, clock.horizon)
        floor = resting_floor(known, known.values)[:, None]
        points = clock.predict(known, known.latest).median
        # The width comes from the screened rows, which a wild value does not inflate.
        screened = screen(known, cast(FittedScreened, self.inner).period)
        spread = clock.predict(screened, screened.latest)
        return spread.mapped(lambda values: np.maximum(values - spread.median + points, floor))

    def updated(self, history: Panel) -> Any:
        return self.inner.updated(history)

    def trained(self, history: Panel) -> Any:
        return self.inner.trained(history)


def migrate(
    arrays: dict[str, Any], facts: dict[str, Any], models: list[type]
) -> tuple[Choices, Fitted]:
    """From the contents of a format 1 checkpoint. `models` are the classes that may be built."""
    chosen, period = facts["choices"], facts["period"]
    horizon, seed = chosen["horizon"], chosen["seed"]
    model = settings.decode(facts["model"], models)
    method = Auto(model, chosen["period"], chosen["lookback"], chosen["steps"])

    history = _history(arrays, facts, horizon)
    panel = history.panel
    wall = panel.until(panel.stops).on_clock()
    review = Review.plan(wall, horizon + panel.calendar.slack)
    blend = _blend(arrays, facts, models, wall, review)
    clock = FittedOnTheClock(_calibrated(arrays, facts, blend, review), horizon)
    bounded = FittedBounded(clock, horizon, "auto", "auto")
    screened = FittedScreened(bounded, horizon, period, panel.keys, panel.starts)
    return Choices(horizon, seed, method), Fitted(Unchanged(screened), history)


def _history(arrays: dict[str, Any], facts: dict[str, Any], horizon: int) -> History:
    layout = settings.decode(facts["layout"], [Layout])
    starts, lengths = arrays["spans"].T
    covered = arrays.get("covered", lengths)
    names, calendar = pd.Index(facts["names"]), _calendar(**facts["calendar"])
    ends = starts + np.maximum(lengths, covered)
    panel = Panel.blank(names, calendar, starts, ends, len(layout.known))
    age = panel.row_steps - starts[panel.row_series]
    panel.values[age < lengths[panel.row_series]] = arrays["values"]
    if layout.known:
        panel.covariates[age < covered[panel.row_series]] = arrays["covariates"]
    owners = pd.Index(facts["owners"], dtype=object)
    panel = replace(panel, stops=starts + lengths)
    labels = {layout.id: pd.Index(facts["owners"])} if layout.id else {}
    if labels and len(layout.target) > 1:
        pairs = zip(names, owners, strict=True)
        labels[TARGET] = pd.Index([name.removeprefix(f"{owner}/") for name, owner in pairs])
    habits = Habits(covariates=tuple(map(Covariate, layout.known)))
    return History(panel, owners, labels, facts["has_times"], habits, layout, horizon, len(names))


def _calendar(
    kind: str, step: Any, origin: Any, zone: str | None, time_of_day: int, day: int
) -> Calendar:
    grids = {
        "number": Counts(step, origin),
        "business": OpenTimes.weekdays(time_of_day, origin),
        "month": Months(step, origin, (day,), time_of_day),
    }
    return Calendar(grids.get(kind, Durations(step, origin, is_elapsed=kind == "elapsed")), zone)


def _blend(
    arrays: dict[str, Any], facts: dict[str, Any], models: list[type], wall: Panel, review: Review
) -> FittedBlend:
    """The last stored member is seasonal naive: the hedge, and the forecast of some series."""
    scalers = {role: Scaler(*statistics) for role, statistics in arrays["scalers"].items()}
    scaler = replace(scalers["targets"], covariates=scalers.get("known"))
    hedge, seed = facts["hedge"] or 0.0, facts["choices"]["seed"]
    shares = [(1 - hedge) * stored["weight"] for stored in facts["members"][:-1]] + [hedge]

    members = []
    for number, (stored, share) in enumerate(zip(facts["members"], shares, strict=True)):
        model, task, recipe = (
            settings.decode(stored[name], [*models, Task, Recipe])
            for name in ("model", "task", "recipe")
        )
        variables = {"params": {}, "fitted": {}, **arrays.get("members", {}).get(str(number), {})}
        network = FittedNetwork(
            model, task, recipe, variables, wall.keys, scaler, review.horizon, seed
        )
        method = Network(model, task.lookback, task.period, recipe)
        members.append(Member(method, network, max(share, _LEAST_PRIOR)))

    weights = np.tile(shares, (len(wall) + 1, 1))
    weights[:-1][arrays["is_naive"]] = np.eye(len(shares))[-1]
    periods = (facts["period"],) * (facts["period"] > 1)
    reserve = Smoothers(periods).fit(wall, review.horizon, seed)
    return FittedBlend(
        tuple(members), reserve, review, seed, wall.keys, wall.stops,
        keys=wall.keys, weights=Weights(weights, np.ones((review.horizon, len(shares)))),
    )  # fmt: skip


def _calibrated(
    arrays: dict[str, Any], facts: dict[str, Any], blend: FittedBlend, review: Review
) -> FittedCalibrated:
    """The stored errors, which were pooled over the series, become the prior of later ones."""
    terms = default_terms(facts["period"])
    errors = arrays.get("errors", {}).get(MODEL, np.full((1, review.horizon), np.nan))
    evidence = np.full(len(errors), facts["independent"][MODEL] / len(errors))
    past = PastErrors(errors[None], evidence, np.zeros((1, *errors.shape, 0), np.float32))
    by_lead = terms[: len(lead_terms(0))]
    calibration = Calibration.fit(past, by_lead)
    by_lead[:, 0] = calibration.coefficients[0]
    calibration = replace(calibration, coefficients=terms[None, :, 0])
    no_series = pd.Index([], dtype=str)
    return FittedCalibrated(blend, review, facts["period"], terms, no_series, calibration)
