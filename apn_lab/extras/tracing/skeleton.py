"""The skeleton of a line drawing, as a graph of straight lines. These are rules: nothing is learned here."""

from collections.abc import Iterator
from itertools import pairwise

import networkx as nx
import numpy as np
from PIL import Image
from skimage.measure import approximate_polygon
from skimage.morphology import skeletonize

SIDE, FILLED = 128, 0.8  # ink is scaled to fill this share of a square
INK = 0.5
POINTS = 8  # that describe a stroke
BEND = 1.5  # the most pixels by which a straight line may leave the skeleton


def framed(picture: np.ndarray) -> tuple[np.ndarray, complex, float]:
    """Ink in [0, 1], centred in a square of `SIDE`. Its point z = x + iy is the picture's corner + z * scale."""
    rows, columns = (picture > INK * picture.max()).nonzero()
    side = (max(np.ptp(rows), np.ptp(columns)) + 1) / FILLED
    left, top = ((places.min() + places.max() + 1 - side) / 2 for places in (columns, rows))
    margin = int(side) + 1
    page = Image.fromarray(np.pad(picture / picture.max(), margin).astype(np.float32))
    box = (left + margin, top + margin, left + margin + side, top + margin + side)
    square, scale = (
        np.asarray(page.resize((SIDE, SIDE), Image.Resampling.BICUBIC, box)),
        side / SIDE,
    )
    return square / square.max(), complex(left, top) + (scale - 1) * (0.5 + 0.5j), scale


def runs(pixels: set[complex]) -> Iterator[list[complex]]:
    """Chains of pixels, each from one end or fork to the next, or around a ring."""
    around = {z: [z + step for step in (1, 1j, -1, -1j) if z + step in pixels] for z in pixels}
    for z, near in around.items():
        slants = (1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j)
        near += [
            z + s for s in slants if z + s in pixels and not {z + s.real, z + s - s.real} & pixels
        ]
    stops = {z for z in pixels if len(around[z]) != 2}
    for start in sorted(pixels, key=lambda z: (z not in stops, z.real, z.imag)):
        while around[start]:
            run = [start]
            while len(run) == 1 or run[-1] not in stops and run[-1] != start:
                run.append(around[run[-1]].pop())
                around[run[-1]].remove(run[-2])
            yield run


def skeleton(square: np.ndarray) -> nx.Graph:
    """Its nodes are the ends, forks and corners of the thinned ink, as x + iy. A dot is a line of one pixel."""
    rows, columns = skeletonize(square > INK).nonzero()
    pixels, graph = set((columns + 1j * rows).tolist()), nx.Graph()
    for run in runs(pixels.copy()):
        pixels -= set(run)
        points = np.array(run).view(float).reshape(-1, 2)
        corners = points[[0, -1]] if len(run) < 8 else approximate_polygon(points, BEND)
        graph.add_edges_from((a, b) for a, b in pairwise((corners @ [1, 1j]).tolist()) if a != b)
        if run[0] not in graph:
            pixels.add(run[0])
    graph.add_edges_from((dot, dot + 1j) for dot in pixels)
    return graph
