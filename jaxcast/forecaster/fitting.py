"""Choosing, training and calibrating a blend. Every choice is made on the last rows, held out."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jaxcast import settings
from jaxcast.data.dataset import Scaler, Track
from jaxcast.data.seasonality import find_periods
from jaxcast.data.tables.columns import listing
from jaxcast.data.tables.panel import Panel
from jaxcast.errors import JaxcastError
from jaxcast.evaluation.calibration import Calibration
from jaxcast.forecaster import candidates
from jaxcast.forecaster.blend import MAX_HELD_OUT_ROWS, Blend, mean_change, series_of_rows, truth_at
from jaxcast.forecaster.candidates import Choices
from jaxcast.forecaster.members import Member, Origins
from jaxcast.forecaster.weights import blend_weights
from jaxcast.models import Differenced, Linear, Model, SeasonalNaive
from jaxcast.models.base import innermost

logger = logging.getLogger(__name__)


def rows_needed(choices: Choices, slack: int = 0) -> int:
    """A lookback, a horizon to train on and another to validate on."""
    lookback = max(choices.lookback or 0, choices.period or 0, choices.horizon // 2, 8)
    return lookback + 2 * (choices.horizon + slack)


def last_stops(tracks: Sequence[Track], reach: int, is_calendar: bool) -> list[int]:
    """Where each series' last `reach` steps end: at one time for all, so that none sees ahead.

    Series that mostly end at unrelated times, or that have only an index, each keep their own end.
    """
    stops = [track.stop for track in tracks]
    is_shared = is_calendar and 2 * sum(stop > max(stops) - reach for stop in stops) >= len(stops)
    return [max(stops)] * len(stops) if is_shared else stops


def fit_blend(panel: Panel, model: str | Model, choices: Choices) -> Blend:
    names, calendar = list(panel.series), panel.calendar
    tracks, horizon = panel.tracks(names), choices.horizon + calendar.slack
    training, origins, ages, stride = _hold_out(tracks, choices, panel)

    natural = [] if choices.period else calendar.natural_periods
    periods = [choices.period] if choices.period else find_periods(training, natural)
    naives = candidates.naive_candidates(training, [*natural, *periods], horizon, len(names))
    if choices.period:
        naives = naives[-1:]
    learned = []
    if model != "seasonal_naive":
        learned = candidates.learned_candidates(
            training, model, choices, periods, horizon, len(names)
        )

    typical = np.array(
        [mean_change(track, periods[0]) or mean_change(track, 1) for track in training]
    )
    scaler = _scaler(training, tracks, typical)
    scaled, scaled_training = (
        [scaler.apply(track) for track in part] for part in (tracks, training)
    )
    tried = []
    for member in learned + naives:
        steps = choices.steps or candidates.training_steps(training, member.recipe)
        tried.append(member.trained(scaled_training, (scaled, origins), steps, choices.seed))

    series = series_of_rows(tracks, origins)
    forecasts = np.stack([member.forecast(scaled, origins) for member in tried])
    truth = truth_at(scaled, origins, horizon)
    counts = np.isfinite(truth) & (typical[series, None] > 0)
    errors = np.where(counts, np.nan_to_num(forecasts - truth, nan=1e3), 0.0)
    losses = np.abs(errors).mean(axis=(1, 2))
    floor = len(learned) + int(losses[len(learned) :].argmin())
    blocks = np.unique(np.stack([series, ages // horizon]), axis=1, return_inverse=True)[1].ravel()
    weights = np.eye(len(tried))[floor]
    if model == "auto":
        weights = blend_weights(errors, blocks, floor)
    elif learned:
        weights = blend_weights(errors[: len(learned)], blocks, None)

    kept = np.flatnonzero(weights)
    members = [replace(tried[number], weight=float(weights[number])) for number in kept]
    blend = Blend(
        names, members, tried[floor], scaler, periods[0], typical, typical == 0, {}, stride
    )
    blended = blend.combine(list(forecasts[[*kept, floor]]), series)
    oldest_first = np.argsort(-ages, kind="stable")
    calibrations = {
        name: Calibration(held_out[oldest_first], int(blocks.max()) + 1)
        for name, held_out in blend.errors(tracks, origins, blended).items()
    }
    # The newest rows now count too: for the weights, and for series that only they describe.
    whole = np.array([mean_change(track, periods[0]) or mean_change(track, 1) for track in tracks])
    whole[[np.isfinite(track.values).sum() < 2 for track in tracks]] = np.median(whole)
    blend = replace(
        blend, calibrations=calibrations, typical_change=np.where(typical > 0, typical, whole)
    )
    blend = replace(blend, hedge=0.0 if model == "auto" else None)
    if blend.is_naive.any():
        plain = [repr(name) for name, flag in zip(names, blend.is_naive, strict=True) if flag]
        logger.info("seasonal naive forecasts %s: constant, or too new to learn", listing(plain))
    ratio = np.abs(np.tensordot(weights, errors[: len(weights)], 1)).mean() / (losses[floor] or 1)
    _log_choices(blend, calendar.describe_step(), periods, ratio)
    return blend.trained_further(tracks, choices.seed)


def _hold_out(
    tracks: list[Track], choices: Choices, panel: Panel
) -> tuple[list[Track], Origins, np.ndarray, int]:
    """The training tracks; the origins after them, their ages in steps, and their stride."""
    horizon = choices.horizon + panel.calendar.slack
    needed = rows_needed(choices, panel.calendar.slack)
    length = max(track.steps for track in tracks)
    if length < needed:
        raise JaxcastError(
            f"the longest series has {length} rows, and a horizon of {choices.horizon} needs at "
            f"least {needed}; add rows, or shorten the horizon or the lookback"
        )
    typical = max(int(np.quantile([track.steps for track in tracks], 0.75)), needed)
    reach = max(min(typical // 5, max(56 * horizon, 1000), typical - needed + horizon), horizon)
    stops = last_stops(tracks, reach, panel.calendar.kind != "number")
    training = [track.until(stop - reach) for track, stop in zip(tracks, stops, strict=True)]
    if max(track.steps for track in training) < needed - horizon:
        stops = [track.stop for track in tracks]  # The long series ended before the short ones.
        training = [track.until(track.stop - reach) for track in tracks]

    stride = math.ceil((reach - horizon + 1) * len(tracks) / MAX_HELD_OUT_ROWS)
    while any(math.gcd(stride, period) > 1 for period in panel.calendar.natural_periods):
        stride += 1  # So that the origins fall on every time of day.
    origins, ages = [], []
    for track, stop in zip(tracks, stops, strict=True):
        age = np.arange(0, reach - horizon + 1, stride)[::-1]
        steps = stop - track.start - horizon - age
        usable = (steps >= needed - 2 * horizon) & (steps < track.steps)
        origins.append(steps[usable])
        ages.append(age[usable])
    return training, origins, np.concatenate(ages), stride


def _scaler(training: list[Track], tracks: list[Track], typical: np.ndarray) -> Scaler:
    """Scales each series by how hard it is to forecast, so that the loss follows MASE."""
    # A series that training never sees vary is not learned, but its values must still fit float32.
    sources = [
        own if change else whole
        for own, whole, change in zip(training, tracks, typical, strict=True)
    ]
    scaler = replace(
        Scaler.fit(sources, len(tracks)), covariates=Scaler.fit(training, len(tracks)).covariates
    )
    if not typical.any():
        return scaler
    difficulty = typical / scaler.deviation
    relative = np.clip(difficulty / np.median(difficulty[typical > 0]), 0.1, 10)
    return replace(scaler, deviation=scaler.deviation * np.where(typical > 0, relative, 1))


def _log_choices(blend: Blend, step: str, periods: list[int], ratio: float) -> None:
    cycles = "no cycle" if periods == [1] else f"period {' and '.join(map(str, periods))}"
    logger.info("%d series, step %s, %s", len(blend.names), step, cycles)
    for member in sorted(blend.members, key=lambda member: -member.weight):
        logger.info("%4.0f%% %s", 100 * member.weight, describe_member(member))
    logger.info("validation MAE is %.0f%% of seasonal naive's", 100 * ratio)


def describe_member(member: Member) -> str:
    model, task = innermost(member.model), member.task
    if isinstance(model, SeasonalNaive):
        return f"seasonal naive, period {task.period}"
    facts = [type(model).__name__, f"lookback {task.lookback}"]
    if Differenced in settings.classes_in(member.model):
        facts += ["on seasonal differences"]
    if isinstance(model, Linear):
        facts += [f"ridge {model.ridge:g}"] + ["with covariates"] * (member.model is not model)
    if member.variables["params"]:
        facts += [f"period {task.period}"] * (task.period > 1)
        facts += [f"{name} {getattr(model, name)}" for name in ("width",) if hasattr(model, name)]
        facts += [f"{member.steps} steps"]
    return ", ".join(facts)
