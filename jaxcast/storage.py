"""Writing to users' folders without losing or mixing up anything."""

import contextlib
import json
import math
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import filelock

from jaxcast.errors import JaxcastError

_LOCK = ".jaxcast-lock"
_PARTIAL = ".jaxcast-partial"
_URL_SCHEME = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+:")
"""Longer than a drive's letter."""


def local_path(given: str | Path) -> Path:
    """Refuse a URL, which `Path` would take for a folder named "gs:"."""
    path = Path(given)
    if len(path.parts) > 1 and _URL_SCHEME.fullmatch(path.parts[0]):
        raise JaxcastError(
            f"{path.parts[0]}//{'/'.join(path.parts[1:])} is a URL, and jaxcast uses only paths; "
            "give a local path and copy the files, or mount the bucket"
        )
    return path


def check_folder(folder: Path, marker: str, kind: str) -> None:
    """Refuse a folder that is not new, empty, or already the holder of the file `marker`."""
    if local_path(folder).exists() and not folder.is_dir():
        raise JaxcastError(f"{folder} is a file; choose a new or empty folder for the {kind}")
    _check_writable(folder / marker if folder.exists() else folder)
    foreign = [path for path in folder.glob("*") if not path.name.endswith((_LOCK, _PARTIAL))]
    if foreign and not _is_ours(folder / marker):
        raise JaxcastError(
            f"{folder} holds {foreign[0].name} and is not a jaxcast {kind}; "
            "choose a new or empty folder"
        )


def check_file(path: Path, suffixes: Sequence[str]) -> None:
    """Refuse a file that could not be written, before any work is done for it."""
    if local_path(path).is_dir():
        raise JaxcastError(f"{path} is a folder, and a file is needed")
    if path.suffix.lower() not in suffixes:
        raise JaxcastError(f"{path} must end in one of {', '.join(suffixes)}")
    _check_writable(path)


def _check_writable(path: Path) -> None:
    """By trying it in the nearest folder that exists, as permissions do not tell it all."""
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    try:
        with tempfile.NamedTemporaryFile(dir=folder, prefix=f".{path.name}", suffix=_PARTIAL):
            pass
    except OSError as error:
        raise JaxcastError(f"cannot write {path}: {error.strerror or error}") from None


@contextlib.contextmanager
def claim_folder(folder: Path, marker: str, kind: str) -> Iterator[None]:
    """Be the only writer of a folder that passes `check_folder`."""
    check_folder(folder, marker, kind)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(folder / _LOCK).acquire(timeout=0)
    except filelock.Timeout:
        raise JaxcastError(f"another jaxcast command is writing to {folder}") from None
    with held:
        yield


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that takes the place of `path` once it is completely written."""
    partial = path.with_name(f".{path.name}.{os.getpid()}{_PARTIAL}")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        raise JaxcastError(f"could not write {path}: {error.strerror or error}") from None
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def to_json(data: Any) -> str:
    """Strict JSON: numbers that are not finite become null."""
    return json.dumps(_plain(data), indent=1, ensure_ascii=False)


def write_json(path: Path, data: Any) -> None:
    write_text(path, to_json(data) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise JaxcastError(f"{path} is damaged: {error}") from None


def write_marker(path: Path, version: int, content: dict[str, Any]) -> None:
    """The JSON file by which jaxcast knows a folder as its own."""
    write_json(path, {"jaxcast_format": version, **content})


def read_marker(path: Path, version: int, kind: str) -> dict[str, Any]:
    """The content of a marker of any format up to `version`."""
    if not _is_ours(path):
        raise JaxcastError(f"{path.parent} is not a jaxcast {kind}: it has no valid {path.name}")
    content = read_json(path)
    if (found := content.pop("jaxcast_format")) not in range(1, version + 1):
        raise JaxcastError(f"{path.parent} has format {found}; upgrade jaxcast to open it")
    return content


def _is_ours(marker: Path) -> bool:
    try:
        return "jaxcast_format" in dict(json.loads(marker.read_bytes()))
    except (OSError, ValueError, TypeError):
        return False


def _plain(data: Any) -> Any:
    if isinstance(data, dict):
        return {name: _plain(value) for name, value in data.items()}
    if hasattr(data, "tolist"):
        data = data.tolist()
    if isinstance(data, list | tuple):
        return [_plain(value) for value in data]
    return None if isinstance(data, float) and not math.isfinite(data) else data
