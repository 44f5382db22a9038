"""From the chart's posteriors to one tree: the tree that has the most spans right, on average.

This is minimum Bayes risk decoding. It can choose a tree that is not the likeliest derivation,
since a span's posterior adds up all queries and all members.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from torch import Tensor

# Posteriors within this share of each other are equal, so that rounding does not choose a query.
TIE = 1e-4
# The variety, in nats, that a span loses as its posterior falls to 0.
# It was chosen on validation characters.
DOUBT = 3.0


@dataclass(frozen=True)
class Branch:
    """A query that covers tokens[start:end]. A leaf has no children."""

    query: int
    start: int
    end: int
    children: tuple["Branch", ...] = ()
    posterior: float = 1.0  # that some query covers this span
    is_part: bool = True  # False for a mere fragment of its parent

    def walk(self) -> Iterator["Branch"]:
        """Yield this node and all below it, each parent before its children."""
        yield self
        for child in self.children:
            yield from child.walk()

    def flat(self) -> "Branch":
        """Keep only the real parts. Any other node hands its children to its parent."""
        children: list[Branch] = []
        for child in self.children:
            flat_child = child.flat()
            if flat_child.is_part:
                children.append(flat_child)
            else:
                children.extend(flat_child.children)
        return replace(self, children=tuple(children))


def best_tree(posteriors: Tensor, variety: Tensor | None = None) -> Branch:
    """Find the binary tree with the largest sum of span posteriors.

    `posteriors` are those of one input: (start, end, queries). Given each query's `variety`,
    a node is marked as a part only if its siblings are varied and its span is sure.
    """
    span_posteriors = posteriors.sum(-1).tolist()  # [start][end]
    splits = best_splits(span_posteriors)

    def branch(start: int, end: int) -> Branch:
        by_query = posteriors[start, end]  # (queries,)
        query = likeliest_query(by_query)
        posterior = min(span_posteriors[start][end], 1.0)  # rounding can take it past 1
        if end - start == 1:
            return Branch(query, start, end, posterior=posterior)

        split = splits[start, end]
        children = (branch(start, split), branch(split, end))
        is_part = True
        if variety is not None:
            # Both sides are weighted by the span's posterior, which may be 0.
            is_part = float(by_query @ variety) > posterior * DOUBT * (1 - posterior)
        return Branch(query, start, end, children, posterior, is_part)

    return branch(0, len(span_posteriors))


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
