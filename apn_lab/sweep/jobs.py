"""A job for a worker, and running one in a process of its own."""

import base64
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from apn_lab.runs.store import Record
from apn_lab.speed.fast import ONE_THREAD
from apn_lab.system import paths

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


def run_in_process(job: Job, listen: Listener, cancelled: Callable[[], bool], device: str | None = None) -> Outcome:
    """Run `job` in a new single-threaded process, so that its crash or its memory harms no other run."""
    environment = {**os.environ, **ONE_THREAD, "CUBLAS_WORKSPACE_CONFIG": ":4096:8"}
    environment["PYTHONPATH"] = paths.python_path()
    if device:
        environment["APN_DEVICE"] = device
    command = [sys.executable, "-m", "apn_lab.runs.worker"]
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
