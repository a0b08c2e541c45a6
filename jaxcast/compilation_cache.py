"""Keeping compiled programs between processes, in a private folder of limited size."""

import functools
import glob
import os
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import platformdirs

MAX_BYTES = 500_000_000
_USERS_OWN = "JAX_COMPILATION_CACHE_DIR"


def enable_compilation_cache() -> None:
    """Keep compiled programs between processes, unless the user has set up JAX's cache already.

    Whoever can write to the cache can run code, so it is used only when private to this user. A
    job of several processes does without it.
    """
    if _USERS_OWN in os.environ or jax.distributed.is_initialized():
        return
    folder = platformdirs.user_cache_path("jaxcast") / "compiled"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if hasattr(os, "getuid") and folder.stat().st_uid != os.getuid():
            return
        folder.chmod(0o700)
        trim(folder, MAX_BYTES)
    except OSError:
        return  # A read-only home costs speed only.
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    warnings.showwarning = functools.partial(_drop_damaged_programs, folder, warnings.showwarning)


def leave_own_cache() -> None:
    """Only a job's first process writes the cache, so those of several hosts come to differ.

    A GPU process that finds a program there would then leave the others waiting to tune it.
    """
    if _USERS_OWN not in os.environ:
        jax.config.update("jax_compilation_cache_dir", None)


def trim(folder: Path, max_bytes: int) -> None:
    """Delete the programs that were used longest ago, until the rest fit.

    JAX's own limit reads every entry at each write, and fails on those from before it was set.
    """
    entries = [(path, path.stat()) for path in folder.glob("*-cache")]
    kept = 0
    for path, status in sorted(entries, key=lambda entry: -entry[1].st_atime):
        kept += status.st_size
        if kept > max_bytes:
            path.unlink(missing_ok=True)


def _drop_damaged_programs(folder: Path, show: Callable, message: object, *where: Any) -> None:
    """JAX warns of a cache entry that it cannot read, and replaces it only once it is gone."""
    damaged = re.match(
        r"Error reading persistent compilation cache entry for '(.+?)'", str(message)
    )
    if damaged is None:
        return show(message, *where)
    for entry in folder.glob(f"{glob.escape(damaged[1])}-*"):
        entry.unlink(missing_ok=True)
