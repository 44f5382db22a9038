"""Whether attention has the shape of a parse tree. It needs no labels, and only inked tiles count."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from apn_core.config import Config
from apn_core.patches import patchify
from apn_lab.measure.grouping import blots

INKED = 0.05  # the mean brightness above which a tile counts

# For each measure, its target and whether that is a floor (1) or a ceiling (-1). Those by level must hold at each.
TARGETS = {
    "crisp": (
        0.9,
        1,
    ),  # the share of a child's attention that goes to its parent. Uniform attention fails
    "branches": (
        0.9,
        1,
    ),  # images with 3 parts of 2 tiles or more, and fewer nodes at each level up. A stick fails
    "coherent": (
        0.85,
        1,
    ),  # parts whose tiles touch. A random network fails, as does a codebook of tiles
    "depends": (
        0.5,
        1,
    ),  # how often two images with ink at one tile give it different ancestors. A fixed grid fails
    "in_use": (0.5, -1),  # the share of a layer that is above the inked tiles of one image
    "ever_used": (0.5, 1),  # the share of a layer that is in use in at least 1% of the images
}


def inked(images: Tensor, config: Config) -> Tensor:
    """(batch, tiles): which tiles hold ink."""
    return patchify(images, config).mean(dim=2) > INKED


def ancestors(parents: Sequence[Tensor]) -> list[Tensor]:
    """For each level, the (batch, tiles) node that each tile descends from."""
    found = [parents[0]]
    for above in parents[1:]:
        found.append(above.gather(1, found[-1]))
    return found


def tiles_under(nodes: Tensor, ink: Tensor, size: int) -> Tensor:
    """(batch, size): how many inked tiles descend from each node of a layer."""
    return nodes.new_zeros(len(nodes), size).scatter_add(1, nodes, ink.long())


def coherence(nodes: Tensor, ink: Tensor, counts: Tensor, grid: tuple[int, int]) -> float:
    """The share of parts whose tiles touch, corners included. Parts of one tile cannot fail, so they are left out."""
    images, parts = (counts >= 2).nonzero().T
    masks = ((nodes[images] == parts[:, None]) & ink[images]).view(-1, *grid).numpy()
    return float(np.mean([blots(mask).max() == 1 for mask in masks])) if len(masks) else 0.0


def dependence(nodes: Tensor, ink: Tensor, size: int) -> float:
    """Over all pairs of images that have ink at the same tile, how often that tile's ancestor differs."""
    by_node = tiles_under(nodes.T, ink.T, size)  # (tiles, nodes): in how many images
    totals = by_node.sum(dim=1)
    pairs = int((totals * (totals - 1)).sum())
    return 1 - int((by_node * (by_node - 1)).sum()) / pairs if pairs else 0.0


def measure(attention: Sequence[Tensor], ink: Tensor, grid: tuple[int, int]) -> dict[str, float]:
    """Those of `TARGETS`, from one (batch, parents, children) tensor a level and (batch, tiles) `ink`."""
    if not ink.any():
        raise ValueError("no tile holds ink, so there is no tree to measure")
    attention, ink = [level.detach().cpu() for level in attention], ink.cpu()
    lineage = ancestors([level.argmax(dim=1) for level in attention])
    counts = [
        tiles_under(nodes, ink, level.shape[1])
        for nodes, level in zip(lineage, attention, strict=True)
    ]
    active = [ink, *(count > 0 for count in counts)]
    widths = torch.stack([layer.sum(dim=1) for layer in active])
    branches = ((counts[0] >= 2).sum(dim=1) >= 3) & (widths.diff(dim=0) < 0).all(dim=0)
    found = {
        "branches": branches.float().mean().item(),
        "coherent": coherence(lineage[0], ink, counts[0], grid),
    }
    for level, (weights, nodes) in enumerate(zip(attention, lineage, strict=True), start=1):
        best_share = weights.amax(dim=1) / weights.sum(dim=1).clamp(min=1e-30)
        use = active[level].float()
        found |= {
            f"level{level}_crisp": best_share[active[level - 1]].mean().item(),
            f"level{level}_depends": dependence(nodes, ink, weights.shape[1]),
            f"level{level}_in_use": use.mean().item(),
            f"level{level}_ever_used": (use.mean(dim=0) >= 0.01).float().mean().item(),
        }
    return found


def target(name: str) -> tuple[float, int]:
    """The entry of `TARGETS` for a measure at any level."""
    return next(entry for kind, entry in TARGETS.items() if name.endswith(kind))


def misses(measures: dict[str, float]) -> list[str]:
    """The names of those measures that miss their target."""
    targets = {name: target(name) for name in measures if name.endswith(tuple(TARGETS))}
    return [
        name for name, (limit, sign) in targets.items() if not sign * (measures[name] - limit) >= 0
    ]
