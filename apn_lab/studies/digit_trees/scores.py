"""Scoring any APN as a parser: the shape of its tree, what comes down its edges, and what the tree finds."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from apn_core.model import APN
from apn_core.tree.layers import GROUND
from apn_lab.data.digits import Digits, as_images, load_mnist
from apn_lab.data.scenes import Scenes, two_digits, two_shapes
from apn_lab.measure import grouping, measures, shape
from apn_lab.measure.scoring import Scores, features_of, held_out_scores, matched_accuracy, principal_components
from apn_lab.runs.run import Run, Study
from apn_lab.studies.digit_trees import clusters, matching

TRAINING_SEED, VALIDATION_SEED = 0, 2  # of the scenes. Settings were chosen on seed 1, with training digits
STROKES = 7  # a scene has 6 to 8; k-means on ink looks for this many parts
Parts = dict[str, Digits]  # held-out images, by the prefix of their scores


def along_edges(model: APN, top: Tensor, parents: Sequence[Tensor]) -> Tensor:
    """The down pass with each child reading its parent alone."""
    if model.config.tree:
        return model.draw(top, parents)
    levels = [
        F.one_hot(edges, nodes).to(top)[:, None] for edges, nodes in zip(parents, model.config.layers, strict=True)
    ]
    cut = copy.deepcopy(model)
    cut.layers.routing = lambda scores: levels.pop().expand_as(scores)  # the down pass asks from the top down
    return cut.down(top)


def from_another_image(model: APN, top: Tensor) -> Tensor:
    """The top activations of the image before. A tree's are put in every root, or its edges would meet only zeros."""
    other = top.roll(1, dims=0)
    return other.sum(dim=1, keepdim=True).expand_as(top) if model.config.tree else other


@torch.no_grad()
def parse_scores(model: APN, pixels: Tensor) -> tuple[Scores, list[Tensor]]:
    """The six measures that need no labels, and each tile's ancestor at every level."""
    config, attention = model.config, []
    errors = dict.fromkeys(("mse", "faithful_mse", "faithful_swapped_mse"), 0.0)
    for chunk in pixels.split(256):
        images = as_images(chunk.to(model.embedding.device))
        parse = model.parse(images)
        attention.append([level.cpu() for level in parse.attention])
        drawn = [along_edges(model, top, parse.parents) for top in (parse.top, from_another_image(model, parse.top))]
        for name, picture in zip(errors, [parse.reconstruction, *drawn], strict=True):
            errors[name] += (picture - images).square().sum().item() / pixels.numel()
    levels = [torch.cat(level) for level in zip(*attention, strict=True)]
    found = shape.measure(levels, shape.inked(as_images(pixels), config), config.grid)
    return found | errors, shape.ancestors([level.argmax(dim=1) for level in levels])


@torch.no_grad()
def on_digits(model: APN | None, train: Digits, parts: Parts, seed: int, device: torch.device) -> Scores:
    """Every single-digit measure. With no model, those that raw pixels have."""
    features = features_of(model, torch.cat([digits.pixels for digits in (train, *parts.values())]), device)
    scores = {f"{name}mean_image_mse": measures.mean_image_error(train.pixels, it.pixels) for name, it in parts.items()}
    scores |= held_out_scores(features, train, {f"{prefix}top": digits for prefix, digits in parts.items()}, seed)
    if model is None:
        return scores | by_graph(features, train, parts, seed)
    for prefix, digits in parts.items():
        found, lineage = parse_scores(model, digits.pixels)
        ink = shape.inked(digits.images(), model.config)
        roots = shape.tiles_under(lineage[-1], ink, model.config.layers[-1]).argmax(dim=1)
        found["root_classes"] = matched_accuracy(roots.numpy(), digits.labels.numpy())
        scores |= {prefix + name: value for name, value in found.items()}
    return scores


@torch.no_grad()
def part_sizes(model: APN, digits: Digits) -> Scores:
    """How many parts a digit has and how many are single tiles. Every tile off the ground counts, however faint."""
    owners = torch.cat(
        [model.up(images)[1][0].argmax(dim=1) for images in measures.batches(model, digits.pixels)]
    ).cpu()
    sizes = shape.tiles_under(owners, owners != GROUND, model.config.layers[0])
    parts = (sizes > 0).sum(dim=1).float()
    return {
        "parts": parts.mean().item(),
        "single_tiles": (sizes == 1).sum().item() / parts.sum().item(),
        "plain_ones": (parts[digits.labels == 1] <= 2).float().mean().item(),
    }


