"""Scoring any APN as a parser: the shape of its tree, what comes down its edges, and what the tree finds."""

import copy
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from apn_core.model import APN
from apn_lab.data.digits import Digits, as_images, load_mnist
from apn_lab.extras.digit_trees import clusters, matching
from apn_lab.extras.digit_trees.network.layers import GROUND
from apn_lab.extras.digit_trees.scenes import Scenes, two_digits, two_shapes
from apn_lab.measure import grouping, measures, shape
from apn_lab.measure.scoring import (
    Scores,
    features_of,
    held_out_scores,
    matched_accuracy,
    principal_components,
)
from apn_lab.runs.run import Run, Study

TRAINING_SEED, VALIDATION_SEED = (
    0,
    2,
)  # of the scenes. Settings were chosen on seed 1, with training digits
STROKES = 7  # a scene has 6 to 8; k-means on ink looks for this many parts
MATCHES = 6  # of the rule that teaches "tree-strokes" its classes


def along_edges(model: APN, top: Tensor, parents: Sequence[Tensor]) -> Tensor:
    """The down pass with each child reading its parent alone."""
    if model.config.network == "tree":
        return model.draw(top, parents)
    levels = [
        F.one_hot(*level).to(top)[:, None]
        for level in zip(parents, model.config.layers, strict=True)
    ]
    cut = copy.deepcopy(model)
    cut.layers.routing = lambda scores: levels.pop().expand_as(
        scores
    )  # the down pass asks from the top down
    return cut.down(top)


def from_another_image(model: APN, top: Tensor) -> Tensor:
    """The top activations of the image before. A tree's are put in every root, or its edges would meet only zeros."""
    other = top.roll(1, dims=0)
    return (
        other.sum(dim=1, keepdim=True).expand_as(top) if model.config.network == "tree" else other
    )


@torch.no_grad()
def parse_scores(model: APN, pixels: Tensor) -> tuple[Scores, list[Tensor]]:
    """`shape.measure`, and each tile's ancestor at every level.

    Also the error from the top alone, along the edges ("faithful"), and along them from another image's top.
    """
    config, attention = model.config, []
    errors = dict.fromkeys(("mse", "faithful_mse", "faithful_swapped_mse"), 0.0)
    for chunk in pixels.split(256):
        images = as_images(chunk.to(model.embedding.device))
        parse = model.parse(images)
        attention.append([level.cpu() for level in parse.attention])
        drawn = [
            along_edges(model, top, parse.parents)
            for top in (parse.top, from_another_image(model, parse.top))
        ]
        for name, picture in zip(errors, [parse.reconstruction, *drawn], strict=True):
            errors[name] += (picture - images).square().sum().item() / pixels.numel()
    levels = [torch.cat(level) for level in zip(*attention, strict=True)]
    found = shape.measure(levels, shape.inked(as_images(pixels), config), config.grid)
    return found | errors, shape.ancestors([level.argmax(dim=1) for level in levels])


def part_sizes(owners: Tensor, labels: Tensor) -> Scores:
    """From each tile's part: how many parts a digit has, and how many are single tiles. Even faint tiles count."""
    sizes = shape.tiles_under(owners, owners != GROUND, int(owners.max()) + 1)
    parts = (sizes > 0).sum(dim=1).float()
    return {
        "parts": parts.mean().item(),
        "single_tiles": (sizes == 1).sum().item() / parts.sum().item(),
        "plain_ones": (parts[labels == 1] <= 2).float().mean().item(),
    }


def digit_scores(model: APN, digits: Digits, strokes: bool = False) -> Scores:
    """`parse_scores`, and the accuracy of the root with most inked tiles, when each root is matched with one digit."""
    found, lineage = parse_scores(model, digits.pixels)
    roots = shape.tiles_under(
        lineage[-1], shape.inked(digits.images(), model.config), model.config.layers[-1]
    )
    found["root_classes"] = matched_accuracy(roots.argmax(dim=1).numpy(), digits.labels.numpy())
    return found | (part_sizes(lineage[0], digits.labels) if strokes else {})


