"""From a drawing or a photo of one digit to MNIST's form: light on dark, 20 pixels in 28, centred by mass."""

import numpy as np
from PIL import Image
from scipy import ndimage

from apn_lab.data.digits import SIDE
from apn_lab.own.ink import EDGE, find_ink

BOX = 20
CENTRE = 14.5  # MNIST puts the centre of mass in the middle of pixel 14, counted from 0
THINNEST = 1.6  # in MNIST's pixels: a finer stroke is thickened to this, or it would fade away


def extent(profile: np.ndarray) -> tuple[float, float]:
    """Where a profile of ink first and last crosses `EDGE`, to a fraction of a pixel."""
    padded = np.pad(profile, 1)
    first, last = np.flatnonzero(padded >= EDGE)[[0, -1]]
    before = (padded[first] - EDGE) / (padded[first] - padded[first - 1])
    after = (padded[last] - EDGE) / (padded[last] - padded[last + 1])
    return first - 0.5 - before, last - 0.5 + after


def bounds(ink: np.ndarray) -> tuple[float, float, float, float, float]:
    """The left, top, right and bottom of the ink, and its longer side."""
    (top, bottom), (left, right) = extent(ink.max(axis=1)), extent(ink.max(axis=0))
    return left, top, right, bottom, max(bottom - top, right - left)


def thickened(ink: np.ndarray, width: float) -> np.ndarray:
    """`ink` with strokes of about `width` pixels or more, and perhaps a wider margin on every side."""
    outline = np.hypot(*np.gradient(np.pad(ink, 2))).sum()
    growth = (width - 2 * ink.sum() / outline) / 2  # a stroke's width is twice its area over its outline
    if growth < 1:
        return ink
    away = ndimage.distance_transform_edt(np.pad(ink, int(growth) + 1) < EDGE)
    return (growth + 0.5 - away).clip(0, 1)


def framed(ink: np.ndarray) -> tuple[np.ndarray, tuple[float, float, float]]:
    """(28, 28) floats from one digit's ink. Also that frame's left and top in `ink`, and the width of its pixels."""
    thick = thickened(ink, THINNEST * bounds(ink)[-1] / BOX)
    pixel, margin = bounds(thick)[-1] / BOX, (len(thick) - len(ink)) / 2
    border = int(SIDE * pixel) + 1
    y, x = np.array(ndimage.center_of_mass(thick)) + 0.5 - CENTRE * pixel
    frame = (x + border, y + border, x + border + SIDE * pixel, y + border + SIDE * pixel)
    image = Image.fromarray(np.pad(thick, border).astype(np.float32)).resize(
        (SIDE, SIDE), Image.Resampling.LANCZOS, frame
    )
    return np.asarray(image).clip(0, 1), (x - margin, y - margin, pixel)


def digit_form(picture: Image.Image, name: str) -> np.ndarray:
    """(28, 28) floats in [0, 1] from a picture in mode L or RGB. A blank one raises `ValueError`."""
    return framed(find_ink(picture, name).values)[0]
