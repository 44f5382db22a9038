"""From a grammar's bare tree to the nodes that a user gets, with their kinds and their marks."""

from apn_core.node import Node


def name_nodes(root: Node, places: list[int], count: int, kinds: tuple[str, ...]) -> Node:
    """Copy a grammar's tree onto `count` tokens, of which the grammar read those at `places`.

    Any other token is a mark, and hangs from the lowest node that surrounds it. `kinds` are the
    names of the root, of its children, of the nodes below those, and of the leaves.
    """

    def copy(bare: Node, depth: int) -> Node:
        first = places[bare.start]
        last = places[bare.end - 1]
        span = range(count) if depth == 0 else range(first, last + 1)
        node = Node(kinds[-1], list(span), query=bare.query)
        node.confidence = round(bare.confidence or 0.0, 3)
        if depth > 0 and not bare.children:
            return node

        node.kind = kinds[min(depth, 2)]
        below = bare.children or [bare]  # the root of a lone token has that token as its child
        children = [copy(child, depth + 1) for child in below]
        covered = {place for child in children for place in child.tokens}
        marks = [Node("mark", [place]) for place in span if place not in covered]
        node.children = sorted(children + marks, key=lambda child: child.start)
        return node

    return copy(root, 0)
