"""Devices, processes and precision. Importing this changes no JAX setting."""

import contextlib
import functools
import hashlib
import importlib.metadata
import platform
from collections.abc import Callable, Iterator
from typing import Any, Literal, TypeVar, cast

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxcast import __version__
from jaxcast.compilation_cache import enable_compilation_cache as enable_compilation_cache
from jaxcast.errors import JaxcastError

Precision = Literal["float32", "tensorfloat32", "bfloat16"]
"""Of the inputs to matrix products; weights and sums stay in float32. Left alone, GPUs would use
the second and TPUs the third."""

_AMPERE = 8.0
"""Its compute capability."""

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
    if name == "bfloat16":
        _require_bfloat16(jax.devices()[0])
    with jax.default_matmul_precision("BF16_BF16_F32" if name == "bfloat16" else name):
        yield


def _require_bfloat16(device: Any) -> None:
    is_nvidia = device.platform == "gpu" and "cuda" in device.client.platform_version
    if is_nvidia and float(device.compute_capability) < _AMPERE:
        raise JaxcastError(
            f"bfloat16 needs an Ampere GPU or a later one, unlike this {device.device_kind}; "
            "use the precision float32"
        )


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


def in_any_process(fact: bool) -> bool:
    """Whether it is true of any process. All of them must ask."""
    return bool(multihost_utils.process_allgather(np.int32(fact)).any())


def is_out_of_memory(error: Exception) -> bool:
    """On the host or on a device."""
    return isinstance(error, MemoryError) or str(error).startswith("RESOURCE_EXHAUSTED")


def require_agreement(*facts: object) -> None:
    """Processes that disagree about their job would wait for each other forever."""
    if jax.process_count() > 1:
        if not jax.distributed.is_initialized():  # A TPU pod would train, and then fail to save.
            raise JaxcastError(
                "the processes of this job are not joined; use jaxcast train, or call "
                "jax.distributed.initialize() first"
            )
        own = np.frombuffer(hashlib.sha256(repr(facts).encode()).digest(), np.uint8)
        if (multihost_utils.process_allgather(own) != own).any():
            raise JaxcastError("every process needs the same settings and the same, shared, folder")


def describe_environment() -> dict[str, Any]:
    """The versions and hardware that a result depends on."""
    libraries = ("jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy")
    versions = {name: importlib.metadata.version(name) for name in libraries}
    return {
        "versions": {"jaxcast": __version__, "python": platform.python_version(), **versions},
        "device": jax.devices()[0].device_kind,
        "devices": jax.device_count(),
    }
