"""Small runs, and real processes, for the tests."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from apn_core import Config, tree_config
from apn_lab.data.digits import Data
from apn_lab.runs.run import Run
from apn_lab.runs.store import Store

TINY = {"dim": 16, "heads": 2, "layers": (6, 4), "patch": 7}


def tiny(**changes):
    return Config(**TINY | changes)


def tiny_tree(**changes):
    return tree_config(**TINY | changes)


def tiny_run(keep_as=None, train=256, **changes):
    return Run(tiny(**{"epochs": 2} | changes), Data(train, 64), keep_as=keep_as)


def store_in(folder):
    return Store(Path(folder, "results"), Path(folder, "scratch"))


def wait_for(condition, what, seconds=180):
    """The limit only ends a test that would otherwise hang."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def alive(processes):
    def running(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return [process for process in processes if running(process)]


def descendants(process):
    return psutil.Process(process.pid).children(recursive=True)


def workers_of(process):
    """The processes under `process` that make runs."""
    found = []
    for child in alive(descendants(process)):
        with suppress(psutil.NoSuchProcess):
            found += [child] * any("LokyProcess" in word for word in child.cmdline())
    return found


@contextmanager
def started(command, log, **options):
    """A process in a group of its own, as a shell starts it.

    Whatever is left of the group is killed at the end.
    """
    with Path(log).open("a") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
            **options,
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def sweep_command(folder, runs):
    """The real command line, with `runs` in place of the grid."""
    return [
        sys.executable,
        Path(__file__).with_name("small_grid.py"),
        folder,
        json.dumps([r.to_dict() for r in runs]),
    ]


def finish(command, **options):
    """Run to the end. Returns the exit status and everything printed."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(list(map(str, command)), **pipes, text=True, timeout=1500, **options)
    return done.returncode, done.stdout
