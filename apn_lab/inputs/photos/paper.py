"""Telling ink from paper, whatever their colours, the lighting, and the desk under the sheet."""

import functools
import math
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.signal.windows import tukey
from skimage.morphology import convex_hull_image

GRAIN = 0.012  # pixel noise is smoothed down to this deviation
THUMBNAIL = 320  # pixels a side, at most, for questions about the whole picture
WIDTHS = 1 / np.array([60, 30, 15, 8, 4])  # of the strokes looked for, as shares of the picture


class Page(NamedTuple):
    grey: np.ndarray  # from 0 to 1, and turned over if need be, so that ink is dark
    darkness: np.ndarray  # the share of the paper's light that each pixel takes away
    noise: float  # how much that varies on bare paper
    sheet: np.ndarray  # False on the desk
    rim: np.ndarray  # True along the edge of the sheet or the picture, and beyond it
    shadow_edges: np.ndarray  # True along the edges of wide dark things: a shadow, or a thumb
    edges: np.ndarray  # True on either of those two


def smooth(grey: np.ndarray) -> np.ndarray:
    """Blur a picture as far as its grain needs and its size allows."""
    pixel_steps = np.abs(np.diff(np.diff(grey, axis=0), axis=1))
    grain = float(np.median(pixel_steps)) / 1.35 if pixel_steps.size else 0.0
    if grain <= GRAIN:
        return grey
    most_blur = max(0.6, max(grey.shape) / 60)
    return ndimage.gaussian_filter(grey, min(grain / GRAIN / 3.5, most_blur))


def wipe_strokes(values: np.ndarray, share: float) -> np.ndarray:
    """Paint over dark strokes that are narrower than this share of the picture.

    What lies along the border is taken to go on beyond it.
    """
    window = int(share * max(values.shape)) + 2
    padding = [(0, 0)] * values.ndim
    padding[0] = padding[1] = (window, window)
    padded = np.pad(values, padding, mode="edge")
    return ndimage.grey_closing(padded, window, axes=(0, 1))[window:-window, window:-window]


@functools.lru_cache(maxsize=2)
def centre_weights(shape: tuple[int, ...]) -> np.ndarray:
    """Weights that fall away toward the border, where a picture seldom shows its subject."""
    down, across = (tukey(side + 2, 0.6)[1:-1] for side in shape[:2])
    return np.outer(down, across).astype(np.float32)


def stroke_edges(grey: np.ndarray) -> np.ndarray:
    """For each of `WIDTHS`, the edges that go when dark strokes are wiped out.

    The edges of shadows and of the sheet stay, and so do not count.
    """
    versions = np.stack([grey, *(wipe_strokes(grey, share) for share in WIDTHS)])
    down = np.diff(versions, axis=1, prepend=versions[:, :1])
    across = np.diff(versions, axis=2, prepend=versions[:, :, :1])
    edges = down**2 + across**2  # (1 + widths, height, width)
    return edges[0] - edges[1:]


def is_ragged_shape(thumbnail: np.ndarray, ground: float) -> bool:
    """Whether bare ground surrounds a ragged shape. That is writing, since a sheet is convex."""
    shape = ndimage.binary_fill_holes(abs(thumbnail - ground) > 0.3)
    area = shape.sum()
    touches_border = shape[1:-1, 1:-1].sum() < area
    if area == 0 or touches_border:
        return False
    return area < 0.9 * convex_hull_image(shape).sum()


def guess_pen(edges: np.ndarray, ground: float, is_ragged: bool) -> tuple[bool, float]:
    """Whether the ink is light, and a share of the picture that is wider than its strokes.

    `edges` holds the `stroke_edges` of dark strokes, and then those of light ones.
    """
    dark, light = edges.sum(axis=(2, 3))  # (widths,) each
    # A light ground is more likely paper. Around a ragged shape it counts for more, because the
    # gaps in dense writing look like strokes.
    odds_of_dark_ink = np.interp(ground, [0.2, 0.6], [0.25, 4] if is_ragged else [0.7, 2])
    is_light = bool((light / WIDTHS).sum() > odds_of_dark_ink * (dark / WIDTHS).sum())
    wiped_edges = light if is_light else dark
    width = WIDTHS[np.argmax(wiped_edges >= 0.8 * wiped_edges.max())]
    return is_light, float(np.clip(2.5 * width, 1 / 16, 1 / 2))


