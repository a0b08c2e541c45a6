"""The files of one run."""

import logging
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import jax

from jaxcast import runtime, settings, storage
from jaxcast.data import Dataset
from jaxcast.errors import JaxcastError
from jaxcast.experiment.config import Experiment, decode_experiment
from jaxcast.experiment.stored_data import load_dataset, save_dataset
from jaxcast.training.checkpoint import has_checkpoint, load_checkpoint, save_checkpoint
from jaxcast.training.loop import Epoch, Progress
from jaxcast.training.step import TrainState
from jaxcast.types import Variables

FORMAT_VERSION = 2
MARKER = "config.json"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    def claim(self) -> AbstractContextManager:
        if runtime.is_writer():
            return storage.claim_folder(self.path, MARKER, "run")
        return nullcontext()

    @property
    def is_started(self) -> bool:
        return (self.path / MARKER).exists()

    @property
    def is_finished(self) -> bool:
        return (self.path / "metrics.json").exists()

    @property
    def has_checkpoint(self) -> bool:
        return has_checkpoint(self.path / "checkpoint")

    def start(self, experiment: Experiment, dataset: Dataset, tuned: dict[str, Any]) -> None:
        record = {
            "experiment": settings.encode(experiment),
            "tuned": tuned,
            "data_sha256": dataset.checksum(),
            **runtime.describe_environment(),
        }
        if runtime.is_writer():
            storage.write_marker(self.path / MARKER, FORMAT_VERSION, record)
        if dataset.is_generated:
            save_dataset(self.path / "data", dataset)

    def read_experiment(self, *own: object) -> Experiment:
        """As it was run: with the settings that were found from the data."""
        experiment = decode_experiment(self._record()["experiment"], *own)
        return experiment.override(self.tuned) if self.tuned else experiment

    @property
    def format_version(self) -> int:
        return storage.read_json(self.path / MARKER)["jaxcast_format"]

    @property
    def tuned(self) -> dict[str, Any]:
        return self._record().get("tuned", {})

    def require_same(self, experiment: Experiment) -> None:
        """Refuse to mix two experiments in one folder."""
        stored, wanted = self._record()["experiment"], settings.encode(experiment)
        if stored != wanted:
            raise JaxcastError(
                f"{self.path} holds a run with other settings ({_difference(stored, wanted)}); "
                "choose another folder"
            )

    def load_dataset(self, experiment: Experiment) -> Dataset:
        """The data that the run started on."""
        if self.is_started and has_checkpoint(self.path / "data"):
            return load_dataset(self.path / "data")
        dataset = experiment.data.load()
        if self.is_started:
            self.require_same_data(dataset)
        return dataset

    def require_same_data(self, dataset: Dataset) -> None:
        if dataset.checksum() == self._record()["data_sha256"]:
            return
        if not dataset.is_generated:
            raise JaxcastError(
                f"the data has changed since the run in {self.path} began; restore it, or choose "
                "another folder"
            )
        # Format 1 kept only simulations, and other processors round differently.
        logger.warning(
            "%s holds no copy of its data, and generating it again gave values that are not "
            "identical",
            self.path,
        )

    def save_progress(self, progress: Progress) -> None:
        leaves = jax.tree.leaves(progress.state)
        arrays = {"best": progress.best, "state": {str(n): leaf for n, leaf in enumerate(leaves)}}
        history = [asdict(epoch) for epoch in progress.history]
        save_checkpoint(self.path / "checkpoint", arrays, {"history": history})
        if runtime.is_writer():
            storage.write_json(self.path / "history.json", history)

    def load_progress(self, template: TrainState) -> Progress:
        arrays, metadata = load_checkpoint(self.path / "checkpoint")
        expected, structure = jax.tree.flatten(template)
        leaves = [leaf for _, leaf in sorted(arrays["state"].items(), key=lambda x: int(x[0]))]
        if [leaf.shape for leaf in leaves] != [leaf.shape for leaf in expected]:
            raise JaxcastError(f"the checkpoint in {self.path} does not fit this model's code")
        state = runtime.replicate(jax.tree.unflatten(structure, leaves))
        history = tuple(Epoch(**epoch) for epoch in metadata["history"])
        return Progress(state, runtime.replicate(_best(arrays)), history)

    def load_variables(self) -> Variables:
        return runtime.replicate(_best(load_checkpoint(self.path / "checkpoint")[0]))

    def read(self, name: str) -> Any:
        """One of "metrics", "history" and "breakdown"."""
        return storage.read_json(self.path / f"{name}.json")

    def finish(self, metrics: dict[str, Any], breakdown: dict[str, Any]) -> None:
        storage.write_json(self.path / "breakdown.json", breakdown)
        storage.write_json(self.path / "metrics.json", metrics)  # Last, as it marks the end.

    def _record(self) -> dict[str, Any]:
        return storage.read_marker(self.path / MARKER, FORMAT_VERSION, "run")


def _best(arrays: dict[str, Any]) -> Variables:
    return {"params": {}, "fitted": {}, **arrays.get("best", {})}


def _difference(stored: Any, wanted: Any, name: str = "") -> str:
    if isinstance(stored, dict) and isinstance(wanted, dict):
        key = next(
            key for key in {**wanted, **stored} if stored.get(key, ...) != wanted.get(key, ...)
        )
        # A setting is not stored while it has the value that jaxcast had before it existed.
        values = (side.get(key, "as in jaxcast 0.1.0") for side in (stored, wanted))
        return _difference(*values, name=f"{name}.{key}".lstrip("."))
    return f"{name} is {stored}, not {wanted}"
