"""The writing in a drawing or a photo, as blots of ink."""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from apn_lab.inputs.photos.paper import Page, middle, page_of
from apn_lab.inputs.photos.ruling import pen_width, without_ruling

WORKING_PIXELS = 1_500_000  # a larger picture is searched at this size
MOST_BLOTS = 3_000
FAINTEST = 0.06  # ink takes away at least this share of the paper's light
EDGE = 0.25  # the share of full ink at which a stroke ends
AROUND = np.ones((3, 3))

Box = tuple[int, int, int, int]  # left, top, right, bottom


class BlankError(ValueError):
    def __init__(self, name: str) -> None:
        super().__init__(f"{name} is blank: no ink stands out from the paper")


@dataclass(eq=False)
class Blot:
    """Pixels of ink, with their soft edge."""

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray  # from 0 to 1
    darkness: float = 1  # beside the pen's

    def __post_init__(self) -> None:
        rows, columns = self.core
        self.left, self.top, self.right, self.bottom = (
            columns.min(),
            rows.min(),
            columns.max() + 1,
            rows.max() + 1,
        )
        self.width, self.height = self.right - self.left, self.bottom - self.top
        self.x, self.y = (self.left + self.right) / 2, (self.top + self.bottom) / 2
        self.size, self.mass = max(self.width, self.height), float(self.values.sum())

    @functools.cached_property
    def core(self) -> tuple[np.ndarray, np.ndarray]:
        return self.rows[self.values >= EDGE], self.columns[self.values >= EDGE]

    def array(self) -> np.ndarray:
        """The values in their box, which starts at the least row and column."""
        found = np.zeros((np.ptp(self.rows) + 1, np.ptp(self.columns) + 1), np.float32)
        found[self.rows - self.rows.min(), self.columns - self.columns.min()] = self.values
        return found

    @functools.cached_property
    def pen(self) -> float:
        return max(pen_width(self.array() >= 0.5), 1)


def gaps(blots: list[Blot], others: list[Blot]) -> np.ndarray:
    """(blots, others) distances between their boxes."""
    one, two = (
        np.array([(it.x, it.y, it.width, it.height) for it in side], np.float32)
        for side in (blots, others)
    )
    return np.linalg.norm(
        (abs(one[:, None, :2] - two[:, :2]) - (one[:, None, 2:] + two[:, 2:]) / 2).clip(0), axis=2
    )


def united(blots: list[Blot]) -> Blot:
    rows, columns, values = map(
        np.concatenate, zip(*((it.rows, it.columns, it.values) for it in blots), strict=True)
    )
    return Blot(rows, columns, values, max(blot.darkness for blot in blots))


def typical(values: list, blots: list[Blot]) -> float:
    """The median of a value of each blot, weighted by ink."""
    weights = [blot.mass * blot.darkness**3 for blot in blots]
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


