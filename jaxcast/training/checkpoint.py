"""The stored format of runs and forecasters: named arrays plus JSON, written by Orbax.

A checkpoint folder holds numbered saves. A save appears by an atomic rename and only then is the
one before it removed, so an interruption at any moment leaves a whole one. Nothing is pickled.
"""

import contextlib
import hashlib
import json
import logging
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from jaxcast import runtime
from jaxcast.errors import JaxcastError, first_line

FORMAT_VERSION = 1

_SAVE_NAME = re.compile(r"(\d+)(\.orbax-checkpoint-tmp.*)?")


def has_checkpoint(folder: Path) -> bool:
    return bool(_finished_saves(folder))


def latest_save(folder: Path) -> int:
    """Its number, which every save raises; 0 if there is none."""
    return max((int(path.name) for path in _finished_saves(folder)), default=0)


@contextlib.contextmanager
def _root_logger_kept() -> Iterator[None]:
    """Orbax logs through absl, which gives the root logger a handler if it has none."""
    root, placeholder = logging.getLogger(), logging.NullHandler()
    root.addHandler(placeholder)
    try:
        yield
    finally:
        root.removeHandler(placeholder)


@_root_logger_kept()
def save_checkpoint(folder: Path, arrays: dict[str, Any], metadata: dict[str, Any]) -> None:
    """Store nested dictionaries of arrays. Empty dictionaries and arrays are left out.

    Every process of a job must call this; Orbax lets the first do the writing.
    """
    import orbax.checkpoint.experimental.v1 as orbax  # Slow to import.

    flat: Any = flatten_dict(jax.device_get(arrays), sep=":")
    flat = {name: np.asarray(array) for name, array in flat.items() if np.size(array)}
    header = {"format": FORMAT_VERSION, "sha256": _digest(flat, metadata), "content": metadata}
    folder.mkdir(parents=True, exist_ok=True)
    earlier = [path for path in folder.iterdir() if _SAVE_NAME.fullmatch(path.name)]
    number = 1 + max((int(path.name.partition(".")[0]) for path in earlier), default=0)
    try:
        # Orbax refuses an empty tree, which is what a model without weights has.
        tree: Any = {"format": np.array(FORMAT_VERSION), **flat}
        orbax.save(str(folder.resolve() / str(number)), tree, custom_metadata=header)
    except (OSError, ValueError) as error:
        raise JaxcastError(f"could not save to {folder}: {first_line(error)}") from None
    for path in earlier if runtime.is_writer() else ():
        shutil.rmtree(path, ignore_errors=True)


@_root_logger_kept()
def load_checkpoint(folder: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arrays, on the host, and the metadata of the latest save."""
    while number := latest_save(folder):
        try:
            return _load(folder / str(number))
        except JaxcastError:
            if latest_save(folder) == number:  # Else another process has saved, and removed it.
                raise
    raise JaxcastError(f"{folder} holds no checkpoint")


def _load(save: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    import orbax.checkpoint.experimental.v1 as orbax

    try:
        header: Any = orbax.metadata(str(save.resolve())).custom_metadata
        version = header["format"]
        flat: Any = orbax.load(str(save.resolve())) if version == FORMAT_VERSION else None
    except Exception as error:  # Orbax and its storage layers raise many kinds.
        raise JaxcastError(f"checkpoint {save} is damaged: {first_line(error)}") from None
    if flat is None:
        raise JaxcastError(f"checkpoint {save} has format {version}; upgrade jaxcast")
    flat.pop("format", None)
    if _digest(flat, header.get("content")) != header.get("sha256"):
        raise JaxcastError(f"checkpoint {save} is damaged: its checksum does not match")
    return unflatten_dict(flat, sep=":"), header["content"]


def _finished_saves(folder: Path) -> list[Path]:
    saves = [path for path in folder.glob("*") if path.name.isdecimal()]
    return sorted(saves, key=lambda path: int(path.name))


def _digest(flat: dict[str, np.ndarray], metadata: Any) -> str:
    digest = hashlib.sha256(json.dumps(metadata, sort_keys=True).encode())
    for name, array in sorted(flat.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
