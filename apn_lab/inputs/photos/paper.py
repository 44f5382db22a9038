"""Telling ink from paper, whatever their colours, the lighting, and the desk that the sheet lies on."""

from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.signal.windows import tukey
from skimage.morphology import convex_hull_image

GRAIN = 0.012  # pixel noise is smoothed down to this deviation
THUMBNAIL = 320  # pixels a side, at most, for questions about the whole picture
WIDTHS = 1 / np.array(
    [60, 30, 15, 8, 4]
)  # of strokes that are looked for, as shares of the picture


class Page(NamedTuple):
    darkness: np.ndarray  # the share of the paper's light that each pixel takes away
    noise: float  # how much that varies on bare paper
    sheet: np.ndarray  # False on the desk
    rim: np.ndarray  # True along the edge of the sheet or the picture, and beyond it
    steps: np.ndarray  # True along the edges of wide dark things, such as a shadow or a thumb


def smoothed(grey: np.ndarray) -> np.ndarray:
    """Blurred as far as its grain needs and its size allows."""
    steps = np.abs(np.diff(np.diff(grey, axis=0), axis=1))
    grain = float(np.median(steps)) / 1.35 if steps.size else 0.0
    blur = min(grain / GRAIN / 3.5, max(0.6, max(grey.shape) / 60))
    return ndimage.gaussian_filter(grey, blur) if grain > GRAIN else grey


def wiped(values: np.ndarray, share: float) -> np.ndarray:
    """Without dark strokes narrower than this share of the picture. What lies along the border is taken to go on."""
    window = int(share * max(values.shape)) + 2
    padded = np.pad(values, [(window, window)] * 2 + [(0, 0)] * (values.ndim - 2), mode="edge")
    return ndimage.grey_closing(padded, window, axes=(0, 1))[window:-window, window:-window]


def middle(shape: tuple[int, ...]) -> np.ndarray:
    """Weights that fall away toward the border, where a picture is least likely to show its subject."""
    return np.outer(*(tukey(side + 2, 0.6)[1:-1] for side in shape[:2])).astype(np.float32)


def stroke_edges(grey: np.ndarray) -> np.ndarray:
    """For each of `WIDTHS`, the edges that go when dark strokes are wiped out. Those of shadows and the sheet stay."""
    stack = np.stack([grey, *(wiped(grey, share) for share in WIDTHS)])
    down, across = (
        np.diff(stack, axis=axis, prepend=stack.take([0], axis)) ** 2 for axis in (1, 2)
    )
    return (down + across)[0] - (down + across)[1:]


def is_framed(thumbnail: np.ndarray, ground: float) -> bool:
    """Whether bare ground surrounds a ragged shape. That is writing, since a sheet on a desk is convex."""
    marks = ndimage.binary_fill_holes(abs(thumbnail - ground) > 0.3)
    return (
        0 < marks.sum() == marks[1:-1, 1:-1].sum()
        and marks.sum() < 0.9 * convex_hull_image(marks).sum()
    )


def pen_of(edges: np.ndarray, ground: float, framed: bool) -> tuple[bool, float]:
    """From the weighted edges of dark and of light strokes: whether the ink is light, and a width beyond its own."""
    dark, light = edges.sum(axis=(2, 3))
    # A light ground is more likely paper. A frame counts for more, as the gaps in dense writing look like strokes.
    prior = np.interp(ground, [0.2, 0.6], [0.25, 4] if framed else [0.7, 2])
    is_light = bool((light / WIDTHS).sum() > prior * (dark / WIDTHS).sum())
    gone = light if is_light else dark
    return is_light, float(
        np.clip(2.5 * WIDTHS[np.argmax(gone >= 0.8 * gone.max())], 1 / 16, 1 / 2)
    )


def sheet_of(colours: np.ndarray) -> np.ndarray:
    """Where the paper is. A desk is unlike it in colour, and lies beyond a sharp edge."""
    bare, everything = wiped(colours, 1 / 24), np.ones(colours.shape[:2], bool)
    logs = np.log(bare + 0.05)
    regions, count = ndimage.label(
        ndimage.gaussian_gradient_magnitude(logs, 1, axes=(0, 1)).max(axis=2) < 0.04
    )
    if count < 2:
        return everything
    numbers = np.arange(1, count + 1)
    main = ndimage.sum_labels(middle(bare.shape) * bare.min(axis=2) ** 2, regions, numbers).argmax()
    tints = np.stack(
        [ndimage.mean(channel, regions, numbers) for channel in np.moveaxis(logs, 2, 0)], axis=1
    )
    tints -= tints[main]
    alike = (tints.mean(axis=1) > -0.7) & (
        np.ptp(tints, axis=1) < 0.25
    )  # such as paper in a hard shadow
    large = np.bincount(regions.ravel())[1:] > regions.size / 25
    paper = np.isin(regions, [main + 1, *numbers[alike & large]])
    # With no writing on it, the "sheet" is only the ground between thick strokes.
    writing = ((bare - colours) / (bare + 0.05)).mean(axis=2)[
        ndimage.binary_erosion(paper, iterations=4)
    ]
    sheet = convex_hull_image(paper)
    return sheet if np.count_nonzero(writing > 0.1) > 10 and sheet.mean() < 0.95 else everything


def page_of(picture: Image.Image) -> Page:
    """For a picture in mode L or RGB."""
    small = (
        np.asarray(picture.reduce(-(-max(picture.size) // THUMBNAIL)).convert("RGB"), np.float32)
        / 255
    )
    grey = smoothed(np.atleast_3d(np.asarray(picture, np.float32)).mean(axis=2) / 255)
    thumbnail = smoothed(small.mean(axis=2))
    edges = np.stack([stroke_edges(thumbnail), stroke_edges(1 - thumbnail)]) * middle(small.shape)
    framed = is_framed(thumbnail, ground := float(np.median(thumbnail)))
    if pen_of(edges, ground, framed)[0]:
        small, grey, edges, ground = 1 - small, 1 - grey, edges[::-1], 1 - ground
    sheet = sheet_of(small)
    window = pen_of(edges * ndimage.minimum_filter(sheet, 7), ground, framed)[1]
    sheet = np.asarray(Image.fromarray(sheet).resize(picture.size))
    bare, band = (
        ndimage.grey_closing(grey, int(window * max(grey.shape)) + 2),
        2 * (max(grey.shape) // 100) + 3,
    )
    darkness = (bare - grey) / bare.clip(0.15)
    # Ink may cover half of a tight crop, so the paper's grain is judged from the palest quarter, as if it were normal.
    palest, pale = np.quantile(darkness[sheet], [0.05, 0.25]).tolist()
    rim = ~ndimage.minimum_filter(sheet, band, mode="constant")
    steps = ndimage.minimum_filter(bare, band) < 0.85 * bare
    return Page(
        (darkness - pale - 0.7 * (pale - palest)).clip(0) * sheet, pale - palest, sheet, rim, steps
    )
