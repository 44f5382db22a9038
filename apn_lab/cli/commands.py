"""What the Makefile's commands do."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.pool import ThreadPool
from pathlib import Path

from filelock import FileLock

from apn_core.files import write_atomically
from apn_lab.data.datasets import clothes
from apn_lab.data.digits import Data
from apn_lab.data.mnist import DataError
from apn_lab.plans import kanji as kanji_plan
from apn_lab.plans import profiles, search
from apn_lab.plans import trees as plan
from apn_lab.plans.profiles import Profile
from apn_lab.runs.run import Run
from apn_lab.runs.store import Store
from apn_lab.runs.studies import STUDIES
from apn_lab.speed.fast import ONE_THREAD
from apn_lab.sweep import verify as verification
from apn_lab.sweep.audit import audit, check_seals
from apn_lab.sweep.dispatch import Summary, sweep
from apn_lab.sweep.executors import requested_workers
from apn_lab.sweep.progress import duration
from apn_lab.system import paths
from apn_lab.system.console import say_now
from apn_lab.system.devices import worker_devices

MOST_NOTEBOOKS = 4  # at once: each can take 2 GB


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


def profile(name: str) -> Profile:
    """A command, unlike a notebook that somebody opens, writes to results/ and figures/."""
    return profiles.profile(name, publish=True)


def run_notebooks(chosen: Profile, summary: Summary) -> None:
    """Every notebook, one a core."""
    from apn_lab.paper import notebooks  # training needs no papermill

    folder, found = paths.build() / chosen.name / "notebooks", sorted(paths.NOTEBOOKS.glob("[0-9]*.ipynb"))

    def run(notebook: Path) -> str:
        started = time.monotonic()
        notebooks.execute(notebook, folder / notebook.name, {"PROFILE": chosen.name}, ONE_THREAD | {"APN_PUBLISH": "1"})
        return f"  {notebook.name}: done in {duration(time.monotonic() - started)}"

    say_now(f"Running {len(found)} notebooks")
    with ThreadPool(min(len(worker_devices(requested_workers())), MOST_NOTEBOOKS)) as pool:
        for line in pool.imap_unordered(run, found):
            say_now(line)
    say_now(f"Tables: {chosen.tables}\nFigures: {chosen.figures}\nExecuted notebooks: {folder}\n{summary}")


def notebooks_are_fresh(chosen: Profile, folder: Path) -> bool:
    """Whether every notebook has been run into `folder` since any notebook, code, record or weights last changed."""
    notebooks = list(paths.NOTEBOOKS.glob("[0-9]*.ipynb"))
    places = (paths.RESULTS, chosen.store.kept)
    sources = [*notebooks, *paths.ROOT.glob("apn_*/**/*.py"), *(f for p in places for f in p.glob("[rw]*/*"))]
    latest = max(path.stat().st_mtime for path in sources)
    return all(path.exists() and path.stat().st_mtime > latest for path in (folder / it.name for it in notebooks))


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
    others = [run for run in runs if not STUDIES[run.study].clothes]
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
        run_notebooks(small, sweep(small.lessons(), small.store))


def train_missing(runs: list[Run]) -> None:
    say_now(f"{sweep(runs, profile('full').store)}. `make reproduce` puts them in the tables.")


def original() -> None:
    """Train the original recipe: its candidates, its rows and the runs behind its claims. This takes many hours."""
    recipe = profile("full").original
    for runs in (search.runs(), recipe.grid(), recipe.experiments()):
        train_missing(runs)


def grid() -> None:
    """Train three seeds of every row of the tables under the tuned recipe. This takes many hours on a CPU."""
    train_missing(profile("full").grid())


def experiments() -> None:
    """Train the readings and the other experiments beside the grid. This takes many hours on a CPU."""
    train_missing(profile("full").experiments())


def trees() -> None:
    """Train the parse trees, their ablations and their controls. This takes about two hours on two cores."""
    train_missing(plan.runs())


def kanji() -> None:
    """Train the parser of kanji, its ablations and its controls. This takes hours on two cores."""
    train_missing(kanji_plan.runs())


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
    """Write the replication article and the notebooks as HTML. They are run again only if something has changed."""
    from apn_lab.paper.report import write_report

    full = profile("full")
    runs = full.current()
    summary = sweep(runs, full.store)
    check_seals(runs, full.store)
    if not notebooks_are_fresh(full, executed := paths.build() / full.name / "notebooks"):
        run_notebooks(full, summary)
    page = write_report(full, executed, paths.build() / "report")
    say_now(f"The report is {page}")


def bench() -> None:
    """Measure the tuned sweep against the plain baseline, on an otherwise idle CPU."""
    if subprocess.call([sys.executable, "-m", "benchmarks"], cwd=paths.ROOT):
        raise OSError("the benchmark did not finish; it needs a checkout, and the same command resumes it")
