"""Three recipes for a tree of digits. All make parts by `shape_losses`, and they differ in what a root stands for."""

from typing import cast

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim import AdamW, Optimizer

from apn_core.contexts import seeded
from apn_core.model import APN
from apn_core.patches import patchify
from apn_lab.data.digits import Digits, as_images
from apn_lab.data.pixel_file import Pixels
from apn_lab.extras.digit_trees import clusters, matching, views
from apn_lab.extras.digit_trees.config import TreeConfig
from apn_lab.extras.digit_trees.muon import Muon
from apn_lab.extras.digit_trees.network.layers import NEVER, Choice, Layer, take
from apn_lab.extras.digit_trees.network.losses import normalised, shape_losses
from apn_lab.extras.digit_trees.network.model import TreeLayers
from apn_lab.measure import measures
from apn_lab.train.loop import ExtraLoss, Objective, Terms
from apn_lab.train.train import checked_pixels, objective_of

WARM_UP = 30  # steps
COOLING = 0.6  # the last share of a stage, over which the learning rates fall to zero
PARTNERS = 5  # how many of its nearest neighbours may stand in for an image
TEMPERATURE = 0.2


class Recipe(Objective):
    """Weighted terms, two optimisers and a schedule. It counts its calls, to know how far training has come."""

    steps: Tensor
    classes: Tensor  # with one object an image: the cluster of each, for which a root stands

    def __init__(self, model: APN, pixels: Pixels, extra_loss: ExtraLoss | None = None) -> None:
        super().__init__(model, pixels, extra_loss)
        self.options = model.layers.options
        self.steps_an_epoch = -(-len(pixels) // self.config.batch_size)
        self.first_stage = self.total = self.config.epochs * self.steps_an_epoch
        self.register_buffer("steps", torch.tensor(0))
        self.prepare()
        self.to(self.device)

    def prepare(self) -> None:
        """Whatever the recipe keeps of the training images."""
        if len(self.pixels) <= (fewest := max(self.config.layers[-1], PARTNERS)):
            raise ValueError(f"a tree needs more than {fewest} images, not {len(self.pixels)}")
        self.register_buffer("classes", torch.zeros(len(self.pixels), dtype=torch.long))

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

    def parse(self, images: Tensor, count: int) -> tuple[Layer, list[Choice], Terms]:
        """The up pass, and the losses that make parts. Only the first `count` images go down again."""
        layers, settled = (
            cast(TreeLayers, self.model.layers),
            min(1, 2 * int(self.steps) / max(self.first_stage, 1)),
        )
        roots, choices = layers.ascend(images)
        return (
            roots,
            choices,
            shape_losses(layers, roots.spread(roots.values), choices, images[:count], settled),
        )

    def seen(self, mild: Tensor, strong: Tensor, random: torch.Generator) -> Tensor:
        """The images numbered in `mild` a little warped, then those in `strong` fully warped and smudged."""
        warp, second = self.options.warp, as_images(self.pixels[strong])
        if len(strong):
            second = views.smudged(views.warped(second, warp, random), self.options.smudge, random)
        return torch.cat([views.warped(as_images(self.pixels[mild]), warp / 2, random), second])

    def optimisers(self) -> list[Optimizer]:
        """Weight matrices train with Muon, and all else with AdamW."""
        rate, decay = self.options.muon_rate, self.config.weight_decay
        linear = [part.weight for part in self.modules() if isinstance(part, nn.Linear | nn.Conv2d)]
        matrices = [
            matrix
            for matrix in [self.model.embedding, *linear]
            if rate and min(matrix.flatten(1).shape) >= 32
        ]
        others = [
            value for value in self.parameters() if not any(value is matrix for matrix in matrices)
        ]
        adam = AdamW(
            others, self.config.learning_rate, betas=(0.9, 0.98), weight_decay=decay, fused=True
        )
        return [adam, Muon(matrices, rate, decay)]

    def pace(self) -> float:
        """Each stage has a warm-up and a linear decay."""
        step = int(self.steps)
        start, end = (
            (self.first_stage, self.total) if step >= self.first_stage else (0, self.first_stage)
        )
        return min((step - start + 1) / WARM_UP, 1, (end - step) / (COOLING * (end - start)))


class Contrast(Recipe):
    """The recipe of "tree", in two stages.

    The first teaches the top activations what stays the same when an image is warped. Then the images are clustered by
    those activations, and the second stage gives each cluster a root.
    """

    partners: Tensor

    def prepare(self) -> None:
        super().prepare()
        self.first_stage = self.config.epochs // 2 * self.steps_an_epoch
        self.register_buffer("partners", torch.zeros(len(self.pixels), PARTNERS, dtype=torch.long))
        with seeded(self.config.seed + 1):
            dim = self.config.dim
            self.head = nn.Sequential(
                nn.Linear(dim, 256), nn.BatchNorm1d(256), nn.ReLU(), nn.Linear(256, 64)
            )

    def embed(self, roots: Layer) -> Tensor:
        """A unit vector for each image, from its top activations, whichever roots hold them."""
        return F.normalize(self.head(roots.values.sum(dim=1)), dim=1)

    @torch.no_grad()
    def find_classes(self) -> None:
        self.head.eval()
        ascend = cast(TreeLayers, self.model.layers).ascend
        vectors = [
            self.embed(ascend(images)[0]) for images in measures.batches(self.model, self.pixels)
        ]
        self.head.train()
        neighbours = clusters.neighbours_of(torch.cat(vectors))
        self.partners.copy_(neighbours[:, :PARTNERS])
        self.classes.copy_(clusters.cut_graph(neighbours, self.config.layers[-1], self.config.seed))

    def terms(self, batch: Tensor, random: torch.Generator) -> Terms:
        if self.steps == self.first_stage:
            self.find_classes()
        others = batch
        if self.steps >= self.first_stage:  # a near neighbour often stands in for the second view
            partners = self.partners[
                batch, torch.randint(PARTNERS, batch.shape, generator=random).to(batch)
            ]
            others = partners.where(
                views.uniform(random, batch, 0, 1) < self.options.neighbours, batch
            )
        roots, choices, terms = self.parse(self.seen(batch, others, random), len(batch))
        terms["contrast"] = contrast_loss(self.embed(roots))
        return terms | {"roots": root_loss(choices[-1], self.classes[batch].repeat(2))}


class Matching(Recipe):
    """The recipe of "tree-strokes". The clusters come from matching the pictures, and are known from the start."""

    def terms(self, batch: Tensor, random: torch.Generator) -> Terms:
        if not self.steps:
            count, seed = self.config.layers[-1], self.config.seed
            self.classes.copy_(matching.classes(self.pixels, count, self.options.matches, seed))
        mild, strong = batch.tensor_split(2)
        _, choices, terms = self.parse(self.seen(mild, strong, random), len(batch))
        return terms | {"roots": root_loss(choices[-1], self.classes[batch])}


class Separation(Recipe):
    """The recipe for scenes. Objects that lie apart are cut out and pasted together anew, and each needs a root."""

    def prepare(self) -> None:
        self.pieces = views.cut_pieces(self.pixels, self.options.objects)

    def terms(self, batch: Tensor, random: torch.Generator) -> Terms:
        sources = as_images(
            views.pasted(self.pieces, len(batch), self.options.objects, random).to(self.device)
        )
        _, choices, terms = self.parse(sources.amax(dim=1), len(batch))
        ink = patchify(sources.flatten(0, 1), self.config).sum(dim=2).unflatten(0, (len(batch), -1))
        return terms | {"roots": separation_loss(choices, ink.mT)}


def contrast_loss(embeddings: Tensor) -> Tensor:
    """Each of the first half's unit vectors must pick out its partner in the second half, and the reverse (SimCLR)."""
    scores = (embeddings @ embeddings.T / TEMPERATURE).fill_diagonal_(NEVER)
    return F.cross_entropy(
        scores, torch.arange(len(scores), device=scores.device).roll(len(scores) // 2)
    )


def root_loss(choice: Choice, roots: Tensor) -> Tensor:
    """Every child of an image must choose that image's node in `roots`."""
    wanted = take(choice.scores.log_softmax(dim=1), roots[:, None])[:, 0]
    return -(wanted * normalised(choice.children.moments[..., 0], 1)).sum(dim=1).mean()


def matching_loss(attention: Tensor, ink: Tensor) -> Tensor:
    """Each piece of the (batch, children, pieces) ink needs a parent of its own. Any will do, so they are matched."""
    costs = -(attention + 1e-3).log() @ ink  # (batch, parents, pieces)
    matched = torch.zeros(costs.shape)
    for pairs, cost in zip(matched.numpy(), costs.detach().nan_to_num().cpu().numpy(), strict=True):
        pairs[linear_sum_assignment(cost)] = 1
    return (costs * matched.to(costs)).sum() / len(costs)


def separation_loss(choices: list[Choice], sources: Tensor) -> Tensor:
    """For images pasted together, with (batch, tiles, pieces) ink: each piece needs a root of its own.

    Tiles of one piece must also be kin, and others not.
    """
    tiles, reach = choices[0].children, choices[0].attention
    ink = normalised(take(sources, tiles.index) * tiles.used[..., None], (1, 2))
    for choice in choices[1:]:
        reach = choice.children.spread(choice.attention.mT).mT @ reach
    likeness = choices[0].kin @ choices[0].kin.mT
    shares, mass = normalised(ink, 2), ink.sum(dim=2)
    kin = F.binary_cross_entropy_with_logits(4 * likeness, shares @ shares.mT, reduction="none")
    return 2 * matching_loss(reach, ink) + 3 * (kin * mass[:, None] * mass[:, :, None]).sum() / len(
        ink
    )


def TreeObjective(model: APN, pixels: Pixels | Digits) -> Objective:
    """All of a tree's losses on uint8 `pixels`, as a module.

    Call it once a step, with the numbers of a batch's images.
    """
    if not isinstance(model, APN) or not isinstance(model.config, TreeConfig):
        raise ValueError("this needs a model with a tree, such as apn.APN(apn.tree_config())")
    return objective_of(model.config)(model, checked_pixels("pixels", pixels, model.config))
