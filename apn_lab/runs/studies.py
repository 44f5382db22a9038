"""Moved. This stays until its last user has switched."""

from typing import Any

from apn_lab.measure.scoring import scorer
from apn_lab.runs.run import Run, Study

STUDIES: dict = {}


def required_scores(run: Run) -> tuple[str, ...]:
    return ()


def shipped_model(run: Run) -> str:
    return {"digits-thesis": "tuned", "strokes-tree": "tree", "questions-tree": "tree"}.get(run.study, "")


def probed(train: Any, held: Any, seed: int, progress: Any) -> Study:
    return Study(train.pixels, held.pixels, scorer(train, held, seed))


def study_of(run: Run) -> Study:
    from apn_lab.studies import catalogue

    return catalogue.study_of(run)
