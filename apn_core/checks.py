"""Checks on what callers hand to a model. Each raises a `ValueError` that names the cause."""

from collections.abc import Iterable

import torch
from torch import Tensor

from apn_core.config import Config, whole

Nodes = Iterable[int] | None


def check_floats(name: str, values: object, shape: tuple[int, ...]) -> None:
    """`values` must be a finite floating-point tensor of shape (batch, *shape)."""
    if not isinstance(values, Tensor):
        raise ValueError(f"{name} must be a torch.Tensor, not {type(values).__name__}")
    if values.shape[1:] != shape or len(values) == 0:
        wanted = ", ".join(map(str, shape))
        raise ValueError(
            f"{name} must have shape (batch, {wanted}) with a batch of 1 or more, not {tuple(values.shape)}"
        )
    if not values.is_floating_point():
        raise ValueError(f"{name} must hold floats, not {values.dtype}")
    if not torch.isfinite(values).all():
        raise ValueError(f"there are NaN or infinite values in {name}")


def check_images(images: Tensor, config: Config) -> None:
    check_floats("images", images, (config.channels, *config.image_size))
    low, high = images.min().item(), images.max().item()
    if low < -1e-4 or high > 1 + 1e-4:
        raise ValueError(f"images must lie in [0, 1], but span [{low:g}, {high:g}]: scale or clamp them")


def node_indices(name: str, nodes: Nodes, size: int) -> list[int]:
    """The active nodes of a layer of `size` nodes, sorted. None means all of them."""
    if nodes is None:
        return list(range(size))
    listed = nodes.tolist() if hasattr(nodes, "tolist") else nodes
    if not isinstance(listed, Iterable):
        raise ValueError(f"{name} must list node numbers, such as [3], not {nodes!r}")
    indices = sorted({whole(f"each node in {name}", node, 0) for node in listed})
    if not indices:
        raise ValueError(f"the mask for {name} is empty: keep at least one node, or pass None for all")
    if indices[-1] >= size:
        raise ValueError(f"{name} has nodes 0 to {size - 1}, so there is no node {indices[-1]}")
    return indices
