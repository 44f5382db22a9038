"""The strokes that the skeleton of a line drawing suggests. Nothing is learned here."""

from itertools import combinations

import networkx as nx
import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.morphology import skeletonize

AROUND = np.ones((3, 3), dtype=bool)
REACH, STRAIGHT = 7, -0.7  # a branch's direction is taken over this many pixels; the cosine below which two join
ENLARGED = 3  # at its own size, a skeleton loses the little stubs by which two strokes meet at a corner


def traced(ink: np.ndarray, reach: int = REACH) -> tuple[np.ndarray, np.ndarray]:
    """The (points, 2) skeleton of boolean ink, and each point's stroke. Branches that go straight on are joined."""
    skeleton = skeletonize(ink)
    forks = skeleton & (ndimage.convolve(skeleton.astype(np.uint8), AROUND, mode="constant") > 3)
    forks = ndimage.maximum_filter(forks, 3) & skeleton
    crossings, branches = (ndimage.label(part, AROUND)[0][skeleton] for part in (forks, skeleton & ~forks))
    if not branches.any():
        return np.argwhere(ink), np.zeros(ink.sum(), int)
    points, joined = np.argwhere(skeleton), nx.empty_graph(branches.max() + 1)
    places = points @ [1, 1j]
    for crossing in (places[crossings == number] for number in range(1, crossings.max() + 1)):
        heading = {}
        for branch in set(branches[abs(places[:, None] - crossing).min(axis=1) < 1.5]) - {0}:
            offsets = places[branches == branch] - crossing.mean()
            direction = offsets[np.argsort(abs(offsets))[:reach]].mean()
            heading[branch] = direction / (abs(direction) or 1)
        pairs = (((heading[a] * heading[b].conj()).real, a, b) for a, b in combinations(heading, 2))
        for cosine, first, second in sorted(pairs):
            if cosine < STRAIGHT and first in heading and second in heading:
                joined.add_edge(first, second)
                del heading[first], heading[second]
    strokes = np.zeros(len(joined), dtype=int)
    for number, members in enumerate(nx.connected_components(joined)):
        strokes[list(members)] = number
    return points, strokes[nearest(points[branches > 0], branches[branches > 0], points)]


def finely_traced(picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`traced` on an enlarged copy of a picture of ink in [0, 1]. The points are in the picture's own pixels."""
    large = Image.fromarray(picture.astype(np.float32)).resize(
        (ENLARGED * picture.shape[1], ENLARGED * picture.shape[0]), Image.Resampling.BICUBIC
    )
    points, strokes = traced(np.asarray(large) > 0.5, ENLARGED * REACH)
    return (points + 0.5) / ENLARGED - 0.5, strokes


def nearest(points: np.ndarray, labels: np.ndarray, places: np.ndarray) -> np.ndarray:
    return labels[KDTree(points).query(places)[1]]


def painted(points: np.ndarray, labels: np.ndarray, ink: np.ndarray) -> np.ndarray:
    """For each pixel of boolean ink, the label of the nearest point. Elsewhere -1."""
    picture = np.full(ink.shape, -1)
    picture[ink] = nearest(points, labels, np.argwhere(ink))
    return picture
