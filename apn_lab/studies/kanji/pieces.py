"""Finding the pieces of line drawings in the pictures alone: a good cut is clean, and both its halves recur."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial.distance import cdist
from torch import Tensor

from apn_lab.data.digits import as_images
from apn_lab.data.pixel_file import Pixels
from apn_lab.measure.axes import principal
from apn_lab.studies.kanji import strokes

CUTS = 12  # the cleanest cuts of a drawing, among which recurrence chooses
SPACING = 0.67  # pixels between the points of a drawing
MOST_STROKES = 60  # a set of strokes is the bits of one integer
CELLS, AXES = 6, 44  # a half is described on a grid of this side, and compared along this many principal axes
ALIKE = 0.02  # the squared distance between descriptions at which two halves count as 1/e of a match
RARE = 0.03  # matches that every half is granted
POSE = 1.5  # how much a component's place and size count beside its shape
MOST_KNOWN = 20_000  # the most halves that a half is compared with
INNER_WORTH = -3.0  # what a cut inside a component must score


@dataclass
class Drawing:
    """Points along the strokes of one picture, as shares of its side."""

    points: np.ndarray  # (points, 2)
    strokes: np.ndarray  # (points,), numbered from 0

    @classmethod
    def of(cls, picture: np.ndarray) -> "Drawing":
        points, labels = strokes.finely_traced(picture)
        if not len(points):
            raise ValueError("a line drawing must be light ink on black, and one has no pixel above half brightness")
        kept = np.unique(points // SPACING, axis=0, return_index=True)[1]
        labels = np.unique(labels[kept], return_inverse=True)[1].clip(max=MOST_STROKES - 1)
        return cls(((points[kept] + 0.5) / picture.shape).astype(np.float32), labels)

    def painted(self, levels: np.ndarray, ink: np.ndarray) -> np.ndarray:
        """(levels, height, width) labels for boolean ink, from (levels, points) ones."""
        return levels[:, strokes.painted(self.points * ink.shape - 0.5, np.arange(len(self.points)), ink)]

    def part(self, chosen: np.ndarray) -> "Drawing":
        """Only the points where `chosen` is true."""
        return Drawing(self.points[chosen], np.unique(self.strokes[chosen], return_inverse=True)[1])


def drawings_of(pixels: Pixels) -> list[Drawing]:
    return [Drawing.of(image[0].cpu().numpy()) for chunk in pixels.split(256) for image in as_images(chunk)]


class Cuts(NamedTuple):
    sides: np.ndarray  # (cuts, points), boolean
    costs: np.ndarray  # (cuts,), lowest first


def cleanest_cuts(drawing: Drawing) -> Cuts:
    """Ways to box in some of the strokes. A clean one has few lines in contact, none foreign in it, and a long side."""
    points, members = drawing.points, np.eye(drawing.strokes.max() + 1, dtype=np.float32)[drawing.strokes]
    sizes, bits = members.sum(axis=0), 1 << np.arange(members.shape[1], dtype=np.int64)
    corners = np.where(members[..., None], np.hstack([points, -points])[:, None], 1).min(axis=0)  # (strokes, 4)
    sets, centres = bits.sum(keepdims=True), members.T @ points / sizes[:, None]
    for edge in corners.T:
        sets = np.unique(sets[:, None] & (edge >= edge[:, None]) @ bits)
    sets = np.union1d(sets, [(place >= place[:, None]) @ bits for place in (*centres.T, *-centres.T)])
    inside = sets[:, None] & bits > 0
    inside = inside[abs(inside @ sizes / len(points) - 0.5) < 0.42]
    boxes, within = np.where(inside[..., None], corners, 1).min(axis=1), inside @ sizes
    boxed = (np.ascontiguousarray(np.hstack([points, -points]).T) >= boxes[..., None]).all(axis=1)
    contact = members.T @ np.exp(-cdist(points, points, "sqeuclidean") / 0.0044) @ members
    costs = (inside @ contact * ~inside).sum(axis=1) * (1 / within + 1 / (len(points) - within))
    costs += 2 * (boxed.sum(axis=1) - within) / np.minimum(within, len(points) - within)
    costs += 3 * (1 + (boxes[:, :2] + boxes[:, 2:]) / (np.ptp(points, axis=0) + 1e-3)).min(axis=1)
    order = np.argsort(costs, kind="stable")
    best = order[np.sort(np.unique((inside ^ inside[:, :1])[order] @ bits, return_index=True)[1])[:CUTS]]
    return Cuts(inside[best][:, drawing.strokes], costs[best])


def described(drawing: Drawing, sides: np.ndarray) -> np.ndarray:
    """(cuts, 2, values): how much line of each direction each half has in each cell of its box; last, that box."""
    points, places = drawing.points, drawing.points @ np.array([1, 1j], np.complex64)
    offsets = places[:, None] - places
    along = ((drawing.strokes[:, None] == drawing.strokes) * (abs(offsets) < 0.056) * offsets**2).sum(axis=1)
    directions = np.cos(np.angle(along)[:, None] - np.arange(4, dtype=np.float32) * np.pi / 2).clip(0) ** 2
    halves = np.stack([sides, ~sides], axis=1).astype(np.float32)
    halves /= halves.sum(axis=2, keepdims=True).clip(1)
    centres = halves @ points
    spreads = np.sqrt(halves @ points**2 - centres**2 + 5e-4)
    scaled = (points - centres[:, :, None]) / spreads[:, :, None]
    cells = np.exp(-((scaled[..., None] - np.linspace(-1.6, 1.6, CELLS, dtype=np.float32)) ** 2) / 0.26)
    columns = (cells[..., 1, :, None] * directions[:, None]).reshape(*halves.shape, 4 * CELLS)
    amounts = ((cells[..., 0, :] * halves[..., None]).swapaxes(2, 3) @ columns).reshape(len(sides), 2, 4 * CELLS**2)
    return np.concatenate([np.sqrt(amounts / (amounts.sum(2, keepdims=True) + 1e-9)), centres, 2 * spreads], axis=2)


def shapes_of(drawings: Sequence[Drawing], levels: Sequence[np.ndarray], count: int) -> Tensor:
    """(drawings, 2, count): the shapes of the components that `found` gave."""
    halves = [described(drawing, labels[-1:] == 0)[0, :, :-4] for drawing, labels in zip(drawings, levels, strict=True)]
    shapes = torch.tensor(np.stack(halves))
    return principal(shapes, shapes.flatten(0, 1), count)


def recurrence(halves: list[Tensor], cuts: list[Cuts], pictures: list[int], known: int, pose: float) -> list[Tensor]:
    """For each drawing's cuts: the log of how often other pictures' likely cuts give each half, summed over both."""
    chances = torch.cat([torch.tensor(-2 * one.costs).float().softmax(dim=0) for one in cuts]).repeat_interleave(2)
    owners = torch.tensor(pictures).repeat_interleave(torch.tensor([2 * len(one) for one in halves]))
    shapes, boxes = torch.cat(halves).flatten(0, 1).split([4 * CELLS**2, 4], dim=1)
    likely = ((chances > 0.15) & (owners < known)).nonzero()[:MOST_KNOWN, 0]
    vectors = torch.cat([principal(shapes, shapes[likely], AXES), pose * boxes], dim=1)
    others, theirs, matches = vectors[likely], owners[likely], []
    for rows, whose in zip(vectors.split(128), owners.split(128), strict=True):
        distances = torch.cdist(rows, others).square_().masked_fill_(whose[:, None] == theirs, 1)
        matches.append(distances.div_(-ALIKE).clamp_(min=-30).exp_() @ chances[likely])
    return list((torch.cat(matches) + RARE).log().view(-1, 2).sum(dim=1).split([len(one) for one in halves]))


def found(drawings: Sequence[Drawing], weight: float = 1.0, known: int | None = None) -> list[np.ndarray]:
    """For each drawing, the (3, points) stroke, part and component of each point.

    A drawing is cut in two components, and each of those in two parts if that is worth it. A component must recur in
    the same place, and a part anywhere, among the first `known` drawings or all. `weight` is what that counts for.
    """

    def halved(some: Sequence[Drawing], pictures: list[int], pose: float, worth: float) -> list[np.ndarray]:
        cuts = [cleanest_cuts(drawing) for drawing in some]
        scores = [-2 * one.costs for one in cuts]
        if weight and any(map(len, scores)):
            halves = [torch.tensor(described(drawing, one.sides)) for drawing, one in zip(some, cuts, strict=True)]
            logs = recurrence(halves, cuts, pictures, known or len(drawings), pose)
            scores = [score + weight * log.numpy() for score, log in zip(scores, logs, strict=True)]
        return [
            one.sides[score.argmax()] if (score > worth).any() else np.zeros(one.sides.shape[1], bool)
            for one, score in zip(cuts, scores, strict=True)
        ]

    sides = halved(drawings, list(range(len(drawings))), POSE, -np.inf)
    inner = [(number, half) for number, side in enumerate(sides) for half in (side, ~side) if half.any()]
    halves, parts = [drawings[number].part(half) for number, half in inner], [2 * side for side in sides]
    for (number, half), side in zip(inner, halved(halves, [n for n, _ in inner], 0, INNER_WORTH), strict=True):
        parts[number][half] += side
    return [np.stack([drawing.strokes, part, part // 2]) for drawing, part in zip(drawings, parts, strict=True)]
