"""What the Makefile's commands on records do.

Those that run notebooks import papermill late, since training needs none of it.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from apn_lab.cli.compare import figure_fault, keeping_what_agrees, table_fault
from apn_lab.data.digits import Data
from apn_lab.data.mnist import DataError
from apn_lab.runs import profiles
from apn_lab.runs.run import Run
from apn_lab.runs.store import Store
from apn_lab.studies import catalogue
from apn_lab.studies.questions.images import clothes
from apn_lab.studies.thesis import readings, search
from apn_lab.studies.thesis.runs import Plan
from apn_lab.sweep import audit as checks
from apn_lab.sweep.dispatch import Summary, sweep
from apn_lab.sweep.tolerances import Scores
from apn_lab.system import paths
from apn_lab.system.console import say_now
from apn_lab.system.files import write_atomically

SHORT_SCORING = 60  # seconds, by a model's record. `reproduce` leaves longer scoring to `audit`

# The commands that train a part of the thesis's study. `names.STUDIES` has those of the others.
THESIS_COMMANDS = {
    "original": "the recipe fitted to the thesis: its rows and experiments (many hours)",
    "readings": "the search among readings of the thesis, for a better original recipe (hours)",
    "grid": "three seeds of every row of the tables, under the tuned recipe (many hours)",
    "experiments": "the experiments beside the grid, under the tuned recipe (many hours)",
}


@contextmanager
def from_nothing(folder: Path, files: Iterable[Path] = ()) -> Iterator[None]:
    """Delete `files` first, unless an interrupted command left its work in `folder` to resume."""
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


def run_notebooks(plan: Plan, summary: Summary) -> None:
    from apn_lab.cli import notebooks

    with (
        keeping_what_agrees(plan.tables, table_fault),
        keeping_what_agrees(plan.figures, figure_fault),
    ):
        notebooks.execute_all(plan)
    say_now(str(summary))


def complete(full: Plan) -> Summary:
    """Train what is missing, and stop at a record that was edited."""
    runs = catalogue.runs(full)
    summary = sweep(runs, full.store)
    full.store.check_seals(runs)
    return summary


def reproduce() -> None:
    """Train what is missing, check the shipped weights, and run every notebook."""
    full = profile()
    summary = complete(full)
    reused = [run for run in catalogue.runs(full) if run.key in summary.reused]
    measured = checks.audit(reused, full.store, say_now, SHORT_SCORING)
    run_notebooks(full, summary)
    say_now(what_was_measured(measured, summary))


def what_was_measured(measured: dict[Run, Scores], summary: Summary) -> str:
    """Which figures `reproduce` measured, which it only read, and how to check those too."""
    figures = sum(len(scores) for scores in measured.values())
    models = sum(bool(scores) for scores in measured.values())
    lines = [f"Measured again from the weights: {figures} figures of {models} shipped models."]
    for run, scores in measured.items():
        if run.study == "original" and "attention_mlp" in scores:
            accuracy = scores["attention_mlp"]
            lines.append(f'  In Table 6.1, "{run.keep_as}" scores {accuracy:.1f} on this machine.')
    lines += [
        f"Read from the records of {len(summary.reused)} runs: all other scores in the tables.",
        "To check those: `make audit` scores the shipped weights in full, `make verify` trains one",
        "run again, and `make retrain STUDY=tables` those of Tables 6.1 and 6.2.",
    ]
    return "\n".join(lines)


def audit() -> None:
    """Score all shipped weights afresh, in full, and compare them with their records."""
    full = profile()
    runs = catalogue.runs(full)
    full.store.check_seals(runs)
    checks.audit(runs, full.store, say_now)


def unless_unreadable(runs: list[Run], needy: list[Run], read: Callable[[], object]) -> list[Run]:
    """`runs`, but without those that are `needy` of some data if `read` cannot find it."""
    if not needy:
        return runs
    try:
        read()
    except DataError as error:
        say_now(f"{len(needy)} runs keep their records and are not trained again: {error}")
        return [run for run in runs if run not in needy]
    return runs


def trainable(runs: list[Run]) -> list[Run]:
    """`runs`, without those whose data is optional and cannot be read."""
    need_clothes = catalogue.planner("questions").NEED_CLOTHES
    needy = [run for run in runs if run.study in need_clothes]
    runs = unless_unreadable(runs, needy, lambda: clothes(Data()))
    for study in catalogue.grammars().values():
        needy = [run for run in study.runs() if run in runs]
        runs = unless_unreadable(runs, needy, study.check_data)
    return runs


def ship(name: str, store: Store) -> None:
    """Keep under `name` the seed of that grammar with the least held-out code length."""
    for run in store.best(catalogue.grammars()[name].finals(), name):
        store.keep(run)
        sweep([run], store)
        say_now(f'"{name}" is seed {run.config.seed}, which has the least held-out code length')


def retrain(study: str = "", seeds: str = "", dims: str = "") -> None:
    """Train runs again from nothing: those of the thesis's two tables, or every one."""
    if study == "tables":
        from apn_lab.cli.retrain_tables import retrain_tables  # only now, as it loads pandas

        retrain_tables(profile().original, seeds, dims)
    elif study:
        raise ValueError(f"STUDY must be tables, or left out for every run, not {study!r}")
    elif seeds or dims:
        raise ValueError("SEEDS and DIMS choose a part of the tables, so they need STUDY=tables")
    else:
        retrain_all()


