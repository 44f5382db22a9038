"""Ways to parse a character that learn nothing from its strokes. They are the controls."""

from collections.abc import Sequence

import numpy as np
import torch

from apn_core.grammar.decoding import best_tree
from apn_lab.data.kanji import Node, nested


def right_branching(lines: Sequence[np.ndarray]) -> Node:
    tree: Node = len(lines) - 1
    for stroke in reversed(range(len(lines) - 1)):
        tree = (stroke, tree)
    return tree


def least_area(lines: Sequence[np.ndarray]) -> Node:
    """The binary tree over the writing order whose nodes' boxes have the least area in all."""
    areas = np.zeros((len(lines), len(lines) + 1, 1))
    lows, highs = (
        np.array([line.min(axis=0) for line in lines]),
        np.array([line.max(axis=0) for line in lines]),
    )
    for start in range(len(lines)):
        sizes = np.maximum.accumulate(highs[start:]) - np.minimum.accumulate(lows[start:])
        areas[start, start + 1 :, 0] = sizes.prod(axis=1)
    return nested(best_tree(torch.tensor(-areas)))


def without_chains(node: Node, is_root: bool = True) -> Node:
    """A rule that we wrote to flatten a binary tree: below the root, drop a group whose sibling is one stroke."""
    if isinstance(node, int):
        return node
    children = tuple(without_chains(child, False) for child in node)
    if is_root or not any(isinstance(child, int) for child in children):
        return children
    return tuple(
        below for child in children for below in ((child,) if isinstance(child, int) else child)
    )
