"""Scoring any APN as a parser: its tree's shape, what comes down its edges, and what it finds."""

import copy
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from apn_core.model import APN
from apn_lab.data.digits import Digits, as_images, load_mnist
from apn_lab.extras.digit_trees import clusters, matching
from apn_lab.extras.digit_trees.network.tokens import GROUND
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

# The seeds of the scenes. Settings were chosen on seed 1, with training digits.
TRAINING_SEED = 0
VALIDATION_SEED = 2

STROKES = 7  # a scene has 6 to 8; k-means on ink looks for this many parts
MATCHES = 6  # of the rule that teaches "tree-strokes" its classes

HeldOut = dict[str, Digits]  # sets of digits, each under the prefix of its scores


def along_edges(model: APN, top: Tensor, parents: Sequence[Tensor]) -> Tensor:
    """The down pass with each child reading its parent alone."""
    if model.config.network == "tree":
        return model.draw(top, parents)
    # The thesis's network has no edges, so a routing puts them in place of its attention.
    levels = []
    for edges, nodes in zip(parents, model.config.layers, strict=True):
        levels.append(F.one_hot(edges, nodes).to(top)[:, None])  # (batch, 1, children, parents)
    routed_model = copy.deepcopy(model)
    routed_model.layers.routing = lambda scores: levels.pop().expand_as(scores)  # the top first
    return routed_model.down(top)


def from_another_image(model: APN, top: Tensor) -> Tensor:
    """For each image, the top activations of the one before it."""
    other = top.roll(1, dims=0)
    if model.config.network == "tree":
        # They go in every root. Otherwise this image's edges would lead to roots that are zero.
        return other.sum(dim=1, keepdim=True).expand_as(top)
    return other


@torch.no_grad()
def parse_scores(model: APN, pixels: Tensor) -> tuple[Scores, list[Tensor]]:
    """The scores of `shape.measure` and three errors, and each tile's ancestor at every level.

    The errors are those from the top alone, along the edges ("faithful"), and along the edges
    from another image's top.
    """
    errors = {"mse": 0.0, "faithful_mse": 0.0, "faithful_swapped_mse": 0.0}
    chunk_attention = []
    for chunk in pixels.split(256):
        images = as_images(chunk.to(model.embedding.device))
        parse = model.parse(images)
        chunk_attention.append([level.cpu() for level in parse.attention])
        other_top = from_another_image(model, parse.top)
        drawings = {
            "mse": parse.reconstruction,
            "faithful_mse": along_edges(model, parse.top, parse.parents),
            "faithful_swapped_mse": along_edges(model, other_top, parse.parents),
        }
        for name, drawing in drawings.items():
            errors[name] += (drawing - images).square().sum().item() / pixels.numel()

    attention = [torch.cat(level) for level in zip(*chunk_attention, strict=True)]
    inked = shape.inked(as_images(pixels), model.config)
    scores = shape.measure(attention, inked, model.config.grid)
    parents = [level.argmax(dim=1) for level in attention]
    return scores | errors, shape.ancestors(parents)


def part_sizes(owners: Tensor, labels: Tensor) -> Scores:
    """How many parts a digit has, how many are single tiles, and how many 1s have two at most.

    `owners` has the part of each tile. Even faint tiles count.
    """
    sizes = shape.tiles_under(owners, owners != GROUND, int(owners.max()) + 1)  # (images, parts)
    parts = (sizes > 0).sum(dim=1).float()
    return {
        "parts": parts.mean().item(),
        "single_tiles": (sizes == 1).sum().item() / parts.sum().item(),
        "plain_ones": (parts[labels == 1] <= 2).float().mean().item(),
    }


def digit_scores(model: APN, digits: Digits, strokes: bool = False) -> Scores:
    """`parse_scores`, how well the roots stand for classes, and with `strokes` the `part_sizes`.

    An image's root is the one with the most inked tiles. Each root is matched with one digit.
    """
    scores, lineage = parse_scores(model, digits.pixels)
    inked = shape.inked(digits.images(), model.config)
    root_sizes = shape.tiles_under(lineage[-1], inked, model.config.layers[-1])
    roots = root_sizes.argmax(dim=1)
    scores["root_classes"] = matched_accuracy(roots.numpy(), digits.labels.numpy())
    if strokes:
        scores |= part_sizes(lineage[0], digits.labels)
    return scores


def vote_accuracy(votes: Tensor, digits: Digits) -> float:
    """The accuracy when each digit joins the cluster with the most of its (digits, votes)."""
    return matched_accuracy(votes.mode(dim=1).values.numpy(), digits.labels.numpy())


def graph_control(points: Tensor, train: Digits, held: HeldOut, seed: int) -> Scores:
    """The tree's graph cut with no network, on `points`: one for each digit, training set first."""
    sizes = [len(digits) for digits in (train, *held.values())]
    train_points, *held_points = points.split(sizes)
    count = len(train.labels.unique())
    classes = clusters.cut_graph(clusters.neighbours_of(train_points), count, seed)
    scores = {}
    for (prefix, digits), new_points in zip(held.items(), held_points, strict=True):
        neighbours = clusters.nearest(new_points, train_points)
        scores[f"{prefix}graph_classes"] = vote_accuracy(classes[neighbours], digits)
    return scores


