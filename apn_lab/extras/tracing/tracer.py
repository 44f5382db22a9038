"""Which paths of a skeleton are pen strokes, and in which order. teach.py learns both from pens."""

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
from apn_lab.extras.tracing.skeleton import POINTS, SIDE, fit_to_square, skeleton

WEIGHTS = Path(__file__).with_name("tracer.safetensors")
GRID = 7  # a node sees the ink on grids of this side
GRID_STEPS = (2, 5, 12)  # with so many pixels between their points
UNLIKELY = -6.0  # a path grows while its log probability is above this
BEAM = 150  # and while it is among so many best
# These are in nats.
MISSED_COST = 0.5  # of a pixel of skeleton that is in no stroke
TWICE_COST = 0.2  # of one that is in a second stroke
STROKE_REWARD = 1.0

Walk = tuple[complex, ...]  # a path along nodes of a skeleton


def views(square: np.ndarray, graph: nx.Graph) -> Tensor:
    """The (nodes, values) ink around each node: sharp nearby, and blurred further off."""
    nodes = np.array(graph)
    centres = np.stack([nodes.imag, nodes.real])[..., None]  # (2, nodes, 1)
    grid = np.indices((GRID, GRID)).reshape(2, 1, -1) - GRID // 2  # (2, 1, GRID * GRID)
    samples = []
    for step in GRID_STEPS:
        blurred = ndimage.uniform_filter(square, step)
        samples.append(ndimage.map_coordinates(blurred, centres + step * grid, order=0))
    return torch.tensor(np.hstack(samples))


def describe(walks: Sequence[Walk], graph: nx.Graph) -> tuple[Tensor, Tensor]:
    """For each path: the numbers of its first and its last two nodes, and its shape."""
    number_of = {node: number for number, node in enumerate(graph)}
    nodes = [[number_of[walk[0]], number_of[walk[-2]], number_of[walk[-1]]] for walk in walks]

    outlines = []
    for walk in walks:
        last_four = (walk[0], walk[0], *walk)[-4:]  # a short path repeats its start
        outlines.append([*spaced(walk, POINTS), *last_four])
    points = np.array(outlines)  # complex (paths, POINTS + 4)
    ends = 4 * points[:, [0, -1]] / SIDE - (2 + 2j)
    steps = np.diff(points)
    directions = steps / (abs(steps) + 1)
    shapes = np.hstack([ends, steps / 16, directions])
    real_shapes = np.ascontiguousarray(shapes, np.complex64).view(np.float32)
    return torch.tensor(nodes), torch.tensor(real_shapes)


def points_on(strokes: Sequence[Walk | np.ndarray]) -> Tensor:
    """Complex (strokes, POINTS), as `Order` takes a character."""
    points = np.array([spaced(stroke, POINTS) for stroke in strokes])
    return torch.tensor(points, dtype=torch.complex64)


def extensions(walks: Sequence[Walk], graph: nx.Graph) -> list[Walk]:
    """Every path that is one line longer than one of these."""
    longer = []
    for walk in walks:
        longer += [(*walk, node) for node in graph[walk[-1]] if node not in walk]
    return longer


class Tracer(nn.Module):
    def __init__(self, width: int = 64) -> None:
        super().__init__()
        view_size = len(GRID_STEPS) * GRID**2
        shape_size = 4 * (POINTS + 4)
        self.look = nn.Sequential(
            nn.Linear(view_size, 3 * width), nn.ReLU(), nn.Linear(3 * width, width)
        )
        self.judge = nn.Sequential(
            nn.Linear(3 * width + shape_size, 3 * width),
            nn.ReLU(),
            nn.Linear(3 * width, 2 * width),
            nn.ReLU(),
            nn.Linear(2 * width, 2),
        )
        self.order = Order()

    def step_logits(self, node_vectors: Tensor, nodes: Tensor, shapes: Tensor) -> Tensor:
        """Two logits for each path: that the pen draws its last line, and that it then lifts."""
        surroundings = F.embedding(nodes, node_vectors).flatten(1)  # (paths, 3 * width)
        return self.judge(torch.cat([surroundings, shapes], dim=1))

    def candidates(self, square: np.ndarray, graph: nx.Graph) -> dict[Walk, float]:
        """Likely strokes, each with its log probability, by a beam search from every node."""
        node_vectors = self.look(views(square, graph))
        strokes: dict[Walk, float] = {}
        unfinished: dict[Walk, float] = {(node,): 0.0 for node in graph}
        walks = extensions(list(unfinished), graph)
        while walks:
            draws, lifts = self.step_logits(node_vectors, *describe(walks, graph)).T
            log_before = torch.tensor([unfinished[walk[:-1]] for walk in walks])
            log_drawn = F.logsigmoid(draws) + log_before
            log_ends = log_drawn + F.logsigmoid(lifts)
            log_goes_on = log_drawn + F.logsigmoid(-lifts)
            strokes.update(zip(walks, log_ends.tolist(), strict=True))

            best = log_goes_on.topk(min(BEAM, len(walks)))
            unfinished = {}
            for number, log_chance in zip(best.indices.tolist(), best.values.tolist(), strict=True):
                if log_chance > UNLIKELY:
                    unfinished[walks[number]] = log_chance
            walks = extensions(list(unfinished), graph)
        least = min(UNLIKELY, max(strokes.values()))  # so that one stroke always remains
        return {walk: log_chance for walk, log_chance in strokes.items() if log_chance >= least}


