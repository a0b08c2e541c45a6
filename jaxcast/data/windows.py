"""One copy of the series on the device, from which windows are gathered by index."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int

from jaxcast import runtime
from jaxcast.data.dataset import Track
from jaxcast.data.gaps import fill_from_past
from jaxcast.types import Target, Task, Window


class Tape(struct.PyTreeNode):
    """Tracks laid end to end. A window is named by its origin: the row of its first target."""

    values: Float[Array, "channel row"]
    observed: Bool[Array, "channel row"] | None
    """None when no window meets a gap, which lets the compiler drop every mask."""
    clock: Int[Array, " row"]
    first_channel: Int[Array, " row"]
    covariates: Float[Array, "row covariate"]

    def gather(
        self, origins: Int[Array, " batch"], task: Task, horizon: int
    ) -> tuple[Window, Target]:
        """A batch of windows, and the `horizon` steps after each."""
        channels = len(self.values)

        def rows(array: Array, start: Array, length: int, axis: int) -> Array:
            return jax.lax.dynamic_slice_in_dim(
                array, start, length, axis, allow_negative_indices=False
            )

        def stretch(start: Array, length: int) -> tuple[Array, Array]:
            values = rows(self.values, start, length, axis=1)
            if self.observed is None:
                return values, jnp.ones(values.shape, bool)
            return values, rows(self.observed, start, length, axis=1)

        def one(origin: Array) -> tuple[Window, Target]:
            start = origin - task.lookback
            window = Window(
                *stretch(start, task.lookback),
                channel=self.first_channel[start] + jnp.arange(channels),
                clock=self.clock[start],
                covariates=rows(self.covariates, start, task.lookback + horizon, axis=0),
                task=task,
                batch_rows=len(origins) * channels,
            )
            return window, Target(*stretch(origin, horizon))

        return jax.vmap(one)(origins)


@dataclass(frozen=True)
class Windows:
    """A set of windows on a tape."""

    tape: Tape
    origins: Int[np.ndarray, " window"]
    task: Task
    horizon: int
    """Steps after each origin. More than `task.horizon` means that forecasts are rolled out."""

    def __len__(self) -> int:
        return len(self.origins)

    @property
    def channels(self) -> int:
        """Channels in each window."""
        return len(self.tape.values)

    @property
    def channel_ids(self) -> Int[np.ndarray, "window channel"]:
        first = np.asarray(self.tape.first_channel)[self.origins]
        return first[:, None] + np.arange(self.channels)

    @property
    def phases(self) -> Int[np.ndarray, " window"]:
        """Of each window's first target."""
        return np.asarray(self.tape.clock)[self.origins]

    def single(self, number: int) -> Window:
        """One window, as a model receives it."""
        batch, _ = self.tape.gather(
            jnp.asarray(self.origins[[number]]), self.task, self.task.horizon
        )
        return jax.tree.map(lambda leaf: leaf[0], batch).replace(batch_rows=1)

    def take(self, numbers: Any) -> Self:
        return replace(self, origins=self.origins[numbers])

    def at_most(self, count: int) -> Self:
        """An evenly spread subset."""
        if len(self) <= count:
            return self
        return self.take(np.linspace(0, len(self) - 1, count).astype(int))

    def around(self, start: int, stop: int) -> Float[Any, "window channel step"]:
        """On the host, for fitting in closed form: the steps at these offsets from each origin."""
        return self._on_host(self.tape.values, np.arange(start, stop))

    def truth(self, steps: int) -> Float[np.ndarray, "window channel step"]:
        """The first `steps` targets of each window, on the host, with NaN in the gaps."""
        return np.where(self.observed(0, steps), self.around(0, steps), np.nan)

    def observed(self, start: int, stop: int) -> Bool[np.ndarray, "window channel step"]:
        """Which steps of `around(start, stop)` are readings."""
        if self.tape.observed is None:
            return np.ones((len(self), self.channels, stop - start), bool)
        return self._on_host(self.tape.observed, np.arange(start, stop))

    def _on_host(self, array: Array, offsets: np.ndarray) -> np.ndarray:
        return np.asarray(array)[:, self.origins[:, None] + offsets].swapaxes(0, 1)