def retrain_all() -> None:
    """Train every run again, replace the records once all are done, and run every notebook."""
    full = profile()
    folder = paths.build() / "retrain"
    staged = Store(folder / "results", folder / "scratch")
    runs = trainable(catalogue.runs(full))
    with from_nothing(folder, staged.files(runs)):
        summary = sweep(runs, staged)
        for run in runs:
            file = staged.weights_path(run)
            content = file.read_bytes() if file.exists() else b""
            full.store.save(run, staged.record(run), content)
        for name in catalogue.grammars():
            ship(name, full.store)
        run_notebooks(full, summary)


def quick() -> None:
    """Train small models from nothing and run every notebook on them, all inside build/."""
    small = profile("quick")
    runs = small.lessons()
    with from_nothing(paths.build() / small.name, small.store.files(runs)):
        run_notebooks(small, sweep(runs, small.store))


def runs_of(study: str, plan: Plan) -> list[Run]:
    """The runs that a command of `THESIS_COMMANDS` or `names.STUDIES` trains."""
    if study == "original":
        return plan.original.grid() + plan.original.experiments()
    if study == "readings":
        return readings.runs() + search.runs()
    if study == "grid":
        return plan.grid()
    if study == "experiments":
        return plan.experiments()
    return plan.named(catalogue.planner(study).runs())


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


def recorded_runs(full: Plan) -> dict[str, Run]:
    """Every recorded run by its key, by its shipped name, and by its row of Table 6.1."""
    recorded = [run for run in catalogue.runs(full) if full.store.holder(run)]
    by_name = {run.key: run for run in recorded}
    by_name |= {run.keep_as: run for run in recorded if run.keep_as}
    for plan in full.recipes():
        for run in plan.grid():
            if run in recorded:
                row, _, _ = run.key.rpartition("-")  # the key without its digest
                by_name[row] = run
    return by_name


def verify() -> None:
    """Train one run again (that in APN_RUN, else a cheap one), and compare it with its record."""
    full = profile()
    runs = recorded_runs(full)
    name = os.environ.get("APN_RUN") or full.required()[0].key
    if name not in runs:
        shipped = ", ".join(name for name, run in runs.items() if name == run.keep_as)
        raise ValueError(
            f"no recorded run is called {name!r}. "
            f"RUN takes a key, a row (d32-28x10-none-s0) or {shipped}"
        )
    folder = paths.build() / "verify"
    checks.verify(runs[name], full.store, Store(folder, folder), say_now)


def report() -> None:
    """Build the book. The notebooks are run again only if something has changed."""
    from apn_lab.cli import notebooks
    from apn_lab.cli.report import write_report

    full = profile()
    summary = complete(full)
    if not notebooks.are_fresh(full):
        run_notebooks(full, summary)
    first_page = write_report(full, notebooks.folder_of(full), paths.build() / "report")
    say_now(f"The report is {first_page}")


def bench() -> None:
    """Measure the tuned sweep against the plain baseline, on an otherwise idle CPU."""
    if subprocess.call([sys.executable, "-m", "benchmarks"], cwd=paths.ROOT):
        raise OSError("the benchmark did not finish; it needs a checkout")
