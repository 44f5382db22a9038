"""What every network here has in common: its result, its routing and its random numbers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

Routing = Callable[[Tensor], Tensor]  # scores -> weights, both (..., queries, keys)


@dataclass
class Parse:
    """What an APN makes of a batch of images. Lists hold one tensor a layer, bottom first."""

    attention: list[Tensor]  # (batch, parents, children), mean of heads
    attention_down: list[Tensor]  # (batch, children, parents), mean of heads
    top: Tensor  # (batch, top nodes, dim)
    reconstruction: Tensor  # like the images; not clamped, so it can stray outside [0, 1]
    heads: list[tuple[Tensor, Tensor]] = field(default_factory=list, kw_only=True)  # both ways, head by head

    @property
    def parents(self) -> list[Tensor]:
        """(batch, children): for each child, the parent that attends to it most."""
        return [level.argmax(dim=1) for level in self.attention]


def routed(routing: Routing, scores: Tensor) -> Tensor:
    weights = routing(scores)
    if not isinstance(weights, Tensor) or weights.shape != scores.shape:
        raise ValueError(f"routing must return a tensor shaped like its scores, {tuple(scores.shape)}")
    return weights.to(scores.dtype)


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Random numbers, on the CPU and on `device`, that the seed alone decides. The caller's are left alone."""
    gpus = [device] if device and device.type in ("cuda", "mps") else []
    with torch.random.fork_rng(gpus, device_type=gpus[0].type if gpus else "cuda"):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu if gpu.type == "cuda" else -1):
                torch.get_device_module(gpu).manual_seed(seed)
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
