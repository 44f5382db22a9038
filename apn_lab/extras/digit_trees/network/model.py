"""The tree network: inked tiles go up to parts and roots, and come down again along single edges.

`ascend` is the up pass and `descend` the down pass. The methods after them are those that `APN`
asks of any layers.
"""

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
from apn_lab.extras.digit_trees.network.layers import Down, Surroundings, Up
from apn_lab.extras.digit_trees.network.tokens import (
    GROUND,
    Choice,
    Layer,
    list_used,
    pad,
    take,
    unpad,
)
from apn_lab.extras.digit_trees.options import Tree

BLANK = 0.05  # a tile with no brighter pixel goes to the ground node
MEMORY_RATE = 0.05  # how far one batch moves a root's typical activation


def check_parents(parents: Sequence[Tensor], batch: int, config: Config) -> None:
    """Refuse `parents` that are not like `Parse.parents` for `batch` images."""
    layers = config.layers
    if not isinstance(parents, Sequence) or len(parents) != len(layers):
        raise ValueError(f"parents must list one tensor for each of the {len(layers)} layers")
    children = (config.patches, *layers)
    for level, edges in enumerate(parents):
        shape = (batch, children[level])
        if not isinstance(edges, Tensor) or edges.dtype != torch.long or edges.shape != shape:
            raise ValueError(f"parents[{level}] must be an int64 tensor of shape {shape}")
        last = layers[level] - 1
        if edges.min() < 0 or edges.max() > last:
            raise ValueError(f"parents[{level}] must hold node numbers from 0 to {last}")


@dataclass
class TreeParse(Parse):
    """A parse with what a tree's losses need."""

    layers: "TreeLayers" = field(repr=False)
    choices: list[Choice] = field(repr=False)


