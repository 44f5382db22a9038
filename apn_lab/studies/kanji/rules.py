"""Ways to parse a character that learn nothing. Each gives a label to every pixel of a boolean picture of ink."""

from itertools import combinations

import numpy as np
from scipy import ndimage
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist

from apn_lab.studies.kanji.strokes import painted, traced

BLUR = 0.7  # pixels, so that a cut prefers a wide gap. It was chosen on training characters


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
    """Each pixel of ink goes to the nearest stroke of the skeleton."""
    return painted(*traced(ink), ink)


def linked_strokes(strokes: np.ndarray) -> set[frozenset[int]]:
    """The groups below the root when true (strokes, height, width) masks are joined by average linkage."""
    places = [np.argwhere(stroke) for stroke in strokes]
    distances = [cdist(first, second).min() for first, second in combinations(places, 2)]
    _, nodes = hierarchy.to_tree(hierarchy.linkage(distances, "average"), rd=True)
    return {frozenset(node.pre_order()) for node in nodes[len(places) : -1]}
