"""What gives a root its meaning: a class of images, or one object of a scene. None sees a label."""

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn import functional as F

from apn_lab.extras.digit_trees.network import geometry
from apn_lab.extras.digit_trees.network.losses import normalise
from apn_lab.extras.digit_trees.network.tokens import NEVER, Choice, take

TEMPERATURE = 0.2  # of the contrast loss


def contrast_loss(embeddings: Tensor) -> Tensor:
    """Each unit vector must pick out its partner, at its own place in the other half (SimCLR)."""
    count = len(embeddings)
    scores = embeddings @ embeddings.T / TEMPERATURE
    scores.fill_diagonal_(NEVER)
    partners = torch.arange(count, device=scores.device).roll(count // 2)
    return F.cross_entropy(scores, partners)


def root_loss(choice: Choice, roots: Tensor) -> Tensor:
    """Every child of an image must choose that image's node in `roots`. Ink weighs each child."""
    log_attention = choice.scores.log_softmax(dim=1)  # (batch, roots, children)
    to_right_root = take(log_attention, roots[:, None])[:, 0]  # (batch, children)
    ink_shares = normalise(geometry.mass(choice.children.moments), dim=1)
    return -(to_right_root * ink_shares).sum(dim=1).mean()


def matching_loss(attention: Tensor, ink: Tensor) -> Tensor:
    """Each piece of the (batch, children, pieces) ink needs a parent of its own.

    Any parent will do, so the pieces of each image are matched to parents at the least cost.
    """
    costs = -(attention + 1e-3).log() @ ink  # (batch, parents, pieces)
    is_matched = torch.zeros(costs.shape)
    for image, cost in enumerate(costs.detach().nan_to_num().cpu().numpy()):
        parents, pieces = linear_sum_assignment(cost)
        is_matched[image, parents, pieces] = 1
    return (costs * is_matched.to(costs)).sum() / len(costs)


def kin_loss(kin: Tensor, ink: Tensor) -> Tensor:
    """Tiles of one piece must be kin, and others not. Summed over the batch, weighed by ink."""
    likeness = kin @ kin.mT  # (batch, tiles, tiles)
    shares = normalise(ink, dim=2)  # (batch, tiles, pieces)
    same_piece = shares @ shares.mT
    errors = F.binary_cross_entropy_with_logits(4 * likeness, same_piece, reduction="none")
    mass = ink.sum(dim=2)
    return (errors * mass[:, None] * mass[:, :, None]).sum()


def separation_loss(choices: list[Choice], sources: Tensor) -> Tensor:
    """For scenes pasted from pieces, with (batch, tiles, pieces) ink: each piece needs a root."""
    tiles = choices[0].children
    ink = take(sources, tiles.index) * tiles.used[..., None]  # (batch, tokens, pieces)
    ink = normalise(ink, dim=(1, 2))
    reach = choices[0].attention  # how much of each tile arrives at each node, level by level
    for choice in choices[1:]:
        reach = choice.spread_attention() @ reach
    kin = kin_loss(choices[0].kin, ink)
    return 2 * matching_loss(reach, ink) + 3 * kin / len(ink)
