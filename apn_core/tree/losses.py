"""What makes attention a tree. None of these sees a label."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from apn_core.base import Parse
from apn_core.tree import geometry
from apn_core.tree.layers import GROUND, NEVER, SHARPNESS, Choice, take
from apn_core.tree.model import FREE, TreeLayers, TreeParse
from apn_core.tree.options import USES

PART_PRICE = 0.9  # at 1, a straight stroke costs the same whole as cut in two
FEWEST_PARTS = 3.5  # an effective number: the exponential of an entropy
FEWEST_PARENTS = 3.0  # likewise, of one tile position across a batch
TEMPERATURE = 0.2
ALIKE = 0.6  # the cosine that divides kin from others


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
    return ((shares * determinant.log() / 2).sum(dim=1) + PART_PRICE * entropy(shares, 1) + rent * parts).mean()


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
    return (normalised(use.sum(dim=1), 0) * sameness).sum() - entropy(normalised(use.sum(dim=0), 0), 0)


def down_losses(layers: TreeLayers, top: Tensor, choices: list[Choice], images: Tensor) -> tuple[Tensor, Tensor]:
    """For the first images of the batch: the error along the tree's edges, and that of the down pass's guess of them.

    The second plays the part of the thesis's symmetry loss.
    """
    edges = []
    for choice, unused in zip(choices, [GROUND] + [FREE] * (len(choices) - 1), strict=True):
        children, parents = choice.children, choice.parents
        whole = parents.new_full((len(parents), children.size), unused)
        edges.append(whole.scatter(1, children.index, parents.where(children.used, unused))[: len(images)])
    drawn, scores = layers.follow(top[: len(images)], edges)
    guesses = [
        F.cross_entropy(level.flatten(0, 1), wanted.flatten(), ignore_index=FREE, reduction="sum")
        / (wanted != FREE).sum().clamp(min=1)
        for level, wanted in zip(scores, edges, strict=True)
    ]
    return F.mse_loss(drawn, images), 3 * guesses[0] + sum(guesses[1:])  # most tiles are blank, and easy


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


def parse_losses(parse: Parse, images: Tensor) -> dict[str, Tensor]:
    """Those of `shape_losses` that the config uses, weighted. `apn.TreeObjective` adds the rest of its objective."""
    if not isinstance(parse, TreeParse):
        raise ValueError("the config has a tree, but the parse is not a tree's")
    terms, used = shape_losses(parse.layers, parse.top, parse.choices, images), USES[parse.layers.config.objective]
    return {name: getattr(parse.layers.options, name) * term for name, term in terms.items() if name in used}


def contrast_loss(embeddings: Tensor) -> Tensor:
    """Each of the first half's unit vectors must pick out its partner in the second half, and the reverse (SimCLR)."""
    scores = (embeddings @ embeddings.T / TEMPERATURE).fill_diagonal_(NEVER)
    return F.cross_entropy(scores, torch.arange(len(scores), device=scores.device).roll(len(scores) // 2))


def root_loss(choice: Choice, roots: Tensor) -> Tensor:
    """Every child of an image must choose that image's node in `roots`."""
    wanted = take(choice.scores.log_softmax(dim=1), roots[:, None])[:, 0]
    return -(wanted * normalised(choice.children.moments[..., 0], 1)).sum(dim=1).mean()


def matching_loss(attention: Tensor, ink: Tensor) -> Tensor:
    """Each piece of the (batch, children, pieces) ink needs a parent of its own. Any will do, so they are matched."""
    from scipy.optimize import linear_sum_assignment

    costs = -(attention + 1e-3).log() @ ink  # (batch, parents, pieces)
    matched = torch.zeros(costs.shape)
    for pairs, cost in zip(matched.numpy(), costs.detach().nan_to_num().cpu().numpy(), strict=True):
        pairs[linear_sum_assignment(cost)] = 1
    return (costs * matched.to(costs)).sum() / len(costs)


def kin_loss(kin: Tensor, ink: Tensor) -> Tensor:
    """A child must be more than `ALIKE` to the mean of its own piece, and less to that of any other."""
    shares, absent = normalised(ink, 2), ink.sum(dim=1, keepdim=True) == 0
    scores = 2 * SHARPNESS * (kin @ F.normalize(kin.mT @ ink, dim=1) - ALIKE) + NEVER * absent
    costs = F.binary_cross_entropy_with_logits(scores, shares, reduction="none") - shares * scores.log_softmax(dim=2)
    return (costs.sum(dim=2) * ink.sum(dim=2)).sum() / len(ink)


def piece_losses(top: Tensor, choices: list[Choice], levels: list[Tensor], shapes: Tensor) -> dict[str, Tensor]:
    """Each layer must group its children as its level of (batch, tiles, pieces) ink does.

    The top activations above each piece of the last level must point along its row of (batch, pieces, dim) `shapes`.
    """
    total, inks = top.new_zeros(()), torch.cat(levels, dim=2)
    for choice, level in zip(choices, levels, strict=True):
        inks = take(inks, choice.children.index) * choice.children.used[..., None]
        ink = normalised(inks[..., : level.shape[2]], (1, 2))
        total = total + kin_loss(choice.kin, ink) + matching_loss(choice.attention, ink)
        edges = F.one_hot(choice.parents, choice.scores.shape[1]).mT.to(ink)
        inks = edges @ inks[..., level.shape[2] :]
    held = edges @ ink
    misses = 1 - F.cosine_similarity(held.mT @ top, shapes[:, : ink.shape[2]], dim=2)
    return {"pieces": total, "shapes": misses[held.sum(dim=1) > 0].mean()}


def separation_loss(choices: list[Choice], sources: Tensor) -> Tensor:
    """For images pasted together, with (batch, tiles, pieces) ink: each piece needs a root of its own.

    Tiles of one piece must also be kin, and others not.
    """
    tiles, reach = choices[0].children, choices[0].attention
    ink = normalised(take(sources, tiles.index) * tiles.used[..., None], (1, 2))
    for choice in choices[1:]:
        reach = choice.children.spread(choice.attention.mT).mT @ reach
    shares, mass = normalised(ink, 2), ink.sum(dim=2)
    kin = F.binary_cross_entropy_with_logits(4 * choices[0].likeness, shares @ shares.mT, reduction="none")
    return 2 * matching_loss(reach, ink) + 3 * (kin * mass[:, None] * mass[:, :, None]).sum() / len(ink)
