"""Checking records: against their checksums, and against their weights scored afresh."""

import math
from collections.abc import Callable, Iterable
from contextlib import closing

from apn_lab.measure import plain_probe
from apn_lab.measure.scoring import Scores
from apn_lab.runs.run import Run
from apn_lab.runs.store import Store, seal
from apn_lab.sweep.executors import local_executor
from apn_lab.sweep.jobs import Job

ACCURACIES = ("_mlp", "_linear", "_classes")
COUNTS = ("drawn_digits", "drawn_kinds")


def tolerance(name: str, value: float, images: int) -> float:
    """How far a score may move on other hardware. docs/records.md gives the reasons."""
    if name in plain_probe.NAMES:
        return plain_probe.TOLERANCE
    if name.endswith(ACCURACIES):
        return max(3 * math.sqrt(abs(value * (100 - value)) / images), 0.1)
    if name.endswith("_kmeans"):
        return 5.0
    if name in COUNTS:
        return 1.0
    return 0.005 * abs(value) if name.endswith("mse") else 0.005


def check_seals(runs: Iterable[Run], store: Store) -> None:
    """Raises `ValueError` if a record has changed since it was written. One without a checksum passes."""
    records = map(store.record, runs)
    if edited := [record["key"] for record in records if record.get("sha256") not in (None, seal(record))]:
        raise ValueError(f"these records were edited after they were written: {', '.join(edited)}")


def disagreements(
    recorded: Scores, measured: Scores, images: int, tolerance: Callable[[str, float, int], float] = tolerance
) -> list[str]:
    """One line for each measured score that its record lacks or contradicts. The plain probe's are optional."""

    def allowed(name: str, value: float) -> float:  # the original recipe's probe is a plain one, with ours beside it
        return plain_probe.TOLERANCE if f"scaled_{name}" in measured else tolerance(name, value, images)

    return [
        f"{name} is {value:.5g}, but its record says {recorded.get(name, math.nan):.5g}"
        for name, value in measured.items()
        if (name in recorded or name not in plain_probe.NAMES)
        and not abs(value - recorded.get(name, math.nan)) <= allowed(name, value)
    ]


def audit(runs: Iterable[Run], store: Store, say: Callable[[str], None]) -> None:
    """Score the weights of each run that keeps them. Raises `ValueError` if any disagree with their record."""
    kept = sorted((run for run in runs if run.keep_as), key=lambda run: -run.cost)
    if not kept:
        return
    for run in kept:
        store.model(run)  # a damaged file is named before any long work starts
    say(f"Scoring the weights of {', '.join(str(run.keep_as) for run in kept)} afresh")
    faults = []
    with closing(local_executor()) as executor:
        files = [store.weights_file(run) for run in kept]
        jobs = [Job(run.to_dict(), weights=str(file)) for run, file in zip(kept, files, strict=True)]
        futures = [executor.submit(job, lambda message: None) for job in jobs]
        for run, file, future in zip(kept, files, futures, strict=True):
            fresh, _ = future.result()
            found = disagreements(store.record(run)["scores"], fresh["scores"], run.data.validation)
            say(f"{run.keep_as}: {'DISAGREES' if found else 'agrees'} with its record")
            faults += [f"{file.name} ({run.key}): {line}" for line in found]
    if faults:
        raise ValueError("\n  ".join(["weights disagree with their records:", *faults]))
