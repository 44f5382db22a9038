"""From one glyph's ink to the form that a model was trained on: MNIST's for a digit, and a square for a character."""

from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from apn_lab.data.digits import SIDE
from apn_lab.inputs.photos.blots import EDGE, Blot

BOX = 20  # MNIST fits a digit into this many of its pixels
CENTRE = 14.5  # and puts the centre of mass in the middle of pixel 14, counted from 0
FILLED = 0.8  # the share of an image's side that a character takes
DIGIT_PEN, CHARACTER_PEN = (
    0.08,
    0.035,
)  # as shares of the glyph's size. A finer pen is thickened, or it would fade away


class Form(NamedTuple):
    image: np.ndarray  # (height, width) floats, light on dark
    left: float  # where the image lies in the ink
    top: float
    pixel: float  # the width of one of its pixels there


def extent(profile: np.ndarray) -> tuple[float, float]:
    """Where a profile of ink first and last crosses `EDGE`, to a fraction of a pixel."""
    padded = np.pad(profile, 1)
    first, last = np.flatnonzero(padded >= EDGE)[[0, -1]]
    before = (padded[first] - EDGE) / (padded[first] - padded[first - 1])
    after = (padded[last] - EDGE) / (padded[last] - padded[last + 1])
    return first - 0.5 - before, last - 0.5 + after


def bounds(ink: np.ndarray) -> tuple[float, float, float]:
    """The x and y of the middle of the ink's box, and its longer side."""
    (top, bottom), (left, right) = extent(ink.max(axis=1)), extent(ink.max(axis=0))
    return (left + right) / 2, (top + bottom) / 2, max(bottom - top, right - left)


def thickened(ink: np.ndarray, width: float) -> np.ndarray:
    """`ink` with strokes of about `width` pixels or more, and perhaps a wider margin on every side."""
    outline = np.hypot(*np.gradient(np.pad(ink, 2))).sum()
    growth = (
        width - 2 * ink.sum() / outline
    ) / 2  # a stroke's width is twice its area over its outline
    if growth < 1:
        return ink
    away = ndimage.distance_transform_edt(np.pad(ink, int(growth) + 1) < EDGE)
    return (growth + 0.5 - away).clip(0, 1)


def window(
    ink: np.ndarray, left: float, top: float, pixel: float, shape: tuple[int, int]
) -> np.ndarray:
    """An image of `shape` that starts at a place in `ink`, and may reach past its edges."""
    beyond = (
        -left,
        -top,
        left + pixel * shape[1] - ink.shape[1],
        top + pixel * shape[0] - len(ink),
    )
    border = int(max(0, *beyond)) + 2
    left, top, page = (
        left + border,
        top + border,
        Image.fromarray(np.pad(ink, border).astype(np.float32)),
    )
    box = (left, top, left + pixel * shape[1], top + pixel * shape[0])
    return np.asarray(page.resize(shape[::-1], Image.Resampling.LANCZOS, box)).clip(0, 1)


def digit_frame(ink: np.ndarray) -> Form:
    thick = thickened(ink, DIGIT_PEN * bounds(ink)[2])
    pixel, margin = bounds(thick)[2] / BOX, (len(thick) - len(ink)) / 2
    top, left = np.array(ndimage.center_of_mass(thick)) + 0.5 - CENTRE * pixel
    return Form(window(thick, left, top, pixel, (SIDE, SIDE)), left - margin, top - margin, pixel)


def digit_form(blot: Blot) -> Form:
    image, left, top, pixel = digit_frame(blot.array())
    return Form(image, left + blot.columns.min(), top + blot.rows.min(), pixel)


def character_form(blot: Blot, shape: tuple[int, int]) -> Form:
    x, y, size = bounds(ink := blot.array())
    pixel, thick = size / (FILLED * min(shape)), thickened(ink, CHARACTER_PEN * size)
    left, top, margin = (
        x - pixel * shape[1] / 2,
        y - pixel * shape[0] / 2,
        (len(thick) - len(ink)) / 2,
    )
    image = window(thick, left + margin, top + margin, pixel, shape)
    return Form(image, left + blot.columns.min(), top + blot.rows.min(), pixel)