class Sheet(NamedTuple):
    """The pixels that blots lie in. They cover a box of the picture, perhaps at a lower resolution."""

    shape: tuple[int, ...]
    box: Box
    size: tuple[int, int]  # the picture's width and height

    def spread(self, rows: np.ndarray, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Booleans or bytes at some of these pixels, in an array of the picture's own size."""
        left, top, right, bottom = self.box
        whole, part = np.zeros(self.size[::-1], values.dtype), np.zeros(self.shape, values.dtype)
        part[rows, columns] = values
        whole[top:bottom, left:right] = Image.fromarray(part).resize((right - left, bottom - top))
        return whole


class Ink(NamedTuple):
    blots: list[Blot]
    dirt: list[Blot]  # specks, smudges, and what comes in from the edge
    pen: float  # its width
    plainness: float  # 1 if the paper is otherwise bare, and near 0 in a photo of other things
    edges: (
        np.ndarray
    )  # for each pixel of the sheet, whether it is by the edge of the paper or a shadow
    sheet: Sheet


def sorted_out(blots: list[Blot], page: Page) -> tuple[list[Blot], list[Blot], float]:
    """The writing, the dirt, and the width of the pen."""
    strokes = [blot for blot in blots if blot.size > 3 * blot.pen and blot.darkness > 0.6] or blots
    edges, weights = page.rim | page.steps, middle(page.rim.shape)
    inner = [
        blot for blot in strokes if not page.rim[blot.core].any() and edges[blot.core].mean() < 0.3
    ]
    inner = [blot for blot in inner if blot.size > max(edges.shape) / 100]
    if sum(blot.size for blot in inner) < max(blot.size for blot in strokes) / 12:
        inner = strokes
    size, pen = (
        typical([blot.size for blot in inner], inner),
        typical([blot.pen for blot in inner], inner),
    )
    firm = {blot for blot in inner if blot.size > size / 2}
    alike = [
        blot
        for blot in strokes
        if 0.6 < blot.pen / pen < 1.8 and blot.darkness > 0.8 and blot.size < 150 * pen
    ]
    if alike and np.all(
        np.ptp(united(alike).core, axis=1) > 0.95 * np.array(edges.shape)
    ):  # a tight crop
        firm |= set(alike)

    def is_dirt(blot: Blot, near: float) -> bool:
        if page.rim[blot.core].any():
            one_stroke, outlying = (
                blot.mass < 2.2 * blot.size * blot.pen,
                weights[blot.core].mean() < 0.3,
            )
            unlike = (
                blot.pen > 2.5 * pen
                or blot.darkness < 0.6
                or blot.size > 3 * size
                and (one_stroke or outlying)
            )
            stray = edges[blot.core].mean() > 0.3 or one_stroke and not 0.5 < blot.size / size < 1.7
            return unlike or stray and near > 0.4
        speck = blot.size < min(size / 4, 8 * blot.pen)
        if blot.darkness < 0.55:
            return blot.pen > 2 * pen or speck and (near > 0.1 or blot.size < size / 8)
        return speck and near > (0.1 if blot.mass < 0.3 * pen**2 + 1 else 1)

    nearest = gaps(blots, list(firm)).min(axis=1) / size
    dirt = {
        blot: None
        for blot, near in zip(blots, nearest, strict=True)
        if blot not in firm and is_dirt(blot, near)
    }
    return [blot for blot in blots if blot not in dirt], list(dirt), pen


def blots_in(
    darkness: np.ndarray, level: float, faintest: float, pen: float, name: str
) -> list[Blot]:
    """Each stroke is brought to full ink, but one far paler than the pen's `level` is show-through or grain."""
    peak = ndimage.maximum_filter(darkness, int(3 * pen) + 2).clip(0.55 * level, 1.2 * level)
    values = ((darkness / peak - 0.15) / 0.7).clip(0, 1) * (darkness > min(faintest, level / 3) / 2)
    cores, count = ndimage.label(values >= EDGE, AROUND)
    peaks = np.append(
        0, ndimage.maximum(darkness[cores > 0], cores[cores > 0], np.arange(1, count + 1))
    )
    seen = peaks >= np.clip(faintest, 0.3 * level, 0.6 * level)
    seen &= (peaks > 0.55 * level) | (np.bincount(cores.ravel()) > 0.5 * pen**2 + 2)
    if seen.sum() > MOST_BLOTS:
        raise ValueError(
            f"{name} does not look like writing: it has over {MOST_BLOTS:,} blots of ink"
        )
    cores *= seen[cores]
    labels = np.where(
        cores > 0, cores, ndimage.grey_dilation(cores, 5) * (values > 0) * (values < EDGE)
    )
    places = ndimage.value_indices(labels, ignore_value=0)
    return [
        Blot(at[0], at[1], values[at], min(peaks[number] / level, 1))
        for number, at in places.items()
    ]


def look(picture: Image.Image, box: Box, step: int, name: str) -> Ink:
    page = page_of(picture.reduce(step, box))
    darkness, ruling = without_ruling(page.darkness, page.rim, page.noise)
    inside = (
        ndimage.minimum_filter(page.sheet, min(darkness.shape) // 12 + 1, mode="constant")
        & ~page.steps
    )
    weights = (
        darkness * inside * (darkness > max(FAINTEST, 7 * page.noise)) * middle(darkness.shape)
    ) ** 2
    dark = weights > weights.max() / 9
    if not dark.any():
        raise BlankError(name)
    level = float(np.quantile(darkness[dark], 0.7, weights=weights[dark], method="inverted_cdf"))
    pen = pen_width(inside & (darkness > level / 2))
    found = blots_in(darkness, level, max(5 * page.noise, 1.2 * ruling), pen, name)
    crowded = (
        sum(blot.rows.size for blot in found) / np.count_nonzero(page.sheet) * (len(found) > 6)
    )
    plainness = np.interp(page.noise / level, [0.06, 0.14], [1, 0]) * np.interp(
        crowded, [0.28, 0.42], [1, 0]
    )
    return Ink(
        *sorted_out(found, page),
        float(plainness),
        page.rim | page.steps,
        Sheet(darkness.shape, box, picture.size),
    )


def find_ink(picture: Image.Image, name: str) -> Ink:
    """The writing in a picture in mode L or RGB. A blank one raises `ValueError`."""

    def step_for(box: Box) -> int:
        return math.ceil(math.sqrt((box[2] - box[0]) * (box[3] - box[1]) / WORKING_PIXELS))

    box = (0, 0, *picture.size)
    ink = look(picture, box, step := step_for(box), name)
    size, whole = typical([blot.size for blot in ink.blots], ink.blots), united(ink.blots)
    if step == 1 or size > 80:
        return ink
    corners = np.array([whole.left, whole.top, whole.right, whole.bottom]) + 2 * (
        size + 4
    ) * np.array([-1, -1, 1, 1])
    box = tuple((step * corners).clip(0, picture.size * 2).astype(int).tolist())
    return (
        look(picture, box, step_for(box), name) if step_for(box) < step else ink
    )  # small writing: look closer
