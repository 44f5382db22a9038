"""From a drawing or a photo of one character to the form that a model of line drawings was trained on."""

import numpy as np
from PIL import Image
from scipy import ndimage

from apn_lab.own.digit_form import bounds, thickened
from apn_lab.own.ink import AROUND, EDGE, WORKING_SIDE, Box, darkness, length_and_width

FILLED = 0.8  # the share of an image's side that a character takes
THINNEST = 0.028  # of that side: a finer pen is thickened to this
PAPER = 0.4  # a picture with fewer light pixels than this share is light ink on dark
SPECK = 0.4  # a blot with less area than this many squares of the pen's width is dirt


def on_paper(picture: Image.Image) -> Image.Image:
    """Dark on light, with a pixel of paper all round, so that a stroke along the edge is not taken for a shadow."""
    grey = np.asarray(picture.convert("L"))
    if (grey > grey.min() / 2 + grey.max() / 2).mean() < PAPER:
        grey = 255 - grey
    page = np.pad(ndimage.maximum_filter(grey, max(grey.shape) // 4 + 1), 1, mode="edge")
    page[1:-1, 1:-1] = grey
    return Image.fromarray(page)


def character_ink(picture: Image.Image, name: str) -> tuple[np.ndarray, Box]:
    """All strokes of a picture, from 0 to 1, and the part of it that they cover. A blank one raises `ValueError`."""
    box: Box = (0, 0, *picture.size)
    for _ in range(2):  # a small character in a large picture gets another look
        seen, step = box, -(-max(box[2] - box[0], box[3] - box[1]) // WORKING_SIDE)
        ink = darkness(on_paper(picture.reduce(step, box)), name, dark_ink=True)[0][1:-1, 1:-1]
        if not ink.any():
            raise ValueError(f"{name} is blank: no ink stands out from the paper")
        ink = (ink / np.quantile(ink[ink > ink.max() / 2], 0.75)).clip(0, 1)
        blots, pen = ndimage.label(ink > EDGE, AROUND)[0], length_and_width(ink > EDGE)[1]
        weights = np.bincount(blots.ravel(), (ink * (blots > 0)).ravel())
        ink = ink * ndimage.binary_dilation((weights >= min(SPECK * pen**2 + 2, weights.max()))[blots], AROUND)
        *edges, size = bounds(ink)
        if step == 1 or size > WORKING_SIDE / 3:
            break
        around = step * (np.array(edges) + (size / 2 + 2) * np.array([-1, -1, 1, 1])) + box[:2] * 2
        box = tuple(around.clip(0, picture.size * 2).astype(int).tolist())
    return ink, seen


def framed(ink: np.ndarray, shape: tuple[int, int]) -> tuple[np.ndarray, tuple[float, float, float]]:
    """An image of `shape` with the ink in its middle. Also its left and top in `ink`, and the width of its pixels."""
    left, top, right, bottom, size = bounds(ink)
    pixel, thick = size / (FILLED * min(shape)), thickened(ink, THINNEST * size / FILLED)
    x, y = (left + right - pixel * shape[1]) / 2, (top + bottom - pixel * shape[0]) / 2
    border = int(max(shape) * pixel) + 1
    frame = np.array([x, y, x + pixel * shape[1], y + pixel * shape[0]]) + border + (len(thick) - len(ink)) / 2
    image = Image.fromarray(np.pad(thick, border).astype(np.float32))
    return np.asarray(image.resize(shape[::-1], Image.Resampling.BICUBIC, tuple(frame))).clip(0, 1), (x, y, pixel)
