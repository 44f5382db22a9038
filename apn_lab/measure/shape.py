"""Whether attention has the shape of a parse tree. It needs no labels, and only inked tiles count.

A *part* is a node of the lowest layer, with the tiles that it is the strongest parent of.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from apn_core.config import Config
from apn_core.patches import patchify
from apn_lab.measure.grouping import blots

INKED = 0.05  # the mean brightness above which a tile counts
FLOOR = 1
CEILING = -1

# Each measure's target. A measure that is taken at each level must meet it at each.
TARGETS = {
    # The share of a child's attention that goes to its parent. Uniform attention fails.
    "crisp": (0.9, FLOOR),
    # Images with 3 parts of 2 tiles or more, and fewer nodes at each level up. A stick fails.
    "branches": (0.9, FLOOR),
    # Parts whose tiles touch. A random network fails, as does a codebook of tiles.
    "coherent": (0.85, FLOOR),
    # How often two images with ink at one tile give it different ancestors. A fixed grid fails.
    "depends": (0.5, FLOOR),
    # The share of a layer that is above the inked tiles of one image.
    "in_use": (0.5, CEILING),
    # The share of a layer that is in use in at least 1% of the images.
    "ever_used": (0.5, FLOOR),
}


def inked(images: Tensor, config: Config) -> Tensor:
    """Which tiles hold ink, as (batch, tiles)."""
    return patchify(images, config).mean(dim=2) > INKED


def ancestors(parents: Sequence[Tensor]) -> list[Tensor]:
    """For each level, the (batch, tiles) node that each tile descends from."""
    lineage = [parents[0]]
    for level_parents in parents[1:]:
        lineage.append(level_parents.gather(1, lineage[-1]))
    return lineage


def tiles_under(nodes: Tensor, ink: Tensor, size: int) -> Tensor:
    """How many inked tiles descend from each node of a layer, as (batch, size)."""
    return nodes.new_zeros(len(nodes), size).scatter_add(1, nodes, ink.long())


def coherence(nodes: Tensor, ink: Tensor, counts: Tensor, grid: tuple[int, int]) -> float:
    """The share of parts whose tiles touch, corners included.

    Parts of one tile cannot fail, so they are left out.
    """
    images, parts = (counts >= 2).nonzero().T
    if len(parts) == 0:
        return 0.0
    masks = (nodes[images] == parts[:, None]) & ink[images]  # (parts, tiles)
    in_one_piece = [blots(mask).max() == 1 for mask in masks.view(-1, *grid).numpy()]
    return float(np.mean(in_one_piece))


def dependence(nodes: Tensor, ink: Tensor, size: int) -> float:
    """Over all pairs of images with ink at the same tile, how often its ancestor differs."""
    images_by_node = tiles_under(nodes.T, ink.T, size)  # (tiles, nodes)
    images_with_ink = images_by_node.sum(dim=1)  # (tiles,)
    pairs = int((images_with_ink * (images_with_ink - 1)).sum())
    if pairs == 0:
        return 0.0
    agreeing_pairs = int((images_by_node * (images_by_node - 1)).sum())
    return 1 - agreeing_pairs / pairs


def measure(attention: Sequence[Tensor], ink: Tensor, grid: tuple[int, int]) -> dict[str, float]:
    """Take the measures of `TARGETS`.

    `attention` has a (batch, parents, children) tensor for each level, and `ink` is (batch, tiles).
    """
    if not ink.any():
        raise ValueError("no tile holds ink, so there is no tree to measure")
    attention = [weights.detach().cpu() for weights in attention]
    ink = ink.cpu()
    lineage = ancestors([weights.argmax(dim=1) for weights in attention])

    counts = []  # for each level, (batch, nodes) inked tiles under each node
    for nodes, weights in zip(lineage, attention, strict=True):
        counts.append(tiles_under(nodes, ink, weights.shape[1]))
    active = [ink] + [count > 0 for count in counts]  # the tiles, then each layer

    widths = torch.stack([layer.sum(dim=1) for layer in active])  # (layers, batch)
    narrows = (widths.diff(dim=0) < 0).all(dim=0)
    has_three_parts = (counts[0] >= 2).sum(dim=1) >= 3
    measures = {
        "branches": (has_three_parts & narrows).float().mean().item(),
        "coherent": coherence(lineage[0], ink, counts[0], grid),
    }
    for level, (weights, nodes) in enumerate(zip(attention, lineage, strict=True), start=1):
        parents_share = weights.amax(dim=1) / weights.sum(dim=1).clamp(min=1e-30)
        in_use = active[level].float()  # (batch, nodes)
        ever_used = in_use.mean(dim=0) >= 0.01
        measures[f"level{level}_crisp"] = parents_share[active[level - 1]].mean().item()
        measures[f"level{level}_depends"] = dependence(nodes, ink, weights.shape[1])
        measures[f"level{level}_in_use"] = in_use.mean().item()
        measures[f"level{level}_ever_used"] = ever_used.float().mean().item()
    return measures


def target(name: str) -> tuple[float, int]:
    """The entry of `TARGETS` for a measure at any level."""
    return next(entry for kind, entry in TARGETS.items() if name.endswith(kind))


def misses(measures: dict[str, float]) -> list[str]:
    """The names of those measures that miss their target. NaN misses."""
    names = []
    for name, value in measures.items():
        if not name.endswith(tuple(TARGETS)):
            continue
        limit, kind = target(name)
        is_met = value >= limit if kind == FLOOR else value <= limit
        if not is_met:
            names.append(name)
    return names
