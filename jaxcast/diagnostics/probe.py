"""A fitted model and some windows: what every analysis of a model starts from."""

from dataclasses import dataclass, replace
from typing import Any, Self

import jax
import numpy as np
from flax.traverse_util import flatten_dict

from jaxcast import runtime
from jaxcast.data.dataset import ClockFace, Scaler
from jaxcast.data.windows import Tape, Windows
from jaxcast.experiment import Run
from jaxcast.forecaster import Forecaster
from jaxcast.models import Model
from jaxcast.predictors.network import FittedNetwork
from jaxcast.types import Forecast, Task, Variables


@dataclass(frozen=True)
class Probe:
    model: Model
    variables: Variables
    windows: Windows
    names: tuple[str, ...]
    scaler: Scaler
    clock_face: ClockFace | None = None

    @classmethod
    def of_run(cls, run: Run, split: str = "test") -> Self:
        problem, dataset = run.problem, run.problem.dataset
        windows = problem.windows(split)
        return cls(
            problem.model, run.variables, windows, dataset.names, problem.scaler, dataset.clock_face
        )

    @classmethod
    def of_network(cls, forecaster: Forecaster, network: FittedNetwork) -> Self:
        """One of `forecaster.fitted.networks`, on the history as it sees it."""
        windows = network.training_windows(network.scaled_tracks(forecaster.fitted.blend_history()))
        face = forecaster.history.calendar.clock_face()
        return cls(
            network.model, network.variables, windows, tuple(network.keys), network.scaler, face
        )

    def at_most(self, rows: int) -> Self:
        """An even subset of the windows, with about this many channels in all."""
        return replace(self, windows=self.windows.at_most(max(rows // self.windows.channels, 1)))

    def of_channel(self, channel: int) -> tuple[Self, int]:
        """The windows that hold a channel, and its place in them."""
        holds = self.windows.channel_ids == channel
        return replace(self, windows=self.windows.take(holds.any(axis=1))), int(
            holds.any(axis=0).argmax()
        )

    def in_original_units(self, values: np.ndarray) -> np.ndarray:
        """For an array whose last axes are window, channel and step."""
        ids = self.windows.channel_ids[..., None]
        return values * self.scaler.deviation[ids] + self.scaler.mean[ids]

    def inspect(self, place: int | None = None) -> tuple[Forecast, dict[str, Any]]:
        """Forecasts at the trained horizon, with their spread, and what the layers recorded.

        Arrays are on the host, by window and channel; with `place`, by window for that channel.
        """
        windows, parts = self.windows, []
        size = min(max(4096 // windows.channels, 1), len(windows))
        for start in range(0, len(windows), size):
            origins = np.resize(windows.origins[start : start + size], size)
            result = _inspect(self.model, windows.task, self.variables, windows.tape, origins)
            chosen = slice(None) if place is None else place
            parts.append(
                jax.tree.map(lambda leaf, chosen=chosen: np.asarray(leaf)[:, chosen].copy(), result)
            )
        return jax.tree.map(lambda *leaves: np.concatenate(leaves)[: len(windows)], *parts)


def find_entry(tree: dict[str, Any], ending: str) -> Any:
    """The entry of nested dictionaries whose path ends so, however the model is wrapped."""
    flat: Any = flatten_dict(tree, sep="/")
    return next((value for path, value in flat.items() if path.endswith(ending)), None)


@runtime.jit(0, 1)
def _inspect(model: Model, task: Task, variables: Variables, tape: Tape, origins: Any) -> Any:
    windows, _ = tape.gather(origins, task, task.horizon)
    return jax.vmap(lambda window: model.apply(variables, window, mutable="intermediates"))(windows)
