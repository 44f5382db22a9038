"""Which runs exist, and which study scores each. `apn_lab.names` lists the studies."""

from collections.abc import Callable, Iterator
from types import ModuleType

from apn_lab import names
from apn_lab.runs.profiles import Profile
from apn_lab.runs.run import Run, Study
from apn_lab.studies.thesis import scores as thesis_scores
from apn_lab.studies.thesis.runs import Plan


def scoring_tables() -> Iterator[dict[str, Callable[[Run], Study]]]:
    """Each study's `STUDIES`, the thesis's first. A study is imported only when it is reached."""
    yield thesis_scores.STUDIES
    yield names.find(names.OWN_IMAGES).STUDIES
    for entry in names.STUDIES.values():
        yield names.find(entry.scores).STUDIES


def study_of(run: Run) -> Study:
    """Load the inputs that `run` trains on and is scored by."""
    known: list[str] = []
    for table in scoring_tables():
        if run.study in table:
            return table[run.study](run)
        known.extend(table)
    raise ValueError(f"study must be one of {tuple(known)}, not {run.study!r}")


def planner(command: str) -> ModuleType:
    """The module that lists the runs which this command trains."""
    return names.find(names.STUDIES[command].runs)


def grammars() -> dict[str, ModuleType]:
    """The studies that ship the best of their `finals()`, by the shipped grammar's name."""
    planners = {command: planner(command) for command in names.STUDIES}
    return {name: module for name, module in planners.items() if hasattr(module, "finals")}


def runs(profile: Profile) -> list[Run]:
    """The runs that the thesis's tables require, and all others that have a record."""
    plan = Plan.of(profile)
    others = []
    # Of two equal runs the first is kept, so those that carry a shipped name come first.
    for name, module in grammars().items():
        others += profile.store.best(module.finals(), name)
    for command in names.STUDIES:
        others += plan.named(planner(command).runs())
    recorded = [run for run in others if profile.store.holder(run)]
    return list(dict.fromkeys(plan.current() + recorded))
