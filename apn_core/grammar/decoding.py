"""From the chart's posteriors to one tree: the tree that has the most spans right, on average.

This is minimum Bayes risk decoding. It can choose a tree that is not the likeliest derivation,
since a span's posterior adds up all queries and all members.
"""

from dataclasses import replace

from torch import Tensor

from apn_core.node import Node

# Posteriors within this share of each other are equal, so that rounding does not choose a query.
TIE = 1e-4
# The variety, in nats, that a span loses as its posterior falls to 0.
# It was chosen on validation characters.
DOUBT = 3.0


def best_tree(posteriors: Tensor, variety: Tensor | None = None) -> Node:
    """Find the binary tree with the largest sum of span posteriors.

    `posteriors` are those of one input: (start, end, queries). Given each query's `variety`, a
    node is a "part" only if its siblings are varied and its span is sure. If not, it is a mere
    "fragment" of its parent.
    """
    span_posteriors = posteriors.sum(-1).tolist()  # [start][end]
    length = len(span_posteriors)
    splits = best_splits(span_posteriors)

    def node_over(start: int, end: int) -> Node:
        by_query = posteriors[start, end]  # (queries,)
        query = likeliest_query(by_query)
        posterior = min(span_posteriors[start][end], 1.0)  # rounding can take it past 1
        if end - start == 1:
            return Node("leaf", [start], query=query, confidence=posterior)

        split = splits[start, end]
        children = [node_over(start, split), node_over(split, end)]
        is_part = True
        if variety is not None and end - start < length:
            # Both sides are weighted by the span's posterior, which may be 0.
            is_part = float(by_query @ variety) > posterior * DOUBT * (1 - posterior)
        kind = "part" if is_part else "fragment"
        return Node(kind, list(range(start, end)), children, query, confidence=posterior)

    return node_over(0, length)


def without_fragments(node: Node) -> Node:
    """Keep only the real parts of a tree. A fragment hands its children to its parent."""
    children = []
    for child in node.children:
        flat_child = without_fragments(child)
        if flat_child.kind == "fragment":
            children.extend(flat_child.children)
        else:
            children.append(flat_child)
    return replace(node, children=children)


def best_splits(scores: list[list[float]]) -> dict[tuple[int, int], int]:
    """Find where each span (start, end) splits in its best tree, by the CKY algorithm.

    best[i][j] = scores[i][j] + max over k of (best[i][k] + best[k][j])
    """
    length = len(scores)
    best = [list(row) for row in scores]
    splits = {}
    for width in range(2, length + 1):
        for start in range(length - width + 1):
            end = start + width
            choices = [(best[start][k] + best[k][end], k) for k in range(start + 1, end)]
            children_score, split = max(choices)
            best[start][end] += children_score
            splits[start, end] = split
    return splits


def likeliest_query(posteriors: Tensor) -> int:
    """Pick the first query whose posterior ties with the largest."""
    is_tied = posteriors >= (1 - TIE) * posteriors.max()
    return int(is_tied.byte().argmax())
