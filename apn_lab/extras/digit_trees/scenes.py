"""Generated images whose true objects and parts are known."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from apn_core.checks import whole
from apn_lab.measure.grouping import FOREGROUND, owners

# Each shape's strokes, as segments in a square from -1 to 1.
SHAPES: dict[str, list] = {
    "triangle": list(pairwise([(-1, 0.8), (1, 0.8), (0, -1), (-1, 0.8)])),
    "square": list(pairwise([(-0.8, -0.8), (0.8, -0.8), (0.8, 0.8), (-0.8, 0.8), (-0.8, -0.8)])),
    "zigzag": list(pairwise([(-0.9, -0.9), (0.9, -0.9), (-0.9, 0.9), (0.9, 0.9)])),
    "aitch": [((-0.8, -1), (-0.8, 1)), ((0.8, -1), (0.8, 1)), ((-0.8, 0), (0.8, 0))],
}


@dataclass(frozen=True)
class Scenes:
    pixels: Tensor  # uint8 (scenes, 1, side, side)
    objects: Tensor  # (scenes, side, side): the object that each pixel belongs to, or NOBODY
    touching: Tensor  # (scenes,): whether the ink of the two objects is joined
    parts: Tensor | None = None  # like `objects`, for strokes


def compose(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, ...]:
    """The fields of `Scenes` for one scene. Each object is (strokes, side, side) ink."""
    strokes, objects = (
        np.concatenate([first, second]),
        np.stack([first.max(axis=0), second.max(axis=0)]),
    )
    near_first = ndimage.binary_dilation(objects[0] > FOREGROUND, np.ones((3, 3)))
    pixels = (255 * objects.max(axis=0, keepdims=True)).round().astype(np.uint8)
    return pixels, owners(objects), (near_first & (objects[1] > FOREGROUND)).any(), owners(strokes)


def stacked(scenes: list[tuple[np.ndarray, ...]]) -> list[Tensor]:
    return [torch.from_numpy(np.stack(field)) for field in zip(*scenes, strict=True)]


def two_places(random: np.random.RandomState, room: int, apart: float) -> np.ndarray:
    """Two points from 0 to `room` on both axes, at least `apart` from each other."""
    while True:
        places = random.randint(0, room + 1, (2, 2))
        if math.dist(*places) >= apart:
            return places


def two_digits(digits: Tensor, count: int, seed: int = 0, side: int = 48) -> Scenes:
    """Canvases with two of the uint8 (images, 1, size, size) `digits`, half their size or more apart."""
    size, random = digits.shape[2], np.random.RandomState(seed)
    room = whole("side", side, size + size // 2) - size

    def placed(at: np.ndarray) -> np.ndarray:
        return np.pad(
            digits[random.randint(len(digits))].numpy() / 255,
            [(0, 0), *((x, room - x) for x in at)],
        )

    scenes = [
        compose(*map(placed, two_places(random, room, size / 2)))
        for _ in range(whole("count", count))
    ]
    return Scenes(*stacked(scenes)[:3])


def two_shapes(count: int, seed: int = 0, side: int = 48) -> Scenes:
    """Canvases with two of `SHAPES`, each at a random place, size and angle."""
    random, margin, shapes = np.random.RandomState(seed), 13, list(SHAPES.values())
    room = whole("side", side, 44) - 2 * margin
    points = np.indices((side, side)).transpose(1, 2, 0) + 0.5

    def stroke(start: np.ndarray, end: np.ndarray) -> np.ndarray:
        along = ((points - start) @ (end - start) / np.square(end - start).sum()).clip(0, 1)
        return (
            1.5 - np.linalg.norm(points - start - along[..., None] * (end - start), axis=2)
        ).clip(0, 1)

    def placed(at: np.ndarray) -> np.ndarray:
        angle, radius = random.uniform(0, 2 * math.pi), random.uniform(7, 9)
        turn = radius * np.array(
            [[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]]
        )
        segments = np.array(shapes[random.randint(len(shapes))]) @ turn + at + margin
        return np.stack([stroke(*segment) for segment in segments])

    return Scenes(
        *stacked(
            [
                compose(*map(placed, two_places(random, room, 18)))
                for _ in range(whole("count", count))
            ]
        )
    )
