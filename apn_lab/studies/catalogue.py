"""Which objective trains a config, which study scores a run, and which runs exist.

This file alone names every study, so that training, `fit` and a sweep need name none.
"""

import os
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from apn_core.config import Config
from apn_core.grammar.config import GrammarConfig
from apn_core.grammar.model import Grammar
from apn_core.model import APN
from apn_core.values import function
from apn_lab.data.digits import Digits
from apn_lab.data.pixel_file import PixelFile, Pixels
from apn_lab.runs.profiles import Profile
from apn_lab.runs.run import Run, Study
from apn_lab.studies.digit_trees import runs as tree_runs
from apn_lab.studies.digit_trees import scores as tree_scores
from apn_lab.studies.digit_trees.objectives import Contrast, Matching, Separation
from apn_lab.studies.kanji import pen, pictures
from apn_lab.studies.questions import runs as question_runs
from apn_lab.studies.questions import scores as question_scores
from apn_lab.studies.sentences import scores as sentence_scores
from apn_lab.studies.thesis import scores as thesis_scores
from apn_lab.studies.thesis.objective import Reconstruction
from apn_lab.studies.thesis.runs import Plan
from apn_lab.system import weights
from apn_lab.system.devices import best_device
from apn_lab.system.files import as_path
from apn_lab.train.grammar_objective import CodeLength, Inputs, inputs_of, prepare
from apn_lab.train.training import BaseObjective, Curves, ExtraLoss, Objective, enough_memory, minimise

# By `Config.objective`, and by `Run.study`.
OBJECTIVES: dict[str, type[Objective]] = {
    "reconstruction": Reconstruction,
    "contrast": Contrast,
    "matching": Matching,
    "separation": Separation,
}
STUDIES = thesis_scores.STUDIES | tree_scores.STUDIES | pictures.STUDIES | question_scores.STUDIES
STUDIES |= pen.STUDIES | sentence_scores.STUDIES
# By the name that is shipped. Each has all its `runs()`, the `finals()` among which one is chosen, and `check_data()`.
GRAMMARS: dict[str, ModuleType] = {"pen": pen, "english": sentence_scores}


def study_of(run: Run) -> Study:
    """Load the images that `run` trains on and is scored by."""
    if run.study not in STUDIES:
        raise ValueError(f"study must be one of {tuple(STUDIES)}, not {run.study!r}")
    return STUDIES[run.study](run)


def runs(profile: Profile) -> list[Run]:
    """The runs that the thesis's tables require, and all others of any study that have a record."""
    plan = Plan.of(profile)
    others = plan.named(tree_runs.runs() + question_runs.runs() + pictures.runs())
    for name, study in GRAMMARS.items():
        others += profile.store.best(study.finals(), name) + study.runs()
    return list(dict.fromkeys([*plan.current(), *filter(profile.store.holder, others)]))


def objective_of(config: Config) -> type[Objective]:
    if config.objective not in OBJECTIVES:
        raise ValueError('a tree of pieces cannot be trained any more: "kanji" is now a grammar of pen strokes')
    return OBJECTIVES[config.objective]


def pixels_of(name: str, given: Any, config: Config) -> Any:
    pixels, shape = given.pixels if isinstance(given, Digits) else given, (config.channels, *config.image_size)
    is_bytes = isinstance(pixels, Tensor | PixelFile) and pixels.dtype == torch.uint8
    if not is_bytes or pixels.shape[1:] != shape or not len(pixels):
        raise ValueError(f"{name} must be a uint8 tensor of one or more images of shape {shape}, or a split of Data")
    return pixels


def TreeObjective(model: APN, pixels: Pixels | Digits) -> Objective:
    """All of a tree's losses on uint8 `pixels`, as a module. Call it once a step with the numbers of a batch."""
    if not isinstance(model, APN) or not model.config.tree:
        raise ValueError("this needs a model with a tree, such as apn.APN(apn.tree_config())")
    return objective_of(model.config)(model, pixels_of("pixels", pixels, model.config))


@enough_memory()
def train(
    config: Config | APN | GrammarConfig | Grammar,
    pixels: Pixels | Digits | Inputs,
    validation: Pixels | Digits | Inputs,
    device: torch.device | str | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Callable[[float], None] = lambda epochs: None,
    *,
    extra_loss: ExtraLoss | None = None,
) -> tuple[Any, Curves]:
    """Train a new model of a config, or a given model in place. Returns the model and one row an epoch.

    `pixels` are uint8 (images, channels, height, width), or for a grammar a list of lists of words or of strokes.
    `validation` is alike, and only draws a curve.
    `extra_loss(parse, images)` is added to the config's losses. With a `checkpoint` path, the state is saved there
    after each epoch and taken up again by the next call. `progress` hears how many epochs are done.
    """
    if not isinstance(config, Config | APN | GrammarConfig | Grammar):
        raise ValueError(f"train takes a Config or a model, such as MyAPN(config), not {config!r:.200}")
    if extra_loss is not None:
        function("extra_loss", extra_loss)
    function("progress", progress)
    try:
        device = torch.empty(0, device=device or best_device()).device
    except (AssertionError, RuntimeError, TypeError) as error:
        raise ValueError(f"device must be one that this machine has, not {device!r:.40}: {error}") from None
    model = config if isinstance(config, APN | Grammar) else weights.new(config)
    path = None if checkpoint in (None, "") else as_path("checkpoint", checkpoint)
    if isinstance(model, Grammar):
        if extra_loss is not None:
            raise ValueError("a grammar takes no extra_loss: subclass Grammar, and change its `up`")
        seen, held = inputs_of("the inputs", pixels, model.config), inputs_of("validation", validation, model.config)
        prepare(model, seen)
        objective: Callable[[], BaseObjective] = partial(CodeLength, model, seen)
    else:
        seen, held = pixels_of("pixels", pixels, model.config), pixels_of("validation", validation, model.config)
        objective = partial(objective_of(model.config), model, seen, extra_loss)
    model.to(device)
    curves = minimise(objective(), held, path, progress) if model.config.epochs else []
    return model.eval(), curves
