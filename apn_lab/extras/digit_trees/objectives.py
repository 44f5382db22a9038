"""Three recipes that train a tree.

All make parts by `shape_losses`. They differ in what a root stands for.
"""

import math
import warnings

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim import AdamW, Optimizer

from apn_core.config import Config
from apn_core.contexts import seeded
from apn_core.model import APN
from apn_core.patches import patchify
from apn_lab.data.digits import Digits, as_images
from apn_lab.data.pixel_file import Pixels
from apn_lab.extras.digit_trees import clusters, matching, pasting, views
from apn_lab.extras.digit_trees.config import TreeConfig
from apn_lab.extras.digit_trees.muon import Muon
from apn_lab.extras.digit_trees.network.losses import shape_losses
from apn_lab.extras.digit_trees.network.model import BLANK
from apn_lab.extras.digit_trees.network.root_losses import contrast_loss, root_loss, separation_loss
from apn_lab.extras.digit_trees.network.tokens import Choice, Layer
from apn_lab.extras.digit_trees.options import Tree
from apn_lab.measure import measures
from apn_lab.train.loop import ExtraLoss, Objective, Terms
from apn_lab.train.train import checked_pixels, objective_of

WARM_UP = 30  # steps
COOLING = 0.6  # the last share of a stage, over which the learning rates fall to zero
PARTNERS = 5  # how many of its nearest neighbours may stand in for an image
MUON_SIDE = 32  # a matrix with a shorter side is left to AdamW
GROUND_SAMPLE = 256  # about this many training images are checked for a black ground


