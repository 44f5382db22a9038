"""Checks on what callers pass. Each raises a `ValueError` that names the cause."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import TypeVar

import torch
from torch import Tensor

Kind = TypeVar("Kind")
Nodes = Iterable[int] | None  # the active nodes of a layer. None means all of them


def instance(name: str, value: object, kind: type[Kind]) -> Kind:
    """`value`, which must be of this kind."""
    if not isinstance(value, kind):
        raise ValueError(f"{name} must be of type {kind.__name__}, not {type(value).__name__}")
    return value


def whole(name: str, value: object, least: int = 1) -> int:
    """`value` as an int. It must be a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def function(name: str, value: object) -> None:
    if not callable(value):
        raise ValueError(f"{name} must be a function, not {value!r:.200}")


def check_shape(name: str, values: Tensor, *shape: int) -> None:
    """`values` must be a tensor of shape (batch, *shape)."""
    instance(name, values, Tensor)
    if values.shape[1:] != shape or not values.numel():
        wanted = ", ".join(str(size) for size in shape)
        raise ValueError(
            f"{name} must have shape (batch, {wanted}) with a batch of 1 or more, "
            f"not {tuple(values.shape)}"
        )


def check_floats(name: str, values: Tensor, *shape: int) -> None:
    """`values` must be finite floats of shape (batch, *shape)."""
    check_shape(name, values, *shape)
    if not values.is_floating_point():
        raise ValueError(f"{name} must hold floats, not {values.dtype}")
    if not torch.isfinite(values).all():
        raise ValueError(f"there are NaN or infinite values in {name}")


def node_indices(name: str, nodes: Nodes, size: int) -> list[int]:
    """The active nodes of a layer of `size` nodes, sorted."""
    if nodes is None:
        return list(range(size))
    listed = nodes.tolist() if hasattr(nodes, "tolist") else nodes
    if not isinstance(listed, Iterable):
        raise ValueError(f"{name} must list node numbers, such as [3], not {nodes!r}")
    indices = sorted({whole(f"each node in {name}", node, least=0) for node in listed})
    if not indices:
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
    has_middle = len(layers) > 1
    if not has_middle and middle is not None:
        raise ValueError("this model has only a top layer, so middle must be None")
    below = max(len(layers) - 2, 0)
    if not isinstance(lower, Sequence) or len(lower) not in (0, below):
        raise ValueError(
            f"lower must list a mask for each of the {below} layers below the middle one"
        )

    masks = []
    for level in range(below):
        nodes = lower[level] if lower else None
        masks.append(node_indices(f"lower[{level}]", nodes, layers[level]))
    if has_middle:
        masks.append(node_indices("middle", middle, layers[-2]))
    masks.append(node_indices("top", top, layers[-1]))
    return masks
