"""Ways to parse a picture of a character that learn nothing. They are the controls."""

from itertools import combinations

import networkx as nx
import numpy as np
from scipy import ndimage

from apn_lab.extras.tracing.skeleton import framed, skeleton
from apn_lab.extras.tracing.tracer import nearest

BLUR = 0.7  # pixels, so that a cut prefers a wide gap. It was chosen on training characters
KNOT = (
    4  # pixels of the skeleton within which forks are one. It was chosen on validation characters
)
STRAIGHT = -0.7  # the cosine below which two lines at a fork are one stroke


def straight_cut(ink: np.ndarray) -> np.ndarray:
    """The two sides of the row or column with least ink, in the middle 60% of the ink's width or height."""
    cuts = []
    for axis in range(2):
        amounts, inked = (
            ndimage.gaussian_filter1d(ink.sum(axis=1 - axis, dtype=float), BLUR),
            ink.nonzero()[axis],
        )
        middle, reach = (inked.max() + inked.min()) / 2, 0.3 * np.ptp(inked) + 0.5
        cuts += [
            (amount, abs(at - middle), -axis, at)
            for at, amount in enumerate(amounts)
            if abs(at - middle) <= reach
        ]
    *_, axis, at = min(cuts)
    return (np.indices(ink.shape)[-axis] > at).astype(int)


def skeleton_strokes(picture: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The stroke of each place x + iy, if a pen goes round every corner and straight on through every fork."""
    square, corner, scale = framed(picture)
    graph, joined = skeleton(square), nx.utils.UnionFind()
    forks = graph.subgraph(node for node, degree in graph.degree if degree > 2)
    knots = nx.connected_components(nx.Graph([(a, b) for a, b in forks.edges if abs(a - b) < KNOT]))
    graph = nx.relabel_nodes(
        graph, {node: sum(knot) / len(knot) for knot in knots for node in knot}
    )
    graph.remove_edges_from(list(nx.selfloop_edges(graph)))
    for node in graph:
        free = {other: (other - node) / abs(other - node) for other in graph[node]}
        for a, b in sorted(
            combinations(free, 2), key=lambda pair: (free[pair[0]] / free[pair[1]]).real
        ):
            if (
                a in free
                and b in free
                and ((free[a] / free[b]).real < STRAIGHT or graph.degree[node] == 2)
            ):
                joined.union(frozenset((node, a)), frozenset((node, b)))
                del free[a], free[b]
    lines = [corner + scale * np.array(line) for line in graph.edges]
    names = [joined[frozenset(line)] for line in graph.edges]
    return np.array([names.index(name) for name in names])[nearest(lines, places)]
