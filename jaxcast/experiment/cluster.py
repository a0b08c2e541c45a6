"""Running jobs on a Dask cluster."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any, TypeVar

from jaxcast.errors import JaxcastError, missing_extra

TIMEOUT_SECONDS = 30.0
"""How long to wait for a scheduler that does not answer, or that has no worker left."""

Job = TypeVar("Job")


def map_on_cluster(
    address: str, work: Callable[[Job], Any], jobs: Sequence[Job]
) -> Iterator[tuple[Job, Any]]:
    """Each job with its result or exception, as they finish. Dask reruns a lost worker's jobs."""
    try:
        from distributed import Client, wait
    except ImportError:
        raise missing_extra("--scheduler", "dask") from None
    try:
        with Client(address, timeout=TIMEOUT_SECONDS) as client:  # pyright: ignore
            pending = {client.submit(work, job, pure=False): job for job in jobs}
            while pending:
                client.wait_for_workers(1, timeout=TIMEOUT_SECONDS)
                with contextlib.suppress(TimeoutError):
                    wait(list(pending), timeout=1, return_when="FIRST_COMPLETED")
                for future in [future for future in pending if future.done()]:
                    yield pending.pop(future), future.exception() or future.result()
    except (OSError, ValueError, CancelledError) as error:
        raise JaxcastError(
            f"no working Dask cluster at {address} ({error}); finished runs are kept"
        ) from None