def every_origin(track: Track, lookback: int, horizon: int) -> Int[np.ndarray, " window"]:
    """The steps of a track that follow `lookback` steps and start `horizon` with any value."""
    seen = np.isfinite(track.values).any(axis=0)
    origins = np.arange(max(track.context, lookback), track.steps - horizon + 1)
    counts = np.concatenate([[0], np.cumsum(seen)])
    return origins[counts[origins + horizon] > counts[origins]]


def make_windows(
    tracks: Sequence[Track],
    task: Task,
    horizon: int,
    origins: Sequence[np.ndarray] | None = None,
    min_rows: int = 0,
) -> Windows:
    """Windows at the given steps of each track; by default, all that lie wholly inside it.

    A window may overhang either end of its track. Those steps count as unobserved.
    """
    if origins is None:
        origins = [every_origin(track, task.lookback, horizon) for track in tracks]
    pieces, placed, row = [], [np.zeros(0, int)], 0
    for track, steps in zip(tracks, origins, strict=True):
        if len(steps):
            first = int(steps.min()) - task.lookback
            pieces.append(_cut(track, first, int(steps.max()) + horizon, task.period))
            placed.append(steps - first + row)
            row += len(pieces[-1][0])
    if not pieces:
        raise ValueError("no window fits in these tracks")

    # A few standard lengths let tapes of similar size share one compiled program.
    padding = max(-row % 2 ** max(row.bit_length() - 3, 0), min_rows - row)
    values, observed, *by_row = (
        np.concatenate([*parts, np.ones_like(parts[0], shape=(padding, *parts[0].shape[1:]))])
        for parts in zip(*pieces, strict=True)
    )
    arrays: list[Any] = [values.T, None if observed.all() else observed.T, *by_row]
    tape = Tape(*arrays)
    return Windows(runtime.replicate(tape), np.concatenate(placed).astype(np.int32), task, horizon)


def windows_of_stretches(
    values: Float[np.ndarray, "window channel step"],
    observed: Bool[np.ndarray, "window channel step"],
    task: Task,
    clock: Int[np.ndarray, " window"],
    first_channel: Int[np.ndarray, " window"],
    covariates: Float[np.ndarray, "window step covariate"],
) -> Windows:
    """Windows that share no row, each given as its lookback and horizon, with finite values.

    `clock` is that of each window's first step.
    """
    count, channels, span = values.shape

    def end_to_end(stretches: np.ndarray) -> Any:
        return stretches.swapaxes(0, 1).reshape(channels, count * span)

    by_row: list[Any] = [
        ((clock[:, None] + np.arange(span)) % task.period).astype(np.int32).ravel(),
        np.repeat(first_channel, span).astype(np.int32),
        covariates.reshape(count * span, covariates.shape[-1]).astype(np.float32),
    ]
    tape = Tape(end_to_end(values).astype(np.float32), end_to_end(observed), *by_row)
    origins = (task.lookback + span * np.arange(count)).astype(np.int32)
    return Windows(runtime.replicate(tape), origins, task, span - task.lookback)


def _cut(track: Track, first: int, stop: int, period: int) -> tuple[np.ndarray, ...]:
    """Steps `first` to `stop` of a track as the fields of a tape, rows first."""
    steps = np.arange(first, stop)
    inside = np.clip(steps, 0, track.steps - 1)
    padding = max(-first, 0)
    filled = fill_from_past(track.values[:, :stop], period, padding)
    covariates = np.zeros((1, 0)) if track.covariates is None else track.covariates
    return (
        filled.T[np.minimum(steps, inside) + padding].astype(np.float32),
        np.isfinite(track.values.T[inside]) & (steps == inside)[:, None],
        ((track.start + steps) % period).astype(np.int32),
        np.full(len(steps), track.first_channel, np.int32),
        covariates[np.clip(steps, 0, len(covariates) - 1)].astype(np.float32),
    )
