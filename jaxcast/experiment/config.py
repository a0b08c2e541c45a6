"""The frozen, typed description of one result, and the Python files that build one."""

import hashlib
import json
import runpy
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, TypeVar

from jaxcast import settings
from jaxcast.chaos.recipe import TRAINING, TUNED
from jaxcast.data import SOURCES, Benchmark, Source, find_source
from jaxcast.dynamics import Shock, System
from jaxcast.errors import JaxcastError
from jaxcast.models import MODEL_CLASSES, Fern, Model, Paloma, find_model
from jaxcast.runtime import Precision
from jaxcast.settings import Count, Natural
from jaxcast.training import Recipe

Config = TypeVar("Config")


@dataclass(frozen=True)
class Experiment:
    """Everything that a run's scores depend on."""

    model: Model = field(default_factory=Paloma)
    data: Source = field(default_factory=Benchmark)
    train: Recipe = field(default_factory=Recipe)
    lookback: Count = 96
    horizon: Count = 96
    """The horizon that is scored."""
    rollout: Count | None = None
    """Train on at most this many steps, and reach the horizon by feeding forecasts back."""
    standardize: bool = True
    """Whether the model sees standardised values. The data sets the units of the scores."""
    seed: Natural = 0
    precision: Precision = "float32"
    tuned: tuple[str, ...] = settings.added(())
    """Dotted names of the settings that the run finds from its data, by Fern's recipe for chaos."""

    @classmethod
    def for_chaos(cls, data: Source, horizon: int = 336, lookback: int | None = None) -> Self:
        """Fern with its one recipe for chaos. A lookback left out follows from the data."""
        # The rollout stands in until it is measured, so that checks assume no long one.
        experiment = cls(Fern(), data, TRAINING, horizon=horizon, rollout=8, tuned=TUNED)
        return experiment.override({"lookback": lookback} if lookback else {})

    def override(self, changes: Mapping[str, Any]) -> Self:
        """A checked copy with dotted settings changed. Models and data may be given by name.

        A setting that is given is no longer tuned.
        """
        if hasattr(changes.get("data", self.data), "__array__"):
            raise JaxcastError("give an array as jaxcast.data.Arrays(values)")
        finders = {"model": find_model, "model.backbone": find_model, "data": find_source}
        changes = {
            name: finders[name](value) if name in finders and isinstance(value, str) else value
            for name, value in changes.items()
        }
        tuned = tuple(n for n in self.tuned if not {n, n.partition(".")[0]} & set(changes))
        return settings.checked(settings.override(replace(self, tuned=tuned), changes))

    def key(self) -> str:
        """A short name that changes whenever any setting does."""
        text = json.dumps(settings.encode(self), sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:10]

    @property
    def data_name(self) -> str:
        names = [getattr(self.data, field, None) for field in ("name", "system", "path")]
        name = next(filter(None, names), type(self.data).__name__)
        return name.name if isinstance(name, System) else Path(name).name

    @property
    def trained_horizon(self) -> int:
        return min(self.horizon, self.rollout or self.horizon)

    def training_key(self) -> str:
        """Experiments that share this differ only in how far their forecasts are rolled out."""
        return replace(self, horizon=self.trained_horizon, rollout=None).key()


def decode_experiment(data: object, *own: object) -> Experiment:
    """A stored experiment. Classes from outside jaxcast are taken from the settings in `own`."""
    classes = [
        Experiment,
        Recipe,
        Shock,
        System,
        *MODEL_CLASSES,
        *SOURCES,
        *settings.classes_in(*own),
    ]
    return settings.decode(data, classes)


def load_config(path: str | Path, kind: type[Config] = Experiment) -> Config:
    """Run a config file and return the `experiment`, or `sweep`, that it builds."""
    return find_config(run_config(Path(path)), kind, Path(path))


def run_config(path: Path) -> dict[str, Any]:
    """The names that a config file defines. Like a script, it may import its neighbours."""
    if not path.is_file():
        raise JaxcastError(f"there is no config file {path}")
    sys.path.insert(0, str(path.resolve().parent))
    try:
        return runpy.run_path(str(path.resolve()))
    except Exception as error:
        raise JaxcastError(f"{path} failed to run: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(str(path.resolve().parent))


def find_config(names: Mapping[str, Any], kind: type[Config], path: Path) -> Config:
    """The one of this kind among the names that the file at `path` defines."""
    built = [value for value in names.values() if isinstance(value, kind)]
    expected = kind.__name__.lower()
    config = names.get(expected, built[0] if len(built) == 1 else None)
    if not isinstance(config, kind):
        raise JaxcastError(f"{path} must set `{expected} = {kind.__name__}(...)`")
    return config
