"""What a run trains on and is scored by."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from apn_core.base import Network, in_mode, seeded
from apn_core.config import original_config
from apn_lab.data import datasets, kanji, pieces, scenes
from apn_lab.data.digits import Digits, load_mnist
from apn_lab.measure import (
    compression,
    kanji_scoring,
    labels,
    looks,
    measures,
    plain_probe,
    recall,
    scoring,
    tree_scoring,
)
from apn_lab.measure.scoring import SAMPLE, Scores
from apn_lab.runs.run import Run

TRAINING_SEED, VALIDATION_SEED = 0, 2  # of the scenes. Settings were chosen on seed 1, with training digits
# Candidates for the original recipe's probe. Under the last, its training features come with the network's dropout on.
SLOW = {"constant_rate": plain_probe.RATE}
PROBES: dict[str, dict] = {"narrow": SLOW, "wide": SLOW | {"width": 128}, "fast": {}, "dropout": SLOW}


@dataclass(frozen=True)
class Study:
    pixels: Tensor  # to train on
    validation: Tensor  # for the curve
    score: Callable[[Network | None, torch.device], Scores]  # None stands for the controls that have no network


def probed(train: Digits, validation: Digits, seed: int, progress: Callable[[float], None] = lambda _: None) -> Study:
    """The thesis's measures. A run with no `study` gets them on MNIST. `progress` hears the share that is scored."""

    def score(model: Network | None, device: torch.device) -> Scores:
        if model is None:
            return scoring.score_pixels(train, validation, seed, device)
        return scoring.score(model, train, validation, progress)

    return Study(train.pixels, validation.pixels, score)


def original(run: Run) -> Study:
    """The thesis's measures with the original recipe's probe. Our own MLP's scores get the prefix `scaled_`."""
    (train, held), config = run.data.load(), run.config

    def score(model: Network | None, device: torch.device) -> Scores:
        if model is None:
            seen, unseen = (side.images().flatten(1).to(device) for side in (train, held))
            theirs = plain_probe.by_epoch(seen, train, unseen, held, original_config(dim=32, seed=config.seed))[-1]
            scores = scoring.score_pixels(train, held, config.seed, device)
            return scores | {"scaled_pixels_mlp": scores["pixels_mlp"], "pixels_mlp": theirs}
        scores = scoring.score(model, train, held, readings=False)
        for name in ("attention", "top"):
            seen, unseen = (scoring.raw_features(model, name, side.pixels) for side in (train, held))
            scores[f"scaled_{name}_mlp"] = scores[f"{name}_mlp"]
            scores[f"{name}_mlp"] = plain_probe.by_epoch(seen, train, unseen, held, config)[-1]
            del seen, unseen
        return scores | looks.drawing_measures(measures.node_images(model), train)

    return Study(train.pixels, held.pixels, score)


