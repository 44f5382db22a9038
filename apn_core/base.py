"""What every network here has in common: images go up through layers of nodes, and come down again."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from apn_core.checks import Nodes, check_images
from apn_core.config import Config
from apn_core.layers import Routing


@dataclass
class Parse:
    """What an APN makes of a batch of images. Lists hold one tensor a layer, bottom first."""

    attention: list[Tensor]  # (batch, parents, children), mean of heads
    attention_down: list[Tensor]  # (batch, children, parents), mean of heads
    top: Tensor  # (batch, top nodes, dim)
    reconstruction: Tensor  # like the images; not clamped, so it can stray outside [0, 1]
    heads: list[tuple[Tensor, Tensor]] = field(default_factory=list, kw_only=True)  # see `Config.by_head`

    @property
    def parents(self) -> list[Tensor]:
        """(batch, children): for each child, the parent that attends to it most."""
        return [level.argmax(dim=1) for level in self.attention]


class Network(nn.Module, ABC):
    """The base of `APN` and `TreeAPN`. `routing(scores)` takes the place of the softmax between two layers."""

    embedding: nn.Parameter

    def __init__(self, config: Config, routing: Routing | None = None) -> None:
        super().__init__()
        if not isinstance(config, Config):
            raise ValueError(f"APN takes a Config, not {type(config).__name__}")
        if routing is not None and not callable(routing):
            raise ValueError(f"routing must be a function from scores to weights, not {routing!r}")
        self.config = config
        if routing is not None or not hasattr(self, "routing"):  # a subclass may have it as a method
            self.routing = routing

    @abstractmethod
    def up(self, images: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """The activations of every layer from the embedded patches on, and the attention between them."""

    @abstractmethod
    def down(self, top: Tensor) -> Tensor:
        """Images from (batch, top nodes, dim) activations and nothing else."""

    @abstractmethod
    def parse(self, images: Tensor) -> Parse:
        """Both passes, for images that are already checked and on the model's device."""

    @abstractmethod
    def generate(self, top: Nodes = None, middle: Nodes = None, *, lower: Sequence[Nodes] = ()) -> Tensor:
        """A (1, channels, height, width) image from the chosen nodes, with no input."""

    def forward(self, images: Tensor) -> Parse:
        """Parse (batch, channels, height, width) images in [0, 1]."""
        check_images(images, self.config)
        return self.parse(images.to(self.embedding))


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Random numbers, on the CPU and a CUDA `device`, that the seed alone decides. The caller's are left alone."""
    gpus = [device] if device and device.type == "cuda" else []
    with torch.random.fork_rng(devices=gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        yield


@contextmanager
def in_mode(model: nn.Module, training: bool) -> Iterator[None]:
    """With dropout on or off for a while."""
    modes = {module: module.training for module in model.modules()}
    model.train(training)
    try:
        yield
    finally:
        for module, mode in modes.items():
            module.training = mode
