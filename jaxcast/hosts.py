"""Joining several processes, on one machine or many, into one data-parallel job."""

import contextlib
import os
import re
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import jax

# JAX finds its place in a cluster by itself, but tells it only here. We need it to bind narrowly.
from jax._src import cloud_tpu_init
from jax._src.clusters import ClusterEnv

from jaxcast import compilation_cache, runtime
from jaxcast.errors import JaxcastError, TerminatedError, first_line

_LOST_PROCESS = re.compile(r"Gloo|NCCL|[Cc]oordinat|heartbeat|DEADLINE_EXCEEDED|UNAVAILABLE")


@dataclass(frozen=True)
class Place:
    """Where a process stands in its job."""

    coordinator: str
    """HOST:PORT, at which process 0 listens."""
    processes: int
    process_id: int
    gpus: Sequence[int] | None = None
    """Among those that it can see. None takes them all."""

    def __post_init__(self) -> None:
        host, _, port = self.coordinator.rpartition(":")
        if not (host and port.isdecimal() and 0 <= self.process_id < self.processes):
            raise JaxcastError(
                "give the coordinator as HOST:PORT, and a --process-id below --processes"
            )

    @classmethod
    def find(
        cls, coordinator: str | None, processes: int, process_id: int, timeout: int
    ) -> Self | None:
        """The place that is given, or that "auto" or a TPU pod implies. None for a lone process."""
        if coordinator is None and processes == 1:
            return cls._in_cluster(timeout) if cloud_tpu_init.running_in_cloud_tpu_vm else None
        if coordinator == "auto":
            return cls._in_cluster(timeout, is_required=True)
        return cls(coordinator or "", processes, process_id)

    @classmethod
    def _in_cluster(cls, timeout: int, is_required: bool = False) -> Self | None:
        def detect(address: str | None) -> Any:
            unset = (None, None, None, None)
            return ClusterEnv.auto_detect_unset_distributed_params(address, *unset, timeout)

        # Finding the address can take the whole timeout, and a lone process needs none.
        _, processes, process_id, gpus = detect("unneeded")
        if is_required and processes is None:
            raise JaxcastError(
                "--coordinator auto found no cluster; start the command with srun, or give "
                "--coordinator HOST:PORT, --processes and --process-id"
            )
        if processes in (None, 1):
            return None
        if gpus is not None and "SLURM_STEP_TASKS_PER_NODE" in os.environ:
            gpus = slurm_gpus(os.environ)
        address = detect(os.environ.get("JAX_COORDINATOR_ADDRESS"))[0]
        return cls(address, processes, process_id, gpus)


def slurm_gpus(environment: Mapping[str, str]) -> list[int] | None:
    """A task's share of its node's GPUs. None if all that it can see are its own."""
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", environment["SLURM_STEP_TASKS_PER_NODE"])  # 2(x3),1
    by_node = [int(tasks) for tasks, nodes in runs for _ in range(int(nodes or 1))]
    tasks = by_node[int(environment["SLURM_NODEID"])]
    visible = environment.get("CUDA_VISIBLE_DEVICES")
    share = len(visible.split(",")) // tasks if visible else 1
    if tasks == 1 or share == 0 or "SLURM_GPUS_PER_TASK" in environment:
        return None
    first = share * int(environment["SLURM_LOCALID"])
    return list(range(first, first + share))


@contextlib.contextmanager
def joined(place: Place, timeout: int = 60) -> Iterator[Callable[[], None]]:
    """Run the block as one process of a job. Process 0 listens at the coordinator's address only.

    A process that does not arrive, or is lost, ends the others within about `timeout` seconds.

    Yields:
        A function for all processes to call between epochs. In each of them it raises
        `TerminatedError`, once any has been sent SIGTERM.
    """
    if place.process_id:
        _wait_for(place.coordinator, timeout)
    compilation_cache.leave_own_cache()
    jax.config.update("jax_enable_preemption_service", False)  # It would swallow SIGTERM.
    try:
        jax.distributed.initialize(
            place.coordinator, place.processes, place.process_id, place.gpus,
            cluster_detection_method="deactivate", coordinator_bind_address=place.coordinator,
            initialization_timeout=timeout, heartbeat_timeout_seconds=timeout,
            shutdown_timeout_seconds=timeout,
        )  # fmt: skip
        with _termination_noted() as stop_if_terminated:
            yield stop_if_terminated
    except TerminatedError:
        jax.distributed.shutdown()  # Together, so that none takes the others for lost.
        raise
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        is_lost = _LOST_PROCESS.search(str(error)) and not runtime.is_out_of_memory(error)
        if isinstance(error, JaxcastError) or not is_lost:
            raise
        raise JaxcastError(
            f"lost another process of this job ({first_line(error)}); run the commands again to "
            "resume"
        ) from None


@contextlib.contextmanager
def _termination_noted() -> Iterator[Callable[[], None]]:
    """A process that ended at once would leave the others waiting, with nothing saved."""
    is_terminated = threading.Event()

    def stop_if_terminated() -> None:
        if runtime.in_any_process(is_terminated.is_set()):
            raise TerminatedError("stopped by SIGTERM; run the commands again to resume")

    usual = signal.signal(signal.SIGTERM, lambda *_: is_terminated.set())
    try:
        yield stop_if_terminated
    finally:
        signal.signal(signal.SIGTERM, usual)


def _wait_for(address: str, timeout: int) -> None:
    """JAX aborts the process when it cannot connect, so find out first."""
    host, _, port = address.rpartition(":")
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        with (
            contextlib.suppress(OSError),
            socket.create_connection((host.strip("[]"), int(port)), timeout=1),
        ):
            return
        time.sleep(0.2)
    raise JaxcastError(f"no coordinator answered at {address} within {timeout} s")
