"""What the objectives of all trees share: weighted terms, two optimisers and a schedule."""

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from apn_core.model import APN
from apn_core.tree.model import TreeLayers
from apn_core.tree.options import Tree
from apn_lab.data.digits import as_images
from apn_lab.data.pixel_file import Pixels
from apn_lab.train.muon import Muon
from apn_lab.train.training import ExtraLoss, Objective, Terms

WARM_UP = 30  # steps
COOLING = 0.6  # the last share of a stage, over which the learning rates fall to zero


class TreeObjective(Objective):
    """It counts its calls, to know how far through the config's epochs it is."""

    steps: Tensor

    def __init__(self, model: APN, pixels: Pixels, extra_loss: ExtraLoss | None = None) -> None:
        super().__init__(model, pixels, extra_loss)
        self.options = Tree.of(self.config.tree)
        self.steps_an_epoch = -(-len(pixels) // self.config.batch_size)
        self.first_stage = self.total = self.config.epochs * self.steps_an_epoch
        self.register_buffer("steps", torch.tensor(0))
        self.prepare()
        self.to(self.device)

    @property
    def layers(self) -> TreeLayers:
        assert isinstance(self.model.layers, TreeLayers)
        return self.model.layers

    def prepare(self) -> None:
        """Whatever the recipe makes of the training images before its first step."""
        raise NotImplementedError

    def terms(self, batch: Tensor, random: torch.Generator) -> Terms:
        """The losses, each under the name of the field of `Tree` that weighs it."""
        raise NotImplementedError

    def forward(self, batch: Tensor, random: torch.Generator = torch.default_generator) -> Terms:
        terms = self.terms(batch.to(self.device), random)
        terms = {name: getattr(self.options, name) * term for name, term in terms.items()}
        self.steps += 1
        if self.extra_loss:
            images = as_images(self.pixels[batch])
            terms |= self.extra(self.model(images), images)
        return terms

    def optimisers(self) -> list[Optimizer]:
        """Weight matrices train with Muon, and all else with AdamW."""
        rate, decay = self.options.muon_rate, self.config.weight_decay
        linear = [part.weight for part in self.modules() if isinstance(part, nn.Linear | nn.Conv2d)]
        matrices = [matrix for matrix in [self.model.embedding, *linear] if rate and min(matrix.flatten(1).shape) >= 32]
        others = [value for value in self.parameters() if not any(value is matrix for matrix in matrices)]
        adam = AdamW(others, self.config.learning_rate, betas=(0.9, 0.98), weight_decay=decay, fused=True)
        return [adam, Muon(matrices, rate, decay)]

    def pace(self) -> float:
        """Each stage has a warm-up and a linear decay."""
        step = int(self.steps)
        start, end = (self.first_stage, self.total) if step >= self.first_stage else (0, self.first_stage)
        return min((step - start + 1) / WARM_UP, 1, (end - step) / (COOLING * (end - start)))


def matching_loss(attention: Tensor, ink: Tensor) -> Tensor:
    """Each piece of the (batch, children, pieces) ink needs a parent of its own. Any will do, so they are matched."""
    costs = -(attention + 1e-3).log() @ ink  # (batch, parents, pieces)
    matched = torch.zeros(costs.shape)
    for pairs, cost in zip(matched.numpy(), costs.detach().nan_to_num().cpu().numpy(), strict=True):
        pairs[linear_sum_assignment(cost)] = 1
    return (costs * matched.to(costs)).sum() / len(costs)
