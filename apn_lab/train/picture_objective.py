"""Training a grammar of pictures, by counting. It sees pixels alone.

The loss is the code length, as for every grammar, but the steps are those of stepwise EM (Liang and
Klein, 2009) and not of Adam. The way down says how often a batch used each rule. Each score is the
log of a running mean of those counts, so the softmax of the scores is each rule's share of the use.
"""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.optim import Optimizer

from apn_core.contexts import seeded
from apn_core.grammar.pictures.model import PictureGrammar
from apn_lab.data.pixel_file import Pixels
from apn_lab.measure.picture_grammars import bits_a_pixel
from apn_lab.system import weights
from apn_lab.train.loop import CURVE_IMAGES, BaseObjective, Terms, fingerprint
from apn_lab.train.picture_clusters import shared_out

EXAMPLES = 1000  # images from which the leaves take their first tiles
BLUR = 0.3  # how far a pattern's first levels spread around those of its quarter, where white is 1
LEAF_BLUR = 0.1  # and how far a pixel of a leaf's first patterns is from that of its tile
LOWEST = -20.0  # of the first log probabilities
FIRST_COUNT = 0.1  # how often each choice seems to have been made in an image, before training
LAST_RATE = 0.005  # to which the learning rate falls


@torch.no_grad()
def prepare(model: PictureGrammar, pixels: Pixels) -> None:
    """Start each leaf near a real tile, and make every score a log count. Only once for a model."""
    plugin = model.tokens
    config = model.config
    if plugin.has_seen_images:
        return
    plugin.has_seen_images.fill_(True)
    with seeded(config.seed):
        examples = pixels[torch.randperm(len(pixels))[:EXAMPLES]].cpu()
        tiles = plugin.cut_up(examples).flatten(0, 2)  # (tiles, quarters, pixels)
        leaves = some_of(tiles, config.members * config.leaves).to(model.device)
        patterns = some_of(tiles.flatten(0, 1), config.patterns).to(model.device)
    leaves = leaves.unflatten(0, (config.members, -1))
    leaves[:, 0] = leaves[0, 0].clone()  # every member has the darkest

    # Both kinds of score fall with the square of a difference, as a Gaussian's do.
    gaps = torch.cdist(patterns, leaves.transpose(1, 2))  # (members, quarters, patterns, leaves)
    plugin.pattern_scores.copy_(-((gaps / LEAF_BLUR) ** 2) / 2 / patterns.shape[1])
    values = examples.flatten().bincount(minlength=256).to(model.device) + 1.0
    levels = plugin.level_of.bincount(values)[:, None]  # (levels, 1)
    greys = torch.linspace(0, 1, config.levels, device=model.device)[:, None]
    plugin.level_scores.copy_(levels.log() - ((greys - patterns.T[:, None]) / BLUR) ** 2 / 2)
    plugin.shade_scores += values.log()

    model.rules.cut_scores[:, ~model.rules.has_cut] = -math.inf  # these take no part of the count
    for scores, axis in choices(model):
        scores.copy_(
            scores.log_softmax(axis).clamp(min=LOWEST) + math.log(FIRST_COUNT / config.members)
        )


def some_of(pieces: Tensor, count: int) -> Tensor:
    """Pick pieces of uint8 images, in [0, 1]: the darkest, then each distinct one in any order."""
    distinct = pieces.unique(dim=0)
    order = torch.cat([torch.tensor([0]), 1 + torch.randperm(len(distinct) - 1)])
    return distinct[order[torch.arange(count) % len(order)]] / 255


def choices(model: PictureGrammar) -> list[tuple[Tensor, int]]:
    """Each table of scores, with the axis along which a choice is made."""
    rules = model.rules
    return [
        (rules.root_scores, -1),
        (rules.cut_scores, 2),
        (rules.leaf_scores, -1),
        (rules.inner_scores, -1),
        (model.tokens.pattern_scores, 2),
        (model.tokens.level_scores, 1),
        (model.tokens.shade_scores, -1),
    ]


class RunningCounts(Optimizer):
    """count ← (1 - rate) · count + rate · the batch's count, which is minus the gradient."""

    def __init__(self, tables: Iterable[tuple[Tensor, int]], rate: float, smoothing: float) -> None:
        groups = [
            {"params": [scores], "smoothing": smoothing / scores.shape[axis]}
            for scores, axis in tables
        ]
        super().__init__(groups, {"lr": rate})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            (scores,) = group["params"]
            counts = group["smoothing"] - scores.grad
            scores.exp_().lerp_(counts, group["lr"]).log_()


class PictureCodeLength(BaseObjective):
    """Minus the log-likelihood of a batch of uint8 `pixels`."""

    model: PictureGrammar
    steps: Tensor
    member_of: Tensor  # (images,)
    top_of: Tensor  # (images,)

    def __init__(self, model: PictureGrammar, pixels: Pixels) -> None:
        super().__init__()
        self.model = model
        config = self.config = model.config
        self.device = model.device
        self.pixels = pixels.to(self.device)
        self.steps_an_epoch = math.ceil(len(pixels) / config.members / config.batch_size)
        self.total = config.epochs * self.steps_an_epoch
        member_of, top_of = shared_out(pixels, config)
        self.register_buffer("member_of", member_of)
        self.register_buffer("top_of", top_of.to(self.device))
        self.register_buffer("steps", torch.tensor(0))

    def batches(self, random: torch.Generator) -> list[Tensor]:
        """A step has a whole batch for each member, so one with few images sees them again."""
        needed = self.steps_an_epoch * self.config.batch_size
        orders = []
        for member in range(self.config.members):
            (own,) = torch.where(self.member_of == member)
            rounds = range(math.ceil(needed / len(own)))
            shuffled = [own[torch.randperm(len(own), generator=random)] for _ in rounds]
            orders.append(torch.cat(shuffled)[:needed].view(self.steps_an_epoch, -1))
        return list(torch.cat(orders, 1).to(self.device))

    def forward(self, batch: Tensor, random: torch.Generator = torch.default_generator) -> Terms:
        self.steps += 1
        by_member = (self.config.members, -1)
        allowed = None
        if self.steps <= self.config.clustered * self.total:
            allowed = F.one_hot(self.top_of[batch].view(by_member), self.config.inner)
        batches = self.pixels[batch].unflatten(0, by_member)
        return {"nats": -self.model.by_counts(batches, allowed)}

    def optimisers(self) -> list[Optimizer]:
        smoothing = self.config.prior / len(self.pixels)
        return [RunningCounts(choices(self.model), self.config.learning_rate, smoothing)]

    def pace(self) -> float:
        """The rate falls by the same factor at each step, so the counts remember ever more."""
        last_share = min(1, LAST_RATE / self.config.learning_rate)
        return last_share ** (int(self.steps) / self.total)

    def clip(self) -> None:
        """Counts are left as they are."""

    def about(self) -> dict[str, Any]:
        return {"images": fingerprint(self.pixels), "own": weights.custom_parts(self.model)}

    @staticmethod
    def validate(model: PictureGrammar, validation: Pixels) -> dict[str, float]:
        return {"validation_bits": bits_a_pixel(model, validation[:CURVE_IMAGES])}
