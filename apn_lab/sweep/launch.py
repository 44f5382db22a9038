"""Starting runs, here or on a Dask cluster.

Either way there are *slots*: threads that each make one run at a time, in a new process.
"""

import itertools
import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch

from apn_lab.runs.run import Run
from apn_lab.runs.worker import Outcome, execute
from apn_lab.studies import catalogue
from apn_lab.system import devices, processes
from apn_lab.train.train import train

CONNECT_SECONDS = 10
# A worker's variables. Without the last, CUDA does not repeat its results.
ENVIRONMENT = devices.ONE_THREAD | {"CUBLAS_WORKSPACE_CONFIG": ":4096:8"}

Job = Callable[[], Any]
Submit = Callable[[Job], Any]  # gives a future, Python's or Dask's


def make(run: Run, checkpoint: Path | None = None) -> Outcome:
    """Train and score `run` in this process."""
    if checkpoint and not checkpoint.parent.is_dir():
        checkpoint = None  # a machine of a cluster need not share the disk
    return execute(run, catalogue.study_of(run), partial(train, checkpoint=checkpoint))


def tuned(job: Job) -> Any:
    """Set this process up for training, and do the job."""
    devices.tune_process()
    if devices.best_device().type == "cuda":
        torch.use_deterministic_algorithms(True, warn_only=True)
    return job()


def in_slot(job: Job, cancelled: Callable[[], bool], **variables: str) -> Outcome:
    """Do the job in a new process, which is killed as soon as `cancelled()` is true."""
    with processes.workers(1, ENVIRONMENT | variables) as pool:
        future = pool.submit(tuned, job)
        while not wait([future], timeout=0.1).done:
            if cancelled():
                raise CancelledError
        return future.result()


def requested_workers() -> int | None:
    """The number in `APN_WORKERS`, if that is set."""
    workers = os.environ.get("APN_WORKERS")
    if not workers:
        return None
    if not workers.isdecimal() or int(workers) < 1:
        raise ValueError(
            f"WORKERS (APN_WORKERS) must be a whole number of at least 1, not {workers!r}"
        )
    return int(workers)


def count_here(workers: int | None = None) -> int:
    """How many runs this machine makes at a time."""
    return len(devices.worker_devices(workers or requested_workers()))


@contextmanager
def here(workers: int | None = None) -> Iterator[Submit]:
    """A slot for each worker of this machine, on a GPU or a core. Leaving stops what still runs."""
    free_devices = devices.worker_devices(workers or requested_workers())
    slot = threading.local()
    closed = threading.Event()

    def take_device() -> None:
        slot.device = free_devices.pop()

    def do(job: Job) -> Outcome:
        return in_slot(job, closed.is_set, APN_DEVICE=slot.device)

    with ThreadPoolExecutor(len(free_devices), initializer=take_device) as threads:
        try:
            yield lambda job: threads.submit(do, job)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            closed.set()


def on_dask_worker(job: Job) -> Outcome:
    """Dask cannot stop a task, so this one watches its own state and its worker's."""
    from distributed import Reschedule, get_worker

    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]

    def cancelled() -> bool:
        return task.state == "cancelled" or worker.status.name in ("closing", "closed")

    # Under Dask's nanny this process is a daemon, and a daemon may start no process.
    multiprocessing.current_process().daemon = False
    try:
        return in_slot(job, cancelled)
    except CancelledError:
        raise Reschedule from None  # if anybody still wants it


@contextmanager
def on_cluster(address: str) -> Iterator[Submit]:
    """A slot for each thread of each Dask worker. Dask hands a lost worker's job to another."""
    try:
        from distributed import Client

        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except ImportError as error:
        raise ValueError('SCHEDULER needs Dask: pip install -e ".[cluster]"') from error
    except (OSError, ValueError) as error:
        raise ValueError(f"no Dask scheduler answers at {address}: {error}") from error
    order = itertools.count()

    def submit(job: Job) -> Any:
        return client.submit(on_dask_worker, job, pure=False, priority=-next(order))

    with client:
        try:
            yield submit
        except CancelledError as error:
            lost = f"lost the Dask scheduler at {address}; finished runs are kept"
            raise OSError(lost) from error
