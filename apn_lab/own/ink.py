"""Finding the writing in a drawing or a photo, whatever the colour and the lighting of the paper."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

WORKING_SIDE = 512  # a larger picture is searched at this size, then cut down to its writing
FAINTEST = 0.06  # of the full scale: less contrast than this is a blank page
GRAIN = 0.012  # pixel noise is smoothed down to this deviation
EDGE = 0.25  # the share of full ink at which a stroke ends
AROUND = np.ones((3, 3))

Box = tuple[int, int, int, int]  # left, top, right, bottom


@dataclass(frozen=True)
class Ink:
    values: np.ndarray  # from 0 to 1
    box: Box  # the part of the picture that `values` cover, perhaps with fewer pixels
    plainness: (
        float  # 1 if the paper is otherwise bare and the ink is in strokes, and near 0 in a photo of other things
    )


def smoothed(picture: Image.Image) -> np.ndarray:
    """(height, width, channels) floats, blurred as far as their grain needs and their size allows."""
    colours = np.atleast_3d(np.asarray(picture, dtype=np.float32) / 255)
    steps = np.abs(np.diff(np.diff(colours.mean(axis=2), axis=0), axis=1))
    grain = float(np.median(steps)) / 1.35 if steps.size else 0.0
    blur = min(grain / GRAIN / 3.5, max(0.6, min(picture.size) / 60))
    return ndimage.gaussian_filter(colours, (blur, blur, 0)) if grain > GRAIN else colours


def darkness(picture: Image.Image, name: str, dark_ink: bool = False) -> tuple[np.ndarray, float]:
    """How far each pixel stands out from the paper, and the least that a stroke must. Ink may be known as dark."""
    colours, window = smoothed(picture), max(picture.size) // 3 | 1  # wider than any stroke
    margin = ((window, window), (window, window), (0, 0))

    def paper(wipe: Callable[..., np.ndarray]) -> np.ndarray:
        return wipe(np.pad(colours, margin, mode="edge"), size=(window, window, 1))[window:-window, window:-window]

    def roughness(values: np.ndarray) -> float:
        return sum(float(np.square(np.diff(values, axis=axis)).sum()) for axis in (0, 1))

    # A closing wipes out dark strokes and an opening light ones. The right one leaves bare paper.
    light, dark = paper(ndimage.grey_closing), paper(ndimage.grey_opening)
    ground = np.median(colours.mean(axis=2))
    below, above = ground - colours.mean(axis=2).min(), colours.mean(axis=2).max() - ground
    dark_ink = dark_ink or roughness(light) * above < roughness(dark) * below
    contrast = (light - colours if dark_ink else colours - dark).mean(axis=2)
    ink = contrast / light.mean(axis=2).clip(0.1) if dark_ink else contrast  # shade dims paper and ink alike
    # Ink may cover half of a tight crop, so the paper's grain is judged from the palest quarter, as if it were normal.
    palest, pale = np.quantile(ink, [0.05, 0.25])
    noise = float(pale - palest)
    ink = ink - (pale + 0.7 * noise)
    if np.ptp(contrast) < FAINTEST or ink.max() < 7 * noise:
        raise ValueError(f"{name} is blank: no ink stands out from the paper")
    return np.where(ink > 3 * noise, ink, 0), max(FAINTEST, 7 * noise)


def length_and_width(stroke: np.ndarray) -> tuple[int, float]:
    """The longer side of a mask's box, and the pen's width: twice its area over its outline."""
    outline = np.hypot(*np.gradient(np.pad(stroke, 2).astype(np.float32))).sum()
    return max(int(np.ptp(places)) + 1 for places in stroke.nonzero()), 2 * stroke.sum() / outline


def heaviest(ink: np.ndarray, level: float) -> np.ndarray:
    strokes = ndimage.label(ink > level * ink.max(), AROUND)[0]
    return strokes == 1 + np.bincount(strokes.ravel(), np.square(ink).ravel())[1:].argmax()


def without_surroundings(ink: np.ndarray, faintest: float) -> np.ndarray:
    """Without the page's edge, the table and shadows: what comes in from the border and is unlike the writing."""
    rim = np.pad(np.zeros(np.maximum(np.array(ink.shape) - 2, 0), bool), 1, constant_values=True)
    rim, outer = rim[: ink.shape[0], : ink.shape[1]], np.zeros_like(ink)
    for level in np.linspace(0, ink[rim].max(), 25)[:-1] if ink[rim].max() > faintest / 2 else ():
        blots = ndimage.label(ink > level, AROUND)[0]
        outer[np.isin(blots, blots[rim & (blots > 0)])] = level + ink[rim].max() / 24
    inner = (ink - outer).clip(0)
    if not outer.any() or inner.max() < faintest:
        return ink
    length, width = length_and_width(writing := heaviest(inner, 0.4))
    if length < 4 * width or length < max(ink.shape) / 30:  # a speck
        return ink
    near = ndimage.distance_transform_edt(inner < 0.4 * inner.max()) <= width + 1
    blots = ndimage.label(outer > EDGE * min(inner[writing].max(), outer.max()), AROUND)[0]
    for number, place in enumerate(ndimage.find_objects(blots), start=1):
        blot = blots == number
        size, breadth = length_and_width(blot[place])
        spans = any(part.stop - part.start >= side - 1 for part, side in zip(place, ink.shape, strict=True))
        along = ndimage.binary_dilation(rim, AROUND, max(1, min(ink.shape) // 12))[blot].mean() > 0.8
        straight = np.linalg.eigvalsh(np.cov(blot.nonzero(), bias=True))[0] ** 0.5 < size / 25
        unlike = breadth > 2.5 * width or (size > 1.3 * length and (along or (spans and straight)))
        if unlike and near[blot].mean() < 0.5:
            ink = np.where(ndimage.binary_dilation(blot, AROUND, 2) | (outer > 0) & (blots == 0), inner, ink)
    return ink


def without_specks(ink: np.ndarray) -> np.ndarray:
    """The heaviest stroke, the digits in line with it and their loose pieces, with soft edges and without haze."""
    strokes, count = ndimage.label(ink > EDGE * ink.max(), AROUND)
    numbers, places = np.arange(1, count + 1), ndimage.find_objects(strokes)
    weights = ndimage.sum_labels(ink, strokes, numbers)
    peaks = ndimage.maximum(ink, strokes, numbers)
    top, bottom, left, right = np.array([(y.start, y.stop, x.start, x.stop) for y, x in places]).T
    main = (weights * peaks).argmax()
    size, shares = max(bottom[main] - top[main], right[main] - left[main]), weights / weights[main]
    height = bottom[main] - top[main]
    in_line = (np.minimum(bottom, bottom[main]) - np.maximum(top, top[main]) > height / 4) & (shares > 0.08)
    in_line &= (bottom - top > height / 3) & (peaks > peaks[main] / 2)
    kept = numbers == main + 1
    for _ in range(12):  # outward, a digit at a time
        gaps = ndimage.minimum(ndimage.distance_transform_edt(~np.isin(strokes, numbers[kept])), strokes, numbers)
        grown = kept | (gaps < size) & (shares > 0.2) & (peaks > peaks[main] / 2) | (gaps < 2.5 * size) & in_line
        if (grown == kept).all():
            break
        kept = grown
    kept |= (gaps < size / 3) & (shares > 0.02)
    away = ndimage.distance_transform_edt(~np.isin(strokes, numbers[kept]))
    edge = max(1.5, min(size / 12, length_and_width(strokes[places[main]] == main + 1)[1]))
    around = ink[(away > edge) & (away <= 2 * edge)]
    haze = np.quantile(around, 0.75) if around.size else 0  # JPEG's ringing makes the paper near ink seem darker
    return (ink - min(haze, EDGE * ink.max() / 2)).clip(0) * ((away == 0) | (away <= edge) & (strokes == 0))


def pen_likeness(ink: np.ndarray) -> float:
    """1 for a few even strokes, falling to 0 for a dot, a solid shape, a tangle or a haze."""
    mask = ink > EDGE
    (length, width), height = length_and_width(mask), np.ptp(mask.nonzero()[0]) + 1
    depth, path = ndimage.distance_transform_edt(np.pad(mask, 1)).max() / height, mask.sum() / width / length
    signs = ((width / length, 0.29, 0.5), (depth, 0.19, 0.25), (path, 5, 7), ((ink[mask] < 0.6).mean(), 0.52, 0.66))
    return float(np.prod([np.interp(value, limits, [1, 0]) for value, *limits in signs]))


def find_ink(picture: Image.Image, name: str) -> Ink:
    """The writing in a picture in mode L or RGB. A blank one raises `ValueError`."""
    box, seen = (0, 0, *picture.size), None
    for _ in range(3):  # writing that is too small to judge gets another look, at its neighbourhood
        step = -(-max(box[2] - box[0], box[3] - box[1]) // WORKING_SIDE)
        try:
            everything = without_surroundings(*darkness(picture.reduce(step, box), name))
        except ValueError:
            if seen:
                break
            raise
        ink = without_specks(everything)
        share = np.square(everything[ink > 0]).sum() / np.square(everything).sum()
        values = (ink / np.quantile(ink[ink > ink.max() / 2], 0.75)).clip(0, 1)
        seen = Ink(values, box, float(np.interp(share, [0.3, 0.7], [0, 1])) * pen_likeness(values))
        rows, columns = (seen.values > EDGE).nonzero()
        if step == 1 or (size := max(np.ptp(rows), np.ptp(columns)) + 4) >= WORKING_SIDE / 6:
            break
        corners = np.array([columns.min() - size, rows.min() - size, columns.max() + size, rows.max() + size])
        box = tuple((step * corners + box[:2] * 2).clip(0, picture.size * 2).tolist())
    assert seen
    return seen
