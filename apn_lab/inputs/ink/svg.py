"""Pen strokes from SVG: which of a file's shapes are ink, and which of those make one stroke.

Ink is the visible centre lines and dots. Paper, frames and guides are left out. So are outlines
that have centre lines in them. Any other outline is refused, since it holds no order or direction.
"""

from collections import Counter
from dataclasses import replace
from itertools import pairwise
from xml.etree.ElementTree import Element

import numpy as np
import svgelements
from tinycss2.color3 import RGBA

from apn_core.grammar.config import LONGEST
from apn_lab.inputs.ink import limits
from apn_lab.inputs.ink.svg_shapes import (
    Pen,
    Shape,
    Subpath,
    count_moves,
    length_of,
    read_shapes,
    subpaths_of,
)

WHITE = RGBA(1, 1, 1, 1)
BLACK = RGBA(0, 0, 0, 1)
UNSEEN = 0.02  # a contrast with the paper that the eye misses
FAINT = 0.75  # of the heaviest line's contrast times width. A guide has less
THIN = 0.3  # of the area of a circle with the same perimeter. The outline of a stroke has less
LARGEST_BLOT = 7  # widths of the pen
# These are shares of the size of a drawing or a shape.
SAME_POINT = 1e-4
SLACK = 0.05  # by which a shape may stick out of a box that holds it
LARGEST_DOT = 0.1
SKETCHY = 0.12  # between the two passes of a line that is drawn twice to look hand-made

OUTLINES = (
    "its ink is drawn as filled outlines, which do not say where the pen went. Export centre "
    'lines, or save it as a PNG and parse that with the model "kanji"'
)
MIXED = (
    "it has both centre lines and filled outlines, so it is unclear which are the strokes. "
    "Delete all but the centre lines"
)
UNCLEAR_GUIDE = (
    "it is unclear whether {} is a guide or a stroke. Delete it, or draw it as the pen would"
)
NO_INK = (
    "there is no stroke in it. Dashed lines, frames, text, pictures and whatever is hidden or off "
    "the page are not strokes"
)


def size_of(points: np.ndarray) -> float:
    """The longer side of the box around (points, 2)."""
    return float(np.ptp(points, axis=0).max())


def points_of(shapes: list[Shape]) -> np.ndarray:
    """(points, 2): those of all the shapes."""
    return np.vstack([shape.points for shape in shapes])


def box_of(points: np.ndarray) -> np.ndarray:
    """(2, 2): the top left and bottom right corners of the box around some points."""
    return np.array([points.min(axis=0), points.max(axis=0)])


def holds(outer: np.ndarray, inner: np.ndarray) -> bool:
    """Whether the box around the points `outer` holds the points `inner`."""
    start, end = box_of(outer)
    slack = SLACK * size_of(outer)
    return bool((inner >= start - slack).all() and (inner <= end + slack).all())


def gap_of(points: np.ndarray) -> float:
    """The distance between a line's two ends."""
    return float(np.linalg.norm(points[-1] - points[0]))


def area_of(points: np.ndarray) -> float:
    """The area that a line encloses, by the shoelace formula."""
    x, y = (points - points[0]).T
    return abs(float(x[:-1] @ y[1:] - x[1:] @ y[:-1])) / 2


def is_closed(points: np.ndarray) -> bool:
    """Whether a line goes somewhere and comes back to its start."""
    return gap_of(points) < SAME_POINT * length_of(points)


def is_thin_loop(points: np.ndarray) -> bool:
    """Whether a line goes round a stroke, where a pen's own loop would be rounder."""
    return is_closed(points) and 4 * np.pi * area_of(points) < THIN * length_of(points) ** 2


def is_rectangle(shape: Shape) -> bool:
    """Whether a shape fills its own box, but for rounded corners."""
    points = shape.points
    box_area = np.ptp(points, axis=0).prod()
    return is_closed(points) and area_of(points) > 0.95 * box_area > 0


def contrast(colour: RGBA | None, paper: RGBA) -> float:
    """From 0 to 1: how far a paint stands out from the paper."""
    if colour is None:
        return 0.0
    return colour.alpha * max(abs(colour[channel] - paper[channel]) for channel in range(3))


def without_frames(shapes: list[Shape], page: np.ndarray | None) -> tuple[list[Shape], RGBA]:
    """The shapes but for rectangles around the page or the drawing, and the paper's colour."""
    rectangles = [shape for shape in shapes if is_rectangle(shape)]
    others = list(set(shapes).difference(rectangles))
    pens = {shape.pen for shape in others if shape.stroke}
    drawing = box_of(points_of(others)) if others else None
    paper = WHITE
    frames = set()
    for rectangle in rectangles:
        holds_page = page is not None and holds(rectangle.points, np.array([(0, 0), page]))
        holds_drawing = drawing is not None and holds(rectangle.points, drawing)
        if holds_drawing and not holds_page and rectangle.pen in pens:
            raise ValueError(UNCLEAR_GUIDE.format("the rectangle around the drawing"))
        if holds_page or holds_drawing:
            frames.add(rectangle)
            if rectangle.fill is not None and rectangle.fill.alpha > 0.5:
                paper = rectangle.fill
    return [shape for shape in shapes if shape not in frames], paper