class TreeLayers(nn.Module):
    """The layers of a tree. Its softmax, or `routing`, runs over the parents of each child."""

    moments: Tensor  # (tiles, values a tile, 6)
    typical: Tensor  # (top nodes, dim): each root's running mean activation in training

    def __init__(self, config: Config, options: Tree, routing: Routing | None) -> None:
        super().__init__()
        self.config = config
        self.options = options
        self.routing = routing
        self.register_buffer("moments", geometry.pixel_moments(config), persistent=False)

        dim = config.dim
        hidden = config.expansion * dim
        window = config.patch_values * (2 * options.context + 1) ** 2  # a tile and its rings
        self.embedding = nn.Parameter(torch.randn(window, hidden) * (3 * window) ** -0.5)
        self.embedding_out = nn.Linear(hidden, dim)

        # Positions start as random waves, so that near tiles start alike.
        phases = self.tile_centres() @ torch.randn(2, dim) / 2 + 2 * math.pi * torch.rand(dim)
        self.places = nn.Parameter(phases.sin() / 2)  # (tiles, dim)

        self.ups = nn.ModuleList(Up(config, options, level) for level in range(len(config.layers)))
        to_nodes = [Down(config, torch.randn(nodes, dim), dim) for nodes in config.layers[:-1]]
        to_tiles = Down(config, (2 * phases).sin(), config.patch_values)
        self.downs = nn.ModuleList([to_tiles, *to_nodes])
        self.register_buffer("typical", torch.randn(config.layers[-1], dim))

        if options.scales:
            inputs = config.patch_values + 2  # a tile's values, and its y and x
            self.surroundings = Surroundings(inputs, math.ceil(dim / 2), options.scales)

    def tile_centres(self) -> Tensor:
        """(tiles, 2): the y and x of each tile."""
        return geometry.centre(self.moments.sum(dim=1))

    def windows(self, images: Tensor) -> Tensor:
        """(batch, channels, rows, columns, height, width): each tile, with the rings around it."""
        rings = self.options.context
        height, width = self.config.patch
        framed = F.pad(images, (rings * width, rings * width, rings * height, rings * height))
        span = 2 * rings + 1
        return framed.unfold(2, span * height, height).unfold(3, span * width, width)

    def convolve(self, patches: Tensor) -> Tensor:
        """(batch, tiles, dim or one more): what the U-Net makes of each tile's surroundings."""
        centres = self.tile_centres().expand(len(patches), -1, -1)
        grid = torch.cat([patches, centres / geometry.UNIT], dim=2)  # (batch, tiles, values + 2)
        grid = grid.unflatten(1, self.config.grid).permute(0, 3, 1, 2)
        return self.surroundings(grid).flatten(2).mT

    def tiles(self, images: Tensor) -> Layer:
        """The tiles that are not blank, each embedded with its surroundings."""
        config = self.config
        patches = patchify(images, config)  # (batch, tiles, values)
        index, used = list_used(patches.amax(dim=2) > BLANK)

        image = used.nonzero()[:, 0]  # for each inked tile of the batch, the number of its image
        tile = index[used]
        columns = config.grid[1]
        windows = self.windows(images)[image, :, tile // columns, tile % columns].flatten(1)
        windows = (windows - config.pixel_mean) / config.pixel_std  # (inked tiles, window)
        hidden = (windows @ self.embedding).relu()
        rows = self.embedding_out(hidden) + F.embedding(tile, self.places)  # (inked tiles, dim)
        values = pad(rows, used)  # (batch, tokens, dim)
        if self.options.scales:
            values = values + take(self.convolve(patches), index)[..., : config.dim]

        moments = torch.einsum("btv,tvm->btm", patches, self.moments)  # (batch, tiles, 6)
        moments = take(moments, index) * used[..., None]
        return Layer(config.patches, index, used, values, moments)

    def ascend(self, images: Tensor) -> tuple[Layer, list[Choice]]:
        """The roots, and how each layer beneath them chose its parents, bottom first."""
        layer = self.tiles(images)
        choices = []
        for up in self.ups:
            layer, choice = up(layer, self.routing)
            choices.append(choice)
        return layer, choices

    def descend(
        self, top: Tensor, edges: Sequence[Tensor] | None = None, masks: Sequence[Tensor] = ()
    ) -> tuple[Tensor, list[Tensor]]:
        """The images under `top`, and each level's scores for the edges, bottom first.

        With no `edges`, it follows its own best scores. `masks` mark the lower nodes to keep.
        """
        downs = cast(Sequence[Down], self.downs)
        nodes = top
        scores: list[Tensor] = []
        for level in reversed(range(1, len(downs))):
            children = downs[level](nodes, edges[level] if edges else None)
            scores.insert(0, children.scores)
            nodes = children.values + downs[level].feed_forward(children.values)
            nodes = nodes * children.used[..., None]
            if masks:
                nodes = nodes * masks[level - 1][:, None]

        tiles = downs[0](nodes, edges[0] if edges else None)
        scores.insert(0, tiles.scores)
        is_inked = tiles.used & (tiles.parents != GROUND)
        patches = downs[0].feed_forward(unpad(tiles.values, is_inked))  # (inked tiles, values)
        return unpatchify(pad(patches, is_inked), self.config), scores

    @torch.no_grad()
    def remember(self, top: Tensor) -> None:
        """Move the typical activation of each root in use toward its mean in this batch."""
        counts = top.any(dim=2).sum(dim=0)[:, None]  # (roots, 1): the images that use each
        means = top.sum(dim=0) / counts.clamp(min=1)
        self.typical.lerp_(means, MEMORY_RATE * (counts > 0).to(top))

    def up(self, images: Tensor, as_choices: bool = False) -> tuple[list[Tensor], list[Any]]:
        """Every layer's activations, which are zero for unused tokens, and the attention."""
        roots, choices = self.ascend(images)
        layers = [choice.children for choice in choices] + [roots]
        activations = [layer.activations() for layer in layers]
        if as_choices:
            return activations, choices
        return activations, [choice.full_attention() for choice in choices]

    def down(self, top: Tensor) -> Tensor:
        images, _ = self.descend(top)
        return images

    def parse(self, activations: list[Tensor], choices: list[Choice]) -> Parse:
        """The down pass, which sees only the top activations and guesses the edges."""
        top = activations[-1]
        images, scores = self.descend(top)
        up = [choice.full_attention() for choice in choices]
        down = [level.softmax(dim=2) for level in scores]
        return TreeParse(up, down, top, images, self, choices)

    def draw(self, top: Tensor, parents: Sequence[Tensor]) -> Tensor:
        """Images sent down the edges in `parents`. Tiles under node 0 are blank."""
        check_parents(parents, len(top), self.config)
        images, _ = self.descend(top, [edges.to(top.device) for edges in parents])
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

    def generate(self, nodes: list[list[int]]) -> Tensor:
        """An image from the typical activations of the active roots, through the active nodes."""
        masks = [torch.zeros(size).to(self.embedding) for size in self.config.layers]
        for mask, active in zip(masks, nodes, strict=True):
            mask[active] = 1
        masks[0][GROUND] = 1  # blank tiles need their parent
        top = self.typical * masks[-1][:, None]
        images, _ = self.descend(top[None], masks=masks)
        return images
