"""One image's tree: its subtrees in colour, and the image drawn with one removed or exchanged."""

import torch
from matplotlib import colormaps
from torch import Tensor

from apn_core.model import APN
from apn_lab.extras.digit_trees.network.tokens import GROUND
from apn_lab.measure.grouping import on_pixels
from apn_lab.measure.shape import ancestors

Node = tuple[int, int]  # a layer, from 0 for the parts, and a node of it

# "tab20" has ten hues, each dark and then light. We take the dark ones first, and leave out grey.
DARK = [2 * hue for hue in range(10) if hue != 7]
LIGHT = [number + 1 for number in DARK]
PALETTE = torch.tensor([colormaps["tab20"](number)[:3] for number in DARK + LIGHT])
DIMMED = 0.35  # the brightness of the tiles outside a chosen subtree


class ImageTree:
    """The parse of one (channels, height, width) image."""

    @torch.no_grad()
    def __init__(self, model: APN, image: Tensor) -> None:
        if model.config.network != "tree":
            raise ValueError('this needs a model with a tree, such as apn.load("tree")')
        parse = model(image[None])
        self.model = model
        self.image = image.cpu()
        self.top = parse.top
        self.parents = [edges.cpu() for edges in parse.parents]
        self.lineage = [nodes[0] for nodes in ancestors(self.parents)]  # each tile's node, by layer
        self.inked = self.lineage[0] != GROUND

    def nodes(self, level: int) -> list[int]:
        """The nodes of a layer that are in use."""
        return self.lineage[level][self.inked].unique().tolist()

    def tiles(self, node: Node) -> Tensor:
        """Which tiles descend from `node`."""
        level, number = node
        if level not in range(len(self.lineage)) or number not in self.nodes(level):
            raise ValueError(f"this image does not use node {number} of layer {level}")
        return (self.lineage[level] == number) & self.inked

    def colours(self, level: int = 0) -> Tensor:
        """(nodes, 3): the colour of each node of a layer.

        The nodes in use take the palette in turn, so a colour means nothing between images.
        """
        used = self.nodes(level)
        colours = torch.zeros(self.model.config.layers[level], 3)
        colours[used] = PALETTE[torch.arange(len(used)) % len(PALETTE)].float()
        return colours

    def coloured(self, level: int = 0, only: Node | None = None) -> Tensor:
        """(3, height, width): each tile tinted by its ancestor. With `only`, the rest are dim."""
        tints = self.colours(level)[self.lineage[level]] * self.inked[:, None]  # (tiles, 3)
        if only is not None:
            tints = tints * torch.where(self.tiles(only), 1, DIMMED)[:, None]
        brightness = 0.2 + 0.8 * self.image.mean(dim=0)  # a tile's tint shows around its ink too
        return on_pixels(tints.T, self.model.config) * brightness

    @torch.no_grad()
    def drawn(self, tiles: Tensor | None = None) -> Tensor:
        """The down pass along this tree's edges, to all its tiles or only to `tiles`."""
        parents = list(self.parents)
        if tiles is not None:
            parents[0] = parents[0].where(tiles, GROUND)
        return self.model.draw(self.top, parents)[0].clamp(0, 1).cpu()

    def without(self, node: Node) -> Tensor:
        """The image drawn with the tiles of `node` left blank."""
        return self.drawn(~self.tiles(node))

    def grafted(self, node: Node, other: "ImageTree", theirs: Node) -> Tensor:
        """The image drawn with the subtree `theirs` of `other` in place of that of `node`.

        The new subtree brings its own activations and tile positions.
        """
        return torch.maximum(self.without(node), other.drawn(other.tiles(theirs)))
