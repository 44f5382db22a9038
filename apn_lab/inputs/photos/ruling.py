"""Taking ruling, squares and margins off a page, and leaving the strokes that cross them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage.measure import block_reduce

from apn_lab.inputs.photos.blots import EIGHT_NEIGHBOURS, pen_width

STEP = 4  # pixels along a line that are averaged, which brings a faint one out of the grain
STEEPEST = 0.22  # the slope of a line, at most


@dataclass
class Line:
    """A long, thin and straight run of ink. A vertical one is described in the transposed page."""

    vertical: bool
    place: tuple[slice, ...]
    strip: np.ndarray  # its pixels in that place
    darkness: float
    thickness: float
    ends: int  # how many of its two ends reach the edge of the sheet

    @property
    def length(self) -> int:
        return self.strip.shape[1]

    @property
    def crosses_sheet(self) -> bool:
        return self.ends == 2

    def view(self, page: np.ndarray) -> np.ndarray:
        """The line's place in a page. Writing to it changes the page."""
        return (page.T if self.vertical else page)[self.place]


class Writing(NamedTuple):
    """The dark ink that lies on no line, which each line is compared with."""

    area: int
    size: float  # of a typical blot
    darkness: float
    pen: float
    touches_rim: bool


def straight_runs(votes: np.ndarray, length: int) -> np.ndarray:
    """The pixels under any nearly level segment of this length whose mean vote is 84 of 100."""
    height, width = votes.shape
    votes = ndimage.maximum_filter1d(votes.astype(np.uint8), 3, axis=0)
    most_rise = int(STEEPEST * STEP * width) + 1
    on_a_run = np.zeros(votes.shape, bool)
    places = np.arange(votes.size).reshape(votes.shape)  # in the flattened page
    for slope in np.linspace(-STEEPEST, STEEPEST, 25) * STEP:
        # Shear the page so that lines of this slope are level.
        shifts = np.round(slope * np.arange(width)).astype(int)
        moved = places + width * (shifts - shifts.min())
        sheared = np.zeros((height + most_rise, width), np.uint8)
        sheared.ravel()[moved] = votes
        is_middle_of_run = ndimage.uniform_filter1d(sheared, length, mode="constant") >= 84
        if is_middle_of_run.any():
            on_a_run |= ndimage.maximum_filter1d(is_middle_of_run, length).take(moved)
    return on_a_run


def find_lines(ink: np.ndarray, rim: np.ndarray, faintest: float, vertical: bool) -> Iterator[Line]:
    """The level or the vertical lines of a page, whether printed or drawn."""
    if vertical:
        ink = ink.T
        rim = rim.T
    thickest = max(ink.shape) // 60 + 7
    coarse = block_reduce(ink, (1, STEP), np.mean)  # (height, width / STEP)
    thin = ndimage.white_tophat(coarse, (thickest, 1))
    is_thin_ink = (thin > faintest) & (thin > ndimage.maximum_filter1d(thin, 5, axis=0) / 2)
    is_broad_ink = coarse - thin > max(2 * faintest, ink.max() / 4)  # it may hide a line
    votes = np.maximum(100 * is_thin_ink, 65 * is_broad_ink)
    length = int(min(max(ink.shape) / 6, 0.7 * ink.shape[1]) / STEP) + 2
    labels, _ = ndimage.label(straight_runs(votes, length), EIGHT_NEIGHBOURS)
    labels = labels.repeat(STEP, axis=1)[:, : ink.shape[1]]  # (height, width)

    for number, (rows, columns) in enumerate(ndimage.find_objects(labels), start=1):
        if columns.stop - columns.start < 0.8 * length * STEP:
            continue
        place = (slice(max(rows.start - thickest, 0), rows.stop + thickest), columns)
        strip = ndimage.maximum_filter1d(labels[place] == number, 3, axis=0)
        on_strip = ink[place] * strip
        darkness = float(np.median(on_strip.max(axis=0)))
        thicknesses = (on_strip > darkness / 3).sum(axis=0)
        thickness = float(np.quantile(thicknesses, 0.3))  # low, since crossing strokes add to it
        on_rim = rim[place] & strip
        ends = int(on_rim[:, 0].any()) + int(on_rim[:, -1].any())
        flanks = ndimage.maximum_filter1d(strip, 7, axis=0) & ~strip
        darkness_beside = np.quantile((ink[place] * flanks).max(axis=0), 0.25)
        if darkness_beside < 0.8 * darkness:  # else it is the side of something broad
            yield Line(vertical, place, strip, darkness, thickness, ends)


