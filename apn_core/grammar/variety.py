"""How varied each query's siblings are, which tells a real part from a fragment.

A real part of a character, such as a radical, occurs beside many different things. The first two
strokes of that radical are always followed by its third.
"""

import torch
from torch import Tensor

DEPTH = 10  # levels of a tree over which the uses of a query are counted


def expected_uses(root: Tensor, rules: Tensor) -> Tensor:
    """Count how often each inner query is used in the average tree: (members, 1, inner)."""
    inner = rules.shape[-2]
    to_children = rules[..., :inner].sum(0)  # (members, parent, child), on either side
    level = root[..., None, :inner]
    uses = level
    for _ in range(DEPTH):
        level = level @ to_children
        uses = uses + level
    return uses


def sibling_entropy(root: Tensor, rules: Tensor) -> Tensor:
    """Find the entropy of each query's sibling, less that of the average inner query.

    It takes what `Grammar.attention` returns, and gives nats: (members × queries,).
    """
    inner = rules.shape[-2]
    left, right = rules  # each (members, inner, queries)
    left_by_parent = left.mT * expected_uses(root, rules)  # (members, queries, inner)
    left_and_right = left_by_parent.double() @ right.double()  # (members, queries, queries)
    pairs = left_and_right + left_and_right.mT  # how often two queries are siblings

    counts = pairs.sum(-1)  # (members, queries)
    entropy = torch.special.entr(pairs / counts[..., None]).sum(-1)  # (members, queries)
    inner_entropy = (entropy * counts)[..., :inner].sum(-1, keepdim=True)
    inner_count = counts[..., :inner].sum(-1, keepdim=True)
    return (entropy - inner_entropy / inner_count).flatten().to(rules)
