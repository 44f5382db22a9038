"""Holding records against their weights scored afresh, and against runs trained again."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from apn_lab.data.mnist import DataError
from apn_lab.runs.run import Run
from apn_lab.runs.store import Record, Store
from apn_lab.studies import catalogue
from apn_lab.sweep import launch
from apn_lab.sweep.dispatch import sweep
from apn_lab.sweep.tolerances import Scores, disagreements
from apn_lab.system import devices, processes, weights
from apn_lab.system.console import Say
from apn_lab.train.grammar_objective import CodeLength
from apn_lab.train.loop import Objective


def figures(record: Record) -> Scores:
    """Every score and every point of the curves."""
    points = {
        f"epoch {row['epoch']} {name}": value
        for row in record["curves"]
        for name, value in row.items()
    }
    return {
        name: it for name, it in points.items() if not name.endswith(("epoch", "seconds"))
    } | record["scores"]


def measure_again(run: Run, file: Path, in_full: bool) -> tuple[Scores, str]:
    """From `file`: the end of the validation curve and, `in_full`, every score. Then what data was missing, if any."""
    few = replace(run, data=replace(run.data, train=32))  # training images can be slow to make
    model, device, found = weights.load(file), devices.best_device(), Scores()
    try:
        study = catalogue.study_of(run if in_full else few)
        point = (CodeLength if run.is_grammar else Objective).validate(model, study.validation)
        found = {f"epoch {run.config.epochs} {name}": value for name, value in point.items()}
        return found | (study.score(model.to(device), device) if in_full else {}), ""
    except DataError as error:
        if not run.is_grammar:  # only a grammar's data is optional
            raise
        return found, str(error)


def audit(runs: Iterable[Run], store: Store, say: Say, seconds: float = float("inf")) -> None:
    """Raises `ValueError` if the weights that a run keeps disagree with its record.

    Where scoring took more than `seconds`, only the end of the validation curve is measured again.
    """
    took = {run: store.record(run)["seconds"]["scoring"] for run in runs if run.keep_as}
    for run in took:
        store.model(run)  # a damaged file is named before any long work starts
    faults, futures = [], {}
    with processes.workers(
        len(devices.worker_devices(launch.requested_workers())), launch.ENVIRONMENT
    ) as pool:
        for run in sorted(
            took, key=lambda run: -took[run] * (took[run] <= seconds)
        ):  # the longest first
            job = partial(measure_again, run, store.weights_file(run), took[run] <= seconds)
            futures[run] = pool.submit(launch.tuned, job)
        for run, future in futures.items():
            measured, lacks = future.result()
            found = disagreements(figures(store.record(run)), measured, run.data.validation)
            if measured:
                say(
                    f"{run.keep_as}: {'DISAGREES' if found else 'agrees'} with its record ({len(measured)} compared)"
                )
            if lacks:
                say(f"{run.keep_as}: NOT scored again: {lacks}")
            faults += [f"{store.weights_file(run).name} ({run.key}): {line}" for line in found]
    if faults:
        raise ValueError("\n  ".join(["weights disagree with their records:", *faults]))


def verify(run: Run, shipped: Store, fresh: Store, say: Say) -> None:
    """Train `run` into `fresh`. Raises `ValueError` if its record in `shipped` was edited or is not borne out."""
    shipped.check_seals([run])
    again = replace(run, keep_as=None)
    fresh.record_path(again).unlink(
        missing_ok=True
    )  # only an interrupted training is taken up again
    sweep([again], fresh, say=say)
    recorded, measured = figures(shipped.record(run)), figures(fresh.record(again))
    say(f"{'':28}{'record':>11}{'again':>11}")
    for name in filter(recorded.__contains__, fresh.record(again)["scores"]):
        say(f"{name:28}{recorded[name]:11.5g}{measured[name]:11.5g}")
    if faults := disagreements(recorded, measured, run.data.validation, retrained=True):
        raise ValueError("\n  ".join([f"{run.key} does not agree with its record:", *faults]))
    say(f"{run.key} agrees with its record in all {len(measured)} figures")
