"""What the Makefile's commands do. Those that run notebooks import papermill late, since training needs none."""

import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from apn_lab.data.digits import Data
from apn_lab.data.mnist import DataError
from apn_lab.runs import profiles
from apn_lab.runs.run import Run
from apn_lab.runs.store import Store
from apn_lab.studies import catalogue
from apn_lab.studies.questions import runs as question_runs
from apn_lab.studies.questions.images import clothes
from apn_lab.studies.thesis import readings
from apn_lab.studies.thesis.runs import Plan
from apn_lab.sweep import audit as checks
from apn_lab.sweep.dispatch import Summary, sweep
from apn_lab.system import paths
from apn_lab.system.console import say_now
from apn_lab.system.files import write_atomically

SHORT_SCORING = 60  # seconds, by a model's record. `reproduce` leaves longer scoring to `audit`

# The commands that train a part of the thesis's study. `names.STUDIES` has those of the others.
THESIS_COMMANDS = {
    "original": "the recipes fitted to the thesis: their search, rows and experiments (many hours)",
    "grid": "three seeds of every row of the tables, under the tuned recipe (many hours)",
    "experiments": "the readings and the other experiments beside the grid (many hours)",
}


@contextmanager
def from_nothing(folder: Path, files: Iterable[Path] = ()) -> Iterator[None]:
    """Delete `files` and nothing else, unless an interrupted command left its work in `folder`: that is resumed."""
    marker = folder / ".apn-unfinished"
    if not marker.exists():
        for file in files:
            file.unlink(missing_ok=True)
        write_atomically(marker, "")
    yield
    marker.unlink(missing_ok=True)


def profile(name: str = "full") -> Plan:
    """A command, unlike a notebook that somebody opens, writes to results/ and figures/."""
    return Plan.of(profiles.profile(name, publish=True))


def run_notebooks(chosen: Plan, summary: Summary) -> None:
    from apn_lab.cli import notebooks

    notebooks.execute_all(chosen)
    say_now(str(summary))


def complete(full: Plan) -> Summary:
    """Train what is missing, and stop at a record that was edited."""
    summary = sweep(runs := catalogue.runs(full), full.store)
    full.store.check_seals(runs)
    return summary


def reproduce() -> None:
    """Train what is missing, check the shipped weights against their records, and run every notebook."""
    summary = complete(full := profile())
    checks.audit(
        (run for run in catalogue.runs(full) if run.key in summary.reused),
        full.store,
        say_now,
        SHORT_SCORING,
    )
    run_notebooks(full, summary)


def audit() -> None:
    """Score all shipped weights afresh, in full, and compare them with their records."""
    full = profile()
    full.store.check_seals(runs := catalogue.runs(full))
    checks.audit(runs, full.store, say_now)


def trainable(runs: list[Run]) -> list[Run]:
    """`runs`, without those whose data is optional and cannot be read."""
    needs = [
        (partial(clothes, Data()), [run for run in runs if run.study in question_runs.NEED_CLOTHES])
    ]
    needs += [
        (it.check_data, [run for run in it.runs() if run in runs])
        for it in catalogue.grammars().values()
    ]
    for check, some in needs:
        try:
            if some:
                check()
        except DataError as error:
            say_now(f"{len(some)} runs keep their records and are not trained again: {error}")
            runs = [run for run in runs if run not in some]
    return runs


def ship(name: str, store: Store) -> None:
    """Keep under `name` the seed of that grammar with the least held-out code length."""
    for run in store.best(catalogue.grammars()[name].finals(), name):
        store.keep(run)
        sweep([run], store)
        say_now(f'"{name}" is seed {run.config.seed}, which has the least held-out code length')


def retrain() -> None:
    """Train every run again, replace the shipped records once all are done, and run every notebook."""
    full, folder = profile(), paths.build() / "retrain"
    runs, staged = trainable(catalogue.runs(full)), Store(folder / "results", folder / "scratch")
    with from_nothing(folder, staged.files(runs)):
        summary = sweep(runs, staged)
        for run in runs:
            content = (
                staged.weights_path(run).read_bytes() if staged.weights_path(run).exists() else b""
            )
            full.store.save(run, staged.record(run), content)
        for name in catalogue.grammars():
            ship(name, full.store)
        run_notebooks(full, summary)


def quick() -> None:
    """Train small models from nothing and run every notebook on them, all inside build/."""
    small = profile("quick")
    with from_nothing(paths.build() / small.name, small.store.files(small.lessons())):
        run_notebooks(small, sweep(small.lessons(), small.store))


def runs_of(command: str, plan: Plan) -> list[Run]:
    """The runs that a command of `THESIS_COMMANDS` or `names.STUDIES` trains."""
    if command == "original":
        original = plan.original.grid() + plan.original.experiments()
        return readings.runs() + original + plan.second.grid()
    if command == "grid":
        return plan.grid()
    if command == "experiments":
        return plan.experiments()
    return plan.named(catalogue.planner(command).runs())


def train_study(study: str) -> None:
    """Train those runs of one study that have no record. A grammar's best seed is then shipped."""
    full = profile()
    grammar = catalogue.grammars().get(study)
    if grammar:
        grammar.check_data()
    summary = sweep(runs_of(study, full), full.store)
    say_now(f"{summary}. `make reproduce` puts them in the tables.")
    if grammar:
        ship(study, full.store)


def verify() -> None:
    """Train one run again from nothing (the one in APN_RUN, else a cheap one), and compare it with its record."""
    full, folder = profile(), paths.build() / "verify"
    recorded = [run for run in catalogue.runs(full) if full.store.holder(run)]
    names = {run.key: run for run in recorded} | {
        run.keep_as: run for run in recorded if run.keep_as
    }
    names |= {
        run.key.rpartition("-")[0]: run
        for plan in full.recipes()
        for run in plan.grid()
        if run in recorded
    }
    if (name := os.environ.get("APN_RUN") or full.required()[0].key) not in names:
        shipped = ", ".join(run.keep_as for run in recorded if run.keep_as)
        raise ValueError(
            f"no recorded run is called {name!r}. RUN takes a key, a row (d32-28x10-none-s0) or {shipped}"
        )
    checks.verify(names[name], full.store, Store(folder, folder), say_now)


def report() -> None:
    """Write the replication article and the notebooks as HTML. They are run again only if something has changed."""
    from apn_lab.cli import notebooks
    from apn_lab.cli.report import write_report

    summary = complete(full := profile())
    if not notebooks.are_fresh(full):
        run_notebooks(full, summary)
    say_now(
        f"The report is {write_report(full, notebooks.folder_of(full), paths.build() / 'report')}"
    )


def bench() -> None:
    """Measure the tuned sweep against the plain baseline, on an otherwise idle CPU."""
    if subprocess.call([sys.executable, "-m", "benchmarks"], cwd=paths.ROOT):
        raise OSError("the benchmark did not finish; it needs a checkout")