def class_controls(
    points: Tensor, train: Digits, held: dict[str, Digits], seed: int, strokes: bool
) -> Scores:
    """Clusters with no network: the same graph cut on `points`, and with `strokes` the rule that teaches the roots.

    A held-out digit joins the cluster that most of its training neighbours are in.
    """
    count, (seen, *unseen) = (
        len(train.labels.unique()),
        points.split([len(train), *map(len, held.values())]),
    )
    classes = clusters.cut_graph(clusters.neighbours_of(seen), count, seed)
    votes = {"graph": [classes[clusters.nearest(some, seen)] for some in unseen]}
    if strokes:
        classes = matching.classes(train.pixels, count, MATCHES, seed)
        votes["matched"] = [
            classes[matching.best_matches(it.pixels, MATCHES, train.pixels)] for it in held.values()
        ]
    return {
        f"{prefix}{rule}_classes": matched_accuracy(
            cast.mode(dim=1).values.numpy(), digits.labels.numpy()
        )
        for rule, each in votes.items()
        for (prefix, digits), cast in zip(held.items(), each, strict=True)
    }


@torch.no_grad()
def on_digits(
    model: APN | None,
    train: Digits,
    held: dict[str, Digits],
    seed: int,
    device: torch.device,
    strokes: bool = False,
) -> Scores:
    """Every single-digit measure of each `held` set, whose key prefixes its scores. With no model, those of pixels."""
    features = features_of(
        model, torch.cat([digits.pixels for digits in (train, *held.values())]), device
    )
    scores = {
        f"{name}mean_image_mse": measures.mean_image_error(train.pixels, it.pixels)
        for name, it in held.items()
    }
    scores |= held_out_scores(
        features, train, {f"{prefix}top": digits for prefix, digits in held.items()}, seed
    )
    if model is None:
        return scores | class_controls(
            principal_components(features, len(train)), train, held, seed, strokes
        )
    for prefix, digits in held.items():
        scores |= {
            prefix + name: value for name, value in digit_scores(model, digits, strokes).items()
        }
    return scores


def ari_scores(prefix: str, objects: Tensor, parts: Tensor | None, scenes: Scenes) -> Scores:
    scores = {}
    for level, groups, truth in (
        ("objects", objects, scenes.objects),
        ("parts", parts, scenes.parts),
    ):
        if groups is not None and truth is not None:
            each = grouping.foreground_ari(groups, truth)
            scores[f"{prefix}{level}_ari"] = each.mean().item()
            scores[f"{prefix}{level}_touching_ari"] = each[scenes.touching].mean().item()
    return scores


def on_scenes(model: APN | None, scenes: Scenes) -> Scores:
    """ARI of the top and the lowest layer against objects and strokes. With no model, that of the three controls."""
    if model is not None:
        found, lineage = parse_scores(model, scenes.pixels)
        objects, parts = (grouping.on_pixels(lineage[level], model.config) for level in (-1, 0))
        return found | ari_scores("", objects, parts, scenes)
    pixels, blots = scenes.pixels, grouping.connected_components(scenes.pixels)
    strokes = None if scenes.parts is None else grouping.kmeans_on_ink(pixels, STROKES)
    return {
        "touching": scenes.touching.float().mean().item(),
        **ari_scores(
            "split_", grouping.fixed_split(pixels), grouping.fixed_split(pixels, 3, 3), scenes
        ),
        **ari_scores("kmeans_", grouping.kmeans_on_ink(pixels), strokes, scenes),
        **ari_scores("components_", blots, blots, scenes),
    }


def of_digits(run: Run, test: bool = True, strokes: bool = False, shipped: str = "") -> Study:
    """A parser of single digits, on the validation split and perhaps on MNIST's `test` set."""
    (train, validation), seed = run.data.load(), run.config.seed
    held = {"": validation} | ({"test_": load_mnist(test=True)} if test else {})

    def score(model: APN | None, device: torch.device) -> Scores:
        return on_digits(model, train, held, seed, device, strokes)

    return Study(train.pixels, validation.pixels, score, shipped)


def of_scenes(run: Run, digits: bool) -> Study:
    """Scenes of two shapes or two `digits`. Each side of the split has its own digits, and as many scenes."""
    train, held = (
        two_digits(side.pixels, len(side), seed) if digits else two_shapes(len(side), seed)
        for side, seed in zip(run.data.load(), (TRAINING_SEED, VALIDATION_SEED), strict=True)
    )
    mean = {"mean_image_mse": measures.mean_image_error(train.pixels, held.pixels)}
    return Study(train.pixels, held.pixels, lambda model, _: mean | on_scenes(model, held))


STUDIES: dict[str, Callable[[Run], Study]] = {
    "digits": partial(of_digits, test=False),
    "digits-final": of_digits,
    "digits-thesis": partial(of_digits, shipped="tuned"),
    "strokes": partial(of_digits, strokes=True),
    "strokes-tree": partial(of_digits, strokes=True, shipped="tree"),
    "two-digits": partial(of_scenes, digits=True),
    "two-shapes": partial(of_scenes, digits=False),
}
