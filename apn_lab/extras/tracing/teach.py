"""Teaches the tracer where a pen goes, from the pen trajectories of KanjiVG's training characters.

    python -m apn_lab.extras.tracing.teach

The tracer sees each stroke's points and the order of the strokes, and no group, stroke type or
name. This takes about 9 minutes on one core, and replaces the shipped weights.
"""

import argparse
from collections.abc import Callable, Sequence
from typing import NamedTuple

import networkx as nx
import numpy as np
import torch
from safetensors.torch import save_file
from skimage.measure import approximate_polygon
from torch import Tensor, nn
from torch.nn import functional as F

from apn_core.grammar.strokes import spaced
from apn_lab.data import kanji
from apn_lab.extras.tracing.skeleton import POINTS, SIDE, fit_to_square, skeleton
from apn_lab.extras.tracing.tracer import (
    WEIGHTS,
    Tracer,
    Walk,
    as_xy,
    describe,
    extensions,
    points_on,
    views,
)
from apn_lab.train.batching import by_length

Strokes = Sequence[np.ndarray]  # each a row of points x + iy, on a canvas of side 1
LEARNING_RATE = 5e-3
MIDDLE = 0.5 + 0.5j  # of that canvas, or of a pixel


class Lesson(NamedTuple):
    """One picture, and each line with which a pen could begin a stroke or go on with a true one."""

    views: Tensor
    nodes: Tensor
    shapes: Tensor
    answers: Tensor  # (paths, 2): is that line drawn, and is it a stroke's last?
    strokes: Tensor  # the paths that the pen took, in order


def in_haste(stroke: np.ndarray, random: np.random.RandomState) -> np.ndarray:
    """A stroke with its ends and its curves cut short."""
    start = random.randint(3)
    stop = 40 - random.randint(4)
    points = as_xy(spaced(stroke, 40)[start:stop])
    return approximate_polygon(points, random.uniform(0.005, 0.03)) @ [1, 1j]


def in_another_hand(strokes: Strokes, random: np.random.RandomState) -> Strokes:
    """The strokes by a hand that bends the page, moves each stroke, slants, and may be hasty."""
    sloppiness = random.uniform(0, 1.2)
    is_hasty = random.rand() < 0.35
    page_bend = kanji.wave(random, 0.04 * sloppiness)
    bent = []
    for stroke in strokes:
        if is_hasty:
            stroke = in_haste(stroke, random)
        stroke_bend = kanji.wave(random, 0.025 * sloppiness**2)
        bent.append(stroke + page_bend(stroke) + stroke_bend(stroke))
    slant = 0.04 * sloppiness * complex(*random.normal(size=2))
    return [0.1 + 0.1j + 0.8 * stroke + slant * (stroke - MIDDLE).conj() for stroke in bent]


def nearest_walk(stroke: np.ndarray, graph: nx.Graph) -> Walk:
    """The path that keeps nearest to a stroke. It is empty if the skeleton lacks that stroke."""
    points = spaced(stroke, 40)
    lines = np.array(graph.edges)  # (lines, 2 ends)
    samples = lines @ [[0.8, 0.5, 0.2], [0.2, 0.5, 0.8]]  # (lines, 3 points on each)
    distances = abs(samples[..., None] - points).min(axis=2).mean(axis=1) + 0.1
    nearby = nx.Graph()
    for (start, end), distance in zip(lines, distances, strict=True):
        if distance < 5:
            nearby.add_edge(start, end, weight=abs(start - end) * distance)

    nodes = np.array(graph)
    first = nodes[abs(nodes - points[0]).argmin()]
    last = nodes[abs(nodes - points[-1]).argmin()]
    has_both_ends = first != last and first in nearby and last in nearby
    if not has_both_ends or not nx.has_path(nearby, first, last):
        return ()
    return tuple(complex(node) for node in nx.dijkstra_path(nearby, first, last))


def make_lesson(strokes: Strokes, random: np.random.RandomState) -> Lesson:
    strokes = in_another_hand(strokes, random)
    side = random.choice([80, 80, 128])
    pen = 0.016 + 0.048 * random.rand() ** 2.5
    square, corner, scale = fit_to_square(kanji.inked(strokes, side, pen))
    graph = skeleton(square)

    in_square = [(side * stroke - MIDDLE - corner) / scale for stroke in strokes]
    nearest_walks = [nearest_walk(stroke, graph) for stroke in in_square]
    true_walks = [walk for walk in nearest_walks if walk]
    beginnings = {walk[:end] for walk in true_walks for end in range(2, len(walk) + 1)}
    unfinished = {walk[:-1] for walk in beginnings} | {(node,) for node in graph}
    walks = extensions(list(unfinished), graph)
    answers = torch.tensor([[walk in beginnings, walk in true_walks] for walk in walks]).float()
    nodes, shapes = describe(walks, graph)
    return Lesson(views(square, graph).half(), nodes, shapes, answers, points_on(true_walks))


