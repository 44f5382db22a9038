"""Telling writing from a picture of a filled shape, such as a coat.

Ink is found as what is narrow, so a broad shape leaves only its folds, its bright edges, or the
gaps under its arms. Those look like strokes, but the ground around them gives them away.
"""

import numpy as np
from scipy import ndimage

from apn_lab.inputs.photos.blots import EIGHT_NEIGHBOURS, Blot, merge
from apn_lab.inputs.photos.paper import Page


def border_of(image: np.ndarray) -> np.ndarray:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def background_share(page: Page, writing: Blot) -> float:
    """If the writing reaches the edge of the sheet, how much of the border is as dark as it is.

    Where that is most of the border, the "ink" is the background, seen through a light shape.
    """
    if not page.rim[writing.core].any():
        return 0.0
    ink_grey = np.median(page.grey[writing.core])
    paper_grey = np.quantile(page.grey[page.sheet], 0.9)
    return float(np.mean(border_of(page.grey) < (ink_grey + paper_grey) / 2))


def tint_between_strokes(page: Page, writing: Blot) -> float:
    """How much darker the ground is between the strokes than around them, where ink is 1."""
    margin = writing.size // 5
    top = max(writing.top - margin, 0)
    left = max(writing.left - margin, 0)
    surroundings = page.grey[top : writing.bottom + margin, left : writing.right + margin]
    # A shadow goes on beyond the writing, so the darker side of the surroundings counts.
    paper_grey = np.quantile(border_of(surroundings), 0.2)
    contrast = paper_grey - np.median(page.grey[writing.core])

    box = np.s_[writing.top : writing.bottom, writing.left : writing.right]
    is_ink = np.zeros(page.grey.shape, bool)
    is_ink[writing.rows, writing.columns] = True
    is_ground = ~ndimage.binary_dilation(is_ink[box], EIGHT_NEIGHBOURS)
    if is_ground.mean() < 0.1 or contrast <= 0:  # there is too little to go by
        return 0.0
    return float((paper_grey - np.median(page.grey[box][is_ground])) / contrast)


def apartness_of(page: Page, blots: list[Blot]) -> float:
    """From 1 for strokes that stand apart on paper, to 0 for the details of a filled shape."""
    writing = merge(blots)
    is_no_gap = np.interp(background_share(page, writing), [0.45, 0.65], [1, 0])
    is_no_fold = np.interp(tint_between_strokes(page, writing), [0.2, 0.35], [1, 0])
    return float(is_no_gap * is_no_fold)
