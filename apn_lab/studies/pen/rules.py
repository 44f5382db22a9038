"""Ways to parse a character that learn nothing from its strokes. They are the controls."""

from collections.abc import Sequence

import numpy as np
import torch

from apn_core.grammar.decoding import best_tree
from apn_core.node import Node


def right_branching(lines: Sequence[np.ndarray]) -> Node:
    """The tree that peels off one stroke at a time, in writing order."""
    tree = Node.leaf(len(lines) - 1)
    for stroke in reversed(range(len(lines) - 1)):
        tree = Node.join([Node.leaf(stroke), tree])
    return tree


def least_area(lines: Sequence[np.ndarray]) -> Node:
    """The binary tree over the writing order whose nodes' boxes have the least area in all."""
    lows = np.array([line.min(axis=0) for line in lines])  # (strokes, 2)
    highs = np.array([line.max(axis=0) for line in lines])
    areas = np.zeros((len(lines), len(lines) + 1, 1))  # (start, end, one query)
    for start in range(len(lines)):
        sizes = np.maximum.accumulate(highs[start:]) - np.minimum.accumulate(lows[start:])
        areas[start, start + 1 :, 0] = sizes.prod(axis=1)
    # The grammar's decoder finds the largest sum. Its queries and confidences mean nothing here.
    decoded = best_tree(torch.tensor(-areas))
    return Node.from_tuples(decoded.to_tuples())


def without_chains(node: Node, is_root: bool = True) -> Node:
    """Flatten a binary tree by a rule: below the root, drop a group whose sibling is one stroke."""
    if not node.children:
        return node
    children = [without_chains(child, is_root=False) for child in node.children]
    has_lone_stroke = any(not child.children for child in children)
    if has_lone_stroke and not is_root:
        children = [below for child in children for below in child.children or [child]]
    return Node.join(children)
