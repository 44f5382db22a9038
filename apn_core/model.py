"""The attentional parsing network (chapter 4)."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from apn_core.base import Network, Parse, seeded
from apn_core.checks import Nodes, check_floats, layer_masks
from apn_core.config import Config
from apn_core.layers import START_SCALE, Routing, Translation
from apn_core.patches import patchify, unpatchify
from apn_core.tree.model import TreeAPN


class APN(Network):
    """Translates patches up through layers of learned queries, and back down again."""

    def __new__(cls, config: Config | None = None, *arguments: Any, **options: Any) -> "APN":
        """`APN(tree_config())` is short for `TreeAPN(tree_config())`."""
        if cls is APN and isinstance(config, Config) and config.tree:
            return TreeAPN(config, *arguments, **options)  # type: ignore[return-value]
        return super().__new__(cls)

    def __init__(self, config: Config, routing: Routing | None = None) -> None:
        super().__init__(config, routing)
        if config.tree:
            raise ValueError(f"{type(self).__name__} is the thesis's network: to change a tree, subclass apn.TreeAPN")
        values = config.channels * config.patch[0] * config.patch[1]

        def learned(tokens: int, scale: float = START_SCALE) -> nn.Parameter:
            return nn.Parameter(scale * torch.randn(tokens, config.dim))

        with seeded(config.seed):
            self.embedding = learned(values, START_SCALE * (3 * values) ** -0.5)
            self.queries = nn.ParameterList(learned(nodes) for nodes in config.layers)
            self.translations = nn.ModuleList(Translation(config) for _ in config.layers)
            tables = [config.patches] if config.positions == "index" else config.grid
            self.position_tables = nn.ParameterList(learned(n, START_SCALE / len(tables) ** 0.5) for n in tables)
            self.separate_translations = nn.ModuleList(
                [] if config.shared_weights else [Translation(config) for _ in config.layers]
            )
            if config.start == "tutorial":
                for matrix in (parameter for parameter in self.parameters() if parameter.ndim > 1):
                    nn.init.xavier_uniform_(matrix)
                for name, fused in self.named_parameters():
                    if config.post_norm and name.endswith("key_value.weight"):  # the tutorial's layer has these apart
                        for matrix in fused.detach().split(config.dim):
                            nn.init.xavier_uniform_(matrix)
        self.dropout = nn.Dropout(config.dropout)
        self.output_norm = nn.Identity() if config.post_norm else nn.LayerNorm(config.dim)
        self.output_bias = nn.Parameter(torch.zeros(values))

    def positions(self) -> Tensor:
        """One (patches, dim) vector a place: its own, or the sum of its row's and its column's."""
        if self.config.positions == "index":
            return self.position_tables[0]
        rows, columns = self.position_tables
        return (rows[:, None] + columns[None, :]).flatten(0, 1)

    def learned(self) -> list[Tensor]:
        """(1, tokens, dim) a layer, bottom first: the positions, then each layer's learned queries."""
        scale = self.config.dim**0.5 if self.config.scale_queries else 1.0
        return [self.positions()[None], *(scale * queries[None] for queries in self.queries)]

    def translate(
        self, translation: nn.Module, source: Tensor, target: Tensor, **options: Any
    ) -> tuple[Tensor, Tensor]:
        """One step up or down: the target's activations, and its attention to the source."""
        if self.training and self.config.dropout and len(target) == 1:  # learned tokens: a mask for each image
            target = self.dropout(target.expand(len(source), -1, -1))
        if self.routing is not None:
            options["routing"] = self.routing
        return translation(source, target, **options)

    def up(self, images: Tensor, **options: Any) -> tuple[list[Tensor], list[Tensor]]:
        """The activations of every layer from the embedded patches on, and the attention between them."""
        patches = (patchify(images, self.config) - self.config.pixel_mean) / self.config.pixel_std
        if self.config.start == "tutorial":
            patches = patches * self.config.dim**0.5
        positions, *layers = self.learned()
        activations, attention = [self.dropout(patches @ self.embedding + positions)], []
        for translation, queries in zip(self.translations, layers, strict=True):
            layer, weights = self.translate(translation, activations[-1], queries, **options)
            activations.append(layer)
            attention.append(weights)
        return activations, attention

    def down(self, top: Tensor) -> Tensor:
        check_floats("top", top, (self.config.layers[-1], self.config.dim))
        return self.descend(top.to(self.embedding), self.targets())[0]

    def targets(self, activations: list[Tensor] | None = None) -> list[Tensor]:
        """The down pass's queries, bottom first. Only under a leaky reading have they seen the image."""
        if self.config.leaky and activations:
            return activations[:-1]
        targets = self.learned()[:-1]
        return [targets[0], *activations[1:-1]] if self.config.leaky_middle and activations else targets

    def descend(self, layer: Tensor, targets: list[Tensor], **options: Any) -> tuple[Tensor, list[Tensor]]:
        """Translate `layer` into each target from the top down, then through the transposed embedding."""
        translations = self.translations if self.config.shared_weights else self.separate_translations
        attention: list[Tensor] = []
        for level in reversed(range(len(targets))):
            layer, weights = self.translate(translations[level], layer, targets[level], **options)
            attention.insert(0, weights)
        patches = self.output_norm(layer) @ self.embedding.T + self.output_bias
        return unpatchify(patches * self.config.pixel_std + self.config.pixel_mean, self.config), attention

    def parse(self, images: Tensor) -> Parse:
        options = {"by_head": True} if self.config.by_head else {}
        activations, up = self.up(images, **options)
        reconstruction, down = self.descend(activations[-1], self.targets(activations), **options)
        if not self.config.by_head:
            return Parse(up, down, activations[-1], reconstruction)
        mean_up, mean_down = ([level.mean(dim=1) for level in way] for way in (up, down))
        return Parse(mean_up, mean_down, activations[-1], reconstruction, heads=list(zip(up, down, strict=True)))

    @torch.no_grad()
    def generate(self, top: Nodes = None, middle: Nodes = None, *, lower: Sequence[Nodes] = ()) -> Tensor:
        """A (1, channels, height, width) image from the learned queries alone (4.5).

        `top` and `middle` list the active nodes of the two highest layers, and `lower` those of
        any layers beneath them, bottom first. None means all. A masked node is taken out of its
        layer, so it has no effect on self-attention either.
        """
        masks, (positions, *layers) = layer_masks(self.config, top, middle, lower), self.learned()
        active = [queries[:, mask] for mask, queries in zip(masks, layers, strict=True)]
        return self.descend(active[-1], [positions, *active[:-1]])[0]


APN.register(TreeAPN)  # whatever `APN(config)` gives is an instance of APN
