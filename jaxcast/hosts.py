"""Joining several processes, on one machine or many, into one data-parallel job."""

import contextlib
import socket
import time
from collections.abc import Iterator

import jax

from jaxcast.errors import JaxcastError


@contextlib.contextmanager
def joined(coordinator: str, processes: int, process_id: int, timeout: int = 60) -> Iterator[None]:
    """Run the block as process `process_id`. Process 0 listens at `coordinator`, and only there.

    A process that does not arrive, or is lost, ends the others within about `timeout` seconds.
    """
    host, _, port = coordinator.rpartition(":")
    if not (host and port.isdecimal() and 0 <= process_id < processes):
        raise JaxcastError("give --coordinator HOST:PORT, and a --process-id below --processes")
    if process_id:
        _wait_for(host.strip("[]"), int(port), timeout)
    try:
        jax.distributed.initialize(
            coordinator, processes, process_id, cluster_detection_method="deactivate",
            coordinator_bind_address=coordinator, initialization_timeout=timeout,
            heartbeat_timeout_seconds=timeout, shutdown_timeout_seconds=timeout,
        )  # fmt: skip
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if isinstance(error, ValueError) and "Gloo" not in str(error):
            raise
        reason = str(error).partition("\n")[0][:200]
        raise JaxcastError(
            f"lost another process of this job ({reason}); run the commands again to resume"
        ) from None


def _wait_for(host: str, port: int, timeout: int) -> None:
    """JAX aborts the process when it cannot connect, so find out first."""
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError), socket.create_connection((host, port), timeout=1):
            return
        time.sleep(0.2)
    raise JaxcastError(f"no coordinator answered at {host}:{port} within {timeout} s")
