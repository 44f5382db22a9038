"""What the Makefile's commands do."""

import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from apn_core.lab import notebooks, paths
from apn_core.lab import verify as verification
from apn_core.lab.audit import audit, check_seals
from apn_core.lab.data import Data
from apn_core.lab.files import write_atomically
from apn_core.lab.mnist import DataError
from apn_core.lab.profiles import Profile, profile
from apn_core.lab.progress import duration
from apn_core.lab.questions.datasets import clothes
from apn_core.lab.runs import Run
from apn_core.lab.store import Store
from apn_core.lab.studies import STUDIES
from apn_core.lab.sweep import Summary, say_now, sweep
from apn_core.lab.trees import plan


@contextmanager
def from_nothing(folder: Path) -> Iterator[None]:
    """Empty `folder`, unless an interrupted command left it unfinished: then that work is resumed."""
    marker = folder / "unfinished"
    with FileLock(paths.cache() / "locks" / "from-nothing.lock"):
        if not marker.exists():
            if folder.exists():
                shutil.rmtree(folder)
            write_atomically(marker, "")
    yield
    marker.unlink(missing_ok=True)


def run_notebooks(chosen: Profile, summary: Summary) -> None:
    folder = paths.build() / chosen.name / "notebooks"
    for notebook in sorted(paths.NOTEBOOKS.glob("[0-9]*.ipynb")):
        say_now(f"Running {notebook.name}")
        started = time.monotonic()
        notebooks.execute(notebook, folder / notebook.name, {"PROFILE": chosen.name})
        say_now(f"  done in {duration(time.monotonic() - started)}")
    say_now(f"Tables: {chosen.tables}\nFigures: {chosen.figures}\nExecuted notebooks: {folder}\n{summary}")


def reproduce() -> None:
    """Train what is missing, check the shipped weights against their records, and run every notebook."""
    full = profile("full")
    runs = full.current()
    summary = sweep(runs, full.store)
    say_now(str(summary))
    check_seals(runs, full.store)
    audit((run for run in runs if run.key in summary.reused), full.store, say_now)
    run_notebooks(full, summary)


def trainable(runs: list[Run]) -> list[Run]:
    """`runs`, without those that need Fashion-MNIST if it cannot be read."""
    others = [run for run in runs if not (run.study and STUDIES[run.study].clothes)]
    try:
        if others != runs:
            clothes(Data())
    except DataError as error:
        say_now(f"{len(runs) - len(others)} runs keep their records and are not trained again: {error}")
        return others
    return runs


def retrain() -> None:
    """Train every run again, replace the shipped records once all are done, and run every notebook."""
    full, folder = profile("full"), paths.build() / "retrain"
    runs, staged = trainable(full.current()), Store(folder / "results", folder / "scratch")
    with from_nothing(folder):
        summary = sweep(runs, staged)
        for run in runs:
            with full.store.lock(run):
                content = staged.weights_path(run).read_bytes() if run.config.epochs else b""
                full.store.save(run, staged.record(run), content)
        run_notebooks(full, summary)


def quick() -> None:
    """Train small models from nothing and run every notebook on them, all inside build/."""
    small = profile("quick")
    with from_nothing(paths.build() / small.name):
        run_notebooks(small, sweep(small.required(), small.store))


def train_missing(runs: list[Run]) -> None:
    say_now(f"{sweep(runs, profile('full').store)}. `make reproduce` puts them in the tables.")


def grid() -> None:
    """Train three seeds of every row of the tables. This takes many hours on a CPU."""
    train_missing(profile("full").grid())


def experiments() -> None:
    """Train the readings and the other experiments beside the grid. This takes many hours on a CPU."""
    train_missing(profile("full").experiments())


def trees() -> None:
    """Train the parse trees, their ablations and their controls. This takes about 90 minutes on two cores."""
    train_missing(plan.runs())


def questions() -> None:
    """Train the runs behind the open questions. This takes about two hours on two cores, and needs Fashion-MNIST."""
    train_missing(profile("full").questions())


def verify() -> None:
    """Train one run again from nothing (the one in APN_RUN, else a cheap one), and compare it with its record."""
    full = profile("full")
    run = verification.choose(full, os.environ.get("APN_RUN"))
    folder = paths.build() / "verify" / run.key
    fresh = Store(folder, folder)
    if fresh.record_path(run).exists():  # only an interrupted training is taken up again
        shutil.rmtree(folder)
    verification.verify(run, full.store, fresh, say_now)


def report() -> None:
    """Run every notebook, and write them and the replication article as HTML."""
    from apn_core.lab.report import write_report

    full = profile("full")
    runs = full.current()
    summary = sweep(runs, full.store)
    check_seals(runs, full.store)
    run_notebooks(full, summary)
    page = write_report(full, paths.build() / full.name / "notebooks", paths.build() / "report")
    say_now(f"The report is {page}")


def bench() -> None:
    """Measure the tuned sweep against the plain baseline, on an otherwise idle CPU."""
    from apn_core.lab.bench.measure import measure
    from apn_core.lab.bench.report import report as summarise

    path, folder = profile("full").store.kept / "bench.json", paths.build() / "bench"
    with from_nothing(folder):
        record = measure(folder)
        write_atomically(path, json.dumps(record, indent=1) + "\n")
    say_now(f"\n{summarise(record)}\nThe record is {path}")
