"""One image's tree: its subtrees in colour, and the image drawn again with a subtree removed or exchanged."""

import torch
from matplotlib import colormaps
from torch import Tensor

from apn_core.model import APN
from apn_lab.extras.digit_trees.network.layers import GROUND
from apn_lab.measure.grouping import on_pixels
from apn_lab.measure.shape import ancestors

Node = tuple[int, int]  # a layer, from 0 for the parts, and a node of it
PALETTE = torch.tensor(
    [colormaps["tab20"](shade + 2 * hue)[:3] for shade in (0, 1) for hue in range(10) if hue != 7]
)


class ImageTree:
    """The parse of one (channels, height, width) image."""

    @torch.no_grad()
    def __init__(self, model: APN, image: Tensor) -> None:
        if model.config.network != "tree":
            raise ValueError('this needs a model with a tree, such as apn.load("tree")')
        parse = model(image[None])
        self.model, self.image, self.top = model, image.cpu(), parse.top
        self.parents = [edges.cpu() for edges in parse.parents]
        self.lineage = [nodes[0] for nodes in ancestors(self.parents)]
        self.inked = self.lineage[0] != GROUND

    def nodes(self, level: int) -> list[int]:
        """Those of a layer that are in use."""
        return self.lineage[level][self.inked].unique().tolist()

    def tiles(self, node: Node) -> Tensor:
        """Which tiles descend from `node`."""
        level, number = node
        if level not in range(len(self.lineage)) or number not in self.nodes(level):
            raise ValueError(f"this image does not use node {number} of layer {level}")
        return (self.lineage[level] == number) & self.inked

    def colours(self, level: int = 0) -> Tensor:
        """(nodes, 3). The nodes in use take the palette in turn, so a colour means nothing between images."""
        used, colours = self.nodes(level), torch.zeros(self.model.config.layers[level], 3)
        colours[used] = PALETTE[torch.arange(len(used)) % len(PALETTE)].float()
        return colours

    def coloured(self, level: int = 0, only: Node | None = None) -> Tensor:
        """(3, height, width): each tile tinted by its ancestor. With `only`, the tiles of other subtrees are dim."""
        tints = self.colours(level)[self.lineage[level]] * self.inked[:, None]
        if only is not None:
            tints = tints * torch.where(self.tiles(only), 1, 0.35)[:, None]
        return on_pixels(tints.T, self.model.config) * (0.2 + 0.8 * self.image.mean(dim=0))

    @torch.no_grad()
    def drawn(self, tiles: Tensor | None = None) -> Tensor:
        """The down pass along this tree's edges, to all its tiles or only to `tiles`."""
        lowest = self.parents[0] if tiles is None else self.parents[0].where(tiles, GROUND)
        return self.model.draw(self.top, [lowest, *self.parents[1:]])[0].clamp(0, 1).cpu()

    def without(self, node: Node) -> Tensor:
        return self.drawn(~self.tiles(node))

    def grafted(self, node: Node, other: "ImageTree", theirs: Node) -> Tensor:
        """With a subtree of `other` in place of `node`'s. It brings its own activations and tile positions."""
        return torch.maximum(self.without(node), other.drawn(other.tiles(theirs)))