def step_loss(tracer: Tracer, lessons: list[Lesson]) -> Tensor:
    """The cross-entropy of drawing each line, and of lifting the pen after it."""
    nodes = []
    nodes_before = 0  # the lessons' nodes are numbered through
    for lesson in lessons:
        nodes.append(lesson.nodes + nodes_before)
        nodes_before += len(lesson.views)
    node_vectors = tracer.look(torch.cat([lesson.views for lesson in lessons]).float())
    shapes = torch.cat([lesson.shapes for lesson in lessons])
    logits = tracer.step_logits(node_vectors, torch.cat(nodes), shapes)  # (paths, 2)

    answers = torch.cat([lesson.answers for lesson in lessons])
    is_drawn = answers[:, 0]
    # Only a pen that drew the line can be lifted after it.
    is_asked = torch.stack([torch.ones_like(is_drawn), is_drawn], dim=1)
    return F.binary_cross_entropy_with_logits(logits, answers, is_asked)


def order_loss(tracer: Tracer, lessons: list[Lesson]) -> Tensor:
    """The cross-entropy of the order of each pair. Strokes are shaken, and a few left out."""
    points = torch.stack([lesson.strokes for lesson in lessons]) - SIDE * MIDDLE
    is_kept = torch.rand(points.shape[1]) > 0.03
    is_kept[0] = True
    points = points[:, is_kept]  # complex (characters, strokes, POINTS)

    turn, squeeze = 0.04 * torch.randn(2, len(points), 1, 1, dtype=points.dtype)
    points = points + turn * points + squeeze * points.conj()
    start_shift, end_shift = 1.5 * torch.randn(2, *points.shape[:2], 1, dtype=points.dtype)
    points = points + start_shift + (end_shift - start_shift) * torch.linspace(0, 1, POINTS)

    follows = tracer.order(points + SIDE * MIDDLE)  # (characters, strokes, strokes)
    return F.softplus(follows).triu(1).sum(dim=2).mean()  # no stroke follows a later one


def make_batches(lessons: list[Lesson], size: int) -> list[list[Lesson]]:
    """Shuffled batches whose pictures can be stacked, since they have equally many strokes."""
    shuffled = torch.randperm(len(lessons)).tolist()
    order = sorted(shuffled, key=lambda number: len(lessons[number].strokes))
    batches = by_length([lesson.strokes for lesson in lessons], order, size)
    return [[lessons[number] for number in batch] for batch in batches]


def minimise(tracer: Tracer, loss: Callable, lessons: list[Lesson], size: int, epochs: int) -> None:
    optimiser = torch.optim.AdamW(tracer.parameters(), weight_decay=0.05, fused=True)
    steps = epochs * len(make_batches(lessons, size))
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, steps, pct_start=0.1)
    for epoch in range(epochs):
        batches = make_batches(lessons, size)
        mean_loss = 0.0
        for number in torch.randperm(len(batches)).tolist():
            batch_loss = loss(tracer, batches[number])
            optimiser.zero_grad()
            batch_loss.backward()
            nn.utils.clip_grad_norm_(tracer.parameters(), 1)
            optimiser.step()
            schedule.step()
            mean_loss += batch_loss.item() / len(batches)
        print(f"{loss.__name__}, epoch {epoch + 1}: {mean_loss:.4f}", flush=True)


def teach(characters: Sequence[Strokes], copies: int = 3, epochs: int = 8) -> Tracer:
    """A new tracer, taught on so many copies of each character, each in another hand."""
    torch.manual_seed(0)
    tracer = Tracer()
    random = np.random.RandomState(0)
    lessons = [make_lesson(strokes, random) for _ in range(copies) for strokes in characters]
    minimise(tracer, step_loss, lessons, size=12, epochs=epochs)
    with_pairs = [lesson for lesson in lessons if len(lesson.strokes) > 1]
    minimise(tracer, order_loss, with_pairs, size=32, epochs=2 * epochs)
    return tracer


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    torch.set_flush_denormal(True)
    tracer = teach([character.strokes for character in kanji.load("train")])
    save_file(tracer.state_dict(), WEIGHTS)


if __name__ == "__main__":
    main()