def is_on_page(shape: Shape, page: np.ndarray | None) -> bool:
    """Whether a shape's box meets the page."""
    if page is None:
        return True
    start, end = box_of(shape.points)
    return bool((end >= -shape.width).all() and (start <= page + shape.width).all())


def visible_shapes(shapes: list[Shape], paper: RGBA) -> list[Shape]:
    """The shapes that show on the paper, with any paint that does not show set to None."""
    visible = []
    for shape in shapes:
        has_area = any(area_of(subpath.points) > 0 for subpath in shape.subpaths)
        stroke = shape.stroke if contrast(shape.stroke, paper) > UNSEEN else None
        fill = shape.fill if has_area and contrast(shape.fill, paper) > UNSEEN else None
        if stroke or fill:
            visible.append(replace(shape, stroke=stroke, fill=fill))
    return visible


def with_default_pen(shapes: list[Shape]) -> list[Shape]:
    """If nothing has a stroke, draw open paths that have no style, as a web page's CSS would."""
    if any(shape.stroke for shape in shapes):
        return shapes
    drawn = []
    for shape in shapes:
        # A filled outline need not be closed exactly, but its ends are near each other.
        is_open = all(gap_of(points) >= 0.1 * length_of(points) for points, _ in shape.subpaths)
        if shape.is_unstyled and is_open:
            drawn.append(replace(shape, stroke=BLACK, fill=None))
        else:
            drawn.append(shape)
    return drawn


def runs_across(line: np.ndarray, box: np.ndarray) -> bool:
    """Whether a line is straight, and goes from one side of a box to the other."""
    gap = gap_of(line)
    if gap == 0 or length_of(line) > (1 + SAME_POINT) * gap:
        return False
    direction = (line[-1] - line[0]) / gap
    breadth = np.abs(direction) @ (box[1] - box[0])  # of the box, along the line
    return bool(gap >= (1 - 2 * SLACK) * breadth)


def without_rulings(shapes: list[Shape], paper: RGBA) -> list[Shape]:
    """The shapes but for faint straight lines right across the drawing, such as a grid."""
    weights = {shape: contrast(shape.stroke, paper) * shape.width for shape in shapes}
    least_weight = FAINT * max(weights.values(), default=0)
    rulings = set()
    lines_by_pen: Counter[Pen] = Counter()
    # A plot's grid is clipped like its curves, and does not reach the labels around them.
    for is_clipped in {shape.is_clipped for shape in shapes}:
        layer = [shape for shape in shapes if shape.is_clipped == is_clipped]
        box = box_of(points_of(layer))
        for shape in layer:
            is_faint = 0 < weights[shape] < least_weight
            if is_faint and all(runs_across(line, box) for line, _ in shape.subpaths):
                rulings.add(shape)
                lines_by_pen[shape.pen] += len(shape.subpaths)
    if max(lines_by_pen.values(), default=0) == 1:
        raise ValueError(UNCLEAR_GUIDE.format("the faint straight line across the drawing"))
    return [shape for shape in shapes if shape not in rulings]


def inside_clips(shapes: list[Shape]) -> list[Shape]:
    """Where lines are clipped, to a plot's axes or to a brush's outline, the rest is decoration."""
    pens = {shape.pen for shape in shapes if shape.is_clipped and shape.stroke}
    if not pens:
        return shapes
    if any(shape.pen in pens for shape in shapes if not shape.is_clipped):
        raise ValueError(
            "only some of its lines are clipped, so it is unclear which are the strokes. "
            "Release the clip, or delete the legend"
        )
    return [shape for shape in shapes if shape.is_clipped]


def is_outline(shape: Shape) -> bool:
    """Whether a shape shows an area, and not the course of a pen."""
    if shape.stroke is None:
        return True
    if shape.fill is not None:
        return any(is_closed(points) for points, _ in shape.subpaths)
    return any(is_thin_loop(points) for points, _ in shape.subpaths)


def centre_of(shape: Shape) -> np.ndarray:
    """(2,): the middle of a shape's box."""
    return box_of(shape.points).mean(axis=0)


def is_dot(outline: Shape, drawing_size: float) -> bool:
    """Whether an outline is small and round, or a blot of a few pen widths such as a comma."""
    if outline.stroke and size_of(outline.points) <= LARGEST_BLOT * outline.width:
        return True
    radii = np.linalg.norm(outline.points - centre_of(outline), axis=1)
    return bool(radii.max() < 1.3 * radii.min() and 2 * radii.max() <= LARGEST_DOT * drawing_size)


