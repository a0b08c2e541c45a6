"""Series on the host, in 64 bits: tracks, their splits in time, and their scaling."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Protocol, Self

import numpy as np
from jaxtyping import Float

from jaxcast.data.gaps import carry_forward

Scale = Literal["standardized", "original"]
ClockFace = tuple[np.datetime64, np.timedelta64]
"""The local time at clock zero, and the step: what turns a phase into a time of day."""


@dataclass(frozen=True)
class Track:
    """Channels that share one stretch of a regular grid. NaN marks a gap.

    A benchmark is one track of many channels; a panel is many tracks of one channel.
    """

    values: Float[np.ndarray, "channel step"]
    start: int = 0
    """The clock at the first step: steps since the calendar's origin."""
    first_channel: int = 0
    covariates: Float[np.ndarray, "covered_step covariate"] | None = None
    """From the first step on. They are known in advance, so they may run past the values."""
    context: int = 0
    """Leading steps that windows may look back on, but never forecast."""

    @property
    def steps(self) -> int:
        return self.values.shape[1]

    @property
    def stop(self) -> int:
        """The clock just after the last step."""
        return self.start + self.steps

    @property
    def channel_ids(self) -> slice:
        return slice(self.first_channel, self.first_channel + len(self.values))

    def until(self, stop: int) -> Self:
        """Without the values from clock `stop` on."""
        return replace(self, values=self.values[:, : max(stop - self.start, 0)])

    def since(self, start: int) -> Self:
        """Without the steps before clock `start`."""
        skip = max(start - self.start, 0)
        covariates = None if self.covariates is None else self.covariates[skip:]
        values, context = self.values[:, skip:], max(self.context - skip, 0)
        return replace(
            self, values=values, start=self.start + skip, covariates=covariates, context=context
        )

    def targets_from(self, start: int) -> Self:
        """With the steps before clock `start` as context only."""
        return replace(self, context=max(start - self.start, 0))


@dataclass(frozen=True)
class Scaler:
    """Each channel's mean and population standard deviation."""

    mean: Float[np.ndarray, " channel"]
    deviation: Float[np.ndarray, " channel"]
    covariates: "Scaler | None" = None

    @classmethod
    def fit(cls, tracks: Sequence[Track], channels: int) -> Self:
        count, total, squares = np.zeros((3, channels))
        for track in tracks:
            count[track.channel_ids] += np.isfinite(track.values).sum(axis=1)
            total[track.channel_ids] += np.nansum(track.values, axis=1)
        mean = total / np.maximum(count, 1)
        for track in tracks:
            centred = track.values - mean[track.channel_ids, None]
            squares[track.channel_ids] += np.nansum(centred**2, axis=1)
        deviation = np.sqrt(squares / np.maximum(count, 1))
        is_constant = deviation <= 1e-14 * np.abs(mean)
        known = [Track(t.covariates[: t.steps].T) for t in tracks if t.covariates is not None]
        covariates = Scaler.fit(known, len(known[0].values)) if known else None
        return cls(mean, np.where(is_constant, 1.0, deviation), covariates)

    def for_covariates_only(self) -> Self:
        return replace(self, mean=np.zeros_like(self.mean), deviation=np.ones_like(self.mean))

    def apply(self, track: Track) -> Track:
        ids = track.channel_ids
        scaled = (track.values - self.mean[ids, None]) / self.deviation[ids, None]
        covariates = track.covariates
        if covariates is not None and self.covariates is not None:
            covariates = carry_forward(self.covariates.apply(Track(covariates.T)).values).T
            covariates = np.nan_to_num(
                covariates
            )  # Before its first value, a covariate is average.
        return replace(track, values=scaled, covariates=covariates)


@dataclass(frozen=True)
class Dataset:
    """Tracks in their original units, split in time. No split holds a value from a later one."""

    names: tuple[str, ...]
    period: int
    splits: dict[str, list[Track]]
    """By name: train, validation, test, and any further test sets."""
    scale: Scale = "standardized"
    """The units of its scores."""
    lyapunov_per_step: float | None = None
    """The largest Lyapunov exponent times the step size, where known."""
    clock_face: ClockFace | None = None
    is_generated: bool = True
    """Computed values differ between processors and library versions, so a run keeps a copy.

    A source that only reads a file sets this to False, and the run keeps the file's checksum.
    """

    def checksum(self) -> str:
        """The SHA-256 of the values, whatever file or compression they came from."""
        digest = hashlib.sha256()
        for tracks in self.splits.values():
            for track in tracks:
                digest.update(np.ascontiguousarray(track.values[:, track.context :]).data)
                if track.covariates is not None:
                    digest.update(np.ascontiguousarray(track.covariates).data)
        return digest.hexdigest()


class Source(Protocol):
    """Settings that say where an experiment's data comes from."""

    def load(self) -> Dataset: ...


def share_a_grid(tracks: Sequence[Track]) -> bool:
    """Whether tracks of one channel each can be the channels of one track."""
    first = tracks[0]
    return all(
        (track.start, track.stop, track.first_channel) == (first.start, first.stop, number)
        and (first.covariates is None or np.array_equal(first.covariates, track.covariates, True))  # pyright: ignore
        for number, track in enumerate(tracks)
    )


def stack(tracks: Sequence[Track]) -> Track:
    return replace(tracks[0], values=np.concatenate([track.values for track in tracks]))


def split_in_time(
    tracks: Sequence[Track], borders: Sequence[int], isolated: bool = False
) -> dict[str, list[Track]]:
    """Cut at three clock values, where training, validation and test end.

    Windows may take their lookback from an earlier split, unless `isolated`.
    """
    starts = (min(track.start for track in tracks), *borders[:2])
    cut = Track.since if isolated else Track.targets_from
    return {
        name: [cut(track.until(stop), start) for track in tracks]
        for name, start, stop in zip(("train", "validation", "test"), starts, borders, strict=True)
    }


def borders_by_share(rows: int, train: float, test: float) -> tuple[int, int, int]:
    """Training takes the first int(train * rows) rows and test the last int(test * rows)."""
    return int(train * rows), rows - int(test * rows), rows
