"""The attentional parsing network (chapter 4)."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from apn_core.checks import Nodes, check_floats, check_images, layer_masks
from apn_core.config import Config
from apn_core.layers import START_SCALE, Translation
from apn_core.patches import patchify, unpatchify


@dataclass
class Parse:
    """What an APN makes of a batch of images. Lists hold one tensor a layer, bottom first."""

    attention: list[Tensor]  # (batch, parents, children), mean of heads
    attention_down: list[Tensor]  # (batch, children, parents), mean of heads
    top: Tensor  # (batch, top nodes, dim)
    reconstruction: Tensor  # like the images; not clamped, so it can stray outside [0, 1]

    @property
    def parents(self) -> list[Tensor]:
        """(batch, children): for each child, the parent that attends to it most."""
        return [level.argmax(dim=1) for level in self.attention]


class APN(nn.Module):
    """Translates patches up through layers of learned queries, and back down again."""

    def __new__(cls, config: Config | None = None, *_: object, **__: object) -> "APN":
        """A config with a `tree` gives the network of apn_core/tree, which the thesis does not describe."""
        from apn_core.tree.model import TreeAPN

        return super().__new__(TreeAPN if cls is APN and getattr(config, "tree", None) else cls)

    def __init__(self, config: Config) -> None:
        super().__init__()
        if not isinstance(config, Config):
            raise ValueError(f"APN takes a Config, not {type(config).__name__}")
        self.config = config
        values = config.channels * config.patch[0] * config.patch[1]

        def learned(tokens: int, scale: float = START_SCALE) -> nn.Parameter:
            return nn.Parameter(scale * torch.randn(tokens, config.dim))

        # The seed alone decides the weights, and the caller's random state is left as it was.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(config.seed)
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
        self.output_norm = nn.LayerNorm(config.dim)
        self.output_bias = nn.Parameter(torch.zeros(values))

    def positions(self) -> Tensor:
        """One (patches, dim) vector a place: its own, or the sum of its row's and its column's."""
        if self.config.positions == "index":
            return self.position_tables[0]
        rows, columns = self.position_tables
        return (rows[:, None] + columns[None, :]).flatten(0, 1)

    def up(self, images: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """The activations of every layer from the embedded patches on, and the attention between them."""
        patches = (patchify(images, self.config) - self.config.pixel_mean) / self.config.pixel_std
        if self.config.start == "tutorial":
            patches = patches * self.config.dim**0.5
        activations, attention = [patches @ self.embedding + self.positions()], []
        for translate, queries in zip(self.translations, self.queries, strict=True):
            layer, weights = translate(activations[-1], queries[None])
            activations.append(layer)
            attention.append(weights)
        return activations, attention

    def down(self, top: Tensor) -> Tensor:
        """Images from (batch, top nodes, dim) activations and nothing else."""
        check_floats("top", top, (self.config.layers[-1], self.config.dim))
        return self.descend(top.to(self.embedding), self.targets())[0]

    def targets(self, activations: list[Tensor] | None = None) -> list[Tensor]:
        """The down pass's queries, bottom first. Only under the leaky reading have they seen the image."""
        if self.config.leaky and activations:
            return activations[:-1]
        return [target[None] for target in [self.positions(), *self.queries][:-1]]

    def descend(self, layer: Tensor, targets: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """Translate `layer` into each target from the top down, then through the transposed embedding."""
        translations = self.translations if self.config.shared_weights else self.separate_translations
        attention: list[Tensor] = []
        for level in reversed(range(len(targets))):
            layer, weights = translations[level](layer, targets[level])
            attention.insert(0, weights)
        patches = self.output_norm(layer) @ self.embedding.T + self.output_bias
        return unpatchify(patches * self.config.pixel_std + self.config.pixel_mean, self.config), attention

    def parse(self, images: Tensor) -> Parse:
        """Both passes, for images that are already checked and on the model's device."""
        activations, attention = self.up(images)
        reconstruction, attention_down = self.descend(activations[-1], self.targets(activations))
        return Parse(attention, attention_down, activations[-1], reconstruction)

    def forward(self, images: Tensor) -> Parse:
        """Parse (batch, channels, height, width) images in [0, 1]."""
        check_images(images, self.config)
        return self.parse(images.to(self.embedding))

    @torch.no_grad()
    def generate(self, top: Nodes = None, middle: Nodes = None, *, lower: Sequence[Nodes] = ()) -> Tensor:
        """A (1, channels, height, width) image from the learned queries alone (4.5).

        `top` and `middle` list the active nodes of the two highest layers, and `lower` those of
        any layers beneath them, bottom first. None means all. A masked node is taken out of its
        layer, so it has no effect on self-attention either.
        """
        masks = layer_masks(self.config, top, middle, lower)
        active = [queries[None, mask] for mask, queries in zip(masks, self.queries, strict=True)]
        return self.descend(active[-1], [self.positions()[None], *active[:-1]])[0]
