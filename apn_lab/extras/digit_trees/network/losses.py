"""What makes attention a tree. None of these sees a label."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from apn_lab.extras.digit_trees.network import geometry
from apn_lab.extras.digit_trees.network.layers import GROUND, Choice
from apn_lab.extras.digit_trees.network.model import FREE, TreeLayers

PART_PRICE = 0.9  # at 1, a straight stroke costs the same whole as cut in two
FEWEST_PARTS = 3.5  # an effective number: the exponential of an entropy
FEWEST_PARENTS = 3.0  # likewise, of one tile position across a batch


def entropy(shares: Tensor, dim: int) -> Tensor:
    return -(shares * (shares + 1e-8).log()).sum(dim=dim)


def normalised(amounts: Tensor, dim: int | tuple[int, ...]) -> Tensor:
    return amounts / (amounts.sum(dim=dim, keepdim=True) + 1e-6)


def tile_weights(choice: Choice) -> Tensor:
    """(batch, tokens), summing to 1: every tile counts alike, but for the faintest."""
    return normalised(choice.children.moments[..., 0].clamp(max=0.1), 1)


def stroke_loss(choice: Choice, rent: float = 0.0) -> Tensor:
    """The nats needed to say where a speck of ink is (its part, then its place in that ellipse), and `rent` a part."""
    moments = choice.attention @ choice.children.moments
    shares, determinant = normalised(moments[..., 0], 1), geometry.ellipse(moments)[-1]
    parts = (choice.attention * choice.children.used[:, None]).amax(dim=2).sum(dim=1) if rent else 0
    return (
        (shares * determinant.log() / 2).sum(dim=1) + PART_PRICE * entropy(shares, 1) + rent * parts
    ).mean()


def indecision(choice: Choice) -> Tensor:
    """(batch,): the mean entropy of a child's choice."""
    return (entropy(choice.attention, 1) * tile_weights(choice)).sum(dim=1)


def branching_loss(choice: Choice) -> Tensor:
    """Charges an image whose tiles go to too few parts. Spreading one tile over several does not help."""
    sizes = (choice.attention * tile_weights(choice)[:, None]).sum(dim=2)
    return (math.log(FEWEST_PARTS) - entropy(sizes, 1) + indecision(choice)).relu().mean()


def variety_loss(choice: Choice) -> Tensor:
    """Charges a tile position that always has the same parent, and rewards using every node across the batch."""
    use = choice.children.spread(choice.attention.mT).sum(dim=0)  # (tiles, parents)
    sameness = (math.log(FEWEST_PARENTS) - entropy(normalised(use, 1), 1)).relu()
    return (normalised(use.sum(dim=1), 0) * sameness).sum() - entropy(
        normalised(use.sum(dim=0), 0), 0
    )


def down_losses(
    layers: TreeLayers, top: Tensor, choices: list[Choice], images: Tensor
) -> tuple[Tensor, Tensor]:
    """For the first images of the batch: the error along the tree's edges, and that of the down pass's guess of them.

    The second plays the part of the thesis's symmetry loss.
    """
    edges = []
    for choice, unused in zip(choices, [GROUND] + [FREE] * (len(choices) - 1), strict=True):
        children, parents = choice.children, choice.parents
        whole = parents.new_full((len(parents), children.size), unused)
        edges.append(
            whole.scatter(1, children.index, parents.where(children.used, unused))[: len(images)]
        )
    drawn, scores = layers.follow(top[: len(images)], edges)
    guesses = [
        F.cross_entropy(level.flatten(0, 1), wanted.flatten(), ignore_index=FREE, reduction="sum")
        / (wanted != FREE).sum().clamp(min=1)
        for level, wanted in zip(scores, edges, strict=True)
    ]
    return F.mse_loss(drawn, images), 3 * guesses[0] + sum(
        guesses[1:]
    )  # most tiles are blank, and easy


def shape_losses(
    layers: TreeLayers, top: Tensor, choices: list[Choice], images: Tensor, settled: float = 1.0
) -> dict[str, Tensor]:
    """The terms that need one view of each image, not yet weighted. In training, the layers also remember their roots.

    Indecision is rewarded while `settled` is near 0, so that tiles try several parents first.
    """
    if layers.training and torch.is_grad_enabled():
        layers.remember(top)
    reconstruction, edges = down_losses(layers, top, choices, images)
    return {
        "reconstruction": reconstruction,
        "edges": edges,
        "strokes": stroke_loss(choices[0], settled * layers.options.rent),
        "branching": branching_loss(choices[0]),
        "crispness": (0.7 * settled - 0.5) * indecision(choices[0]).mean(),
        "variety": variety_loss(choices[0]),
    }
