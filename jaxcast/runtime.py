"""Devices, precision and the compilation cache. Importing this changes no JAX setting."""

import contextlib
import functools
import glob
import hashlib
import importlib.metadata
import os
import platform
import re
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal, TypeVar, cast

import jax
import numpy as np
import platformdirs
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxcast import __version__
from jaxcast.errors import JaxcastError

Precision = Literal["float32", "tensorfloat32", "bfloat16"]
"""Of the inputs to matrix products; weights and sums stay in float32. Left alone, GPUs would use
the second and TPUs the third."""

Tree = TypeVar("Tree")
Function = TypeVar("Function", bound=Callable)


def jit(*static_argnums: int, runs_once: bool = False) -> Callable[[Function], Function]:
    """`jax.jit` with the options that suit the backend, which is known only at the first call.

    Matrix products are in float32 unless the caller has set a precision. On the CPU, LLVM's first
    level compiles a third faster than its default and runs as fast.
    """

    def decorate(function: Function) -> Function:
        @functools.cache
        def compiled() -> Any:
            level = {"xla_backend_optimization_level": 0 if runs_once else 1}
            on_cpu = {**level, "xla_cpu_prefer_vector_width": 512}
            options = on_cpu if jax.default_backend() == "cpu" else None
            return jax.jit(function, static_argnums=static_argnums, compiler_options=options)

        @functools.wraps(function)
        @float32_by_default()
        def call(*args: Any) -> Any:
            return compiled()(*args)

        return cast(Function, call)

    return decorate


@contextlib.contextmanager
def precision(name: Precision) -> Iterator[None]:
    """Set the precision of matrix products for a block, or as a decorator for a function."""
    with jax.default_matmul_precision("BF16_BF16_F32" if name == "bfloat16" else name):
        yield


@contextlib.contextmanager
def float32_by_default() -> Iterator[None]:
    """Keep a precision that the caller has set. Otherwise use float32, on every device."""
    with jax.default_matmul_precision(jax.default_matmul_precision.value or "float32"):
        yield


@functools.cache
def mesh() -> Mesh:
    """Every device, along one data-parallel axis."""
    return Mesh(np.array(jax.devices()), ("batch",))


def replicate(tree: Tree) -> Tree:
    """Put a whole copy on every device."""
    return jax.device_put(tree, NamedSharding(mesh(), PartitionSpec()))


def split_batch(tree: Tree) -> Tree:
    """Inside jit: divide the leading axis among the devices, unevenly if need be."""
    return jax.lax.with_sharding_constraint(tree, NamedSharding(mesh(), PartitionSpec("batch")))


def join_batch(tree: Tree) -> Tree:
    """Inside jit: give every device the whole result, so that any host can read it."""
    return jax.lax.with_sharding_constraint(tree, NamedSharding(mesh(), PartitionSpec()))


def is_writer() -> bool:
    """In a job of several processes, all read the output folder and only the first writes it."""
    return jax.process_index() == 0


def as_writer_says(decision: bool) -> bool:
    """One answer for all processes, to a question on which their clocks may differ."""
    if jax.process_count() == 1:
        return decision
    return bool(multihost_utils.broadcast_one_to_all(np.int32(decision)))


def require_agreement(*facts: object) -> None:
    """Processes that disagree about their job would wait for each other forever."""
    if jax.process_count() > 1:
        own = np.frombuffer(hashlib.sha256(repr(facts).encode()).digest(), np.uint8)
        if (multihost_utils.process_allgather(own) != own).any():
            raise JaxcastError("every process needs the same settings and the same, shared, folder")


def enable_compilation_cache() -> None:
    """Keep compiled programs between processes, unless the user has set up JAX's cache already.

    Whoever can write to the cache can run code, so it is used only when private to this user.
    """
    if "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return
    folder = platformdirs.user_cache_path("jaxcast") / "compiled"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if hasattr(os, "getuid") and folder.stat().st_uid != os.getuid():
            return
        folder.chmod(0o700)
    except OSError:
        return  # A read-only home costs speed only.
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    warnings.showwarning = functools.partial(_drop_damaged_programs, folder, warnings.showwarning)


def _drop_damaged_programs(folder: Path, show: Callable, message: object, *where: Any) -> None:
    """JAX warns of a cache entry that it cannot read, and replaces it only once it is gone."""
    damaged = re.match(
        r"Error reading persistent compilation cache entry for '(.+?)'", str(message)
    )
    if damaged is None:
        return show(message, *where)
    for entry in folder.glob(f"{glob.escape(damaged[1])}-*"):
        entry.unlink(missing_ok=True)


def describe_environment() -> dict[str, Any]:
    """The versions and hardware that a result depends on."""
    libraries = ("jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy")
    versions = {name: importlib.metadata.version(name) for name in libraries}
    return {
        "versions": {"jaxcast": __version__, "python": platform.python_version(), **versions},
        "device": jax.devices()[0].device_kind,
        "devices": jax.device_count(),
    }
