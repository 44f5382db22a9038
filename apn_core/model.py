"""The model: images go up through layers of nodes, and come down again."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from apn_core.base import Parse, Routing, seeded
from apn_core.config import Config
from apn_core.thesis import ThesisLayers
from apn_core.tree.model import TreeLayers
from apn_core.values import Nodes, check_floats, check_parents, function, instance, layer_masks


class APN(nn.Module):
    """The network of `config`: the thesis's, or a tree. `routing(scores)` replaces the softmax between two layers."""

    def __init__(self, config: Config, routing: Routing | None = None) -> None:
        super().__init__()
        self.config = instance("config", config, Config)
        if routing is not None:
            function("routing", routing)
        with seeded(config.seed):
            self.layers = TreeLayers(config, routing) if config.tree else ThesisLayers(config, routing)

    @property
    def embedding(self) -> Tensor:
        """The matrix that embeds patches. `images.to(model.embedding)` gives them the model's device and type."""
        return self.layers.embedding

    @property
    def routing(self) -> Routing | None:
        return self.layers.routing

    def forward(self, images: Tensor) -> Parse:
        """Parse (batch, channels, height, width) images in [0, 1]."""
        check_floats("images", images, self.config.channels, *self.config.image_size)
        if images.min() < -1e-4 or images.max() > 1 + 1e-4:
            raise ValueError(f"images must lie in [0, 1], not [{images.min():g}, {images.max():g}]: scale them")
        return self.parse(images.to(self.embedding))

    def parse(self, images: Tensor) -> Parse:
        """Both passes, for images that are already checked and on the model's device."""
        return self.layers.parse(*self.up(images, detail=True))

    def up(self, images: Tensor, detail: bool = False) -> tuple[list[Tensor], list[Any]]:
        """The activations of every layer from the embedded patches on, and the attention between them.

        With `detail`, the attention is that of each head, or a tree's `Choice`.
        """
        return self.layers.up(images, detail)

    def down(self, top: Tensor) -> Tensor:
        """Images from (batch, top nodes, dim) activations and nothing else."""
        check_floats("top", top, self.config.layers[-1], self.config.dim)
        return self.layers.down(top.to(self.embedding))

    def draw(self, top: Tensor, parents: Sequence[Tensor]) -> Tensor:
        """A tree's images from top activations, sent down the edges in `parents`. Tiles under node 0 are blank."""
        if not isinstance(self.layers, TreeLayers):
            raise ValueError('only a tree, such as apn.load("tree"), draws along edges: use down')
        check_floats("top", top, self.config.layers[-1], self.config.dim)
        check_parents(parents, len(top), self.config.patches, self.config.layers)
        return self.layers.follow(top.to(self.embedding), [edges.to(self.embedding.device) for edges in parents])[0]

    @torch.no_grad()
    def generate(self, top: Nodes = None, middle: Nodes = None, *, lower: Sequence[Nodes] = ()) -> Tensor:
        """A (1, channels, height, width) image from the chosen nodes, with no input (4.5).

        `top` and `middle` list the active nodes of the two highest layers, and `lower` those of
        any layers beneath them, bottom first. None means all.
        """
        return self.layers.generate(layer_masks(self.config.layers, top, middle, lower))
