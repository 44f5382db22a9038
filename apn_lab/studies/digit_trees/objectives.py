"""Three recipes for a tree of digits. All make parts by `shape_losses`, and they differ in what a root stands for."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from apn_core.base import seeded
from apn_core.patches import patchify
from apn_core.tree.layers import NEVER, Choice, Layer, take
from apn_core.tree.losses import normalised, shape_losses
from apn_lab.data.digits import as_images
from apn_lab.measure import measures
from apn_lab.studies.digit_trees import clusters, matching, views
from apn_lab.train.training import Terms
from apn_lab.train.tree_objective import TreeObjective, matching_loss

PARTNERS = 5  # how many of its nearest neighbours may stand in for an image
TEMPERATURE = 0.2


class Parts(TreeObjective):
    def parse(self, images: Tensor, count: int) -> tuple[Layer, list[Choice], Terms]:
        """The up pass, and the losses that make parts. Only the first `count` images go down again."""
        roots, choices = self.layers.ascend(images)
        settled = min(1, 2 * int(self.steps) / max(self.first_stage, 1))
        return roots, choices, shape_losses(self.layers, roots.spread(roots.values), choices, images[:count], settled)


class Classes(Parts):
    """One object an image. Each root stands for a cluster of the images."""

    classes: Tensor

    def prepare(self) -> None:
        if len(self.pixels) <= (fewest := max(self.config.layers[-1], PARTNERS)):
            raise ValueError(f"a tree needs more than {fewest} images, not {len(self.pixels)}")
        self.register_buffer("classes", torch.zeros(len(self.pixels), dtype=torch.long))

    def mild(self, batch: Tensor, random: torch.Generator) -> Tensor:
        return views.warped(as_images(self.pixels[batch]), self.options.warp / 2, random)

    def strong(self, batch: Tensor, random: torch.Generator) -> Tensor:
        warped = views.warped(as_images(self.pixels[batch]), self.options.warp, random)
        return views.smudged(warped, self.options.smudge, random)


class Contrast(Classes):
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
            self.head = nn.Sequential(nn.Linear(dim, 256), nn.BatchNorm1d(256), nn.ReLU(), nn.Linear(256, 64))

    def embed(self, roots: Layer) -> Tensor:
        """A unit vector for each image, from its top activations, whichever roots hold them."""
        return F.normalize(self.head(roots.values.sum(dim=1)), dim=1)

    @torch.no_grad()
    def find_classes(self) -> None:
        self.head.eval()
        vectors = [self.embed(self.layers.ascend(images)[0]) for images in measures.batches(self.model, self.pixels)]
        self.head.train()
        neighbours = clusters.neighbours_of(torch.cat(vectors))
        self.partners.copy_(neighbours[:, :PARTNERS])
        self.classes.copy_(clusters.cut_graph(neighbours, self.config.layers[-1], self.config.seed))

    def terms(self, batch: Tensor, random: torch.Generator) -> Terms:
        if self.steps == self.first_stage:
            self.find_classes()
        others = batch
        if self.steps >= self.first_stage:  # a near neighbour often stands in for the second view
            partners = self.partners[batch, torch.randint(PARTNERS, batch.shape, generator=random).to(batch)]
            others = partners.where(views.uniform(random, batch, 0, 1) < self.options.neighbours, batch)
        second = self.strong(others, random)
        roots, choices, terms = self.parse(torch.cat([self.mild(batch, random), second]), len(batch))
        terms["contrast"] = contrast_loss(self.embed(roots))
        return terms | {"roots": root_loss(choices[-1], self.classes[batch].repeat(2))}


class Matching(Classes):
    """The recipe of "tree-strokes". The clusters come from matching the pictures, and are known from the start."""

    def terms(self, batch: Tensor, random: torch.Generator) -> Terms:
        if not self.steps:
            count, seed = self.config.layers[-1], self.config.seed
            self.classes.copy_(matching.classes(self.pixels, count, self.options.matches, seed))
        first, second = batch.tensor_split(2)
        strong = [self.strong(second, random)] if len(second) else []
        _, choices, terms = self.parse(torch.cat([self.mild(first, random), *strong]), len(batch))
        return terms | {"roots": root_loss(choices[-1], self.classes[batch])}


class Separation(Parts):
    """The recipe for scenes. Objects are cut out of the images and pasted together anew, and each needs a root."""

    def prepare(self) -> None:
        self.pieces = views.cut_pieces(self.pixels, self.options.objects)

    def terms(self, batch: Tensor, random: torch.Generator) -> Terms:
        sources = as_images(views.pasted(self.pieces, len(batch), self.options.objects, random).to(self.device))
        _, choices, terms = self.parse(sources.amax(dim=1), len(batch))
        ink = patchify(sources.flatten(0, 1), self.config).sum(dim=2).unflatten(0, (len(batch), -1))
        return terms | {"roots": separation_loss(choices, ink.mT)}


def contrast_loss(embeddings: Tensor) -> Tensor:
    """Each of the first half's unit vectors must pick out its partner in the second half, and the reverse (SimCLR)."""
    scores = (embeddings @ embeddings.T / TEMPERATURE).fill_diagonal_(NEVER)
    return F.cross_entropy(scores, torch.arange(len(scores), device=scores.device).roll(len(scores) // 2))


def root_loss(choice: Choice, roots: Tensor) -> Tensor:
    """Every child of an image must choose that image's node in `roots`."""
    wanted = take(choice.scores.log_softmax(dim=1), roots[:, None])[:, 0]
    return -(wanted * normalised(choice.children.moments[..., 0], 1)).sum(dim=1).mean()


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
    return 2 * matching_loss(reach, ink) + 3 * (kin * mass[:, None] * mass[:, :, None]).sum() / len(ink)