def by_vote(classes: Tensor, neighbours: Tensor, digits: Digits) -> float:
    """The accuracy when each held-out digit joins the cluster that most of its training `neighbours` are in."""
    return matched_accuracy(classes[neighbours].mode(dim=1).values.numpy(), digits.labels.numpy())


def by_graph(features: Tensor, train: Digits, parts: Parts, seed: int) -> Scores:
    """The control for roots: the same cut of the neighbour graph, on principal components."""
    seen, *unseen = principal_components(features, len(train)).split([len(train), *map(len, parts.values())])
    classes = clusters.cut_graph(clusters.neighbours_of(seen), len(train.labels.unique()), seed)
    nearest = dict(zip(parts, (clusters.nearest(points, seen) for points in unseen), strict=True))
    return {f"{prefix}graph_classes": by_vote(classes, nearest[prefix], digits) for prefix, digits in parts.items()}


def by_matching(train: Digits, parts: Parts, seed: int, matches: int = 6) -> Scores:
    """The control for roots taught by `matches`: their teacher itself."""
    classes = matching.classes(train.pixels, len(train.labels.unique()), matches, seed)
    best = {prefix: matching.best_matches(digits.pixels, matches, train.pixels) for prefix, digits in parts.items()}
    return {f"{prefix}matched_classes": by_vote(classes, best[prefix], digits) for prefix, digits in parts.items()}


def ari_scores(prefix: str, objects: Tensor, parts: Tensor | None, scenes: Scenes) -> Scores:
    scores = {}
    for level, groups, truth in (("objects", objects, scenes.objects), ("parts", parts, scenes.parts)):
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
        **ari_scores("split_", grouping.fixed_split(pixels), grouping.fixed_split(pixels, 3, 3), scenes),
        **ari_scores("kmeans_", grouping.kmeans_on_ink(pixels), strokes, scenes),
        **ari_scores("components_", blots, blots, scenes),
    }


def of_digits(run: Run, test: bool = False, strokes: bool = False) -> Study:
    """A parser of single digits, on the validation split and perhaps on MNIST's `test` set.

    `strokes` adds the sizes of parts, and the teacher of `Tree.matches` as a control.
    """
    (train, held), seed = run.data.load(), run.config.seed
    parts = {"": held} | ({"test_": load_mnist(test=True)} if test else {})

    def score(model: APN | None, device: torch.device) -> Scores:
        scores = on_digits(model, train, parts, seed, device)
        if strokes and model:
            for prefix, digits in parts.items():
                scores |= {prefix + name: value for name, value in part_sizes(model, digits).items()}
        elif strokes:
            scores |= by_matching(train, parts, seed)
        return scores

    return Study(train.pixels, held.pixels, score)


def of_scenes(run: Run, digits: bool) -> Study:
    """Scenes of two shapes or two `digits`. Each side of the split has its own digits, and as many scenes."""
    train, held = (
        two_digits(side.pixels, len(side), seed) if digits else two_shapes(len(side), seed)
        for side, seed in zip(run.data.load(), (TRAINING_SEED, VALIDATION_SEED), strict=True)
    )
    mean = {"mean_image_mse": measures.mean_image_error(train.pixels, held.pixels)}
    return Study(train.pixels, held.pixels, lambda model, _: mean | on_scenes(model, held))


STUDIES: dict[str, Callable[[Run], Study]] = {
    "digits": of_digits,
    "digits-final": lambda run: of_digits(run, test=True),
    "digits-thesis": lambda run: replace(of_digits(run, test=True), shipped="tuned"),
    "strokes": lambda run: of_digits(run, test=True, strokes=True),
    "strokes-tree": lambda run: replace(of_digits(run, test=True, strokes=True), shipped="tree"),
    "two-digits": lambda run: of_scenes(run, digits=True),
    "two-shapes": lambda run: of_scenes(run, digits=False),
}
