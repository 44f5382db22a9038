"""Training one run again from nothing, and holding the result against its record."""

from collections.abc import Callable
from dataclasses import replace

from apn_lab.measure import plain_probe
from apn_lab.measure.scoring import Scores
from apn_lab.plans.profiles import Profile
from apn_lab.runs.run import Run
from apn_lab.runs.store import Record, Store
from apn_lab.sweep import audit
from apn_lab.sweep.dispatch import sweep

LOSSES = ("mse", " reconstruction", " sparsity", " symmetry", " pieces")  # a space keeps out level1_asymmetry


def choose(profile: Profile, name: str | None) -> Run:
    """The recorded run that `name` stands for: a shipped model, a key, or a key of the grid without its digest.

    With no name it is the first row of Table 6.1, which is the cheapest.
    """
    recorded = [run for run in profile.current() if profile.store.holder(run)]
    names = {run.key: run for run in recorded} | {run.keep_as: run for run in recorded if run.keep_as}
    names |= {run.key.rpartition("-")[0]: run for run in profile.grid() + profile.original.grid() if run in recorded}
    name = name or profile.required()[0].key
    if name not in names:
        shipped = ", ".join(run.keep_as for run in recorded if run.keep_as)
        raise ValueError(
            f"no recorded run is called {name!r}. RUN takes a shipped model ({shipped}), "
            "the name of a file in results/runs without .json, or a row such as d32-28x10-none-s0"
        )
    return names[name]


def figures(record: Record) -> Scores:
    """Every score and every point of the curves."""
    points = {
        f"epoch {row['epoch']} {name}": value
        for row in record["curves"]
        for name, value in row.items()
        if name not in ("epoch", "seconds")
    }
    return points | record["scores"]


def tolerance(name: str, value: float, images: int) -> float:
    """How far a figure may move when training is repeated on other hardware. docs/records.md gives the reasons."""
    if name in plain_probe.NAMES:
        return plain_probe.TOLERANCE
    if name.endswith("_classes"):  # a group of odd digits can fall on either side of the cut
        return 2.0
    if name.endswith(audit.ACCURACIES):
        return 1.5 * audit.tolerance(name, value, images)
    if name.endswith("_kmeans"):
        return 15.0
    if name in audit.COUNTS:
        return 1 + value / 4
    if name.endswith("_features"):
        return 0.0
    if name.endswith(LOSSES):
        return 0.1 * abs(value) + 5e-4
    return 0.5 if name.endswith("_same_winners") else 0.15


def verify(run: Run, shipped: Store, fresh: Store, say: Callable[[str], None]) -> None:
    """Train `run` into `fresh`. Raises `ValueError` if its record in `shipped` was edited or is not borne out."""
    audit.check_seals([run], shipped)
    recorded = figures(shipped.record(run))
    again = replace(run, keep_as=None)
    sweep([again], fresh, say=say)
    measured, images = figures(fresh.record(again)), run.data.validation
    say(f"{'':28}{'record':>11}{'again':>11}{'tolerance':>11}")
    for name, value in measured.items():
        if name in recorded and not name.startswith("epoch"):
            allowed = plain_probe.TOLERANCE if f"scaled_{name}" in measured else tolerance(name, value, images)
            say(f"{name:28}{recorded[name]:11.5g}{value:11.5g}{allowed:11.2g}")
    if faults := audit.disagreements(recorded, measured, images, tolerance):
        raise ValueError("\n  ".join([f"{run.key} does not agree with its record:", *faults]))
    say(f"{run.key} agrees with its record in all {len(measured)} figures")
