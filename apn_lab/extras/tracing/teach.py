"""Teach the tracer where a pen goes, from the pen trajectories of KanjiVG's training characters.

It sees each stroke's points and the order of the strokes, and no group, stroke type or name.
This takes about 9 minutes on one core.
"""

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
from apn_lab.extras.tracing.skeleton import POINTS, SIDE, framed, skeleton
from apn_lab.extras.tracing.tracer import WEIGHTS, Tracer, Walk, described, grown, points_on, views
from apn_lab.train.grammar_objective import by_length

Strokes = Sequence[np.ndarray]  # each a row of points x + iy, on a canvas of side 1
RATE = 5e-3


class Lesson(NamedTuple):
    """One picture, and every line with which a pen could begin a stroke there, or go on with a true one."""

    views: Tensor
    nodes: Tensor
    shapes: Tensor
    answers: Tensor  # (paths, 2): is that line drawn, and is it a stroke's last?
    strokes: Tensor  # the paths that the pen took, in order


def rewritten(strokes: Strokes, random: np.random.RandomState) -> Strokes:
    """By another hand, which bends the page, moves strokes, and may cut their ends and curves short."""
    care, hasty = random.uniform(0, 1.2), random.rand() < 0.35
    page, written = kanji.wave(random, 0.04 * care), []
    for stroke in strokes:
        if hasty:
            stroke = spaced(stroke, 40)[random.randint(3) : 40 - random.randint(4)]
            stroke = approximate_polygon(
                stroke.view(float).reshape(-1, 2), random.uniform(0.005, 0.03)
            ) @ [1, 1j]
        written.append(stroke + page(stroke) + kanji.wave(random, 0.025 * care**2)(stroke))
    slant = 0.04 * care * complex(*random.normal(size=2))
    return [
        0.1 + 0.1j + 0.8 * stroke + slant * (stroke - (0.5 + 0.5j)).conj() for stroke in written
    ]


def followed(stroke: np.ndarray, graph: nx.Graph) -> Walk:
    """The path that keeps nearest to a stroke. It is empty if the skeleton lacks that stroke."""
    points, lines, nodes = spaced(stroke, 40), np.array(graph.edges), np.array(graph)
    away = (
        abs((lines @ [[0.8, 0.5, 0.2], [0.2, 0.5, 0.8]])[..., None] - points)
        .min(axis=2)
        .mean(axis=1)
        + 0.1
    )
    near = nx.Graph()
    near.add_weighted_edges_from(
        (a, b, abs(a - b) * far) for (a, b), far in zip(lines, away, strict=True) if far < 5
    )
    first, last = (nodes[abs(nodes - end).argmin()] for end in points[[0, -1]])
    if first == last or first not in near or last not in near or not nx.has_path(near, first, last):
        return ()
    return tuple(map(complex, nx.dijkstra_path(near, first, last)))


def lesson(strokes: Strokes, random: np.random.RandomState) -> Lesson:
    strokes, side = rewritten(strokes, random), random.choice([80, 80, 128])
    square, corner, scale = framed(kanji.inked(strokes, side, 0.016 + 0.048 * random.rand() ** 2.5))
    graph = skeleton(square)
    whole = [
        walk
        for stroke in strokes
        if (walk := followed((side * stroke - (0.5 + 0.5j) - corner) / scale, graph))
    ]
    begun = {walk[:end] for walk in whole for end in range(2, len(walk) + 1)}
    walks = grown(list({walk[:-1] for walk in begun} | {(node,) for node in graph}), graph)
    answers = torch.tensor([[walk in begun, walk in whole] for walk in walks]).float()
    return Lesson(views(square, graph).half(), *described(walks, graph), answers, points_on(whole))


def step_loss(tracer: Tracer, lessons: list[Lesson]) -> Tensor:
    seen, nodes, shapes, answers, _ = zip(*lessons, strict=True)
    starts = np.cumsum([0, *map(len, seen)])
    numbers = torch.cat([some + start for some, start in zip(nodes, starts, strict=False)])
    logits, wanted = (
        tracer.steps(tracer.look(torch.cat(seen).float()), numbers, torch.cat(shapes)),
        torch.cat(answers),
    )
    asked = F.pad(
        wanted[:, :1], (1, 0), value=1
    )  # only a pen that drew the line can be lifted after it
    return F.binary_cross_entropy_with_logits(logits, wanted, asked)


def order_loss(tracer: Tracer, lessons: list[Lesson]) -> Tensor:
    """The strokes are shaken, and a few are left out."""
    points = torch.stack([one.strokes for one in lessons]) - SIDE * (0.5 + 0.5j)
    points = points[:, torch.rand(points.shape[1]).index_fill(0, torch.tensor(0), 1) > 0.03]
    turn, squeeze = 0.04 * torch.randn(2, len(points), 1, 1, dtype=points.dtype)
    start, end = 1.5 * torch.randn(2, *points.shape[:2], 1, dtype=points.dtype)
    points = (
        points
        + turn * points
        + squeeze * points.conj()
        + start
        + (end - start) * torch.linspace(0, 1, POINTS)
    )
    return F.softplus(tracer.order(points + SIDE * (0.5 + 0.5j))).triu(1).sum(dim=2).mean()


def batched(lessons: list[Lesson], size: int) -> list[list[Lesson]]:
    """Shuffled batches whose pictures can be stacked, since they have equally many strokes."""
    order = sorted(
        torch.randperm(len(lessons)).tolist(), key=lambda number: len(lessons[number].strokes)
    )
    return [
        [lessons[number] for number in batch]
        for batch in by_length([one.strokes for one in lessons], order, size)
    ]


def minimise(tracer: Tracer, loss: Callable, lessons: list[Lesson], size: int, epochs: int) -> None:
    optimiser = torch.optim.AdamW(tracer.parameters(), weight_decay=0.05, fused=True)
    steps = epochs * len(batched(lessons, size))
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, steps, pct_start=0.1)
    for epoch in range(epochs):
        some, total = batched(lessons, size), 0.0
        for number in torch.randperm(len(some)).tolist():
            optimiser.zero_grad()
            (value := loss(tracer, some[number])).backward()
            nn.utils.clip_grad_norm_(tracer.parameters(), 1)
            optimiser.step()
            schedule.step()
            total += value.item() / len(some)
        print(f"{loss.__name__}, epoch {epoch + 1}: {total:.4f}", flush=True)


def teach(characters: Sequence[Strokes], copies: int = 3, epochs: int = 8) -> Tracer:
    torch.manual_seed(0)
    tracer, random = Tracer(), np.random.RandomState(0)
    lessons = [lesson(strokes, random) for _ in range(copies) for strokes in characters]
    minimise(tracer, step_loss, lessons, 12, epochs)
    minimise(tracer, order_loss, [one for one in lessons if len(one.strokes) > 1], 32, 2 * epochs)
    return tracer


if __name__ == "__main__":
    torch.set_flush_denormal(True)
    save_file(teach([character.strokes for character in kanji.load("train")]).state_dict(), WEIGHTS)
