"""Forecasts as long frames in Nixtla's layout, at the user's own times."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from jaxcast.data.dataset import Track
from jaxcast.data.tables.panel import Panel
from jaxcast.errors import JaxcastError
from jaxcast.forecaster.blend import MODEL, NAIVE, Blend
from jaxcast.forecaster.members import Origins

_FLOOR_RETURNS, _FLOOR_SHARE = 3, 0.01


@dataclass(frozen=True)
class Bands:
    """Interval levels in per cent, and quantiles as shares."""

    levels: Sequence[float] = ()
    quantiles: Sequence[float] = ()

    def __post_init__(self) -> None:
        if not all(1 <= level < 100 for level in self.levels):
            raise JaxcastError(f"levels are percentages such as 80, not {list(self.levels)}")
        if not all(0 < quantile < 1 for quantile in self.quantiles):
            raise JaxcastError(f"quantiles lie between 0 and 1, unlike {list(self.quantiles)}")

    def by_suffix(self) -> dict[str, float]:
        quantiles = {}
        for level in self.levels:
            quantiles |= {f"-lo-{level:g}": 0.5 - level / 200, f"-hi-{level:g}": 0.5 + level / 200}
        return quantiles | {f"-q-{100 * quantile:g}": quantile for quantile in self.quantiles}


def clock_origins(panel: Panel, tracks: Sequence[Track], stops: Origins) -> Origins:
    """The steps of `tracks` at which forecasts begin that know the ticks before `stops`."""
    recent = np.arange(-panel.calendar.slack - 1, 0)
    ticks = np.concatenate(stops)[:, None] + recent
    clock = panel.calendar.clock(ticks.ravel()).reshape(ticks.shape).max(axis=1) + 1
    parts = np.split(clock, np.cumsum([len(own) for own in stops])[:-1])
    return [part - track.start for part, track in zip(parts, tracks, strict=True)]


def forecast_frame(
    blend: Blend, panel: Panel, stops: Origins, horizon: int, bands: Bands, models: Sequence[str],
    calibrations: Sequence[Blend] = (),
) -> pd.DataFrame:  # fmt: skip
    """`horizon` rows for each series and each of its `stops`, the ticks at which forecasts begin.

    `calibrations` has, for each forecast, the blend whose errors set its intervals and its hedge.
    """
    floors = [_floors(*pair) for pair in zip(panel.series.values(), stops, strict=True)]
    floor = np.concatenate(floors)[:, None]
    tracks = _recent(panel, blend, stops).tracks(blend.names)
    origins = clock_origins(panel, tracks, stops)
    counts = [len(own) for own in stops]
    ticks = np.concatenate(stops)[:, None] + np.arange(horizon)
    begins = np.concatenate([track.start + own for track, own in zip(tracks, origins, strict=True)])
    lead = panel.calendar.clock(ticks.ravel()).reshape(ticks.shape) - begins[:, None]
    lead = np.clip(lead, 0, blend.horizon - 1)

    columns = {
        "unique_id": pd.Index(list(panel.series)).repeat(np.multiply(counts, horizon)),
        "ds": panel.calendar.times(ticks.ravel()),
    }
    forecasts, scale = blend.forecast(tracks, origins), blend.error_scale(tracks, origins)
    sources = {id(source): source for source in calibrations or [blend]}
    hedge = np.array([[source.hedge or 0.0] for source in calibrations or [blend]])
    forecasts[MODEL] += hedge * (forecasts[NAIVE] - forecasts[MODEL])

    def column(values: np.ndarray) -> np.ndarray:
        return np.maximum(np.take_along_axis(values, lead, axis=1), floor).ravel()

    for model in models:
        columns[model] = column(forecasts[model])
        for suffix, quantile in bands.by_suffix().items():
            offsets = {key: x.calibrations[model].offset(quantile) for key, x in sources.items()}
            offset = np.stack([offsets[id(source)] for source in calibrations or [blend]])
            columns[model + suffix] = column(forecasts[model] + scale * offset)
    return pd.DataFrame(columns)


def _recent(panel: Panel, blend: Blend, stops: Origins) -> Panel:
    """Gaps are filled from the cycle before, so a little more than the lookback is needed."""
    tasks = [member.task for member in [*blend.members, blend.naive]]
    reach = max(task.lookback + 8 * task.period + 2 * task.horizon for task in tasks)
    series = {
        name: track.since(int(own.min(initial=track.stop)) - reach)
        for (name, track), own in zip(panel.series.items(), stops, strict=True)
    }
    return replace(panel, series=series)


def _floors(track: Track, stops: np.ndarray) -> np.ndarray:
    """Before each stop, the value that a series keeps returning to and never passes; else -inf.

    That is zero for counts or sunlight. Unlike a rule about zero, it moves with the user's units.
    """
    values, last = track.values[0], stops - track.start - 1
    lowest = np.fmin.accumulate(values)
    reached = np.searchsorted(-lowest, -lowest[last])

    def count(flags: np.ndarray) -> np.ndarray:
        steps = np.flatnonzero(flags)
        return np.searchsorted(steps, last, "right") - np.searchsorted(steps, reached, "right")

    is_resting = values == lowest
    returns = count(is_resting & (np.roll(values, 1) > lowest))
    is_floor = (returns >= _FLOOR_RETURNS) & (count(is_resting) >= _FLOOR_SHARE * last)
    return np.where(is_floor, lowest[last], -np.inf)
