"""What makes attention a tree. None of these sees a label."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from apn_lab.extras.digit_trees.network import geometry
from apn_lab.extras.digit_trees.network.layers import FREE
from apn_lab.extras.digit_trees.network.model import TreeLayers
from apn_lab.extras.digit_trees.network.tokens import GROUND, Choice

PART_PRICE = 0.9  # at 1, a straight stroke costs the same whole as cut in two
FEWEST_PARTS = 3.5  # an effective number: the exponential of an entropy
FEWEST_PARENTS = 3.0  # likewise, of one tile position across a batch
TILE_EDGE_WEIGHT = 3  # most tiles are blank and easy to guess, which dilutes their mean loss


def entropy(shares: Tensor, dim: int) -> Tensor:
    return -(shares * (shares + 1e-8).log()).sum(dim=dim)


def normalise(amounts: Tensor, dim: int | tuple[int, ...]) -> Tensor:
    """Shares that sum to 1 along `dim`, or zeros where there is nothing to share."""
    return amounts / (amounts.sum(dim=dim, keepdim=True) + 1e-6)


def tile_weights(choice: Choice) -> Tensor:
    """(batch, tokens), summing to 1: every tile counts alike, but for the faintest."""
    ink = geometry.mass(choice.children.moments)
    return normalise(ink.clamp(max=0.1), dim=1)


def stroke_loss(choice: Choice, rent: float = 0.0) -> Tensor:
    """The nats needed to say where a speck of ink is: its part, then its place in that ellipse.

    Each part in use costs `rent` besides.
    """
    moments = choice.attention @ choice.children.moments  # (batch, parts, 6)
    shares = normalise(geometry.mass(moments), dim=1)
    determinant = geometry.ellipse(moments).determinant
    place_nats = (shares * determinant.log() / 2).sum(dim=1)
    cost = place_nats + PART_PRICE * entropy(shares, dim=1)
    if rent:
        attention = choice.attention * choice.children.used[:, None]
        parts_in_use = attention.amax(dim=2).sum(dim=1)
        cost = cost + rent * parts_in_use
    return cost.mean()


def indecision(choice: Choice) -> Tensor:
    """(batch,): the mean entropy of a child's choice."""
    return (entropy(choice.attention, dim=1) * tile_weights(choice)).sum(dim=1)


def branching_loss(choice: Choice) -> Tensor:
    """Charges an image whose tiles go to too few parts."""
    sizes = (choice.attention * tile_weights(choice)[:, None]).sum(dim=2)  # (batch, parts)
    # Adding the indecision stops a cheat: spreading each tile over several parts.
    shortfall = math.log(FEWEST_PARTS) - entropy(sizes, dim=1) + indecision(choice)
    return shortfall.relu().mean()


def variety_loss(choice: Choice) -> Tensor:
    """Charges a tile position that always has one parent, and rewards the use of every part."""
    use = choice.children.spread(choice.attention.mT).sum(dim=0)  # (tiles, parts), in the batch
    choice_entropy = entropy(normalise(use, dim=1), dim=1)  # (tiles,)
    sameness = (math.log(FEWEST_PARENTS) - choice_entropy).relu()
    tile_shares = normalise(use.sum(dim=1), dim=0)
    part_shares = normalise(use.sum(dim=0), dim=0)
    return (tile_shares * sameness).sum() - entropy(part_shares, dim=0)


def chosen_edges(choice: Choice, unused: int) -> Tensor:
    """(batch, size): the parent of every child of the layer, and `unused` for one not in use."""
    children = choice.children
    edges = choice.parents.new_full((len(choice.parents), children.size), unused)
    return edges.scatter(1, children.index, choice.parents.where(children.used, unused))


def guess_loss(scores: Tensor, edges: Tensor) -> Tensor:
    """The mean cross-entropy of the down pass's scores, over the edges that are not `FREE`."""
    scores = scores.flatten(0, 1)  # (batch * children, parents)
    total = F.cross_entropy(scores, edges.flatten(), ignore_index=FREE, reduction="sum")
    return total / (edges != FREE).sum().clamp(min=1)


def down_losses(
    layers: TreeLayers, top: Tensor, choices: list[Choice], images: Tensor
) -> tuple[Tensor, Tensor]:
    """The error of the images along the tree's edges, and that of the guess of those edges.

    The second plays the part of the thesis's symmetry loss. `images` may be only the first of
    those that went up.
    """
    count = len(images)
    edges = [chosen_edges(choices[0], unused=GROUND)[:count]]
    edges += [chosen_edges(choice, unused=FREE)[:count] for choice in choices[1:]]
    redrawn, scores = layers.descend(top[:count], edges)
    guesses = [guess_loss(level, wanted) for level, wanted in zip(scores, edges, strict=True)]
    return F.mse_loss(redrawn, images), TILE_EDGE_WEIGHT * guesses[0] + sum(guesses[1:])


def shape_losses(
    layers: TreeLayers, top: Tensor, choices: list[Choice], images: Tensor, settled: float = 1.0
) -> dict[str, Tensor]:
    """The terms that need one view of each image, not yet weighted.

    `settled` rises from 0 to 1 early in training. Indecision is rewarded while it is near 0, so
    that tiles try several parents first. In training, the layers also remember their roots.
    """
    if layers.training and torch.is_grad_enabled():
        layers.remember(top)
    reconstruction, edges = down_losses(layers, top, choices, images)
    of_tiles = choices[0]
    return {
        "reconstruction": reconstruction,
        "edges": edges,
        "strokes": stroke_loss(of_tiles, settled * layers.options.rent),
        "branching": branching_loss(of_tiles),
        "crispness": (0.7 * settled - 0.5) * indecision(of_tiles).mean(),
        "variety": variety_loss(of_tiles),
    }
