"""Which paths of a skeleton are pen strokes, and in which order. apn_lab/extras/tracing/teach.py learns both from pens."""

import functools
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import networkx as nx
import numpy as np
import torch
from safetensors.torch import load_file
from scipy import ndimage, optimize
from scipy.spatial import KDTree
from torch import Tensor, nn
from torch.nn import functional as F

from apn_core.contexts import seeded
from apn_core.grammar.config import LONGEST
from apn_core.grammar.strokes import spaced
from apn_lab.extras.tracing.order import Order
from apn_lab.extras.tracing.skeleton import POINTS, SIDE, framed, skeleton

WEIGHTS = Path(__file__).with_name("tracer.safetensors")
STEPS, GRID = (
    (2, 5, 12),
    7,
)  # a node sees the ink on grids of this side, with so many pixels between their points
UNLIKELY, BEAM = (
    -6.0,
    150,
)  # a path grows while its log probability is above this, and it is among so many best
MISSED, TWICE, REWARD = (
    0.5,
    0.2,
    1.0,
)  # in nats: a pixel of skeleton in no stroke, or in a second; each stroke

Walk = tuple[complex, ...]  # nodes of a skeleton


def views(square: np.ndarray, graph: nx.Graph) -> Tensor:
    """(nodes, values): the ink around each node, sharp nearby and blurred further off."""
    nodes, grid = np.array(graph), np.indices((GRID, GRID)).reshape(2, 1, -1) - GRID // 2
    places = np.stack([nodes.imag, nodes.real])[..., None]
    seen = [
        ndimage.map_coordinates(ndimage.uniform_filter(square, n), places + n * grid, order=0)
        for n in STEPS
    ]
    return torch.tensor(np.hstack(seen))


def described(walks: Sequence[Walk], graph: nx.Graph) -> tuple[Tensor, Tensor]:
    """For each path: the numbers of its first and its last two nodes, and its shape."""
    number = {node: place for place, node in enumerate(graph)}
    points = np.array([[*spaced(walk, POINTS), *(walk[:1] * 2 + walk)[-4:]] for walk in walks])
    steps = np.diff(points)
    shapes = np.hstack(
        [4 * points[:, [0, -1]] / SIDE - (2 + 2j), steps / 16, steps / (abs(steps) + 1)]
    )
    nodes = [[number[walk[place]] for place in (0, -2, -1)] for walk in walks]
    return torch.tensor(nodes), torch.tensor(
        np.ascontiguousarray(shapes, np.complex64).view(np.float32)
    )


def points_on(strokes: Sequence[Walk | np.ndarray]) -> Tensor:
    """Complex (strokes, POINTS), as `Order` takes a character."""
    return torch.tensor(
        np.array([spaced(stroke, POINTS) for stroke in strokes]), dtype=torch.complex64
    )


def grown(walks: Sequence[Walk], graph: nx.Graph) -> list[Walk]:
    """Every path that is one line longer than one of these."""
    return [(*walk, node) for walk in walks for node in graph[walk[-1]] if node not in walk]


class Tracer(nn.Module):
    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.look = nn.Sequential(
            nn.Linear(len(STEPS) * GRID**2, 3 * width), nn.ReLU(), nn.Linear(3 * width, width)
        )
        inputs = 3 * width + 4 * (POINTS + 4)
        hidden = [
            nn.Linear(inputs, 3 * width),
            nn.ReLU(),
            nn.Linear(3 * width, 2 * width),
            nn.ReLU(),
        ]
        self.judge = nn.Sequential(*hidden, nn.Linear(2 * width, 2))
        self.order = Order()

    def steps(self, looks: Tensor, nodes: Tensor, shapes: Tensor) -> Tensor:
        """(paths, 2) logits: that a pen which came so far draws the path's last line, and that it is then lifted."""
        return self.judge(torch.cat([F.embedding(nodes, looks).flatten(1), shapes], dim=1))

    def candidates(self, square: np.ndarray, graph: nx.Graph) -> dict[Walk, float]:
        """Likely strokes, each with its log probability."""
        looks, found = self.look(views(square, graph)), dict[Walk, float]()
        begun: dict[Walk, float] = {(node,): 0.0 for node in graph}
        while walks := grown(list(begun), graph):
            logits = self.steps(looks, *described(walks, graph))
            drawn = F.logsigmoid(logits[:, 0]) + torch.tensor([begun[walk[:-1]] for walk in walks])
            found |= dict(zip(walks, (drawn + F.logsigmoid(logits[:, 1])).tolist(), strict=True))
            going = (drawn + F.logsigmoid(-logits[:, 1])).topk(min(BEAM, len(walks)))
            begun = {
                walks[n]: log
                for log, n in zip(*(x.tolist() for x in going), strict=True)
                if log > UNLIKELY
            }
        least = min(UNLIKELY, max(found.values()))
        return {walk: log for walk, log in found.items() if log >= least}


def cover(candidates: dict[Walk, float], graph: nx.Graph) -> list[Walk]:
    """The likeliest set of strokes that draws each line about once, by an integer program."""
    lines = {frozenset(line): number for number, line in enumerate(graph.edges)}
    lengths, draws = (
        np.array([abs(a - b) for a, b in graph.edges]),
        np.zeros((len(lines), len(candidates))),
    )
    for column, walk in zip(draws.T, candidates, strict=True):
        column[[lines[frozenset(line)] for line in pairwise(walk)]] = 1
    costs = np.hstack(
        [-REWARD - np.array([*candidates.values()]), MISSED * lengths, TWICE * lengths]
    )
    once = optimize.LinearConstraint(
        np.hstack([draws, np.eye(len(lines)), -np.eye(len(lines))]), 1, 1
    )
    is_stroke = np.arange(len(costs)) < len(candidates)
    bounds = optimize.Bounds(0, np.where(is_stroke, 1, np.inf))
    chosen = optimize.milp(costs, constraints=once, integrality=is_stroke, bounds=bounds).x[
        is_stroke
    ]
    return [walk for walk, share in zip(candidates, chosen, strict=True) if share > 0.5] or [
        next(iter(candidates))
    ]


@functools.cache
def shipped() -> Tracer:
    with seeded(0):  # which leaves the caller's random state alone
        tracer = Tracer()
    tracer.load_state_dict(load_file(WEIGHTS))
    return tracer.eval()


@torch.no_grad()
def trace(picture: np.ndarray) -> list[np.ndarray]:
    """The strokes of (height, width) light ink on black, in writing order, each a row of points x + iy."""
    (square, corner, scale), tracer = framed(picture), shipped()
    graph = skeleton(square)
    walks = sorted(
        cover(tracer.candidates(square, graph), graph), key=lambda walk: -abs(np.diff(walk)).sum()
    )[:LONGEST]
    follows = tracer.order(points_on(walks)[None])[0].sigmoid()
    return [
        corner + scale * np.array(walks[number]) for number in follows.sum(dim=1).argsort().tolist()
    ]


def nearest(strokes: list[np.ndarray], places: np.ndarray) -> np.ndarray:
    """For each place x + iy, the number of the nearest stroke."""
    points = np.concatenate([spaced(stroke, SIDE) for stroke in strokes])
    return KDTree(np.c_[points.real, points.imag]).query(np.c_[places.real, places.imag])[1] // SIDE


def shared_out(picture: np.ndarray, places: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """The traced strokes that are nearest to some place, as the (points, 2) arrays of a pen, and each place's one."""
    used, numbers = np.unique(nearest(strokes := trace(picture), places), return_inverse=True)
    return [np.c_[strokes[number].real, strokes[number].imag] for number in used], numbers
