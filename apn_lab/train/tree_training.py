"""Training a tree. It is handed pixels and never labels.

With one object an image, there are two stages. The first teaches the top activations what stays the same when an image
is warped. Then the images are clustered by those activations, and the second stage gives each cluster a root.
With `matches`, the clusters come from matching the pictures instead, and are known from the start.
Line drawings have one stage too, whose losses come from `Lessons`.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from apn_core.base import seeded
from apn_core.config import Config
from apn_core.patches import patchify
from apn_core.tree import losses
from apn_core.tree.layers import Layer
from apn_core.tree.model import TreeAPN
from apn_lab.data import views
from apn_lab.data.digits import as_images
from apn_lab.data.pixel_file import PixelFile, Pixels
from apn_lab.measure import clusters, matching, measures
from apn_lab.train.lessons import Lessons
from apn_lab.train.muon import Muon
from apn_lab.train.trainer import ExtraLoss, Trainer

WARM_UP = 30  # steps
COOLING = 0.6  # the last share of a stage, over which the learning rates fall to zero
PARTNERS = 5  # how many of its nearest neighbours may stand in for an image


class Memory(nn.Module):
    """What training keeps beside the model, and drops at the end."""

    steps: Tensor
    roots: Tensor
    partners: Tensor

    def __init__(self, config: Config, images: int) -> None:
        super().__init__()
        with seeded(config.seed + 1):
            self.head = nn.Sequential(nn.Linear(config.dim, 256), nn.BatchNorm1d(256), nn.ReLU(), nn.Linear(256, 64))
        self.register_buffer("steps", torch.tensor(0))
        self.register_buffer("roots", torch.zeros(images, dtype=torch.long))
        self.register_buffer("partners", torch.zeros(images, PARTNERS, dtype=torch.long))

    def embed(self, roots: Layer) -> Tensor:
        """A unit vector for each image, from its top activations, whichever roots hold them."""
        return F.normalize(self.head(roots.values.sum(dim=1)), dim=1)


class TreeObjective(nn.Module):
    """All of a tree's losses on uint8 `pixels`. Its parameters are the model's, and those of a head for the contrast.

    Call it once a step with the numbers of a batch's images. It counts its calls, and starts the second stage halfway
    through the config's epochs.
    """

    def __init__(self, model: TreeAPN, pixels: Pixels) -> None:
        super().__init__()
        if not isinstance(model, TreeAPN):
            raise ValueError("this needs a model with a tree, such as apn.APN(apn.tree_config())")
        if not isinstance(pixels, Tensor | PixelFile) or pixels.dtype != torch.uint8 or len(pixels.shape) != 4:
            raise ValueError("pixels must be a uint8 tensor of (images, channels, height, width)")
        config, objects, device = model.config, model.options.objects, model.embedding.device
        if objects == 1 and len(pixels) <= max(config.layers[-1], PARTNERS):
            raise ValueError(f"a tree needs more than {max(config.layers[-1], PARTNERS)} images, not {len(pixels)}")
        self.model, self.memory, self.pixels = model, Memory(config, len(pixels)).to(device), pixels.to(device)
        self.pieces = views.cut_pieces(pixels, objects) if objects > 1 else None
        an_epoch = -(-len(pixels) // config.batch_size)
        self.total = config.epochs * an_epoch
        one_stage = objects > 1 or model.options.pieces or model.options.matches
        self.first_stage = self.total if one_stage else config.epochs // 2 * an_epoch
        self.lessons = Lessons(config, pixels) if model.options.pieces and config.epochs else None

    @torch.no_grad()
    def find_classes(self) -> None:
        model, memory = self.model, self.memory.eval()
        vectors = [memory.embed(model.ascend(images)[0]) for images in measures.batches(model, self.pixels)]
        neighbours = clusters.neighbours_of(torch.cat(vectors))
        memory.train().partners.copy_(neighbours[:, :PARTNERS])
        memory.roots.copy_(clusters.cut_graph(neighbours, model.config.layers[-1], model.config.seed))

    def one_view(self, batch: Tensor, random: torch.Generator) -> Tensor:
        """Half the images mildly warped, and half strongly warped and smudged."""
        options, (mild, strong) = self.model.options, as_images(self.pixels[batch]).tensor_split(2)
        if len(strong):
            strong = views.smudged(views.warped(strong, options.warp, random), options.smudge, random)
        return torch.cat([views.warped(mild, options.warp / 2, random), strong])

    def two_views(self, batch: Tensor, random: torch.Generator, known: bool) -> Tensor:
        """Each image mildly warped, then each again, or a neighbour in its place, strongly warped and smudged."""
        options, others, pixels = self.model.options, batch, self.pixels
        if known:
            partners = self.memory.partners[batch, torch.randint(PARTNERS, batch.shape, generator=random).to(batch)]
            others = partners.where(views.uniform(random, batch, 0, 1) < options.neighbours, batch)
        strong = views.smudged(views.warped(as_images(pixels[others]), options.warp, random), options.smudge, random)
        return torch.cat([views.warped(as_images(pixels[batch]), options.warp / 2, random), strong])

    def forward(self, batch: Tensor, random: torch.Generator = torch.default_generator) -> dict[str, Tensor]:
        """The terms, already weighted. Training minimises their sum."""
        terms = self.lessons.terms(self.model, batch, random) if self.lessons else self.on_objects(batch, random)
        self.memory.steps += 1
        return {name: getattr(self.model.options, name) * term for name, term in terms.items()}

    def on_objects(self, batch: Tensor, random: torch.Generator) -> dict[str, Tensor]:
        model, step, batch = self.model, int(self.memory.steps), batch.to(self.memory.steps)
        if self.pieces is None and model.options.matches:
            if not step:
                count, seed = model.config.layers[-1], model.config.seed
                self.memory.roots.copy_(matching.classes(self.pixels, count, model.options.matches, seed))
            images = self.one_view(batch, random)
        elif self.pieces is None:
            if step == self.first_stage:
                self.find_classes()
            images = self.two_views(batch, random, known=step >= self.first_stage)
        else:
            sources = as_images(views.pasted(self.pieces, len(batch), model.options.objects, random).to(batch.device))
            images = sources.amax(dim=1)
        roots, choices = model.ascend(images)
        settled = min(1, 2 * step / max(self.first_stage, 1))
        terms = losses.shape_losses(model, roots.spread(roots.values), choices, images[: len(batch)], settled)
        if self.pieces is None and model.options.matches:
            terms["roots"] = losses.root_loss(choices[-1], self.memory.roots[batch])
        elif self.pieces is None:
            terms["contrast"] = losses.contrast_loss(self.memory.embed(roots))
            terms["roots"] = losses.root_loss(choices[-1], self.memory.roots[batch].repeat(2))
        else:
            ink = patchify(sources.flatten(0, 1), model.config).sum(dim=2).unflatten(0, (len(batch), -1))
            terms["roots"] = losses.separation_loss(choices, ink.mT)
        return terms

    def pace(self) -> float:
        """The share of the full learning rate for the next step. Each stage has a warm-up and a linear decay."""
        step = int(self.memory.steps)
        start, end = (self.first_stage, self.total) if step >= self.first_stage else (0, self.first_stage)
        return min((step - start + 1) / WARM_UP, 1, (end - step) / (COOLING * (end - start)))


class TreeTrainer(Trainer):
    """Weight matrices train with Muon, and all else with AdamW."""

    model: TreeAPN

    def __init__(self, model: TreeAPN, pixels: Pixels, extra_loss: ExtraLoss | None = None) -> None:
        self.model, self.extra_loss, decay = model, extra_loss, model.config.weight_decay
        self.objective = objective = TreeObjective(model, pixels)
        linear = [part.weight for part in objective.modules() if isinstance(part, nn.Linear | nn.Conv2d)]
        matrices = [matrix for matrix in [model.embedding, *linear] if min(matrix.flatten(1).shape) >= 32]
        self.muon = Muon(matrices if model.options.muon_rate else [], decay)
        taken = set(map(id, self.muon.matrices))
        others = [value for value in objective.parameters() if id(value) not in taken]
        self.optimiser = torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=decay, fused=True)
        self.state = nn.ModuleDict({"model": model, "memory": objective.memory, "muon": self.muon})

    def update(self, pixels: Pixels, batch: Tensor, shuffle: torch.Generator) -> dict[str, Tensor]:
        pace, terms = self.objective.pace(), self.objective(batch, shuffle)
        if self.extra_loss:
            images = as_images(pixels[batch])
            terms |= self.extra(self.model(images), images)
        self.optimiser.param_groups[0]["lr"] = pace * self.model.config.learning_rate
        terms = self.minimise(terms)
        self.muon.step(pace * self.model.options.muon_rate)
        return terms
