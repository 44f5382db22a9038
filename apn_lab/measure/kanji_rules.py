"""Ways to parse a character that learn nothing. Each gives a label to every pixel of a boolean picture of ink."""

from itertools import combinations

import networkx as nx
import numpy as np
from scipy import ndimage
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist

from apn_lab.measure.grouping import blots

AROUND = np.ones((3, 3), dtype=bool)
BLUR = 0.7  # pixels, so that a cut prefers a wide gap. It was chosen on training characters
REACH, STRAIGHT = 7, -0.7  # a branch's direction is taken over this many pixels; the cosine below which two join


def straight_cut(ink: np.ndarray) -> np.ndarray:
    """The two sides of the row or column with least ink, in the middle 60% of the ink's width or height."""
    cuts = []
    for axis in range(2):
        amounts, inked = ndimage.gaussian_filter1d(ink.sum(axis=1 - axis, dtype=float), BLUR), ink.nonzero()[axis]
        middle, reach = (inked.max() + inked.min()) / 2, 0.3 * np.ptp(inked) + 0.5
        cuts += [
            (amount, abs(at - middle), -axis, at) for at, amount in enumerate(amounts) if abs(at - middle) <= reach
        ]
    *_, axis, at = min(cuts)
    return (np.indices(ink.shape)[-axis] > at).astype(int)


def skeleton_strokes(ink: np.ndarray) -> np.ndarray:
    """The branches of the ink's skeleton. At a crossing, those that go straight on are joined."""
    from skimage.morphology import skeletonize  # comes with the extra "kanji"

    skeleton = skeletonize(ink)
    forks = skeleton & (ndimage.convolve(skeleton.astype(int), AROUND, mode="constant") > 3)
    crossings = blots(ndimage.binary_dilation(forks, AROUND) & skeleton)
    branches = blots(skeleton & (crossings == 0))
    joined = nx.empty_graph(branches.max() + 1)
    for crossing in (crossings == number for number in range(1, crossings.max() + 1)):
        centre, heading = np.argwhere(crossing).mean(axis=0), {}
        for branch in set(branches[ndimage.binary_dilation(crossing, AROUND)]) - {0}:
            offsets = np.argwhere(branches == branch) - centre
            direction = offsets[np.argsort(np.hypot(*offsets.T))[:REACH]].mean(axis=0)
            heading[branch] = direction / (np.hypot(*direction) or 1)
        for cosine, first, second in sorted((heading[a] @ heading[b], a, b) for a, b in combinations(heading, 2)):
            if cosine < STRAIGHT and first in heading and second in heading:
                joined.add_edge(first, second)
                del heading[first], heading[second]
    strokes = np.zeros(len(joined), dtype=int)
    for number, members in enumerate(nx.connected_components(joined)):
        strokes[list(members)] = number
    nearest = ndimage.distance_transform_edt(branches == 0, return_distances=False, return_indices=True)
    return strokes[branches[tuple(nearest)]]


def linked_strokes(strokes: np.ndarray) -> set[frozenset[int]]:
    """The groups below the root when true (strokes, height, width) masks are joined by average linkage."""
    places = [np.argwhere(stroke) for stroke in strokes]
    distances = [cdist(first, second).min() for first, second in combinations(places, 2)]
    _, nodes = hierarchy.to_tree(hierarchy.linkage(distances, "average"), rd=True)
    return {frozenset(node.pre_order()) for node in nodes[len(places) : -1]}
