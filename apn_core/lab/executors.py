"""The one interface that a sweep runs on, and its local form: a process for each core or GPU."""

import base64
import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from apn_core.lab import paths
from apn_core.lab.devices import worker_devices
from apn_core.lab.fast import ONE_THREAD
from apn_core.lab.store import Record

Listener = Callable[[dict[str, Any]], None]  # hears {"progress": share, "first": bool} and {"warning": text}
Outcome = tuple[Record, bytes]  # the record and the weights file


class RunError(RuntimeError):
    """A run ended without a result."""


@dataclass(frozen=True)
class Job:
    run: dict[str, Any]  # Run.to_dict()
    checkpoint: str | None = None
    token: str | None = None  # from Store.prepare
    weights: str | None = None  # score this file, and train nothing

    def visible_checkpoint(self) -> str | None:
        """The checkpoint's path, if this machine sees the disk that the sweep writes to."""
        with suppress(OSError):
            if self.checkpoint and Path(self.checkpoint).with_suffix(".marker").read_text() == self.token:
                return self.checkpoint
        return None


class Executor(Protocol):
    def slots(self) -> int:
        """How many jobs it can run at once, just now."""

    def submit(self, job: Job, listen: Listener) -> "Future[Outcome]":
        """Start a job."""

    def close(self) -> None:
        """Stop every job that is still running."""


def run_in_process(job: Job, listen: Listener, cancelled: Callable[[], bool], device: str | None = None) -> Outcome:
    """Run `job` in a new single-threaded process, so that its crash or its memory harms no other run."""
    environment = {**os.environ, **ONE_THREAD, "CUBLAS_WORKSPACE_CONFIG": ":4096:8"}
    environment["PYTHONPATH"] = paths.python_path()
    if device:
        environment["APN_DEVICE"] = device
    command = [sys.executable, "-m", "apn_core.lab.worker"]
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors, env=environment, text=True) as process,
    ):
        assert process.stdin and process.stdout
        finished = threading.Event()

        def watch() -> None:
            while not finished.wait(0.1) and not cancelled():
                pass
            process.kill()

        threading.Thread(target=watch, daemon=True).start()
        try:
            request = {"run": job.run, "checkpoint": job.visible_checkpoint(), "weights": job.weights}
            print(json.dumps(request), file=process.stdin, flush=True)
            for message in (json.loads(line) for line in process.stdout if line.endswith("\n")):
                if "record" in message:
                    return message["record"], base64.b64decode(message["weights"])
                if "error" in message:
                    raise RunError(message["error"])
                listen(message)
            status = process.wait()
        finally:
            finished.set()
        errors.seek(0)
        cause = " (killed, perhaps for lack of memory)" if status == -9 else ""
        raise RunError(
            f"its process ended with status {status}{cause} {errors.read().decode(errors='replace')[-2000:]}"
        )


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
        from apn_core.lab.cluster import DaskExecutor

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
