"""What a tree of line drawings is taught in place of labels: the pieces that are found in its training pictures."""

import torch
from torch import Tensor

from apn_core.config import Config
from apn_core.tree import losses
from apn_core.tree.model import TreeAPN
from apn_core.tree.options import Tree
from apn_lab.data import pieces
from apn_lab.data.pixel_file import Pixels
from apn_lab.data.redrawing import redrawn

DOWN_EVERY = 8  # the down pass is slow, so it gets one image in so many


class Lessons:
    def __init__(self, config: Config, pixels: Pixels) -> None:
        drawings = pieces.drawings_of(pixels)
        levels = pieces.found(drawings, Tree.of(config.tree).recurrence)
        self.drawings = [(torch.tensor(a.points), torch.tensor(b)) for a, b in zip(drawings, levels, strict=True)]
        self.shapes = pieces.shapes_of(drawings, levels, config.dim)

    def terms(self, model: TreeAPN, batch: Tensor, random: torch.Generator) -> dict[str, Tensor]:
        """The losses on new drawings of the pictures numbered in `batch`, not yet weighted."""
        numbers, device = batch.tolist(), model.embedding.device
        images, levels = redrawn([self.drawings[number] for number in numbers], model.config, random)
        roots, choices = model.ascend(images := images.to(device))
        top, levels = roots.spread(roots.values), [level.to(device) for level in levels]
        if model.training and torch.is_grad_enabled():
            model.remember(top)
        reconstruction, edges = losses.down_losses(model, top, choices, images[: -(-len(images) // DOWN_EVERY)])
        taught = losses.piece_losses(top, choices, levels, self.shapes[numbers].to(device))
        return {"reconstruction": reconstruction, "edges": edges, **taught}
