"""What a run trains on and is scored by."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

import torch
from torch import Tensor

from apn_core.lab import scoring
from apn_core.lab.data import Digits
from apn_core.lab.runs import Run
from apn_core.lab.scoring import Scores
from apn_core.model import APN


@dataclass(frozen=True)
class Study:
    pixels: Tensor  # to train on
    validation: Tensor  # for the curve
    score: Callable[[APN | None, torch.device], Scores]  # None stands for the controls that have no network
    shipped: str = ""  # the name of a model that is scored in place of one that the run trains


# For each name that `Run.study` can have, the module and the function that make the study from the run.
STUDIES = {
    "digits": ("trees.studies", "digits"),
    "digits-final": ("trees.studies", "final"),
    "digits-thesis": ("trees.studies", "thesis"),
    "two-digits": ("trees.studies", "two_digits"),
    "two-shapes": ("trees.studies", "two_shapes"),
    "questions": ("questions.studies", "questions"),
    "questions-tree": ("questions.studies", "shipped_tree"),
    "seams": ("questions.studies", "seams"),
    "clothes": ("questions.studies", "clothes"),
    "outlines": ("questions.studies", "outlines"),
}


def probed(train: Digits, validation: Digits, seed: int, progress: Callable[[float], None] = lambda _: None) -> Study:
    """The thesis's measures. A run with no `study` gets them on MNIST. `progress` hears the share that is scored."""

    def score(model: APN | None, device: torch.device) -> Scores:
        if model is None:
            return scoring.score_pixels(train, validation, seed, device)
        return scoring.score(model, train, validation, progress)

    return Study(train.pixels, validation.pixels, score)


def study_of(run: Run) -> Study:
    if run.study not in STUDIES:
        raise ValueError(f"study must be one of {tuple(STUDIES)}, not {run.study!r}")
    module, function = STUDIES[run.study]
    return getattr(import_module(f"apn_core.lab.{module}"), function)(run)
