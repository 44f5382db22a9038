"""Checks on what callers pass. Each raises a `ValueError` that names the cause."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import TypeVar

import torch
from torch import Tensor

Kind = TypeVar("Kind")
Nodes = Iterable[int] | None


def instance(name: str, value: object, kind: type[Kind]) -> Kind:
    if not isinstance(value, kind):
        raise ValueError(f"{name} must be of type {kind.__name__}, not {type(value).__name__}")
    return value


def whole(name: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def function(name: str, value: object) -> None:
    if not callable(value):
        raise ValueError(f"{name} must be a function, not {value!r:.200}")


def check_shape(name: str, values: Tensor, *shape: int) -> None:
    """`values` must be a tensor of shape (batch, *shape)."""
    if (found := tuple(instance(name, values, Tensor).shape))[1:] != shape or not values.numel():
        wanted = ", ".join(map(str, shape))
        raise ValueError(
            f"{name} must have shape (batch, {wanted}) with a batch of 1 or more, not {found}"
        )


def check_floats(name: str, values: Tensor, *shape: int) -> None:
    check_shape(name, values, *shape)
    if not values.is_floating_point():
        raise ValueError(f"{name} must hold floats, not {values.dtype}")
    if not torch.isfinite(values).all():
        raise ValueError(f"there are NaN or infinite values in {name}")


def node_indices(name: str, nodes: Nodes, size: int) -> list[int]:
    """The active nodes of a layer of `size` nodes, sorted. None means all of them."""
    listed = range(size) if nodes is None else nodes.tolist() if hasattr(nodes, "tolist") else nodes
    if not isinstance(listed, Iterable):
        raise ValueError(f"{name} must list node numbers, such as [3], not {nodes!r}")
    if not (indices := sorted({whole(f"each node in {name}", node, 0) for node in listed})):
        raise ValueError(
            f"the mask for {name} is empty: keep at least one node, or pass None for all"
        )
    if indices[-1] >= size:
        raise ValueError(f"{name} has nodes 0 to {size - 1}, so there is no node {indices[-1]}")
    return indices


def layer_masks(
    layers: Sequence[int], top: Nodes, middle: Nodes, lower: Sequence[Nodes]
) -> list[list[int]]:
    """The active nodes of every layer, bottom first, from the arguments of `generate`."""
    depth = len(layers)
    if depth == 1 and middle is not None:
        raise ValueError("this model has only a top layer, so middle must be None")
    if not isinstance(lower, Sequence) or len(lower) not in (0, max(depth - 2, 0)):
        raise ValueError(
            f"lower must list a mask for each of the {max(depth - 2, 0)} layers below the middle one"
        )
    below = [(f"lower[{level}]", lower[level] if lower else None) for level in range(depth - 2)]
    masks = [*below, ("middle", middle), ("top", top)][-depth:]
    return [
        node_indices(name, nodes, size) for (name, nodes), size in zip(masks, layers, strict=True)
    ]
