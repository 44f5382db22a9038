"""What a tree of line drawings is taught in place of labels: the pieces that are found in its training pictures."""

import torch
from torch import Tensor
from torch.nn import functional as F

from apn_core.tree.layers import NEVER, SHARPNESS, Choice, take
from apn_core.tree.losses import down_losses, normalised
from apn_lab.studies.kanji import pieces
from apn_lab.studies.kanji.redrawing import redrawn
from apn_lab.train.training import Terms
from apn_lab.train.tree_objective import TreeObjective, matching_loss

DOWN_EVERY = 8  # the down pass is slow, so it gets one image in so many
ALIKE = 0.6  # the cosine that divides kin from others


class Pieces(TreeObjective):
    """The recipe of "kanji". Each step draws its pictures anew from their pieces, and the tree must find those."""

    def prepare(self) -> None:
        drawings = pieces.drawings_of(self.pixels)
        levels = pieces.found(drawings, self.options.recurrence)
        self.drawings = [(torch.tensor(a.points), torch.tensor(b)) for a, b in zip(drawings, levels, strict=True)]
        self.shapes = pieces.shapes_of(drawings, levels, self.config.dim).to(self.device)

    def terms(self, batch: Tensor, random: torch.Generator) -> Terms:
        images, levels = redrawn([self.drawings[number] for number in batch.tolist()], self.config, random)
        images, levels = images.to(self.device), [level.to(self.device) for level in levels]
        roots, choices = self.layers.ascend(images)
        top = roots.spread(roots.values)
        if self.model.training and torch.is_grad_enabled():
            self.layers.remember(top)
        reconstruction, edges = down_losses(self.layers, top, choices, images[: -(-len(images) // DOWN_EVERY)])
        taught = piece_losses(top, choices, levels, self.shapes[batch])
        return {"reconstruction": reconstruction, "edges": edges, **taught}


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
