"""A fitted forecaster on disk, in the checkpoint format that runs use."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from jaxcast import runtime, settings, storage
from jaxcast.data.dataset import Scaler, Track
from jaxcast.data.tables.calendar import Calendar
from jaxcast.data.tables.layout import Layout
from jaxcast.data.tables.panel import Panel
from jaxcast.evaluation.calibration import Calibration
from jaxcast.forecaster.blend import Blend
from jaxcast.forecaster.candidates import Choices
from jaxcast.forecaster.members import Member
from jaxcast.models import MODEL_CLASSES, Model
from jaxcast.training import Recipe
from jaxcast.training.checkpoint import load_checkpoint, save_checkpoint
from jaxcast.types import Task

FORMAT_VERSION = 1
MARKER = "forecaster.json"


def save(folder: Path, model: str | Model, choices: Choices, blend: Blend, history: Panel) -> None:
    members, tracks = [*blend.members, blend.naive], list(history.series.values())
    known = [track.covariates for track in tracks if track.covariates is not None]
    scalers = {"targets": blend.scaler, "known": blend.scaler.covariates}
    arrays = {
        "members": {str(number): member.variables for number, member in enumerate(members)},
        "scalers": {n: np.stack([s.mean, s.deviation]) for n, s in scalers.items() if s},
        "errors": {name: calibration.errors for name, calibration in blend.calibrations.items()},
        "typical_change": blend.typical_change,
        "is_naive": blend.is_naive,
        "values": np.concatenate([track.values[0] for track in tracks]),
        "spans": np.array([(track.start, track.steps) for track in tracks]),
        "covariates": np.concatenate(known or [[]]),
        "covered": np.array([len(covariates) for covariates in known]),
    }
    metadata = {
        **{n: settings.encode(x) for n, x in (("model", model), ("choices", choices))},
        "members": [
            {
                name: settings.encode(getattr(member, name))
                for name in ("model", "task", "recipe", "weight")
            }
            for member in members
        ],
        "names": [_plain(name) for name in blend.names],
        "owners": [_plain(history.owners[name]) for name in blend.names],
        "period": blend.period,
        "stride": blend.stride,
        "hedge": blend.hedge,
        "independent": {name: one.independent for name, one in blend.calibrations.items()},
        "calendar": asdict(history.calendar),
        "has_times": history.has_times,
        "layout": settings.encode(history.layout),
    }
    with storage.claim_folder(folder, MARKER, "forecaster"):
        storage.write_marker(folder / MARKER, FORMAT_VERSION, {})
        save_checkpoint(folder / "checkpoint", arrays, metadata)


def load(folder: Path, own: object) -> tuple[str | Model, Choices, Blend, Panel]:
    storage.read_marker(folder / MARKER, FORMAT_VERSION, "forecaster")
    arrays, facts = load_checkpoint(folder / "checkpoint")
    classes = [*MODEL_CLASSES, Task, Recipe, Choices, Layout, *settings.classes_in(own)]

    members = []
    for number, stored in enumerate(facts["members"]):
        variables = {"params": {}, "fitted": {}, **arrays.get("members", {}).get(str(number), {})}
        fields = {name: settings.decode(value, classes) for name, value in stored.items()}
        members.append(Member(**fields, variables=runtime.replicate(variables)))
    scalers, names = arrays["scalers"], facts["names"]
    by_role = {role: Scaler(*statistics) for role, statistics in scalers.items()}
    scaler = replace(by_role["targets"], covariates=by_role.get("known"))
    calibrations = {n: Calibration(x, facts["independent"][n]) for n, x in arrays["errors"].items()}
    blend = Blend(
        names, members[:-1], members[-1], scaler, facts["period"], arrays["typical_change"],
        arrays["is_naive"], calibrations, facts["stride"], facts["hedge"],
    )  # fmt: skip

    starts, lengths = arrays["spans"].T
    values = np.split(arrays["values"][None], lengths.cumsum()[:-1], axis=1)
    known: list[Any] = [None] * len(names)
    if "covered" in arrays:
        known = np.split(arrays["covariates"], arrays["covered"].cumsum()[:-1])
    tracks = [Track(v, int(s), covariates=c) for v, s, c in zip(values, starts, known, strict=True)]
    history = Panel(
        dict(zip(names, tracks, strict=True)),
        Calendar(**facts["calendar"]),
        dict(zip(names, facts["owners"], strict=True)),
        facts["has_times"],
        settings.decode(facts["layout"], classes),
    )
    model, choices = (settings.decode(facts[name], classes) for name in ("model", "choices"))
    return model, choices, blend, history


def _plain(name: Any) -> Any:
    name = name.item() if isinstance(name, np.generic) else name
    return name if name is None or isinstance(name, str | int | float) else str(name)