def check_ground(pixels: Pixels, config: Config) -> None:
    """Warn when most images have no blank tile, since a tree takes whatever is bright for ink."""
    step = max(1, len(pixels) // GROUND_SAMPLE)
    patches = patchify(as_images(pixels[::step]), config)  # (images, tiles, values)
    has_blank_tile = (patches.amax(dim=2) <= BLANK).any(dim=1)
    if has_blank_tile.float().mean() < 0.5:
        warnings.warn(
            "Most of these images have no black ground, so this tree's parts may mean nothing: "
            "it takes whatever is bright for ink. Invert dark ink on light paper, "
            "or train other pictures with the default recipe.",
            stacklevel=2,
        )


class Recipe(Objective):
    """Weighted terms, two optimisers and a schedule.

    It counts its calls, to know how far training has come.
    """

    steps: Tensor
    classes: Tensor  # with one object an image: the cluster of each, for which a root stands

    def __init__(self, model: APN, pixels: Pixels, extra_loss: ExtraLoss | None = None) -> None:
        super().__init__(model, pixels, extra_loss)
        self.options: Tree = model.layers.options
        self.steps_an_epoch = math.ceil(len(pixels) / self.config.batch_size)
        self.total_steps = self.config.epochs * self.steps_an_epoch
        self.first_stage = self.total_steps  # its steps. Only `Contrast` has a second
        self.register_buffer("steps", torch.tensor(0))
        self.prepare()
        check_ground(pixels, self.config)
        self.to(self.device)

    def prepare(self) -> None:
        """Set up whatever the recipe keeps of the training images."""
        count = len(self.pixels)
        too_few = max(self.config.layers[-1], PARTNERS)
        if count <= too_few:
            raise ValueError(f"a tree needs more than {too_few} images, not {count}")
        self.register_buffer("classes", torch.zeros(count, dtype=torch.long))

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
        """The up pass, and the losses that make parts. The first `count` images go down again."""
        layers = self.model.layers
        settled = min(1, 2 * int(self.steps) / max(self.first_stage, 1))
        roots, choices = layers.ascend(images)
        terms = shape_losses(layers, roots.activations(), choices, images[:count], settled)
        return roots, choices, terms

    def distort(self, mild: Tensor, strong: Tensor, random: torch.Generator) -> Tensor:
        """The images numbered in `mild` half warped, then those in `strong` warped and smudged."""
        options = self.options
        strong_views = as_images(self.pixels[strong])
        if len(strong):
            strong_views = views.warp(strong_views, options.warp, random)
            strong_views = views.smudge(strong_views, options.smudge, random)
        mild_views = views.warp(as_images(self.pixels[mild]), options.warp / 2, random)
        return torch.cat([mild_views, strong_views])

    def muon_matrices(self) -> list[Tensor]:
        """The weights that train with Muon."""
        if not self.options.muon_rate:
            return []
        matrices = [self.model.embedding]
        for module in self.modules():
            if isinstance(module, nn.Linear | nn.Conv2d):
                matrices.append(module.weight)
        return [matrix for matrix in matrices if min(matrix.flatten(1).shape) >= MUON_SIDE]

    def optimisers(self) -> list[Optimizer]:
        """Weight matrices train with Muon, and all else with AdamW."""
        matrices = self.muon_matrices()
        matrix_ids = {id(matrix) for matrix in matrices}
        others = [parameter for parameter in self.parameters() if id(parameter) not in matrix_ids]
        rate = self.config.learning_rate
        decay = self.config.weight_decay
        adam = AdamW(others, rate, betas=(0.9, 0.98), weight_decay=decay, fused=True)
        return [adam, Muon(matrices, self.options.muon_rate, decay)]

    def pace(self) -> float:
        """The factor on the learning rates. Each stage has a warm-up and a linear decay."""
        step = int(self.steps)
        if step < self.first_stage:
            start = 0
            end = self.first_stage
        else:
            start = self.first_stage
            end = self.total_steps
        warming = (step - start + 1) / WARM_UP
        cooling = (end - step) / (COOLING * (end - start))
        return min(warming, 1, cooling)


class Contrast(Recipe):
    """The recipe of "tree", in two stages.

    The first teaches the top activations what stays the same when an image is warped. Then the
    images are clustered by those activations, and the second stage gives each cluster a root.
    """

    partners: Tensor  # (images, PARTNERS): the nearest neighbours of each

    def prepare(self) -> None:
        super().prepare()
        self.first_stage = self.config.epochs // 2 * self.steps_an_epoch
        self.register_buffer("partners", torch.zeros(len(self.pixels), PARTNERS, dtype=torch.long))
        with seeded(self.config.seed + 1):
            self.head = nn.Sequential(
                nn.Linear(self.config.dim, 256),
                nn.BatchNorm1d(256),
                nn.ReLU(),
                nn.Linear(256, 64),
            )

    def embed(self, roots: Layer) -> Tensor:
        """A unit vector for each image, from its top activations, whichever roots hold them."""
        return F.normalize(self.head(roots.values.sum(dim=1)), dim=1)

    @torch.no_grad()
    def find_classes(self) -> None:
        """Find each training image's nearest neighbours, and cut their graph into clusters."""
        self.head.eval()
        vectors = []
        for images in measures.batches(self.model, self.pixels):
            roots, _ = self.model.layers.ascend(images)
            vectors.append(self.embed(roots))
        self.head.train()
        neighbours = clusters.neighbours_of(torch.cat(vectors))
        self.partners.copy_(neighbours[:, :PARTNERS])
        self.classes.copy_(clusters.cut_graph(neighbours, self.config.layers[-1], self.config.seed))

    def second_images(self, batch: Tensor, random: torch.Generator) -> Tensor:
        """The image behind each second view: the same one, or in stage two often a neighbour."""
        if self.steps < self.first_stage:
            return batch
        ranks = torch.randint(PARTNERS, batch.shape, generator=random).to(batch)
        takes_neighbour = views.uniform(random, batch, 0, 1) < self.options.neighbours
        return torch.where(takes_neighbour, self.partners[batch, ranks], batch)

    def terms(self, batch: Tensor, random: torch.Generator) -> Terms:
        if self.steps == self.first_stage:
            self.find_classes()
        images = self.distort(batch, self.second_images(batch, random), random)
        roots, choices, terms = self.parse(images, len(batch))
        terms["contrast"] = contrast_loss(self.embed(roots))
        terms["roots"] = root_loss(choices[-1], self.classes[batch].repeat(2))
        return terms


class Matching(Recipe):
    """The recipe of "tree-strokes". Its clusters come from matching the pictures, at the start."""

    def terms(self, batch: Tensor, random: torch.Generator) -> Terms:
        if self.steps == 0:
            roots = self.config.layers[-1]
            classes = matching.classes(self.pixels, roots, self.options.matches, self.config.seed)
            self.classes.copy_(classes)
        mild, strong = batch.tensor_split(2)
        _, choices, terms = self.parse(self.distort(mild, strong, random), len(batch))
        terms["roots"] = root_loss(choices[-1], self.classes[batch])
        return terms


class Separation(Recipe):
    """The recipe for scenes.

    Objects that lie apart are cut out and pasted together anew, and each needs a root of its own.
    """

    def prepare(self) -> None:
        self.pieces = pasting.cut_pieces(self.pixels, self.options.objects)

    def terms(self, batch: Tensor, random: torch.Generator) -> Terms:
        count = len(batch)
        pieces = pasting.paste(self.pieces, count, self.options.objects, random)
        pieces = as_images(pieces.to(self.device))  # (batch, objects, channels, height, width)
        _, choices, terms = self.parse(pieces.amax(dim=1), count)
        ink = patchify(pieces.flatten(0, 1), self.config).sum(dim=2)  # (batch * objects, tiles)
        ink = ink.unflatten(0, (count, -1)).mT  # (batch, tiles, objects)
        terms["roots"] = separation_loss(choices, ink)
        return terms


def TreeObjective(model: APN, pixels: Pixels | Digits) -> Objective:
    """All of a tree's losses on uint8 `pixels`, as a module.

    Call it once a step, with the numbers of a batch's images.
    """
    if not isinstance(model, APN) or not isinstance(model.config, TreeConfig):
        raise ValueError("this needs a model with a tree, such as apn.APN(apn.tree_config())")
    recipe = objective_of(model.config)
    return recipe(model, checked_pixels("pixels", pixels, model.config))
