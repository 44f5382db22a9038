"""Finding the writing in a drawing or a photo, as blots of ink."""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from apn_lab.inputs.photos.blots import EDGE, EIGHT_NEIGHBOURS, Blot, merge, pen_width, typical
from apn_lab.inputs.photos.dirt import separate_dirt
from apn_lab.inputs.photos.filled_shapes import apartness_of
from apn_lab.inputs.photos.paper import Page, centre_weights, measure_page
from apn_lab.inputs.photos.ruling import remove_ruling

WORKING_PIXELS = 1_500_000  # a larger picture is searched at this size
MOST_BLOTS = 3_000
FAINTEST = 0.06  # ink takes away at least this share of the paper's light
LARGE_ENOUGH = 80  # pixels of a glyph. Smaller writing in a reduced picture is searched again

Box = tuple[int, int, int, int]  # left, top, right, bottom


class BlankError(ValueError):
    def __init__(self, name: str) -> None:
        super().__init__(f"{name} is blank: no ink stands out from the paper")


class Sheet(NamedTuple):
    """The pixels that blots lie in. They cover a box of the picture, perhaps more coarsely."""

    shape: tuple[int, ...]
    box: Box
    size: tuple[int, int]  # the picture's width and height

    def in_picture(self, rows: np.ndarray, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Booleans or bytes at some of these pixels, as an array of the picture's own size."""
        on_sheet = np.zeros(self.shape, values.dtype)
        on_sheet[rows, columns] = values
        left, top, right, bottom = self.box
        enlarged = Image.fromarray(on_sheet).resize((right - left, bottom - top))
        picture = np.zeros(self.size[::-1], values.dtype)
        picture[top:bottom, left:right] = enlarged
        return picture


class Ink(NamedTuple):
    blots: list[Blot]
    dirt: list[Blot]  # specks, smudges, and what comes in from the edge
    pen: float  # its width
    plainness: float  # 1 if the paper is otherwise bare, and near 0 in a photo of other things
    apartness: float  # 1 for strokes on paper, and 0 for the folds or gaps of a filled shape
    edges: np.ndarray  # for each pixel, whether it is by the edge of the paper or of a shadow
    sheet: Sheet


def find_blots(
    darkness: np.ndarray, level: float, faintest: float, pen: float, name: str
) -> list[Blot]:
    """Cut a page into blots. `level` is the darkness of the pen, and `pen` its width.

    Each stroke is brought to full ink, but one far paler than the pen is show-through or grain.
    """
    darkest_nearby = ndimage.maximum_filter(darkness, int(3 * pen) + 2)
    full_ink = darkest_nearby.clip(0.55 * level, 1.2 * level)
    values = ((darkness / full_ink - 0.15) / 0.7).clip(0, 1)
    values = values * (darkness > min(faintest, level / 3) / 2)

    # `cores` numbers the blots from 1, and is 0 on paper. So do `peaks` and `areas`.
    cores, count = ndimage.label(values >= EDGE, EIGHT_NEIGHBOURS)
    is_core = cores > 0
    peaks = ndimage.maximum(darkness[is_core], cores[is_core], np.arange(1, count + 1))
    peaks = np.append(0, peaks)
    areas = np.bincount(cores.ravel())
    is_visible = peaks >= np.clip(faintest, 0.3 * level, 0.6 * level)
    is_visible &= (peaks > 0.55 * level) | (areas > 0.5 * pen**2 + 2)
    if is_visible.sum() > MOST_BLOTS:
        raise ValueError(
            f"{name} does not look like writing: it has over {MOST_BLOTS:,} blots of ink"
        )
    cores *= is_visible[cores]

    is_soft_edge = (values > 0) & (values < EDGE)
    soft_edges = ndimage.grey_dilation(cores, 5) * is_soft_edge
    labels = np.where(cores > 0, cores, soft_edges)
    blots = []
    for number, (rows, columns) in ndimage.value_indices(labels, ignore_value=0).items():
        blots.append(Blot(rows, columns, values[rows, columns], min(peaks[number] / level, 1)))
    return blots


def measure_pen(darkness: np.ndarray, page: Page, name: str) -> tuple[float, float]:
    """The darkness and the width of the pen, judged away from edges and shadows."""
    margin = min(darkness.shape) // 12 + 1
    inside = ndimage.minimum_filter(page.sheet, margin, mode="constant") & ~page.shadow_edges
    stands_out = darkness > max(FAINTEST, 7 * page.noise)
    weights = (darkness * inside * stands_out * centre_weights(darkness.shape)) ** 2
    is_dark = weights > weights.max() / 9
    if not is_dark.any():
        raise BlankError(name)
    level = np.quantile(darkness[is_dark], 0.7, weights=weights[is_dark], method="inverted_cdf")
    return float(level), pen_width(inside & (darkness > float(level) / 2))


def plainness_of(page: Page, blots: list[Blot], level: float) -> float:
    """From 1 for writing on bare paper to 0 for a grainy or a crowded picture."""
    plainness = np.interp(page.noise / level, [0.06, 0.14], [1, 0])
    if len(blots) > 6:  # a few bold glyphs may fill a tight crop
        inked_share = sum(blot.rows.size for blot in blots) / np.count_nonzero(page.sheet)
        plainness *= np.interp(inked_share, [0.28, 0.42], [1, 0])
    return float(plainness)


def reduction_for(box: Box) -> int:
    """The factor by which a box of the picture must shrink to have at most `WORKING_PIXELS`."""
    left, top, right, bottom = box
    return math.ceil(math.sqrt((right - left) * (bottom - top) / WORKING_PIXELS))


def ink_in_box(picture: Image.Image, box: Box, name: str) -> Ink:
    page = measure_page(picture.reduce(reduction_for(box), box))
    darkness, ruling_darkness = remove_ruling(page.darkness, page.rim, page.noise)
    level, rough_pen = measure_pen(darkness, page, name)
    faintest = max(5 * page.noise, 1.2 * ruling_darkness)
    blots = find_blots(darkness, level, faintest, rough_pen, name)
    writing, dirt, pen = separate_dirt(blots, page)
    sheet = Sheet(darkness.shape, box, picture.size)
    plainness = plainness_of(page, blots, level)
    return Ink(writing, dirt, pen, plainness, apartness_of(page, writing), page.edges, sheet)


def find_ink(picture: Image.Image, name: str) -> Ink:
    """The writing in a picture in mode L or RGB. A blank one raises `ValueError`."""
    whole_picture = (0, 0, *picture.size)
    reduction = reduction_for(whole_picture)
    ink = ink_in_box(picture, whole_picture, name)
    size = typical("size", ink.blots)
    if reduction == 1 or size > LARGE_ENOUGH:
        return ink

    # The writing is small in a large picture, so look more closely at the part that holds it.
    writing = merge(ink.blots)
    corners = np.array([writing.left, writing.top, writing.right, writing.bottom])
    corners = corners + 2 * (size + 4) * np.array([-1, -1, 1, 1])
    limits = [picture.width, picture.height, picture.width, picture.height]
    close_up = tuple((reduction * corners).clip(0, limits).astype(int).tolist())
    if reduction_for(close_up) < reduction:
        return ink_in_box(picture, close_up, name)
    return ink