def measure_writing(ink: np.ndarray, rim: np.ndarray) -> Writing:
    is_inked = ink > 0
    blots, _ = ndimage.label(ink, EIGHT_NEIGHBOURS)
    sizes = np.array([max(blots[place].shape) for place in ndimage.find_objects(blots)])
    return Writing(
        area=is_inked.sum(),
        size=np.median(sizes[blots[is_inked] - 1]),
        darkness=np.median(ink[is_inked]),
        pen=pen_width(is_inked),
        touches_rim=bool(is_inked[rim].any()),
    )


def is_printed(line: Line, parallel: list[Line], writing: Writing) -> bool:
    """Whether no pen drew a line. `parallel` holds the long lines that run the same way."""
    slenderness = line.length / max(line.thickness, 1)
    if writing.area < 0.15 * line.length * line.thickness:  # too little to compare it with
        return line.crosses_sheet and slenderness > 45

    alike = [
        other
        for other in parallel
        if other.crosses_sheet or 0.6 < other.darkness / line.darkness < 1.6
    ]
    is_in_family = len(alike) > 2
    if line.darkness < 0.7 * writing.darkness:
        longest_stroke = (3 if line.ends else 7) * writing.size
        return line.crosses_sheet or is_in_family or line.length > longest_stroke
    if line.crosses_sheet:
        # In a tight crop, a stroke of the pen may also run from edge to edge.
        is_finer = line.thickness < 0.75 * writing.pen
        is_unlike_a_stroke = is_in_family or is_finer or not writing.touches_rim
        return slenderness > (35 if is_unlike_a_stroke else 100)
    equally_long = [other for other in parallel if abs(other.length / line.length - 1) < 0.06]
    return slenderness > 120 and len(equally_long) > 3


def printed_lines(lines: list[Line], other_ink: np.ndarray, rim: np.ndarray) -> list[Line]:
    """The lines that no pen drew. `other_ink` is the dark ink that lies on none of them."""
    if not other_ink.any():
        return [line for line in lines if line.crosses_sheet and line.length > 45 * line.thickness]
    writing = measure_writing(other_ink, rim)
    height, width = rim.shape
    long_level = [line for line in lines if not line.vertical and line.length > width / 2]
    long_vertical = [line for line in lines if line.vertical and line.length > height / 2]
    return [
        line
        for line in lines
        if is_printed(line, long_vertical if line.vertical else long_level, writing)
    ]


def erase(line: Line, ink: np.ndarray) -> None:
    """Take a line out of `ink`. A stroke stays where it is thicker than the line, or darker."""
    patch = line.view(ink)
    thickness = int(line.thickness)
    thicker = ndimage.grey_opening(patch, (thickness + 2, 1))
    thicker = ndimage.grey_closing(thicker, (1, 2 * thickness + 1))
    darker = (patch - 1.25 * line.darkness) / (1 - line.darkness / 2)
    odd_width = max(thickness - 2, 0) | 1
    near = ndimage.maximum_filter1d(line.strip, odd_width, axis=0)
    patch[near] = np.minimum(patch, np.maximum(thicker, darker))[near]


def remove_ruling(ink: np.ndarray, rim: np.ndarray, noise: float) -> tuple[np.ndarray, float]:
    """The ink that is left, and how dark the ruling was. `rim` marks the edge of the sheet."""
    faintest = max(1.5 * noise, 0.015, 0.07 * np.quantile(ink, 0.999))
    lines = list(find_lines(ink, rim, faintest, vertical=False))
    lines += find_lines(ink, rim, faintest, vertical=True)

    other_ink = ink.copy()
    for line in lines:
        line.view(other_ink)[line.strip] = 0
    other_ink *= other_ink > max(np.quantile(other_ink, 0.9999) / 2, 6 * noise, 0.05)
    ruling = printed_lines(lines, other_ink, rim)
    if not ruling:
        return ink, 0.0

    ink = ink.copy()
    for line in ruling:
        erase(line, ink)
    return ink, float(np.median([line.darkness for line in ruling]))
