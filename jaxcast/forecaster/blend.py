"""A fitted forecaster's members, scaling and calibration, and the forecasts that they give."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from jaxtyping import Bool, Float

from jaxcast.data.dataset import Scaler, Track
from jaxcast.evaluation.calibration import Calibration
from jaxcast.forecaster.members import Member, Origins
from jaxcast.forecaster.weights import best_share

MODEL, NAIVE = "jaxcast", "SeasonalNaive"
MAX_HELD_OUT_ROWS = 8192
_HEDGE_HORIZONS = 10

Rows = Float[np.ndarray, "row horizon"]


@dataclass(frozen=True)
class Blend:
    """Tracks given to it are on the clock and in the user's units, and so are its forecasts."""

    names: list[Any]
    members: list[Member]
    naive: Member
    scaler: Scaler
    period: int
    """The shortest cycle."""
    typical_change: Float[np.ndarray, " series"]
    """The mean absolute change over one period, in the training rows."""
    is_naive: Bool[np.ndarray, " series"]
    """Series that were constant or all but absent in training; they get the naive forecast."""
    calibrations: dict[str, Calibration]
    stride: int
    """Steps between the origins of the errors in the calibrations."""
    hedge: float | None = None
    """The share by which forecasts move to the naive ones, as later errors come in. None: never."""

    @property
    def horizon(self) -> int:
        return self.naive.task.horizon

    @property
    def lookback(self) -> int:
        return max(member.task.lookback for member in self.members)

    def forecast(self, tracks: Sequence[Track], origins: Origins) -> dict[str, Rows]:
        scaled = [self.scaler.apply(track) for track in tracks]
        forecasts = [member.forecast(scaled, origins) for member in [*self.members, self.naive]]
        return self.combine(forecasts, series_of_rows(tracks, origins))

    def combine(self, forecasts: Sequence[Rows], series: np.ndarray) -> dict[str, Rows]:
        """From each member's scaled forecasts, and then the naive one's."""
        *learned, naive = (forecast.astype(np.float64) for forecast in forecasts)
        # A member that diverges on a window is replaced there, so a forecast is always finite.
        parts = [
            m.weight * np.where(np.isnan(x), naive, x)
            for m, x in zip(self.members, learned, strict=True)
        ]
        blended = np.where(self.is_naive[series, None], naive, np.sum(parts, axis=0))
        mean, deviation = self.scaler.mean[series, None], self.scaler.deviation[series, None]
        return {MODEL: blended * deviation + mean, NAIVE: naive * deviation + mean}

    def error_scale(self, tracks: Sequence[Track], origins: Origins) -> Float[np.ndarray, "row 1"]:
        """How restless each window is, so that series and seasons can share one calibration."""
        scales = []
        for track, steps in zip(tracks, origins, strict=True):
            changes = np.abs(track.values[0, self.period :] - track.values[0, : -self.period])
            sums, counts = (np.append(0, np.nancumsum(x)) for x in (changes, np.isfinite(changes)))
            first, last = (
                np.clip(steps - n, 0, len(changes)) for n in (self.lookback, self.period)
            )
            first = np.minimum(first, last)
            # The training rows count for a third of a window, and steady a calm or empty one.
            prior = max(self.lookback / 3, 8)
            typical = self.typical_change[track.first_channel]
            scales.append(
                (sums[last] - sums[first] + prior * typical)
                / (counts[last] - counts[first] + prior)
            )
        return np.concatenate(scales)[:, None]

    def errors(
        self, tracks: Sequence[Track], origins: Origins, forecasts: dict[str, Rows]
    ) -> dict[str, Rows]:
        """As the calibrations hold them."""
        scale, truth = self.error_scale(tracks, origins), truth_at(tracks, origins, self.horizon)
        scale = np.where(
            (scale > 0) & ~self.is_naive[series_of_rows(tracks, origins), None], scale, np.nan
        )
        return {name: ((truth - x) / scale).astype(np.float32) for name, x in forecasts.items()}

    def recalibrated(self, errors: dict[str, Rows]) -> Self:
        """With newer errors. If the data has drifted, they raise the hedge."""
        calibrations = {name: old.updated(errors[name]) for name, old in self.calibrations.items()}
        hedge = self.hedge
        if hedge is not None and len(errors[MODEL]):
            rows = -(-_HEDGE_HORIZONS * self.horizon // self.stride) * len(self.names)
            hedge = best_share(*(calibrations[name].errors[-rows:] for name in (MODEL, NAIVE)))
        return replace(self, calibrations=calibrations, hedge=hedge)

    def trained_further(self, tracks: Sequence[Track], seed: int) -> Self:
        scaled = [self.scaler.apply(track) for track in tracks]
        return replace(
            self, members=[member.trained_further(scaled, seed) for member in self.members]
        )


def series_of_rows(tracks: Sequence[Track], origins: Origins) -> np.ndarray:
    return np.repeat([track.first_channel for track in tracks], [len(steps) for steps in origins])


def truth_at(tracks: Sequence[Track], origins: Origins, horizon: int) -> Rows:
    parts = []
    for track, steps in zip(tracks, origins, strict=True):
        values = np.append(track.values[0], np.nan)
        parts.append(values[np.minimum(steps[:, None] + np.arange(horizon), track.steps)])
    return np.concatenate(parts)


def mean_change(track: Track, period: int) -> float:
    """The mean absolute error of repeating the value one period earlier; 0 if there is none."""
    changes = np.abs(track.values[0, period:] - track.values[0, :-period])
    return float(np.nanmean(changes)) if np.isfinite(changes).any() else 0.0
