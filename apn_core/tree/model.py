"""The tree network: inked tiles go up to parts and roots, and come down again along single edges."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from apn_core.base import Network, Parse, seeded
from apn_core.checks import Nodes, check_floats, check_parents, layer_masks
from apn_core.config import Config
from apn_core.layers import Routing
from apn_core.patches import patchify, unpatchify
from apn_core.tree import geometry
from apn_core.tree.layers import GROUND, Choice, Down, Layer, Surroundings, Up, in_front, padded, take, unpadded
from apn_core.tree.options import Tree

BLANK = 0.05  # a tile with no brighter pixel goes to the ground node
FREE = -1  # in place of an edge: the down pass chooses this child's parent


@dataclass
class TreeParse(Parse):
    """A parse with what a tree's losses need."""

    model: "TreeAPN" = field(repr=False)
    choices: list[Choice] = field(repr=False)


class TreeAPN(Network):
    """The network of a config that has a `tree`. Its softmax, or `routing`, runs over the parents of each child."""

    typical: Tensor  # (top nodes, dim): each root's running mean activation in training

    def __init__(self, config: Config, routing: Routing | None = None) -> None:
        super().__init__(config, routing)
        self.options = Tree.of(config.tree)
        dim, values = config.dim, config.channels * math.prod(config.patch)
        window = values * (2 * self.options.context + 1) ** 2
        self.moments: Tensor
        self.register_buffer("moments", geometry.pixel_moments(config), persistent=False)
        with seeded(config.seed):
            self.embedding = nn.Parameter(torch.randn(window, config.expansion * dim) * (3 * window) ** -0.5)
            self.embedding_out = nn.Linear(config.expansion * dim, dim)
            # Positions start as random waves, so that near tiles start alike.
            centres = geometry.per_mass(self.moments.sum(dim=1))[:, 1:3]
            phases = centres @ torch.randn(2, dim) / 2 + 2 * math.pi * torch.rand(dim)
            self.places = nn.Parameter(phases.sin() / 2)
            self.ups = nn.ModuleList(Up(config, self.options, level) for level in range(len(config.layers)))
            upper = [Down(config, torch.randn(nodes, dim), dim) for nodes in config.layers[:-1]]
            self.downs = nn.ModuleList([Down(config, (2 * phases).sin(), values), *upper])
            self.register_buffer("typical", torch.randn(config.layers[-1], dim))
            if scales := self.options.scales:
                self.surroundings = Surroundings(values + 2, -(-dim // 2), scales)

    def tiles(self, images: Tensor) -> Layer:
        """The tiles that are not blank, each embedded with its surroundings."""
        config, rings, patches = self.config, self.options.context, patchify(images, self.config)
        index, used = in_front(patches.amax(dim=2) > BLANK)
        (height, width), across = config.patch, 2 * rings + 1
        framed = F.pad(images, (rings * width, rings * width, rings * height, rings * height))
        windows = framed.unfold(2, across * height, height).unfold(3, across * width, width)
        image, tile = used.nonzero()[:, 0], index[used]
        seen = windows[image, :, tile // config.grid[1], tile % config.grid[1]].flatten(1)
        hidden = ((seen - config.pixel_mean) / config.pixel_std @ self.embedding).relu()
        values = padded(self.embedding_out(hidden) + F.embedding(tile, self.places), used)
        if self.options.scales:
            centres = geometry.per_mass(self.moments.sum(dim=1))[:, 1:3].expand(len(images), -1, -1)
            grid = torch.cat([patches, centres / geometry.UNIT], dim=2).unflatten(1, config.grid).permute(0, 3, 1, 2)
            values = values + take(self.surroundings(grid).flatten(2).mT, index)[..., : config.dim]
        moments = take(torch.einsum("btv,tvm->btm", patches, self.moments), index) * used[..., None]
        return Layer(config.patches, index, used, values, moments)

    def ascend(self, images: Tensor) -> tuple[Layer, list[Choice]]:
        """The roots, and how each layer beneath them chose its parents, bottom first."""
        layer, choices = self.tiles(images), []
        for up in self.ups:
            layer, choice = up(layer, self.routing)
            choices.append(choice)
        return layer, choices

    def up(self, images: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """Every layer's activations, zero where not in use, and attention that sums to 1 over each child's parents."""
        return self.in_full(*self.ascend(images))

    def in_full(self, roots: Layer, choices: list[Choice]) -> tuple[list[Tensor], list[Tensor]]:
        """What `ascend` found, with a place for every token."""
        attention = [choice.children.spread(choice.attention.mT).mT for choice in choices]
        for weights in attention:  # blank tiles go to the ground, and nodes that are not in use to the first node
            weights[:, GROUND] += ~weights.any(dim=1)
        return [layer.spread(layer.values) for layer in [*(choice.children for choice in choices), roots]], attention

    def follow(
        self, top: Tensor, edges: Sequence[Tensor] | None = None, masks: Sequence[Tensor] = ()
    ) -> tuple[Tensor, list[Tensor]]:
        """The images, and each level's scores for the edges, bottom first. `masks` are the lower nodes to keep."""
        layer, scores, downs = top, list[Tensor](), cast(Sequence[Down], self.downs)
        for level, down in reversed(list(enumerate(downs))):
            scores.insert(0, down.scores(layer))
            chosen = scores[0].detach().max(dim=2).indices
            if edges is not None:
                chosen = torch.where(edges[level] == FREE, chosen, edges[level])
            drawn = layer.any(dim=2).gather(1, chosen)  # a child of a parent that is not in use is not in use
            children = down(layer, chosen)
            if level:
                layer = (children + down.feed_forward(children)) * drawn[..., None]
                layer = layer * masks[level - 1][:, None] if masks else layer
        drawn = drawn & (chosen != GROUND)
        return unpatchify(padded(downs[0].feed_forward(unpadded(children, drawn)), drawn), self.config), scores

    def down(self, top: Tensor) -> Tensor:
        """Images from (batch, top nodes, dim) activations and nothing else: the down pass guesses the edges."""
        check_floats("top", top, (self.config.layers[-1], self.config.dim))
        return self.follow(top.to(self.embedding))[0]

    def draw(self, top: Tensor, parents: Sequence[Tensor]) -> Tensor:
        """Images from top activations, sent down the edges in `parents` and no others. Tiles under node 0 are blank."""
        check_floats("top", top, (self.config.layers[-1], self.config.dim))
        check_parents(parents, len(top), self.config)
        return self.follow(top.to(self.embedding), [edges.to(self.embedding.device) for edges in parents])[0]

    def parse(self, images: Tensor) -> Parse:
        roots, choices = self.ascend(images)
        activations, attention = self.in_full(roots, choices)
        reconstruction, scores = self.follow(activations[-1])
        attention_down = [level.softmax(dim=2) for level in scores]
        return TreeParse(attention, attention_down, activations[-1], reconstruction, self, choices)

    @torch.no_grad()
    def remember(self, top: Tensor) -> None:
        """Move each root's typical activation toward its mean in this batch."""
        counts = top.any(dim=2).sum(dim=0)[:, None]
        self.typical.lerp_(top.sum(dim=0) / counts.clamp(min=1), 0.05 * (counts > 0).to(top))

    @torch.no_grad()
    def generate(self, top: Nodes = None, middle: Nodes = None, *, lower: Sequence[Nodes] = ()) -> Tensor:
        """A (1, channels, height, width) image from the typical activations of the chosen roots."""
        masks = [torch.zeros(nodes).to(self.embedding) for nodes in self.config.layers]
        for mask, active in zip(masks, layer_masks(self.config, top, middle, lower), strict=True):
            mask[active] = 1
        masks[0][GROUND] = 1
        return self.follow((self.typical * masks[-1][:, None])[None], masks=masks)[0]
