"""What a run trains on and is scored by."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import NamedTuple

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


class Kind(NamedTuple):
    """What is known of a study without loading its images."""

    maker: str  # the function that makes the study from a run, as "module.function" inside apn_core.lab
    scores: tuple[str, ...]  # some that every record of a network holds
    pixel_scores: tuple[str, ...]  # and of the control with no network
    shipped: str = ""  # the name of a model that is scored in place of one that the run trains
    clothes: bool = False  # whether it needs Fashion-MNIST


PROBED = (("mse", "attention_mlp", "top_mlp"), ("pixels_mlp", "pca_mlp"))
DIGITS = (("faithful_mse", "root_classes", "top_mlp"), ("graph_classes", "top_mlp"))
SCENES = (("faithful_mse", "objects_ari"), ("kmeans_objects_ari",))
QUESTIONS = (("tuned_all_mlp", "clothes_mlp", "coded0_bits", "noisy1_mse"), ("frozen_all_mlp", "noisy1_mse"))

# By each name that `Run.study` can have.
STUDIES = {
    "digits": Kind("trees.studies.digits", *DIGITS),
    "digits-final": Kind("trees.studies.final", *DIGITS),
    "digits-thesis": Kind("trees.studies.final", *DIGITS, shipped="thesis"),
    "two-digits": Kind("trees.studies.two_digits", *SCENES),
    "two-shapes": Kind("trees.studies.two_shapes", *SCENES),
    "questions": Kind("questions.studies.questions", *QUESTIONS, clothes=True),
    "questions-tree": Kind("questions.studies.questions", *QUESTIONS, shipped="tree", clothes=True),
    "seams": Kind("questions.studies.seams", ("generated_seams", "mse"), ()),
    "clothes": Kind("questions.studies.clothes", *PROBED, clothes=True),
    "outlines": Kind("questions.studies.outlines", *PROBED),
}


def required_scores(run: Run) -> tuple[str, ...]:
    """A record of `run` that lacks one of these is damaged."""
    kind = STUDIES.get(run.study)
    if run.study and not kind:  # a study of a later release, or of somebody's own
        return ()
    return ((kind.scores, kind.pixel_scores) if kind else PROBED)[run.pixels]


def shipped_model(run: Run) -> str:
    """The name of the model that `run` scores without training it, else ""."""
    return STUDIES[run.study].shipped if run.study in STUDIES else ""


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
    module, _, function = STUDIES[run.study].maker.rpartition(".")
    return getattr(import_module(f"apn_core.lab.{module}"), function)(run)
