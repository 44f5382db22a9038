"""The skeleton of a line drawing, as a graph of straight lines. Nothing is learned here."""

from collections.abc import Iterator
from itertools import pairwise

import networkx as nx
import numpy as np
from PIL import Image
from skimage.measure import approximate_polygon
from skimage.morphology import skeletonize

SIDE = 128  # pixels of the square in which a character is traced
FILLED = 0.8  # the share of its side that the ink takes
INK = 0.5  # a brighter pixel is ink
POINTS = 8  # that describe a stroke
BEND = 1.5  # the most pixels by which a straight line may leave the skeleton


def fit_to_square(picture: np.ndarray) -> tuple[np.ndarray, complex, float]:
    """Centre the ink in a square of `SIDE`, with values in [0, 1].

    Returns the square, a corner and a scale. Its point z is the picture's corner + z * scale.
    """
    rows, columns = (picture > INK * picture.max()).nonzero()
    side = (max(np.ptp(rows), np.ptp(columns)) + 1) / FILLED
    left = (columns.min() + columns.max() + 1 - side) / 2
    top = (rows.min() + rows.max() + 1 - side) / 2
    margin = int(side) + 1
    page = Image.fromarray(np.pad(picture / picture.max(), margin).astype(np.float32))
    box = (left + margin, top + margin, left + margin + side, top + margin + side)
    square = np.asarray(page.resize((SIDE, SIDE), Image.Resampling.BICUBIC, box))
    scale = side / SIDE
    corner = complex(left, top) + (scale - 1) * (0.5 + 0.5j)  # points are pixels' centres
    return square / square.max(), corner, scale


def neighbours_of(pixel: complex, pixels: set[complex]) -> list[complex]:
    """The pixels that touch this one. A diagonal one counts only if no other leads to it."""
    neighbours = [pixel + step for step in (1, 1j, -1, -1j) if pixel + step in pixels]
    for step in (1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j):
        has_way_round = pixel + step.real in pixels or pixel + 1j * step.imag in pixels
        if pixel + step in pixels and not has_way_round:
            neighbours.append(pixel + step)
    return neighbours


def chains(pixels: set[complex]) -> Iterator[list[complex]]:
    """Chains of pixels, each from one end or fork to the next, or around a ring."""
    unvisited = {pixel: neighbours_of(pixel, pixels) for pixel in pixels}
    ends_and_forks = {pixel for pixel in pixels if len(unvisited[pixel]) != 2}
    starts = sorted(pixels, key=lambda pixel: (pixel not in ends_and_forks, pixel.real, pixel.imag))
    for start in starts:
        while unvisited[start]:
            chain = [start]
            while True:
                pixel = unvisited[chain[-1]].pop()
                unvisited[pixel].remove(chain[-1])
                chain.append(pixel)
                if pixel in ends_and_forks or pixel == start:
                    break
            yield chain


def corners_of(chain: list[complex]) -> list[complex]:
    """The few points between which a chain of pixels is nearly straight."""
    if len(chain) < 8:
        return [chain[0], chain[-1]]
    points = np.array([(pixel.real, pixel.imag) for pixel in chain])
    return [complex(x, y) for x, y in approximate_polygon(points, BEND)]


def skeleton(square: np.ndarray) -> nx.Graph:
    """A graph of the ends, forks and corners of the thinned ink. A dot is a line of one pixel."""
    rows, columns = skeletonize(square > INK).nonzero()
    dots = set((columns + 1j * rows).tolist())  # until a line is found to cover them
    graph = nx.Graph()
    for chain in chains(dots.copy()):
        dots -= set(chain)
        for start, end in pairwise(corners_of(chain)):
            if start != end:
                graph.add_edge(start, end)
        if chain[0] not in graph:  # a ring that is too small to have corners
            dots.add(chain[0])
    graph.add_edges_from((dot, dot + 1j) for dot in dots)
    return graph
