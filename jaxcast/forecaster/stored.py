"""A fitted forecaster on disk: its dataclasses as JSON, and their arrays in a checkpoint."""

import dataclasses
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd

from jaxcast import settings, storage
from jaxcast.chaos.flow import LearnedFlow
from jaxcast.chaos.predictability import Predictability
from jaxcast.chaos.recipe import Plan
from jaxcast.data.calendar import Calendar
from jaxcast.data.dataset import Scaler
from jaxcast.data.grids import Counts, Durations, Months, OpenTimes
from jaxcast.data.panel import Panel
from jaxcast.errors import JaxcastError
from jaxcast.evaluation.calibration import Calibration
from jaxcast.evaluation.review import Review
from jaxcast.forecaster import format1
from jaxcast.forecaster.choices import Choices
from jaxcast.forecaster.fitted import Fitted
from jaxcast.forecaster.history import History
from jaxcast.models import MODEL_CLASSES, Model
from jaxcast.predictors import STORED_CLASSES
from jaxcast.predictors.blend import Member, is_ours
from jaxcast.tables.layout import Covariate, Habits, Layout
from jaxcast.training import Recipe
from jaxcast.training.checkpoint import latest_save, load_checkpoint, save_checkpoint
from jaxcast.types import Task

FORMAT_VERSION = 2
MARKER = "forecaster.json"

_CLASSES = (
    *(Choices, Fitted, History, Layout, Panel, Calendar, format1.Unchanged),
    *(Counts, Durations, Months, OpenTimes, Habits, Covariate),
    *(Calibration, Review, Scaler, Task, Recipe, *STORED_CLASSES),
    *(LearnedFlow, Plan, Predictability),
)
"""The only ones that loading builds. Their names and fields are part of the format."""


def save(folder: Path, choices: Choices, fitted: Fitted, expected: int | None) -> int:
    """Returns the save's number. If `expected` is given, the folder's last must be that one."""
    packer = _Packer([method for method in choices.method.extra if not is_ours(method)])
    metadata = {"choices": packer.pack(choices), "fitted": packer.pack(fitted)}
    with storage.claim_folder(folder, MARKER, "forecaster"):
        if expected is not None and latest_save(folder / "checkpoint") not in (0, expected):
            raise JaxcastError(
                f"another update has saved to {folder} since this one loaded it, and would be "
                "lost; load it again, and repeat this update"
            )
        storage.write_marker(folder / MARKER, FORMAT_VERSION, {})
        save_checkpoint(folder / "checkpoint", packer.arrays, {**metadata, "names": packer.names})
        return latest_save(folder / "checkpoint")


def load(folder: Path, own: object) -> tuple[Choices, Fitted, int]:
    """What `save` stored, and the save's number. `own` is the user's model, methods, or both."""
    storage.read_marker(folder / MARKER, FORMAT_VERSION, "forecaster")
    number = latest_save(folder / "checkpoint")  # First, so that a later save is not lost.
    arrays, facts = load_checkpoint(folder / "checkpoint")
    given = list(own) if isinstance(own, list | tuple) else [own]
    models = [*MODEL_CLASSES, *settings.classes_in(*given)]
    if "fitted" not in facts:
        return *format1.migrate(arrays, facts, models), number
    unpacker = _Unpacker(arrays, [pd.Index(names) for names in facts["names"]], models, given)
    choices, fitted = unpacker.unpack(facts["choices"]), unpacker.unpack(facts["fitted"])
    if choices.method.extra:  # Their predictors were not stored, and an update fits them again.
        fitted = dataclasses.replace(
            fitted, predictor=fitted.predictor.updated(fitted.history.panel)
        )
    return choices, fitted, number


@dataclasses.dataclass
class _Packer:
    """Turns dataclasses into JSON that refers to `arrays` and `names`, which hold each once."""

    outside: list[object]
    """The user's own methods, of which only a description is kept."""
    arrays: dict[str, Any] = dataclasses.field(default_factory=dict)
    names: list[list[Any]] = dataclasses.field(default_factory=list)

    def pack(self, value: Any) -> Any:
        if any(method is value for method in self.outside):
            return {"own": _describe(value)}
        if isinstance(value, Model):
            return {"model": settings.encode(value)}
        if isinstance(value, Member) and not value.is_ours:
            value = dataclasses.replace(value, predictor=None)
        if dataclasses.is_dataclass(value):
            return {"class": type(value).__name__, "fields": self.pack(settings.fields(value))}
        if isinstance(value, np.ndarray | jax.Array):
            key = next((key for key, kept in self.arrays.items() if kept is value), None)
            self.arrays[key := key or str(len(self.arrays))] = value
            return {"array": key, "shape": list(value.shape)}
        if isinstance(value, pd.Index):
            names = [_plain(name) for name in value.tolist()]
            self.names += [names] * (names not in self.names)
            return {"names": self.names.index(names)}
        if isinstance(value, dict):
            return {"dict": {name: self.pack(item) for name, item in value.items()}}
        if isinstance(value, tuple | list):
            return [self.pack(item) for item in value]
        return value.item() if isinstance(value, np.generic) else value


@dataclasses.dataclass
class _Unpacker:
    arrays: dict[str, Any]
    names: list[pd.Index]
    models: list[type]
    given: list[Any]

    def unpack(self, data: Any) -> Any:
        match data:
            case list():
                return tuple(self.unpack(item) for item in data)
            case {"own": described}:
                return self._own_method(described)
            case {"model": encoded}:
                return settings.decode(encoded, self.models)
            case {"class": name, "fields": fields}:
                return {cls.__name__: cls for cls in _CLASSES}[name](**self.unpack(fields))
            case {"array": key, "shape": shape}:  # A checkpoint leaves empty arrays out.
                return self.arrays[key] if key in self.arrays else np.zeros(shape)
            case {"names": number}:
                return self.names[number]
            case {"dict": items}:
                return {name: self.unpack(item) for name, item in items.items()}
        return data

    def _own_method(self, described: str) -> Any:
        for method in self.given:
            if _describe(method) == described:
                return method
        raise JaxcastError(
            f"{described} is not part of jaxcast, and stored code is never run: name it again "
            "with --config FILE, or with model=[...] in Python"
        )


def _describe(method: Any) -> str:
    return settings.describe(method) if dataclasses.is_dataclass(method) else type(method).__name__


def _plain(name: Any) -> Any:
    return name if name is None or isinstance(name, str | int | float) else str(name)
