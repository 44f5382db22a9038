"""Training a tree. It is handed pixels and never labels.

With one object an image, there are two stages. The first teaches the top activations what stays the same when an image
is warped. Then the images are clustered by those activations, and the second stage gives each cluster a root.
"""

from collections.abc import Callable
from typing import NoReturn

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from apn_core.config import Config
from apn_core.lab import fast, measures
from apn_core.lab.data import as_images
from apn_core.lab.pixel_file import Pixels
from apn_core.lab.training import Trainer
from apn_core.lab.trees import clusters, views
from apn_core.lab.trees.muon import Muon
from apn_core.patches import patchify
from apn_core.tree import losses
from apn_core.tree.layers import Layer
from apn_core.tree.model import TreeAPN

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
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(config.seed + 1)
            self.head = nn.Sequential(nn.Linear(config.dim, 256), nn.BatchNorm1d(256), nn.ReLU(), nn.Linear(256, 64))
        self.register_buffer("steps", torch.tensor(0))
        self.register_buffer("roots", torch.zeros(images, dtype=torch.long))
        self.register_buffer("partners", torch.zeros(images, PARTNERS, dtype=torch.long))

    def embed(self, roots: Layer) -> Tensor:
        """A unit vector for each image, from its top activations, whichever roots hold them."""
        return F.normalize(self.head(roots.values.sum(dim=1)), dim=1)


class TreeTrainer(Trainer):
    model: TreeAPN

    def __init__(self, config: Config, device: torch.device, pixels: Pixels) -> None:
        self.model, self.memory = TreeAPN(config).to(device), Memory(config, len(pixels)).to(device)
        fast.tuned(self.model)
        self.options = options = self.model.options
        if options.objects == 1 and len(pixels) <= max(config.layers[-1], PARTNERS):
            raise ValueError(f"a tree needs more than {max(config.layers[-1], PARTNERS)} images, not {len(pixels)}")
        self.pieces = views.cut_pieces(pixels, options.objects) if options.objects > 1 else None
        self.parameters = [*self.model.parameters(), *self.memory.parameters()]
        linear = [part.weight for part in [*self.model.modules(), *self.memory.head] if isinstance(part, nn.Linear)]
        matrices = [matrix for matrix in [self.model.embedding, *linear] if min(matrix.shape) >= 32]
        self.muon = Muon(matrices if options.muon_rate else [], config.weight_decay)
        taken = set(map(id, self.muon.matrices))
        others = [value for value in self.parameters if id(value) not in taken]
        self.optimiser = torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=config.weight_decay, fused=True)
        self.state = nn.ModuleDict({"model": self.model, "memory": self.memory, "muon": self.muon})
        an_epoch = -(-len(pixels) // config.batch_size)
        self.total = config.epochs * an_epoch
        self.first_stage = config.epochs // 2 * an_epoch if options.objects == 1 else self.total

    def step(self, images: Tensor) -> NoReturn:
        raise ValueError("a tree's step needs to know which images it has: call update")

    def epoch(self, pixels: Pixels, shuffle: torch.Generator, progress: Callable[[float], None]) -> dict[str, float]:
        if self.memory.steps == self.first_stage:
            self.find_classes(pixels)
        return super().epoch(pixels, shuffle, progress)

    @torch.no_grad()
    def find_classes(self, pixels: Pixels) -> None:
        config = self.model.config
        self.memory.eval()
        vectors = [self.memory.embed(self.model.ascend(images)[0]) for images in measures.batches(self.model, pixels)]
        self.memory.train()
        neighbours = clusters.neighbours_of(torch.cat(vectors))
        self.memory.partners.copy_(neighbours[:, :PARTNERS])
        self.memory.roots.copy_(clusters.cut_graph(neighbours, config.layers[-1], config.seed))

    def two_views(self, pixels: Pixels, batch: Tensor, random: torch.Generator, known: bool) -> Tensor:
        """Each image mildly warped, then each again, or a neighbour in its place, strongly warped and smudged."""
        options, others = self.options, batch
        if known:
            partners = self.memory.partners[batch, torch.randint(PARTNERS, batch.shape, generator=random).to(batch)]
            others = partners.where(views.uniform(random, batch, 0, 1) < options.neighbours, batch)
        strong = views.smudged(views.warped(as_images(pixels[others]), options.warp, random), options.smudge, random)
        return torch.cat([views.warped(as_images(pixels[batch]), options.warp / 2, random), strong])

    def update(self, pixels: Pixels, batch: Tensor, shuffle: torch.Generator) -> dict[str, Tensor]:
        model, options, step = self.model, self.options, int(self.memory.steps)
        known = step >= self.first_stage
        if self.pieces is None:
            images = self.two_views(pixels, batch, shuffle, known)
        else:
            sources = as_images(views.pasted(self.pieces, len(batch), options.objects, shuffle).to(batch.device))
            images = sources.amax(dim=1)
        roots, choices = model.ascend(images)
        top, lowest = roots.spread(roots.values), choices[0]

        # Indecision is at first rewarded, so that tiles try several parents before they settle.
        settled = min(1, 2 * step / max(self.first_stage, 1))
        reconstruction, edges = losses.down_losses(model, top, choices, images[: len(batch)])
        terms = {
            "reconstruction": reconstruction,
            "edges": edges,
            "strokes": losses.stroke_loss(lowest),
            "branching": losses.branching_loss(lowest),
            "crispness": (0.7 * settled - 0.5) * losses.indecision(lowest).mean(),
            "variety": losses.variety_loss(lowest),
        }
        if self.pieces is None:
            terms["contrast"] = losses.contrast_loss(self.memory.embed(roots))
            terms["roots"] = losses.root_loss(choices[-1], self.memory.roots[batch].repeat(2))
        else:
            ink = patchify(sources.flatten(0, 1), model.config).sum(dim=2).unflatten(0, (len(batch), -1))
            terms["roots"] = losses.separation_loss(choices, ink.mT)
        terms = {name: getattr(options, name) * term for name, term in terms.items()}
        start, end = (self.first_stage, self.total) if known else (0, self.first_stage)
        self.descend(terms, min((step - start + 1) / WARM_UP, 1, (end - step) / (COOLING * (end - start))))
        with torch.no_grad():
            counts = top.any(dim=2).sum(dim=0)[:, None]
            model.typical.lerp_(top.sum(dim=0) / counts.clamp(min=1), 0.05 * (counts > 0))
        return {name: term.detach() for name, term in terms.items()}

    def descend(self, terms: dict[str, Tensor], pace: float) -> None:
        """One step of both optimisers, at `pace` times their learning rates."""
        self.state.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        torch.nn.utils.clip_grad_norm_(self.parameters, self.model.config.gradient_clip)
        self.optimiser.param_groups[0]["lr"] = pace * self.model.config.learning_rate
        self.optimiser.step()
        self.muon.step(pace * self.options.muon_rate)
        self.memory.steps += 1
