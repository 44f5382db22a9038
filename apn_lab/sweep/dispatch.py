"""Making sure that a list of runs is done, however often it is interrupted or started."""

import queue
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from filelock import FileLock, Timeout

from apn_lab.runs.run import Run
from apn_lab.runs.store import DamagedRecordError, Store
from apn_lab.sweep.executors import Executor, Job, Outcome, default_executor
from apn_lab.sweep.progress import Progress
from apn_lab.system.console import say_now


@dataclass
class Summary:
    """The keys of a sweep's runs, by what became of them."""

    reused: list[str] = field(default_factory=list)
    trained: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        failures = f", {len(self.failed)} failed" if self.failed else ""
        return f"{len(self.reused)} runs reused, {len(self.trained)} trained{failures}"


class SweepError(RuntimeError):
    """Some runs failed. All the others were finished and saved."""

    def __init__(self, summary: Summary) -> None:
        super().__init__("\n".join([str(summary), *(f"  {key}: {why}" for key, why in summary.failed.items())]))
        self.summary = summary


def sweep(
    runs: Iterable[Run], store: Store, executor: Executor | None = None, say: Callable[[str], None] = say_now
) -> Summary:
    """Train and score those of `runs` that `store` lacks. Raises `SweepError` at the end if any failed.

    Runs go seed by seed, so that a half-finished sweep fills every row, and the longest first.
    An `executor` that is passed in is closed at the end, like the default one.
    """
    unique = {run.key: run for run in sorted(runs, key=lambda run: run.keep_as is not None)}
    summary, waiting = Summary(), []
    for run in sorted(unique.values(), key=lambda run: (run.config.seed, -run.cost)):
        try:
            done = store.is_done(run)
        except DamagedRecordError:
            done = False
        if done:
            summary.reused.append(run.key)
        else:
            waiting.append(run)
    if waiting or executor:
        Dispatcher(waiting, store, executor or default_executor(), summary, say).run()
    if summary.failed:
        raise SweepError(summary)
    return summary


class Dispatcher:
    """Claims runs as slots come free, and stores what comes back."""

    def __init__(
        self, waiting: list[Run], store: Store, executor: Executor, summary: Summary, say: Callable[[str], None]
    ) -> None:
        self.waiting, self.store, self.executor, self.summary, self.say = waiting, store, executor, summary, say
        self.running: dict[Run, Future[Outcome]] = {}
        self.locks: dict[Run, FileLock] = {}
        self.messages: queue.SimpleQueue[tuple[str, dict[str, Any]]] = queue.SimpleQueue()
        self.progress = Progress(waiting, say)

    def run(self) -> None:
        try:
            while self.waiting or self.running:
                slots = self.executor.slots()
                for run in list(self.waiting):
                    if len(self.running) < slots:
                        self.attempt(run, self.start)
                time.sleep(0.1)
                finished = [run for run, future in self.running.items() if future.done()]
                while not self.messages.empty():
                    self.progress.hear(*self.messages.get())
                for run in finished:
                    self.attempt(run, self.collect)
                idle = "; waiting for another command that holds the rest" if self.waiting and not self.running else ""
                self.progress.tick(idle if slots else "; waiting for a worker")
        finally:
            self.executor.close()
            for lock in self.locks.values():
                lock.release()

    def attempt(self, run: Run, action: Callable[[Run], None]) -> None:
        """Whatever goes wrong with one run is noted, and the others go on."""
        try:
            action(run)
        except Exception as error:
            self.summary.failed[run.key] = str(error) or repr(error)
            self.say(f"{run.key} FAILED: {self.summary.failed[run.key]}")
            self.settle(run, ran=False)

    def settle(self, run: Run, ran: bool) -> None:
        if run in self.waiting:
            self.waiting.remove(run)
        if run in self.locks:
            self.locks.pop(run).release()
        self.progress.finish(run.key, ran)

    def start(self, run: Run) -> None:
        lock = self.store.lock(run)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            return  # another command has it; look again later
        self.locks[run] = lock
        if self.is_done(run):
            self.summary.reused.append(run.key)
            self.settle(run, ran=False)
            return
        job = Job(run.to_dict(), str(self.store.checkpoint_path(run)), self.store.prepare(run))
        self.running[run] = self.executor.submit(job, lambda message: self.messages.put((run.key, message)))
        self.waiting.remove(run)
        self.say(f"{run.key}: started")

    def is_done(self, run: Run) -> bool:
        try:
            return self.store.is_done(run)
        except DamagedRecordError as error:
            self.say(f"{error}; running it again")
            if self.store.record_path(run).exists():
                self.store.set_aside(run)
            return False

    def collect(self, run: Run) -> None:
        record, content = self.running.pop(run).result()
        self.store.save(run, record, content)
        self.summary.trained.append(run.key)
        self.settle(run, ran=True)
        flag = f"; COLLAPSED: {', '.join(record['collapsed'])}" if record["collapsed"] else ""
        self.say(f"{run.key}: finished{flag}")
