"""Making sure that a list of runs is done, however often it is interrupted or started."""

import hashlib
import os
import time
import traceback
from collections.abc import Iterable
from concurrent.futures import BrokenExecutor, CancelledError
from dataclasses import dataclass
from functools import partial

from filelock import FileLock, Timeout

from apn_lab.runs.run import Run
from apn_lab.runs.store import Store
from apn_lab.sweep import launch
from apn_lab.sweep.progress import Progress
from apn_lab.system import paths, weights
from apn_lab.system.console import Say, say_now
from apn_lab.system.files import write_atomically
from apn_lab.train.loop import DivergedError

EXPLAINED = (
    BrokenExecutor,
    DivergedError,
    MemoryError,
    OSError,
    ValueError,
)  # any other is shown with its traceback


@dataclass
class Summary:
    """The keys of a sweep's runs, by what became of them."""

    reused: list[str]
    trained: list[str]

    def __str__(self) -> str:
        return f"{len(self.reused)} runs reused, {len(self.trained)} trained"


class SweepError(RuntimeError):
    """Some runs failed. All the others were finished and saved."""


def sweep(
    runs: Iterable[Run], store: Store, workers: int | None = None, say: Say = say_now
) -> Summary:
    """Train and score those of `runs` that `store` lacks. Raises `SweepError` at the end if any failed.

    Runs go seed by seed, so that a half-finished sweep fills every row, and the longest first.
    They go to the cluster in `APN_SCHEDULER`, unless a number of `workers` on this machine is given.
    """
    unique = {run.key: run for run in sorted(runs, key=lambda run: run.keep_as is not None)}
    ordered = sorted(unique.values(), key=lambda run: (run.config.seed, -run.cost))
    # The lock is in the cache, because Google Drive and some network disks cannot lock.
    name = hashlib.sha256(repr((store.kept.resolve(), sorted(unique))).encode()).hexdigest()[:16]
    lock = FileLock(paths.cache() / "locks" / f"sweep-{name}.lock")
    try:
        held = lock.acquire(timeout=0)
    except Timeout:
        say("Waiting for another command that makes the same runs")
        held = lock.acquire()
    with held:
        waiting = [run for run in ordered if not is_done(run, store, say)]
        summary = Summary(reused=[run.key for run in ordered if run not in waiting], trained=[])
        if waiting:
            address = not workers and os.environ.get("APN_SCHEDULER")
            with launch.on_cluster(address) if address else launch.here(workers) as submit:
                make_all(waiting, store, submit, summary, say)
    return summary


def is_done(run: Run, store: Store, say: Say) -> bool:
    """Whether `run` has a sound record and sound weights. If either is damaged, the record is set aside."""
    try:
        if (done := store.find(run) is not None) and (file := store.weights_file(run)).exists():
            weights.load(file)
        return done
    except weights.LaterFormatError:
        raise
    except ValueError as error:
        say(f"{error}; running it again")
        if (path := store.record_path(run)).exists():
            write_atomically(store.scratch / "damaged" / path.name, path.read_bytes())
            path.unlink()
        return False


def make_all(
    runs: list[Run], store: Store, submit: launch.Submit, summary: Summary, say: Say
) -> None:
    """Store each run as it comes back. Whatever goes wrong with one is noted, and the others go on."""
    store.checkpoint_path(runs[0]).parent.mkdir(parents=True, exist_ok=True)
    progress, failures = Progress(runs, store, say), []
    running = {run: submit(partial(launch.make, run, store.checkpoint_path(run))) for run in runs}
    while running:
        time.sleep(0.1)
        progress.tick(running)
        for run in [run for run, future in running.items() if future.done()]:
            try:
                record, content = running.pop(run).result()
                store.save(run, record, content)
            except CancelledError:
                raise
            except Exception as error:
                why = str(error) if isinstance(error, EXPLAINED) else traceback.format_exc()
                failures.append(f"{run.key}: {why}")
                say(f"{run.key} FAILED: {why}")
            else:
                summary.trained.append(run.key)
                flag = (
                    f"; COLLAPSED: {', '.join(record['collapsed'])}" if record["collapsed"] else ""
                )
                say(f"{run.key}: finished{flag}")
    if failures:
        raise SweepError("\n  ".join([f"{summary}, {len(failures)} failed", *failures]))
