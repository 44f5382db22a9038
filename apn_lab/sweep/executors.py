"""The one interface that a sweep runs on, and its local form: a process for each core or GPU."""

import os
import queue
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol

from apn_lab.sweep.jobs import Job, Listener, Outcome, run_in_process
from apn_lab.sweep.jobs import RunError as RunError
from apn_lab.system.devices import worker_devices


class Executor(Protocol):
    def slots(self) -> int:
        """How many jobs it can run at once, just now."""

    def submit(self, job: Job, listen: Listener) -> "Future[Outcome]":
        """Start a job."""

    def close(self) -> None:
        """Stop every job that is still running."""


class LocalExecutor:
    """Runs jobs on this machine: one for each GPU, or else one for each core."""

    def __init__(self, workers: int | None = None) -> None:
        self.devices = worker_devices(workers)
        self.free: queue.SimpleQueue[str] = queue.SimpleQueue()
        for device in self.devices:
            self.free.put(device)
        self.threads = ThreadPoolExecutor(len(self.devices))
        self.closed = threading.Event()

    def slots(self) -> int:
        return len(self.devices)

    def submit(self, job: Job, listen: Listener) -> "Future[Outcome]":
        return self.threads.submit(self._run, job, listen)

    def _run(self, job: Job, listen: Listener) -> Outcome:
        device = self.free.get()
        try:
            return run_in_process(job, listen, self.closed.is_set, device)
        finally:
            self.free.put(device)

    def close(self) -> None:
        self.closed.set()
        self.threads.shutdown(cancel_futures=True)


def default_executor() -> Executor:
    """A Dask cluster if `APN_SCHEDULER` names one, else this machine."""
    if address := os.environ.get("APN_SCHEDULER"):
        from apn_lab.sweep.cluster import DaskExecutor

        return DaskExecutor(address)
    return local_executor()


def requested_workers() -> int | None:
    """The number in `APN_WORKERS`, if that is set."""
    workers = os.environ.get("APN_WORKERS")
    if workers and not (workers.isdecimal() and int(workers) > 0):
        raise ValueError(f"WORKERS (APN_WORKERS) must be a whole number of at least 1, not {workers!r}")
    return int(workers) if workers else None


def local_executor() -> LocalExecutor:
    """This machine, with `APN_WORKERS` workers if that is set."""
    return LocalExecutor(requested_workers())