def candidate(run: Run) -> Study:
    """A candidate for the original recipe, under each of `PROBES`. The last tenth of the training split scores it."""
    (everything, validation), config = run.data.load(), run.config
    sizes = [len(everything) - len(everything) // 10, len(everything) // 10]
    train, held = map(Digits, everything.pixels.split(sizes), everything.labels.split(sizes))

    def score(model: Network | None, device: torch.device) -> Scores:
        assert model
        scores = scoring.label_free(model, train, held) | looks.drawing_measures(measures.node_images(model), train)
        for name in ("attention", "top"):
            seen, unseen = scoring.raw_features(model, name, everything.pixels).split(sizes)
            for way, changes in PROBES.items():
                if way == "dropout":
                    with seeded(config.seed, device), in_mode(model, training=True):
                        seen = scoring.raw_features(model, name, train.pixels)
                history = plain_probe.by_epoch(seen, train, unseen, held, config, **changes)
                scores |= {f"{way}{epoch}_{name}_mlp": value for epoch, value in enumerate(history, 1)}
        return scores

    return Study(everything.pixels, validation.pixels, score)


def clothes(run: Run) -> Study:
    return probed(*datasets.clothes(run.data), run.config.seed)


def outlines(run: Run) -> Study:
    return probed(*datasets.outlines(run.data), run.config.seed)


def digits(run: Run, test: bool = False) -> Study:
    """A parser of single digits, scored on the validation split."""
    (train, held), seed = run.data.load(), run.config.seed
    parts = {"": held} | ({"test_": load_mnist(test=True)} if test else {})
    return Study(train.pixels, held.pixels, lambda model, on: tree_scoring.on_digits(model, train, parts, seed, on))


def final(run: Run) -> Study:
    """The same, and on MNIST's test set too."""
    return digits(run, test=True)


def strokes(run: Run) -> Study:
    """`final` with the sizes of parts, and with the teacher of `Tree.matches` among the controls."""
    study, (train, held) = final(run), run.data.load()
    parts = {"": held, "test_": load_mnist(test=True)}

    def score(model: Network | None, device: torch.device) -> Scores:
        if model is None:
            return study.score(None, device) | tree_scoring.by_matching(train, parts, run.config.seed)
        sizes = {prefix: tree_scoring.part_sizes(model, digits) for prefix, digits in parts.items()}
        return study.score(model, device) | {p + name: value for p in sizes for name, value in sizes[p].items()}

    return Study(study.pixels, study.validation, score)


def of_scenes(train: scenes.Scenes, validation: scenes.Scenes) -> Study:
    mean = {"mean_image_mse": measures.mean_image_error(train.pixels, validation.pixels)}
    return Study(train.pixels, validation.pixels, lambda model, _: mean | tree_scoring.on_scenes(model, validation))


def two_digits(run: Run) -> Study:
    """Each side of the split has scenes of its own digits, as many as it has digits."""
    sides = zip(run.data.load(), (TRAINING_SEED, VALIDATION_SEED), strict=True)
    return of_scenes(*(scenes.two_digits(side.pixels, len(side), seed) for side, seed in sides))


def two_shapes(run: Run) -> Study:
    return of_scenes(*map(scenes.two_shapes, (run.data.train, run.data.validation), (TRAINING_SEED, VALIDATION_SEED)))


@torch.no_grad()
def seam_scores(model: Network, train: Digits, validation: Digits) -> Scores:
    """Open question 4. Real digits are the control: they have no seams."""
    real = validation.images(SAMPLE)
    images = {"real": real, "generated": measures.node_images(model), "redrawn": recall.through(model)(real)}
    return {f"{name}_seams": looks.seam_ratio(some, model.config) for name, some in images.items()} | {
        "mse": measures.reconstruction_error(model, validation.pixels),
        "mean_image_mse": measures.mean_image_error(train.pixels, validation.pixels),
    }


def seams(run: Run) -> Study:
    train, held = run.data.load()
    return Study(train.pixels, held.pixels, lambda model, _: seam_scores(model, train, held) if model else {})


def questions(run: Run) -> Study:
    """Open questions 1, 2, 4 and 5, of one model trained on digits."""
    (train, validation), other, seed = run.data.load(), datasets.clothes(run.data), run.config.seed
    wardrobe = torch.cat([side.pixels for side in other])

    def score(model: Network | None, device: torch.device) -> Scores:
        return {
            **labels.scores(model, (train, validation), seed, device),
            "clothes_mlp": labels.frozen(scoring.features_of(model, wardrobe, device), *other, None, seed),
            **compression.scores(model, train.pixels, validation.pixels),
            **(seam_scores(model, train, validation) if model else {}),
            **recall.scores(model, train.pixels, validation.pixels, seed),
        }

    return Study(train.pixels, validation.pixels, score)


def characters(run: Run, test: bool = False) -> Study:
    """Kanji. A network is handed the clean pictures of the training characters, and nothing else."""
    held = {"": kanji.load("validation", run.data.validation)}
    held |= {"test_": kanji.load("test", run.data.validation)} if test else {}
    train, validation = kanji.pictures(kanji.load("train", run.data.train)), kanji.pictures(held[""])

    def score(model: Network | None, device: torch.device) -> Scores:
        known = [] if model else pieces.drawings_of(train)
        scores = {"mean_image_mse": measures.mean_image_error(train, validation)}
        for prefix, some in held.items():
            found = kanji_scoring.of_model(model, some) if model else kanji_scoring.controls(some, known)
            scores |= {prefix + name: value for name, value in found.items()}
        return scores | ({"mse": measures.reconstruction_error(model, validation)} if model else {})

    return Study(train, validation, score)


class Kind(NamedTuple):
    """What is known of a study without loading its images."""

    maker: Callable[[Run], Study]
    scores: tuple[str, ...]  # some that every record of a network holds
    pixel_scores: tuple[str, ...]  # and of the control with no network
    shipped: str = ""  # the name of a model that is scored in place of one that the run trains
    clothes: bool = False  # whether it needs Fashion-MNIST


PROBED = (("mse", "attention_mlp", "top_mlp"), ("pixels_mlp", "pca_mlp"))
DIGITS = (("faithful_mse", "root_classes", "top_mlp"), ("graph_classes", "top_mlp"))
STROKES = (("root_classes", "single_tiles"), ("matched_classes",))
SCENES = (("faithful_mse", "objects_ari"), ("kmeans_objects_ari",))
KANJI = (("clean_components_ari", "mse"), ("characters", "clean_cut_components_ari", "clean_linkage_groups_f1"))
QUESTIONS = (("tuned_all_mlp", "clothes_mlp", "coded0_bits", "noisy1_mse"), ("frozen_all_mlp", "noisy1_mse"))

# By each name that `Run.study` can have.
STUDIES = {
    "": Kind(lambda run: probed(*run.data.load(), run.config.seed), *PROBED),
    "original": Kind(original, *PROBED),
    "search": Kind(candidate, ("mse", "drawn_digits", "narrow1_attention_mlp"), ()),
    "digits": Kind(digits, *DIGITS),
    "digits-final": Kind(final, *DIGITS),
    "digits-thesis": Kind(final, *DIGITS, shipped="thesis"),
    "strokes": Kind(strokes, *STROKES),
    "strokes-tree": Kind(strokes, *STROKES, shipped="tree"),
    "two-digits": Kind(two_digits, *SCENES),
    "two-shapes": Kind(two_shapes, *SCENES),
    "questions": Kind(questions, *QUESTIONS, clothes=True),
    "questions-tree": Kind(questions, *QUESTIONS, shipped="tree", clothes=True),
    "seams": Kind(seams, ("generated_seams", "mse"), ()),
    "clothes": Kind(clothes, *PROBED, clothes=True),
    "outlines": Kind(outlines, *PROBED),
    "kanji": Kind(characters, *KANJI),
    "kanji-final": Kind(lambda run: characters(run, test=True), *KANJI),
}


def required_scores(run: Run) -> tuple[str, ...]:
    """A record of `run` that lacks one of these is damaged. A study of a later release, or a user's, needs none."""
    kind = STUDIES.get(run.study)
    return (kind.scores, kind.pixel_scores)[run.pixels] if kind else ()


def shipped_model(run: Run) -> str:
    """The name of the model that `run` scores without training it, else ""."""
    return STUDIES[run.study].shipped if run.study in STUDIES else ""


def study_of(run: Run) -> Study:
    if run.study not in STUDIES:
        raise ValueError(f"study must be one of {tuple(STUDIES)}, not {run.study!r}")
    return STUDIES[run.study].maker(run)