def matching_control(train: Digits, held: HeldOut, seed: int) -> Scores:
    """The rule that teaches "tree-strokes" its classes, by itself."""
    count = len(train.labels.unique())
    classes = matching.classes(train.pixels, count, MATCHES, seed)
    scores = {}
    for prefix, digits in held.items():
        neighbours = matching.best_matches(digits.pixels, MATCHES, among=train.pixels)
        scores[f"{prefix}matched_classes"] = vote_accuracy(classes[neighbours], digits)
    return scores


@torch.no_grad()
def on_digits(
    model: APN | None,
    train: Digits,
    held: HeldOut,
    seed: int,
    device: torch.device,
    strokes: bool = False,
) -> Scores:
    """Every measure of single digits, on each `held` set. With no model, those of the controls."""
    all_pixels = torch.cat([digits.pixels for digits in (train, *held.values())])
    features = features_of(model, all_pixels, device)
    scores = {}
    for prefix, digits in held.items():
        scores[f"{prefix}mean_image_mse"] = measures.mean_image_error(train.pixels, digits.pixels)
    probed_sets = {f"{prefix}top": digits for prefix, digits in held.items()}
    scores |= held_out_scores(features, train, probed_sets, seed)

    if model is None:
        scores |= graph_control(principal_components(features, len(train)), train, held, seed)
        if strokes:
            scores |= matching_control(train, held, seed)
        return scores
    for prefix, digits in held.items():
        for name, value in digit_scores(model, digits, strokes).items():
            scores[prefix + name] = value
    return scores


def ari_scores(prefix: str, objects: Tensor, parts: Tensor | None, scenes: Scenes) -> Scores:
    """The adjusted Rand index (ARI) of groupings of pixels: in all scenes, and where two touch."""
    indices = {"objects": grouping.foreground_ari(objects, scenes.objects)}
    if parts is not None and scenes.parts is not None:
        indices["parts"] = grouping.foreground_ari(parts, scenes.parts)
    scores = {}
    for level, by_scene in indices.items():
        scores[f"{prefix}{level}_ari"] = by_scene.mean().item()
        scores[f"{prefix}{level}_touching_ari"] = by_scene[scenes.touching].mean().item()
    return scores


def scene_controls(scenes: Scenes) -> Scores:
    """The ARI of three rules that learn nothing, and the share of scenes whose objects touch."""
    pixels = scenes.pixels
    scores = {"touching": scenes.touching.float().mean().item()}

    halves = grouping.fixed_split(pixels)
    ninths = grouping.fixed_split(pixels, 3, 3)
    scores |= ari_scores("split_", halves, ninths, scenes)

    objects = grouping.kmeans_on_ink(pixels)
    strokes = None if scenes.parts is None else grouping.kmeans_on_ink(pixels, STROKES)
    scores |= ari_scores("kmeans_", objects, strokes, scenes)

    blots = grouping.connected_components(pixels)
    scores |= ari_scores("components_", blots, blots, scenes)
    return scores


def on_scenes(model: APN | None, scenes: Scenes) -> Scores:
    """How well roots find objects, and parts find strokes. With no model, the controls' scores."""
    if model is None:
        return scene_controls(scenes)
    scores, lineage = parse_scores(model, scenes.pixels)
    objects = grouping.on_pixels(lineage[-1], model.config)
    parts = grouping.on_pixels(lineage[0], model.config)
    return scores | ari_scores("", objects, parts, scenes)


def digit_study(run: Run, test: bool = True, strokes: bool = False, shipped: str = "") -> Study:
    """A parser of single digits, on the validation split and perhaps on MNIST's `test` set."""
    train, validation = run.data.load()
    held = {"": validation}
    if test:
        held["test_"] = load_mnist(test=True)

    def score(model: APN | None, device: torch.device) -> Scores:
        return on_digits(model, train, held, run.config.seed, device, strokes)

    return Study(train.pixels, validation.pixels, score, shipped)


def scene_study(train: Scenes, validation: Scenes) -> Study:
    """A parser of scenes."""
    mean_image_mse = measures.mean_image_error(train.pixels, validation.pixels)

    def score(model: APN | None, device: torch.device) -> Scores:
        return {"mean_image_mse": mean_image_mse} | on_scenes(model, validation)

    return Study(train.pixels, validation.pixels, score)


def two_digit_study(run: Run) -> Study:
    """Each side of the split makes its scenes from its own digits, and as many as it has digits."""
    train, validation = run.data.load()
    train_scenes = two_digits(train.pixels, len(train), TRAINING_SEED)
    validation_scenes = two_digits(validation.pixels, len(validation), VALIDATION_SEED)
    return scene_study(train_scenes, validation_scenes)


def two_shape_study(run: Run) -> Study:
    """As many scenes of shapes as the split has digits."""
    train, validation = run.data.load()
    train_scenes = two_shapes(len(train), TRAINING_SEED)
    validation_scenes = two_shapes(len(validation), VALIDATION_SEED)
    return scene_study(train_scenes, validation_scenes)


STUDIES: dict[str, Callable[[Run], Study]] = {
    "digits": lambda run: digit_study(run, test=False),
    "digits-final": digit_study,
    "digits-thesis": lambda run: digit_study(run, shipped="tuned"),
    "strokes": lambda run: digit_study(run, strokes=True),
    "strokes-tree": lambda run: digit_study(run, strokes=True, shipped="tree"),
    "two-digits": two_digit_study,
    "two-shapes": two_shape_study,
}