def find_sheet(colours: np.ndarray) -> np.ndarray:
    """Where the paper is. A desk is unlike it in colour, and lies beyond a sharp edge."""
    everywhere = np.ones(colours.shape[:2], bool)
    bare = wipe_strokes(colours, 1 / 24)
    log_colours = np.log(bare + 0.05)
    steepness = ndimage.gaussian_gradient_magnitude(log_colours, 1, axes=(0, 1)).max(axis=2)
    regions, count = ndimage.label(steepness < 0.04)
    if count < 2:
        return everywhere

    # The main region is large, white and central. Others may be paper too, as in a hard shadow.
    numbers = np.arange(1, count + 1)
    central_whiteness = centre_weights(bare.shape) * bare.min(axis=2) ** 2
    main = ndimage.sum_labels(central_whiteness, regions, numbers).argmax()
    channels = np.moveaxis(log_colours, 2, 0)
    tints = np.stack([ndimage.mean(channel, regions, numbers) for channel in channels], axis=1)
    tints -= tints[main]  # (regions, channels)
    is_alike = (tints.mean(axis=1) > -0.7) & (np.ptp(tints, axis=1) < 0.25)
    is_large = np.bincount(regions.ravel())[1:] > regions.size / 25
    paper = np.isin(regions, [main + 1, *numbers[is_alike & is_large]])

    # With no writing on it, the "sheet" is only the ground between thick strokes.
    darkness = ((bare - colours) / (bare + 0.05)).mean(axis=2)
    well_inside = ndimage.binary_erosion(paper, iterations=4)
    has_writing = np.count_nonzero(darkness[well_inside] > 0.1) > 10
    sheet = convex_hull_image(paper)
    return sheet if has_writing and sheet.mean() < 0.95 else everywhere


def measure_page(picture: Image.Image) -> Page:
    """How dark each pixel is beside the paper around it, for a picture in mode L or RGB."""
    grey = smooth(np.atleast_3d(np.asarray(picture, np.float32)).mean(axis=2) / 255)
    reduced = picture.reduce(math.ceil(max(picture.size) / THUMBNAIL))
    colours = np.asarray(reduced.convert("RGB"), np.float32) / 255
    thumbnail = smooth(colours.mean(axis=2))

    edges = np.stack([stroke_edges(thumbnail), stroke_edges(1 - thumbnail)])
    edges = edges * centre_weights(colours.shape)  # (dark and light, widths, height, width)
    ground = float(np.median(thumbnail))
    is_ragged = is_ragged_shape(thumbnail, ground)
    is_light, _ = guess_pen(edges, ground, is_ragged)
    if is_light:  # such as chalk. From here on, ink is dark
        colours = 1 - colours
        grey = 1 - grey
        ground = 1 - ground
        edges = edges[::-1]

    sheet = find_sheet(colours)
    _, widest_stroke = guess_pen(edges * ndimage.minimum_filter(sheet, 7), ground, is_ragged)
    sheet = np.asarray(Image.fromarray(sheet).resize(picture.size))
    bare = ndimage.grey_closing(grey, int(widest_stroke * max(grey.shape)) + 2)
    darkness = (bare - grey) / bare.clip(0.15)

    # Ink may cover half of a tight crop, so the paper's grain is judged from the palest quarter,
    # as if it were normal.
    palest, pale = np.quantile(darkness[sheet], [0.05, 0.25]).tolist()
    noise = pale - palest
    darkness = (darkness - pale - 0.7 * noise).clip(0) * sheet

    band = 2 * (max(grey.shape) // 100) + 3
    rim = ~ndimage.minimum_filter(sheet, band, mode="constant")
    shadow_edges = ndimage.minimum_filter(bare, band) < 0.85 * bare
    return Page(grey, darkness, noise, sheet, rim, shadow_edges, rim | shadow_edges)
