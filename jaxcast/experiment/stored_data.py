"""A run's own copy of generated data."""

from pathlib import Path
from typing import Any

import numpy as np

from jaxcast.data import Dataset, Track
from jaxcast.training.checkpoint import load_checkpoint, save_checkpoint

_FACTS = ("names", "period", "scale", "lyapunov_per_step")
_TRACK_FACTS = ("start", "first_channel", "context")


def save_dataset(folder: Path, dataset: Dataset) -> None:
    """Store every split of `dataset`, bit for bit."""
    tracks = [(split, track) for split, own in dataset.splits.items() for track in own]
    arrays = {"values": np.concatenate([track.values.ravel() for _, track in tracks])}
    known = [track.covariates.ravel() for _, track in tracks if track.covariates is not None]
    arrays["covariates"] = np.concatenate(known or [[]])
    face = dataset.clock_face
    metadata = {
        **{name: getattr(dataset, name) for name in _FACTS},
        "clock_face": face and [str(face[0]), int(face[1] // np.timedelta64(1, "us"))],
        "tracks": [
            {
                "split": split,
                "values": track.values.shape,
                "covariates": None if track.covariates is None else track.covariates.shape,
                **{name: int(getattr(track, name)) for name in _TRACK_FACTS},
            }
            for split, track in tracks
        ],
    }
    save_checkpoint(folder, arrays, metadata)


def load_dataset(folder: Path) -> Dataset:
    """What `save_dataset` stored, in this format or in format 1."""
    arrays, metadata = load_checkpoint(folder)
    facts: dict[str, Any] = {name: metadata[name] for name in _FACTS}
    facts["names"] = tuple(facts["names"])
    if "starts" in metadata:  # Format 1 stacked the equally long tracks of each split.
        splits = {
            split: [Track(values, start) for values in arrays[split]]
            for split, start in metadata["starts"]
        }
        return Dataset(**facts, splits=splits)

    def take(name: str, shape: list[int]) -> np.ndarray:
        taken, arrays[name] = np.split(arrays.get(name, np.zeros(0)), [np.prod(shape)])
        return taken.reshape(shape)

    splits = {}
    for stored in metadata["tracks"]:
        track = Track(
            take("values", stored["values"]),
            covariates=stored["covariates"] and take("covariates", stored["covariates"]),
            **{name: stored[name] for name in _TRACK_FACTS},
        )
        splits.setdefault(stored["split"], []).append(track)
    if face := metadata["clock_face"]:
        facts["clock_face"] = np.datetime64(face[0]), np.timedelta64(face[1], "us")
    return Dataset(**facts, splits=splits)
