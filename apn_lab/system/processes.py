"""Calling a function in a process of its own, which cannot outlive its caller."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, wait
from multiprocessing.connection import Connection
from typing import TypeVar

from joblib.externals.loky import ProcessPoolExecutor

Result = TypeVar("Result")


def end_with_parent(lifeline: Connection) -> None:
    def watch() -> None:
        try:
            lifeline.poll(None)  # nothing is ever sent, so this ends only when the parent's end closes
        finally:
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to answer
    threading.Thread(target=watch, daemon=True).start()


def isolated(function: Callable[[], Result], environment: dict[str, str], cancelled: Callable[[], bool]) -> Result:
    """`function()` in a new process, so that its crash, its memory and its random state touch no other call."""
    lifeline, held = multiprocessing.Pipe(duplex=False)
    with lifeline, held:
        pool = ProcessPoolExecutor(1, initializer=end_with_parent, initargs=(lifeline,), env=environment)
        try:
            future = pool.submit(function)
            while not wait([future], timeout=0.1).done:
                if cancelled():
                    raise CancelledError
            return future.result()
        finally:
            pool.shutdown(kill_workers=True)
