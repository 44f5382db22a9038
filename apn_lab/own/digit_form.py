"""From a drawing or a photo of one digit to MNIST's form: light on dark, 20 pixels in 28, centred by mass."""

from collections.abc import Callable

import numpy as np
from PIL import Image
from scipy import ndimage

from apn_lab.data.digits import SIDE

BOX = 20
CENTRE = 14.5  # MNIST puts the centre of mass in the middle of pixel 14, counted from 0
WORKING_SIDE = 512  # a larger picture is searched at this size, then cut down to its digit
FAINTEST = 0.06  # of the full scale: less contrast than this is a blank page
THINNEST = 1.6  # in MNIST's pixels: a finer stroke is thickened to this, or it would fade away
EDGE = 0.25  # the share of full ink at which a stroke ends


def ink_of(picture: Image.Image, name: str) -> np.ndarray:
    """How much ink each pixel holds, from 0 to 1, whatever the colour and the lighting of the paper."""
    colours = np.atleast_3d(np.asarray(picture, dtype=np.float32) / 255)
    window = max(picture.size) // 3 | 1  # wider than any stroke
    margin = ((window, window), (window, window), (0, 0))

    def paper(wipe: Callable[..., np.ndarray]) -> np.ndarray:
        padded = np.pad(colours, margin, mode="edge")
        return wipe(padded, size=(window, window, 1))[window:-window, window:-window]

    def roughness(values: np.ndarray) -> float:
        return sum(float(np.square(np.diff(values, axis=axis)).sum()) for axis in (0, 1))

    # A closing wipes out dark strokes and an opening light ones. The right one leaves bare paper.
    light, dark = paper(ndimage.grey_closing), paper(ndimage.grey_opening)
    dark_ink = roughness(light) < roughness(dark)
    contrast = (light - colours if dark_ink else colours - dark).mean(axis=2)
    ink = contrast / light.mean(axis=2).clip(0.1) if dark_ink else contrast  # shade dims paper and ink alike
    # Ink may cover half of a tight crop, so the paper's grain is judged from the palest quarter, as if it were normal.
    palest, pale = np.quantile(ink, [0.05, 0.25])
    noise = pale - palest
    ground = pale + 0.7 * noise
    if np.ptp(contrast) < FAINTEST or ink.max() - ground < 7 * noise:
        raise ValueError(f"{name} is blank: no ink stands out from the paper")
    ink = without_specks(np.where(ink - ground > 3 * noise, ink - ground, 0))
    return (ink / np.quantile(ink[ink > ink.max() / 2], 0.75)).clip(0, 1)


def without_specks(ink: np.ndarray) -> np.ndarray:
    """The heaviest stroke and those near it or nearly as heavy, with their soft edges and without haze."""
    strokes, count = ndimage.label(ink > EDGE * ink.max(), np.ones((3, 3)))
    numbers = np.arange(1, count + 1)
    weights = ndimage.sum_labels(ink, strokes, numbers)
    main = strokes == numbers[weights.argmax()]
    size = max(np.ptp(places) + 1 for places in main.nonzero())
    gaps = ndimage.minimum(ndimage.distance_transform_edt(~main), strokes, numbers)
    shares = weights / weights.max()
    kept = numbers[((gaps < size / 3) & (shares > 0.02)) | ((gaps < size) & (shares > 0.2))]
    away, edge = ndimage.distance_transform_edt(~np.isin(strokes, kept)), max(1.5, size / 12)
    around = ink[(away > edge) & (away <= 2 * edge)]
    haze = np.quantile(around, 0.75) if around.size else 0  # JPEG's ringing makes the paper near ink seem darker
    return (ink - haze).clip(0) * (away <= edge)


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
    """`ink` with strokes of about `width` pixels or more. A stroke's width is twice its area over its outline."""
    outline = np.hypot(*np.gradient(np.pad(ink, 2))).sum()
    growth = (width - 2 * ink.sum() / outline) / 2
    if growth < 1:
        return ink
    away = ndimage.distance_transform_edt(np.pad(ink, int(growth) + 1) < EDGE)
    return (growth + 0.5 - away).clip(0, 1)


def digit_form(picture: Image.Image, name: str) -> np.ndarray:
    """(28, 28) floats in [0, 1] from a picture in mode L or RGB. A blank one raises `ValueError`."""
    step = -(-max(picture.size) // WORKING_SIDE)
    ink = ink_of(picture.reduce(step), name)
    left, top, right, bottom, size = bounds(ink)
    if step > 1 and size < WORKING_SIDE / 6:  # too small to judge here: look again at its neighbourhood
        corners = step * np.array([left - size - 4, top - size - 4, right + size + 4, bottom + size + 4])
        box = corners.clip(0, picture.size * 2).astype(int).tolist()
        return digit_form(picture.crop(tuple(box)), name)
    ink = thickened(ink, THINNEST * size / BOX)
    pixel = bounds(ink)[-1] / BOX
    border = int(SIDE * pixel) + 1
    y, x = np.array(ndimage.center_of_mass(ink)) + 0.5 + border - CENTRE * pixel
    frame = (x, y, x + SIDE * pixel, y + SIDE * pixel)
    padded = Image.fromarray(np.pad(ink, border).astype(np.float32))
    return np.asarray(padded.resize((SIDE, SIDE), Image.Resampling.LANCZOS, frame)).clip(0, 1)
