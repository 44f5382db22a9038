"""What an APN makes of its images, and the function that turns its scores into attention."""

from collections.abc import Callable
from dataclasses import dataclass, field

from torch import Tensor

Routing = Callable[[Tensor], Tensor]  # scores -> weights, both (..., queries, keys)


@dataclass
class Parse:
    """What an APN makes of a batch of images. Lists hold one tensor a layer, bottom first."""

    attention: list[Tensor]  # (batch, parents, children), mean of heads
    attention_down: list[Tensor]  # (batch, children, parents), mean of heads
    top: Tensor  # (batch, top nodes, dim)
    reconstruction: Tensor  # like the images; not clamped, so it can stray outside [0, 1]
    # The attention going up and going down, before the heads are averaged.
    heads: list[tuple[Tensor, Tensor]] = field(default_factory=list, kw_only=True)

    @property
    def parents(self) -> list[Tensor]:
        """(batch, children): for each child, the parent that attends to it most."""
        return [level.argmax(dim=1) for level in self.attention]


def routed(routing: Routing, scores: Tensor) -> Tensor:
    """The weights that a user's own `routing` gives, checked for their shape."""
    weights = routing(scores)
    if not isinstance(weights, Tensor) or weights.shape != scores.shape:
        shape = tuple(scores.shape)
        raise ValueError(f"routing must return a tensor shaped like its scores, {shape}")
    return weights.to(scores.dtype)
