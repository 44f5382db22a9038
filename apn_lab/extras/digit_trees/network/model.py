"""The tree network: inked tiles go up to parts and roots, and come down again along single edges."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from apn_core.config import Config
from apn_core.parse import Parse, Routing
from apn_core.patches import patchify, unpatchify
from apn_lab.extras.digit_trees.network import geometry
from apn_lab.extras.digit_trees.network.layers import (
    GROUND,
    Choice,
    Down,
    Layer,
    Surroundings,
    Up,
    in_front,
    padded,
    take,
    unpadded,
)
from apn_lab.extras.digit_trees.options import Tree

BLANK = 0.05  # a tile with no brighter pixel goes to the ground node
FREE = -1  # in place of an edge: the down pass chooses this child's parent


def check_parents(
    parents: Sequence[Tensor], batch: int, patches: int, layers: Sequence[int]
) -> None:
    """`parents` must be like `Parse.parents` for `batch` images."""
    if not isinstance(parents, Sequence) or len(parents) != len(layers):
        raise ValueError(f"parents must list one tensor for each of the {len(layers)} layers")
    sizes = zip(parents, (patches, *layers), layers, strict=False)
    for level, (edges, children, nodes) in enumerate(sizes):
        if (
            not isinstance(edges, Tensor)
            or edges.dtype != torch.long
            or edges.shape != (batch, children)
        ):
            raise ValueError(
                f"parents[{level}] must be an int64 tensor of shape {(batch, children)}"
            )
        if edges.min() < 0 or edges.max() >= nodes:
            raise ValueError(f"parents[{level}] must hold node numbers from 0 to {nodes - 1}")


@dataclass
class TreeParse(Parse):
    """A parse with what a tree's losses need."""

    layers: "TreeLayers" = field(repr=False)
    choices: list[Choice] = field(repr=False)


class TreeLayers(nn.Module):
    """The network of a config that has a `tree`. Its softmax, or `routing`, runs over the parents of each child."""

    moments: Tensor  # (tiles, values a tile, 6)
    typical: Tensor  # (top nodes, dim): each root's running mean activation in training

    def __init__(self, config: Config, routing: Routing | None) -> None:
        super().__init__()
        self.config, self.routing, self.options = config, routing, Tree.of(config.to_dict()["tree"])
        dim, values = config.dim, config.patch_values
        window = values * (2 * self.options.context + 1) ** 2
        self.register_buffer("moments", geometry.pixel_moments(config), persistent=False)
        self.embedding = nn.Parameter(
            torch.randn(window, config.expansion * dim) * (3 * window) ** -0.5
        )
        self.embedding_out = nn.Linear(config.expansion * dim, dim)
        # Positions start as random waves, so that near tiles start alike.
        centres = geometry.per_mass(self.moments.sum(dim=1))[:, 1:3]
        phases = centres @ torch.randn(2, dim) / 2 + 2 * math.pi * torch.rand(dim)
        self.places = nn.Parameter(phases.sin() / 2)
        self.ups = nn.ModuleList(
            Up(config, self.options, level) for level in range(len(config.layers))
        )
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
            grid = (
                torch.cat([patches, centres / geometry.UNIT], dim=2)
                .unflatten(1, config.grid)
                .permute(0, 3, 1, 2)
            )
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

    def up(self, images: Tensor, as_choices: bool = False) -> tuple[list[Tensor], list[Any]]:
        """What `ascend` finds, with a place for every token. Activations are zero where a token is not in use."""
        roots, choices = self.ascend(images)
        activations = [
            layer.spread(layer.values)
            for layer in [*(choice.children for choice in choices), roots]
        ]
        return activations, choices if as_choices else [choice.in_full() for choice in choices]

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
            drawn = layer.any(dim=2).gather(
                1, chosen
            )  # a child of a parent that is not in use is not in use
            children = down.queries + take(
                down.norm(layer), chosen
            )  # its query, and what its parent hands down
            if level:
                layer = (children + down.feed_forward(children)) * drawn[..., None]
                layer = layer * masks[level - 1][:, None] if masks else layer
        drawn = drawn & (chosen != GROUND)
        return unpatchify(
            padded(downs[0].feed_forward(unpadded(children, drawn)), drawn), self.config
        ), scores

    def draw(self, top: Tensor, parents: Sequence[Tensor]) -> Tensor:
        """Images sent down the edges in `parents`. Tiles under node 0 are blank."""
        check_parents(parents, len(top), self.config.patches, self.config.layers)
        images, _ = self.follow(top, [edges.to(top.device) for edges in parents])
        return images

    def redraw(
        self,
        activations: list[Tensor],
        attention: list[Tensor],
        top: list[int],
        middle: list[int],
    ) -> Tensor:
        """After an up pass through every node, the images drawn again through these nodes alone."""
        kept = torch.zeros_like(activations[-1])
        kept[:, top] = activations[-1][:, top]
        parents = [level.argmax(dim=1) for level in attention]
        ancestors = parents[0]  # each tile's node in the middle layer
        for above in parents[1:-1]:
            ancestors = above.gather(1, ancestors)
        is_chosen = torch.isin(ancestors, ancestors.new_tensor(middle))
        parents[0] = parents[0].where(is_chosen, GROUND)
        return self.draw(kept, parents)

    def down(self, top: Tensor) -> Tensor:
        return self.follow(top)[0]

    def parse(self, activations: list[Tensor], choices: list[Choice]) -> Parse:
        """The down pass, which sees only the top activations and guesses the edges."""
        images, scores = self.follow(activations[-1])
        up, down = (
            [choice.in_full() for choice in choices],
            [level.softmax(dim=2) for level in scores],
        )
        return TreeParse(up, down, activations[-1], images, self, choices)

    @torch.no_grad()
    def remember(self, top: Tensor) -> None:
        """Move each root's typical activation toward its mean in this batch."""
        counts = top.any(dim=2).sum(dim=0)[:, None]
        self.typical.lerp_(top.sum(dim=0) / counts.clamp(min=1), 0.05 * (counts > 0).to(top))

    def generate(self, nodes: list[list[int]]) -> Tensor:
        """From the typical activations of the active roots."""
        masks = [torch.zeros(size).to(self.embedding) for size in self.config.layers]
        for mask, active in zip(masks, nodes, strict=True):
            mask[active] = 1
        masks[0][GROUND] = 1
        return self.follow((self.typical * masks[-1][:, None])[None], masks=masks)[0]
