"""Scaling one glyph as a model expects it: in MNIST's form for a digit, or centred for a kanji."""

from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from apn_lab.data.digits import SIDE
from apn_lab.inputs.photos.blots import EDGE, Blot

BOX = 20  # MNIST fits a digit into this many of its pixels
CENTRE = 14.5  # and puts the centre of mass in the middle of pixel 14, counted from 0
FILLED = 0.8  # the share of an image's side that a character takes
# Widths of a pen, as shares of the glyph's size. A finer one is thickened, or it would fade away.
DIGIT_PEN = 0.08
CHARACTER_PEN = 0.035


class ModelImage(NamedTuple):
    """An image as a model gets it, and where it lies in the ink that it was made from."""

    image: np.ndarray  # (height, width) floats, light on dark
    left: float
    top: float
    pixel: float  # the width of one of its pixels there

    def places_of(self, pixels: np.ndarray) -> np.ndarray:
        """Where the centres of (2, pixels) rows and columns of ink lie in it, as (pixels, 2)."""
        return (pixels.T + 0.5 - (self.top, self.left)) / self.pixel


def extent(profile: np.ndarray) -> tuple[float, float]:
    """Where a profile of ink first and last crosses `EDGE`, to a fraction of a pixel."""
    padded = np.pad(profile, 1)
    first, last = np.flatnonzero(padded >= EDGE)[[0, -1]]
    before = (padded[first] - EDGE) / (padded[first] - padded[first - 1])
    after = (padded[last] - EDGE) / (padded[last] - padded[last + 1])
    return first - 0.5 - before, last - 0.5 + after


def centre_and_size(ink: np.ndarray) -> tuple[float, float, float]:
    """The x and y of the middle of the ink's box, and its longer side."""
    top, bottom = extent(ink.max(axis=1))
    left, right = extent(ink.max(axis=0))
    return (left + right) / 2, (top + bottom) / 2, max(bottom - top, right - left)


def thicken(ink: np.ndarray, width: float) -> tuple[np.ndarray, float]:
    """`ink` with strokes of about `width` pixels or more, and the margin that this adds."""
    outline = np.hypot(*np.gradient(np.pad(ink, 2))).sum()
    stroke_width = 2 * ink.sum() / outline
    growth = (width - stroke_width) / 2
    if growth < 1:
        return ink, 0.0
    margin = int(growth) + 1
    distance = ndimage.distance_transform_edt(np.pad(ink, margin) < EDGE)
    return (growth + 0.5 - distance).clip(0, 1), float(margin)


def resample(
    ink: np.ndarray, left: float, top: float, pixel: float, shape: tuple[int, int]
) -> np.ndarray:
    """An image of `shape` that starts at a place in `ink`, and may reach past its edges."""
    height, width = shape
    past_right = left + pixel * width - ink.shape[1]
    past_bottom = top + pixel * height - ink.shape[0]
    border = int(max(0, -left, -top, past_right, past_bottom)) + 2
    page = Image.fromarray(np.pad(ink, border).astype(np.float32))
    left = left + border
    top = top + border
    box = (left, top, left + pixel * width, top + pixel * height)
    return np.asarray(page.resize((width, height), Image.Resampling.LANCZOS, box)).clip(0, 1)


def in_mnist_form(ink: np.ndarray) -> ModelImage:
    """An array of ink, scaled and centred as MNIST's digits are."""
    _, _, size = centre_and_size(ink)
    thick, margin = thicken(ink, DIGIT_PEN * size)
    _, _, thick_size = centre_and_size(thick)
    pixel = thick_size / BOX
    top, left = np.array(ndimage.center_of_mass(thick)) + 0.5 - CENTRE * pixel
    image = resample(thick, left, top, pixel, (SIDE, SIDE))
    return ModelImage(image, left - margin, top - margin, pixel)


def digit_image(blot: Blot) -> ModelImage:
    """A blot in MNIST's form."""
    image, left, top, pixel = in_mnist_form(blot.array())
    return ModelImage(image, left + blot.columns.min(), top + blot.rows.min(), pixel)


def character_image(blot: Blot, shape: tuple[int, int]) -> ModelImage:
    """A blot in the middle of an image of `shape`."""
    ink = blot.array()
    x, y, size = centre_and_size(ink)
    thick, margin = thicken(ink, CHARACTER_PEN * size)
    pixel = size / (FILLED * min(shape))
    left = x - pixel * shape[1] / 2
    top = y - pixel * shape[0] / 2
    image = resample(thick, left + margin, top + margin, pixel, shape)
    return ModelImage(image, left + blot.columns.min(), top + blot.rows.min(), pixel)
