"""Worker processes that cannot outlive their parent."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection

from joblib.externals.loky import ProcessPoolExecutor


def end_with_parent(lifeline: Connection) -> None:
    """Make this process exit when the parent's end of the pipe `lifeline` closes."""

    def watch() -> None:
        try:
            lifeline.poll(None)  # nothing is ever sent, so this waits until the pipe closes
        finally:
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to answer
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def workers(count: int, environment: dict[str, str]) -> Iterator[ProcessPoolExecutor]:
    """New processes, whose crashes, memory and random state are their own. Leaving kills them."""
    lifeline, parents_end = multiprocessing.Pipe(duplex=False)
    with lifeline, parents_end:
        pool = ProcessPoolExecutor(
            count, initializer=end_with_parent, initargs=(lifeline,), env=environment
        )
        try:
            yield pool
        finally:
            pool.shutdown(kill_workers=True)
