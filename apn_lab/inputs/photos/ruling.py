"""Taking ruling, squares and margins off a page, and leaving the strokes that cross them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.measure import block_reduce

STEP = 4  # pixels along a line that are averaged, which brings a faint one out of the grain
STEEPEST = 0.22  # the slope of a line, at most


@dataclass
class Line:
    """A long, thin and straight run of ink. A vertical one is described in the transposed picture."""

    vertical: bool
    place: tuple[slice, ...]
    strip: np.ndarray  # its pixels in that place
    darkness: float
    thickness: float
    ends: int  # how many of its two ends reach the edge of the sheet

    @property
    def length(self) -> int:
        return self.strip.shape[1]

    def of(self, page: np.ndarray) -> np.ndarray:
        return (page.T if self.vertical else page)[self.place]


def straight_runs(votes: np.ndarray, length: int) -> np.ndarray:
    """The pixels under any nearly level segment of this length whose mean vote, out of 100, is high."""
    (height, width), found = votes.shape, np.zeros(votes.shape, bool)
    votes = ndimage.maximum_filter1d(votes.astype(np.uint8), 3, axis=0)
    rise = int(STEEPEST * STEP * width) + 1
    for slope in np.linspace(-STEEPEST, STEEPEST, 25) * STEP:
        shifts = np.round(slope * np.arange(width)).astype(int)
        at = np.arange(height)[:, None] + shifts - shifts.min(), np.arange(width)
        sheared = np.zeros((height + rise, width), np.uint8)
        sheared[at] = votes
        full = ndimage.uniform_filter1d(sheared, length, mode="constant") >= 84
        found |= ndimage.maximum_filter1d(full, length)[at]
    return found


def lines_in(ink: np.ndarray, rim: np.ndarray, floor: float, vertical: bool) -> Iterator[Line]:
    ink, rim = (ink.T, rim.T) if vertical else (ink, rim)
    coarse, thickest = block_reduce(ink, (1, STEP), np.mean), max(ink.shape) // 60 + 7
    thin = ndimage.white_tophat(coarse, (thickest, 1))
    inked = (thin > floor) & (thin > ndimage.maximum_filter1d(thin, 5, axis=0) / 2)
    crossed = coarse - thin > max(2 * floor, ink.max() / 4)
    length = int(min(max(ink.shape) / 6, 0.7 * ink.shape[1]) / STEP) + 2
    runs = straight_runs(np.maximum(100 * inked, 65 * crossed), length)
    labels = ndimage.label(runs, np.ones((3, 3)))[0].repeat(STEP, axis=1)[:, : ink.shape[1]]
    for number, (rows, columns) in enumerate(ndimage.find_objects(labels), 1):
        if columns.stop - columns.start < 0.8 * length * STEP:
            continue
        place = slice(max(rows.start - thickest, 0), rows.stop + thickest), columns
        strip = ndimage.maximum_filter1d(labels[place] == number, 3, axis=0)
        darkness = float(np.median((ink[place] * strip).max(axis=0)))
        thickness = float(
            np.quantile((ink[place] * strip > darkness / 3).sum(axis=0), 0.3)
        )  # strokes add to it
        ends = sum((rim[place] & strip)[:, end].any() for end in (0, -1))
        flanks = ndimage.maximum_filter1d(strip, 7, axis=0) & ~strip
        beside = np.quantile((ink[place] * flanks).max(axis=0), 0.25)
        if beside < 0.8 * darkness:  # else it is the side of something broad
            yield Line(vertical, place, strip, darkness, thickness, ends)


def pen_width(mask: np.ndarray) -> float:
    """Twice the area of the strokes over their outline."""
    padded = np.pad(mask, 1)
    outline = sum(np.count_nonzero(np.diff(padded, axis=axis)) for axis in (0, 1)) * np.pi / 4
    return 2 * np.count_nonzero(mask) / max(outline, 1)


def printed(lines: list[Line], rest: np.ndarray, rim: np.ndarray) -> Iterator[Line]:
    """The lines that no pen drew. The `rest` is the dark ink that lies on none of them."""
    inked, blots = rest > 0, ndimage.label(rest, np.ones((3, 3)))[0]
    if not inked.any():
        yield from (line for line in lines if line.ends == 2 and line.length > 45 * line.thickness)
        return
    sizes = np.array([max(blots[place].shape) for place in ndimage.find_objects(blots)])
    size, darkness, pen = (
        np.median(sizes[blots[inked] - 1]),
        np.median(rest[inked]),
        pen_width(inked),
    )
    for line in lines:
        span, slender = rim.shape[not line.vertical], line.length / max(line.thickness, 1)
        parallel = [
            other for other in lines if other.vertical == line.vertical and other.length > span / 2
        ]
        family = (
            sum(other.ends == 2 or 0.6 < other.darkness / line.darkness < 1.6 for other in parallel)
            > 2
        )
        if inked.sum() < 0.15 * line.length * line.thickness:  # too little to compare it with
            is_printed = line.ends == 2 and slender > 45
        elif line.darkness < 0.7 * darkness:
            is_printed = line.ends == 2 or family or line.length > (3 if line.ends else 7) * size
        elif (
            line.ends == 2
        ):  # but in a tight crop, a stroke of the pen may also run from edge to edge
            is_printed = slender > (
                35 if family or line.thickness < 0.75 * pen or not inked[rim].any() else 100
            )
        else:
            is_printed = (
                slender > 120
                and sum(abs(other.length / line.length - 1) < 0.06 for other in parallel) > 3
            )
        if is_printed:
            yield line


def without_ruling(ink: np.ndarray, rim: np.ndarray, noise: float) -> tuple[np.ndarray, float]:
    """The ink that is left, and how dark the ruling was. `rim` marks the edge of the sheet."""
    floor = max(1.5 * noise, 0.015, 0.07 * np.quantile(ink, 0.999))
    lines = [line for vertical in (False, True) for line in lines_in(ink, rim, floor, vertical)]
    rest, ink = ink.copy(), ink.copy()
    for line in lines:
        line.of(rest)[line.strip] = 0
    rest *= rest > max(np.quantile(rest, 0.9999) / 2, 6 * noise, 0.05)
    ruling = list(printed(lines, rest, rim))
    for line in ruling:  # A stroke stays where it is thicker than the line, or darker.
        part, thickness = line.of(ink), int(line.thickness)
        thicker = ndimage.grey_closing(
            ndimage.grey_opening(part, (thickness + 2, 1)), (1, 2 * thickness + 1)
        )
        darker = (part - 1.25 * line.darkness) / (1 - line.darkness / 2)
        near = ndimage.maximum_filter1d(line.strip, max(thickness - 2, 0) | 1, axis=0)
        part[near] = np.minimum(part, np.maximum(thicker, darker))[near]
    return ink, float(np.median([line.darkness for line in ruling] or [0]))