def cover(candidates: dict[Walk, float], graph: nx.Graph) -> list[Walk]:
    """The likeliest set of strokes that draws each line about once, by an integer program.

    Its variables say whether each candidate is chosen, whether each line is missed, and how often
    each line is drawn again. For every line, times drawn + missed - drawn again = 1.
    """
    number_of = {frozenset(line): number for number, line in enumerate(graph.edges)}
    draws = np.zeros((len(number_of), len(candidates)))
    for column, walk in enumerate(candidates):
        for line in pairwise(walk):
            draws[number_of[frozenset(line)], column] = 1
    identity = np.eye(len(number_of))
    each_line_once = optimize.LinearConstraint(np.hstack([draws, identity, -identity]), 1, 1)

    lengths = np.array([abs(start - end) for start, end in graph.edges])
    stroke_costs = -STROKE_REWARD - np.array(list(candidates.values()))
    costs = np.hstack([stroke_costs, MISSED_COST * lengths, TWICE_COST * lengths])
    is_stroke = np.arange(len(costs)) < len(candidates)
    bounds = optimize.Bounds(0, np.where(is_stroke, 1, np.inf))
    solution = optimize.milp(
        costs, constraints=each_line_once, integrality=is_stroke, bounds=bounds
    )
    is_chosen = solution.x[is_stroke] > 0.5
    chosen = [walk for walk, wanted in zip(candidates, is_chosen, strict=True) if wanted]
    return chosen or list(candidates)[:1]


@functools.cache
def shipped_tracer() -> Tracer:
    with seeded(0):  # which leaves the caller's random state alone
        tracer = Tracer()
    tracer.load_state_dict(load_file(WEIGHTS))
    return tracer.eval()


def length_of(walk: Walk) -> float:
    return abs(np.diff(walk)).sum()


@torch.no_grad()
def trace_with_log_chance(picture: np.ndarray) -> tuple[list[np.ndarray], float]:
    """A picture's strokes, and the log probability that a pen drew each of them just so."""
    tracer = shipped_tracer()
    square, corner, scale = fit_to_square(picture)
    graph = skeleton(square)
    candidates = tracer.candidates(square, graph)
    walks = cover(candidates, graph)
    walks = sorted(walks, key=length_of, reverse=True)[:LONGEST]  # all that a grammar can take
    follows = tracer.order(points_on(walks)[None])[0].sigmoid()  # (strokes, strokes)
    order = follows.sum(dim=1).argsort().tolist()
    strokes = [corner + scale * np.array(walks[number]) for number in order]
    return strokes, sum(candidates[walk] for walk in walks)


def trace(picture: np.ndarray) -> list[np.ndarray]:
    """The strokes of (height, width) light ink on black, in writing order, as rows of points."""
    strokes, _ = trace_with_log_chance(picture)
    return strokes


def as_xy(points: np.ndarray) -> np.ndarray:
    """Complex points as a (points, 2) array."""
    return np.column_stack([points.real, points.imag])


def nearest_strokes(strokes: list[np.ndarray], places: np.ndarray) -> np.ndarray:
    """For each place, the number of the nearest stroke."""
    points = np.concatenate([spaced(stroke, SIDE) for stroke in strokes])  # SIDE on each
    _, nearest_point = KDTree(as_xy(points)).query(as_xy(places))
    return nearest_point // SIDE


def share_out(strokes: list[np.ndarray], places: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """Give each place to its nearest stroke.

    Returns the strokes that get any, as a pen's (points, 2) arrays, and each place's stroke.
    """
    used, stroke_of_place = np.unique(nearest_strokes(strokes, places), return_inverse=True)
    return [as_xy(strokes[number]) for number in used], stroke_of_place


def shared_out(picture: np.ndarray, places: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """Trace a picture, and `share_out` these places of it among its strokes."""
    return share_out(trace(picture), places)