def check_outlines(outlines: list[Shape], lines: list[Shape], paper: RGBA) -> None:
    """Refuse any outline that centre lines do not run through. Fainter lines would be guides."""
    if outlines and not lines:
        raise ValueError(OUTLINES)
    if len(outlines) > LONGEST:
        raise ValueError(MIXED)
    for outline in outlines:
        least_contrast = FAINT * contrast(outline.fill, paper)
        strong_lines = [line for line in lines if contrast(line.stroke, paper) >= least_contrast]
        box = box_of(outline.points)
        inside = [line for line in strong_lines if holds(box, line.points)]
        if not inside or size_of(points_of(inside)) < size_of(box) / 2:
            raise ValueError(MIXED)


def single_pass(line: Shape) -> list[Subpath]:
    """A line's subpaths, or just one if each is drawn twice over, as Excalidraw's are."""
    if len(line.subpaths) % 2:
        return line.subpaths
    # (subpaths, 4, 2): the two ends and the two corners of each
    landmarks = np.array([[*points[[0, -1]], *box_of(points)] for points, _ in line.subpaths])
    if np.abs(landmarks[::2] - landmarks[1::2]).max() > SKETCHY * size_of(line.points):
        return line.subpaths
    first_pass = np.vstack([points for points, _ in line.subpaths[::2]])
    return [Subpath(first_pass, segments=sum(segments for _, segments in line.subpaths))]


def join_pieces(pieces: list[Subpath]) -> list[np.ndarray]:
    """Join each piece that starts where the last one ended, if the file cuts strokes up.

    It does if the two are single segments, or if most of its pieces meet so. Otherwise they are
    whole strokes that touch, as two of those of 阝 do.
    """
    tolerance = SAME_POINT * size_of(np.vstack([piece.points for piece in pieces]))
    meetings = [
        bool(np.linalg.norm(after.points[0] - before.points[-1]) <= tolerance)
        for before, after in pairwise(pieces)
    ]
    most_meet = sum(meetings) > len(meetings) / 2
    strokes = [[pieces[0].points]]
    for (before, after), meets in zip(pairwise(pieces), meetings, strict=True):
        if meets and (most_meet or before.segments == after.segments == 1):
            strokes[-1].append(after.points)
        else:
            strokes.append([after.points])
    return [np.vstack(stroke) for stroke in strokes]


def without_repeats(strokes: list[np.ndarray]) -> list[np.ndarray]:
    """Leave out a stroke that ends along an earlier one, as an animation over its template does."""
    by_ending: dict[bytes, np.ndarray] = {}
    for stroke in strokes:
        by_ending.setdefault(stroke[-2:].tobytes(), stroke)
    return list(by_ending.values())


def ink_shapes(shapes: list[Shape], page: np.ndarray | None) -> tuple[list[Shape], RGBA]:
    """The shapes that are left without guides and decoration, and the paper's colour."""
    shapes = [shape for shape in shapes if is_on_page(shape, page)]
    shapes = [shape for shape in shapes if not (shape.stroke and shape.is_dashed)]
    shapes, paper = without_frames(shapes, page)
    shapes = with_default_pen(shapes)
    if not visible_shapes(shapes, paper):
        paper = BLACK  # white ink that was meant for a dark page
    shapes = visible_shapes(shapes, paper)
    shapes = without_rulings(shapes, paper)
    return inside_clips(shapes), paper


def pieces_of(shapes: list[Shape], page: np.ndarray | None, paper: RGBA) -> list[Subpath]:
    """The centre lines and dots among the shapes of ink, in order."""
    from scipy.spatial import KDTree  # only now, as it is slow to load

    drawing_size = size_of(points_of(shapes))
    if page is not None:
        drawing_size = max(drawing_size, page.min())
    outlines = {shape for shape in shapes if is_outline(shape)}
    dots = {shape for shape in outlines if is_dot(shape, drawing_size)}
    lines = [shape for shape in shapes if shape not in outlines]
    check_outlines(list(outlines - dots), lines, paper)

    line_points = KDTree(points_of(lines) if lines else np.empty((0, 2)))
    pieces = []
    for shape in shapes:
        if shape not in outlines:
            pieces += single_pass(shape)
        elif shape in dots:
            centre = centre_of(shape)
            # A dot on a point of a line is a marker, such as that of a stroke's start.
            distance, _ = line_points.query(centre)
            if distance > size_of(shape.points) / 10:
                pieces.append(Subpath(centre[None], segments=0))
    return pieces


def from_svg(root: Element) -> list[np.ndarray]:
    """The strokes of an <svg> element whose tags have no namespace, in the order of painting."""
    if len(root) == 0:
        return []
    shapes, page = read_shapes(root)
    shapes, paper = ink_shapes(shapes, page)
    if not shapes:
        raise ValueError(NO_INK)
    strokes = join_pieces(pieces_of(shapes, page, paper))
    if len(strokes) > LONGEST:
        raise limits.TooMuchInkError
    return without_repeats(strokes)


def from_path_data(data: str) -> list[np.ndarray]:
    """A stroke for each subpath of the data of one SVG path."""
    limits.check_size(count_moves(data), len(data))
    strokes = [subpath.points for subpath in subpaths_of(svgelements.Path(data))]
    if any(is_thin_loop(stroke) for stroke in strokes):
        raise ValueError(OUTLINES)
    return strokes
