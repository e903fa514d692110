"""`scan`, with a slice of the lattices for each worker."""

import contextlib
import functools
import threading
import time
import uuid
from collections.abc import Callable
from typing import Any

import dask
import distributed
import numpy as np

from gpukit import ising
from gpukit.ising._monte_carlo._estimates import Moments
from gpukit.ising._monte_carlo._scan import Job, run_scan

_ASSUMED_WORKERS = 16  # In a cluster that has none yet.
_POLL_SECONDS = 0.5
# A model travels in its tasks on purpose: scattered data would be lost with a worker that died.
_QUIET_ABOUT_SIZE = {"distributed.admin.large-graph-warning-threshold": "1 PB"}


def _current_client() -> Any:
    with contextlib.suppress(ValueError):
        distributed.get_worker()
        return None  # A task that waited for others could hold the thread that they need.
    with contextlib.suppress(ValueError):
        return distributed.get_client()


def _measure_slice(job: Job, name: str) -> Moments:
    """Dask cannot stop a running task, so this one asks whether it is still wanted."""
    next_poll = time.monotonic() + _POLL_SECONDS

    def report(sweeps: int) -> None:
        nonlocal next_poll
        if time.monotonic() < next_poll:
            return
        if not distributed.Event(name).is_set():
            raise distributed.CancelledError
        if job.batch.first_lattice == 0:
            distributed.Variable(name).set(sweeps)
        next_poll = time.monotonic() + _POLL_SECONDS

    return job.measure(report)


def _result_of(future: Any, poll: Callable[[], None]) -> Any:
    """Dask's own `result` with a timeout can fail with an UnboundLocalError as it expires."""
    done = threading.Event()
    future.add_done_callback(lambda _: done.set())
    while not done.wait(_POLL_SECONDS):
        poll()
    return future.result()


def _measure_on(client: Any, job: Job, report: Callable[[int], None]) -> Moments:
    if client is None or job.batch.temperatures.size == 0:
        return job.measure(report)
    # A GPU is the fuller the more lattices it has at once, so a worker gets just one slice.
    slices = list(job.split(len(client.nthreads()) or _ASSUMED_WORKERS))
    name = f"gpukit-scan-{uuid.uuid4()}"
    wanted, sweeps = distributed.Event(name, client), distributed.Variable(name, client)

    def poll() -> None:
        report(sweeps.get())

    with contextlib.ExitStack() as cleanup:
        wanted.set()
        sweeps.set(0)
        with dask.config.set(_QUIET_ABOUT_SIZE):
            futures = client.map(_measure_slice, slices, name=name, pure=False)
        cleanup.callback(sweeps.delete)
        cleanup.callback(wanted.clear)
        cleanup.callback(client.cancel, futures)
        return np.concatenate([_result_of(future, poll) for future in futures], axis=1)


def scan(
    shape: Any,
    temperatures: Any,
    sweeps: int,
    *,
    burn_in: int | None = None,
    replicas: int = 1,
    measure_every: int = 1,
    progress: bool | None = None,
    client: Any = None,
    algorithm: str = "auto",
    exchange_every: int = 0,
    **options: Any,
) -> ising.Scan:
    """Measure equilibrium averages, with samples, temperatures and replicas spread over workers.

    A worker takes whole ladders of parallel tempering, and whole pairs of replicas.

    Parameters
    ----------
    shape, temperatures, sweeps, burn_in, replicas, measure_every, progress, algorithm
        As for `gpukit.ising.scan`, whose result for the same seed this equals to the bit.
    exchange_every, **options
        Likewise.
    client : distributed.Client, optional
        By default the current one. With none, or inside a task, the scan runs in this process.

    Returns
    -------
    gpukit.ising.Scan

    Examples
    --------
    >>> found = scan((16, 16), [1.5, 2.5], 20_000, seed=1)
    >>> found.energy.round(1)
    array([-2. , -1.1])
    """
    if not isinstance(client, distributed.Client | None):
        raise TypeError(f"client must be a distributed.Client, not {type(client).__name__}")
    options |= {"burn_in": burn_in, "replicas": replicas, "measure_every": measure_every}
    options |= {"algorithm": algorithm, "exchange_every": exchange_every}
    measure = functools.partial(_measure_on, client or _current_client())
    return run_scan(measure, shape, temperatures, sweeps, progress=progress, **options)
