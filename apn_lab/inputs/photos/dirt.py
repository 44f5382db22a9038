"""Telling writing from dirt: specks, smudges, and what comes in from the edge of the picture."""

import numpy as np

from apn_lab.inputs.photos.blots import Blot, gaps, merge, typical
from apn_lab.inputs.photos.paper import Page, centre_weights


def pen_strokes(blots: list[Blot]) -> list[Blot]:
    """The blots that are long and dark, or all of them if none is."""
    strokes = [blot for blot in blots if blot.size > 3 * blot.pen and blot.darkness > 0.6]
    return strokes or blots


def inner_strokes(strokes: list[Blot], page: Page) -> list[Blot]:
    """The strokes that lie clear of all edges, or all of them if those are too little to go by."""
    inner = []
    for blot in strokes:
        is_by_edge = page.rim[blot.core].any() or page.edges[blot.core].mean() >= 0.3
        if not is_by_edge and blot.size > max(page.rim.shape) / 100:
            inner.append(blot)
    longest = max(blot.size for blot in strokes)
    if sum(blot.size for blot in inner) < longest / 12:
        return strokes
    return inner


def tightly_cropped_strokes(strokes: list[Blot], page: Page, pen: float) -> list[Blot]:
    """The strokes of this pen if they fill the picture, since writing then touches its edge."""
    alike = [
        blot
        for blot in strokes
        if 0.6 < blot.pen / pen < 1.8 and blot.darkness > 0.8 and blot.size < 150 * pen
    ]
    if not alike:
        return []
    extent = np.ptp(merge(alike).core, axis=1)
    fills_picture = np.all(extent > 0.95 * np.array(page.rim.shape))
    return alike if fills_picture else []


def is_intruder(blot: Blot, distance: float, size: float, pen: float, page: Page) -> bool:
    """Whether a blot on the rim is something else than writing, such as the next sheet's edge.

    `size` and `pen` are the writing's, and `distance` is from the writing, in such sizes.
    """
    if blot.pen > 2.5 * pen or blot.darkness < 0.6:
        return True
    is_one_stroke = blot.mass < 2.2 * blot.size * blot.pen
    if blot.size > 3 * size:
        is_outlying = centre_weights(page.rim.shape)[blot.core].mean() < 0.3
        if is_one_stroke or is_outlying:
            return True
    is_along_edge = page.edges[blot.core].mean() > 0.3
    is_odd_stroke = is_one_stroke and not 0.5 < blot.size / size < 1.7
    return (is_along_edge or is_odd_stroke) and distance > 0.4


def is_speck_or_smudge(blot: Blot, distance: float, size: float, pen: float) -> bool:
    """The same question for a blot within the sheet. A dot near the writing may belong to it."""
    is_small = blot.size < min(size / 4, 8 * blot.pen)
    if blot.darkness < 0.55:
        is_smudge = blot.pen > 2 * pen
        is_pale_speck = is_small and (distance > 0.1 or blot.size < size / 8)
        return is_smudge or is_pale_speck
    is_less_than_a_dot = blot.mass < 0.3 * pen**2 + 1
    reach = 0.1 if is_less_than_a_dot else 1
    return is_small and distance > reach


def separate_dirt(blots: list[Blot], page: Page) -> tuple[list[Blot], list[Blot], float]:
    """The writing, the dirt, and the width of the pen."""
    strokes = pen_strokes(blots)
    inner = inner_strokes(strokes, page)
    size = typical("size", inner)
    pen = typical("pen", inner)
    surely_writing = {blot for blot in inner if blot.size > size / 2}
    surely_writing.update(tightly_cropped_strokes(strokes, page, pen))
    distances = gaps(blots, list(surely_writing)).min(axis=1) / size

    writing = []
    dirt = []
    for blot, distance in zip(blots, distances, strict=True):
        if blot in surely_writing:
            is_dirt = False
        elif page.rim[blot.core].any():
            is_dirt = is_intruder(blot, distance, size, pen, page)
        else:
            is_dirt = is_speck_or_smudge(blot, distance, size, pen)
        if is_dirt:
            dirt.append(blot)
        else:
            writing.append(blot)
    return writing, dirt, pen
