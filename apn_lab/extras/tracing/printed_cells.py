"""Telling the printed cell of a practice sheet from a character. Nothing is learned here.

A cell may have the very shape of 口, 田 or 米. But its lines are fine and made with a ruler, and
around a character they are often of another colour.
"""

import numpy as np
from PIL import Image
from scipy.spatial import ConvexHull, KDTree

from apn_lab.inputs.photos.blots import Blot, merge
from apn_lab.inputs.photos.ink import Ink

TILTS = np.radians(np.arange(-10, 10.1, 0.5))  # at which a cell is looked for
MOST_POINTS = 10_000  # by which a shape's symmetry is judged
OTHER_COLOUR = np.cos(np.radians(18))  # inks whose colours have a lesser cosine are different


def set_upright(points: np.ndarray) -> np.ndarray:
    """Turn (points, 2) so that their box is smallest, and put its middle at the origin."""
    hull = points[ConvexHull(points, qhull_options="QJ").vertices]
    turns = [np.array([[np.cos(t), -np.sin(t)], [np.sin(t), np.cos(t)]]) for t in TILTS]
    best_turn = min(turns, key=lambda turn: np.ptp(hull @ turn, axis=0).prod())
    upright = points @ best_turn
    return upright - (upright.min(axis=0) + upright.max(axis=0)) / 2


def outline_of_box(corner: np.ndarray) -> np.ndarray:
    """Points along the sides of the box that reaches from `-corner` to `corner`."""
    corners = corner * np.array([(1, 1), (1, -1), (-1, -1), (-1, 1), (1, 1)])
    return np.linspace(corners[:-1], corners[1:], 50).reshape(-1, 2)


def freehandness(blots: list[Blot]) -> float:
    """From 1 for writing, to 0 for fine lines that make an exact frame or an exact star."""
    writing = merge(blots)
    largest = max(blots, key=lambda blot: blot.size)
    is_fine = np.interp(largest.pen / writing.size, [0.03, 0.04], [1, 0])
    if is_fine == 0:
        return 1.0
    points = set_upright(np.transpose(writing.core).astype(float))
    ink = KDTree(points, balanced_tree=False)
    near = 0.01 * writing.size + 1

    def inked_share(places: np.ndarray) -> float:
        distances, _ = ink.query(places, distance_upper_bound=near)
        return float(np.mean(distances < near))

    framed = inked_share(outline_of_box(points.max(axis=0)))
    quarter_turn = np.array([[0, 1], [-1, 0]])
    sample = points[:: 1 + len(points) // MOST_POINTS]
    symmetric = inked_share(sample @ quarter_turn)
    is_exact = np.interp(max(framed, symmetric), [0.8, 0.9], [0, 1])
    return float(1 - is_fine * is_exact)


def evenness_of_colour(picture: Image.Image, ink: Ink) -> float:
    """From 1 for ink of one colour, to 0 if a fair part of it has another."""
    writing = merge(ink.blots)
    height, width = ink.sheet.shape
    colours = np.asarray(picture.resize((width, height), box=ink.sheet.box).convert("RGB"))
    is_bare = np.ones((height, width), bool)
    is_bare[writing.rows, writing.columns] = False
    box = np.s_[writing.top : writing.bottom, writing.left : writing.right]
    is_solid = writing.values >= 0.5
    if not is_bare[box].any() or not is_solid.any():
        return 1.0

    # A paler stroke of the same pen differs from the paper by less, but in the same direction.
    paper = np.median(colours[box][is_bare[box]], axis=0)
    changes = colours[writing.rows[is_solid], writing.columns[is_solid]] - paper  # (pixels, 3)
    directions = changes / (np.linalg.norm(changes, axis=1, keepdims=True) + 1e-6)
    usual = np.median(directions, axis=0)
    is_other = directions @ usual < OTHER_COLOUR * np.linalg.norm(usual)
    return float(np.interp(is_other.mean(), [0.02, 0.05], [1, 0]))
