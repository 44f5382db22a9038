"""Generated images of two objects, whose true objects and parts are known."""

import math
from dataclasses import dataclass, replace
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
SHAPE_MARGIN = 13  # the fewest pixels from a shape's centre to the canvas's edge
SHAPE_GAP = 18  # and to the other shape's centre


@dataclass(frozen=True)
class Scenes:
    """Pictures, and the truth about them. A pixel of no object or of both is `grouping.NOBODY`."""

    pixels: Tensor  # uint8 (scenes, 1, side, side)
    objects: Tensor  # (scenes, side, side): the object that each pixel belongs to
    touching: Tensor  # (scenes,): whether the ink of the two objects is joined
    parts: Tensor | None = None  # like `objects`, for strokes


def compose(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, ...]:
    """The fields of `Scenes` for one scene. Each object is (strokes, side, side) ink."""
    strokes = np.concatenate([first, second])
    objects = np.stack([first.max(axis=0), second.max(axis=0)])  # (2, side, side)
    pixels = (255 * objects.max(axis=0, keepdims=True)).round().astype(np.uint8)
    near_first = ndimage.binary_dilation(objects[0] > FOREGROUND, np.ones((3, 3)))
    touching = (near_first & (objects[1] > FOREGROUND)).any()
    return pixels, owners(objects), touching, owners(strokes)


def stack(scenes: list[tuple[np.ndarray, ...]]) -> Scenes:
    """Join the results of `compose`."""
    fields = [torch.from_numpy(np.stack(field)) for field in zip(*scenes, strict=True)]
    return Scenes(*fields)


def two_places(random: np.random.RandomState, room: int, apart: float) -> np.ndarray:
    """Two points from 0 to `room` on both axes, at least `apart` from each other."""
    while True:
        places = random.randint(0, room + 1, (2, 2))
        if math.dist(*places) >= apart:
            return places


def two_digits(digits: Tensor, count: int, seed: int = 0, side: int = 48) -> Scenes:
    """Canvases with two of the uint8 (images, 1, size, size) `digits`, half a size or more apart.

    The strokes of a digit are not known, so these have no `parts`.
    """
    random = np.random.RandomState(seed)
    size = digits.shape[2]
    room = whole("side", side, size + size // 2) - size

    def random_digit(top: int, left: int) -> np.ndarray:
        digit = digits[random.randint(len(digits))].numpy() / 255
        return np.pad(digit, [(0, 0), (top, room - top), (left, room - left)])

    scenes = []
    for _ in range(whole("count", count)):
        first, second = two_places(random, room, size / 2)
        scenes.append(compose(random_digit(*first), random_digit(*second)))
    return replace(stack(scenes), parts=None)


def draw_stroke(start: np.ndarray, end: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The ink of a straight stroke at each of the (side, side, 2) `points`."""
    direction = end - start
    offsets = points - start
    along = (offsets @ direction / np.square(direction).sum()).clip(0, 1)
    distances = np.linalg.norm(offsets - along[..., None] * direction, axis=2)
    return (1.5 - distances).clip(0, 1)


def two_shapes(count: int, seed: int = 0, side: int = 48) -> Scenes:
    """Canvases with two of `SHAPES`, each at a random place, size and angle."""
    random = np.random.RandomState(seed)
    shapes = list(SHAPES.values())
    room = whole("side", side, 2 * SHAPE_MARGIN + SHAPE_GAP) - 2 * SHAPE_MARGIN
    pixel_centres = np.indices((side, side)).transpose(1, 2, 0) + 0.5

    def random_shape(place: np.ndarray) -> np.ndarray:
        angle = random.uniform(0, 2 * math.pi)
        radius = random.uniform(7, 9)
        segments = np.array(shapes[random.randint(len(shapes))])  # (strokes, 2 ends, 2)
        turn = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
        segments = segments @ (radius * turn) + place + SHAPE_MARGIN
        return np.stack([draw_stroke(start, end, pixel_centres) for start, end in segments])

    scenes = []
    for _ in range(whole("count", count)):
        first, second = two_places(random, room, SHAPE_GAP)
        scenes.append(compose(random_shape(first), random_shape(second)))
    return stack(scenes)
