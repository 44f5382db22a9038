"""The shapes that an SVG file paints, in order, as points on its page."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
import svgelements
from tinycss2.color3 import RGBA, parse_color

from apn_lab.inputs.ink import limits
from apn_lab.inputs.ink.svg_styles import INHERITED, Style, declared_styles

SHAPES = {
    "path": svgelements.Path,
    "line": svgelements.SimpleLine,
    "polyline": svgelements.Polyline,
    "polygon": svgelements.Polygon,
    "rect": svgelements.Rect,
    "circle": svgelements.Circle,
    "ellipse": svgelements.Ellipse,
}
GROUPS = ("svg", "g", "a", "switch")  # any other element paints none of its children
HORIZONTAL = ("x", "x1", "x2", "cx", "r", "rx", "width")  # attributes that are lengths
VERTICAL = ("y", "y1", "y2", "cy", "ry", "height")
XLINK_HREF = "{http://www.w3.org/1999/xlink}href"
ALONG_CURVE = np.linspace(0, 1, 17)  # where each curve is sampled
PIXELS_AN_INCH = 96
FONT_SIZE = 16  # pixels in an em, as in browsers
DEFAULT_SIZE = (1000.0, 1000.0)  # of a page that states none
FEWEST_DASHES = 4  # in a dashed line

Pen = tuple[RGBA | None, float]  # a stroke's colour and width


class Subpath(NamedTuple):
    """What a path draws between two moves of the pen."""

    points: np.ndarray  # (points, 2)
    segments: int  # the lines and curves that it was written as


@dataclass(frozen=True, eq=False)
class Shape:
    """One painted element. A paint is None where it is absent or wholly transparent."""

    subpaths: list[Subpath]
    stroke: RGBA | None
    fill: RGBA | None
    width: float  # of the stroke, on the page
    is_dashed: bool
    is_clipped: bool
    is_unstyled: bool  # it has no colour of its own, as when a web page was to give it one

    @property
    def pen(self) -> Pen:
        """What lines that were drawn alike have in common."""
        return self.stroke, self.width

    @cached_property
    def points(self) -> np.ndarray:
        """(points, 2): those of all the subpaths."""
        return np.vstack([subpath.points for subpath in self.subpaths])


@dataclass(frozen=True)
class Setting:
    """What an element takes from those around it."""

    size: tuple[float, float]  # what percentages refer to
    matrix: svgelements.Matrix = field(default_factory=svgelements.Matrix)
    style: Style = field(default_factory=dict)
    opacity: float = 1.0
    is_clipped: bool = False
    depth: int = 0


def pixels(text: str, whole: float) -> float:
    """A CSS length in any unit, where `whole` is 100%."""
    length = svgelements.Length(text).value(
        ppi=PIXELS_AN_INCH, relative_length=whole, font_size=FONT_SIZE, font_height=FONT_SIZE / 2
    )
    return float(length) if isinstance(length, int | float) else whole  # as for 100vw


def number(style: Style, name: str) -> float:
    """An opacity or a width. It is 1 where it is absent or computed, as by var()."""
    text = style.get(name, "1")
    return pixels(text, 1) if text[0] in "+.0123456789" else 1.0


def length_of(points: np.ndarray) -> float:
    """The length of the line through (points, 2)."""
    return float(np.linalg.norm(np.diff(points, axis=0), axis=1).sum())


def subpaths_of(outline: svgelements.Shape) -> list[Subpath]:
    """Points along each subpath, before any transform."""
    runs: list[list[np.ndarray]] = []
    for segment in outline.segments(transformed=False):
        if isinstance(segment, svgelements.Move):
            runs.append([])
        elif isinstance(segment, svgelements.Linear):
            runs[-1].append(segment.npoint(ALONG_CURVE[[0, -1]]))
        else:
            runs[-1].append(segment.npoint(ALONG_CURVE))
    return [Subpath(np.vstack(run), len(run)) for run in runs if run]


def count_moves(data: str) -> int:
    """The number of subpaths in a path's data, without parsing it."""
    return data.lower().count("m")


def view_box(element: Element) -> svgelements.Viewbox | None:
    """An element's viewBox, if it has a usable one."""
    box = svgelements.Viewbox(element.get("viewBox", ""))
    return box if box.width and box.height else None


def viewport_size(element: Element, outer: tuple[float, float]) -> tuple[float, float]:
    """The width and height that an <svg> or a <use> asks for."""
    width = pixels(element.get("width", "100%"), outer[0]) or outer[0]
    height = pixels(element.get("height", "100%"), outer[1]) or outer[1]
    return width, height


def enter_viewport(element: Element, setting: Setting) -> Setting:
    """The setting inside an <svg> or a <symbol>, whose viewBox is fitted to its size."""
    width, height = viewport_size(element, setting.size)
    box = view_box(element)
    if box is None:
        return replace(setting, size=(width, height))
    aspect = element.get("preserveAspectRatio")
    fit = box.viewbox_transform(0, 0, width, height, box.x, box.y, box.width, box.height, aspect)
    matrix = svgelements.Matrix(fit) * setting.matrix
    return replace(setting, matrix=matrix, size=(box.width, box.height))


def enter(element: Element, declared: Style, outer: Setting) -> Setting:
    """The setting of an element, given that of its parent."""
    limits.check_depth(outer.depth)
    if "transform" in declared and "transform-origin" in declared:
        raise ValueError("it uses transform-origin, which is not read. Save it as plain SVG")
    matrix = svgelements.Matrix(declared.get("transform", ""))
    matrix.render(ppi=PIXELS_AN_INCH, width=outer.size[0], height=outer.size[1])
    if element.tag in ("svg", "use") and outer.depth > 0:
        x = pixels(element.get("x", "0"), outer.size[0])
        y = pixels(element.get("y", "0"), outer.size[1])
        matrix.pre_translate(x, y)
    setting = Setting(
        size=outer.size,
        matrix=matrix * outer.matrix,
        style=outer.style | {name: declared[name] for name in INHERITED if name in declared},
        opacity=outer.opacity * number(declared, "opacity"),
        is_clipped=outer.is_clipped or declared.get("clip-path", "none") != "none",
        depth=outer.depth + 1,
    )
    if element.tag in ("svg", "symbol"):
        return enter_viewport(element, setting)
    return setting


def shown_elements(root: Element, page: tuple[float, float]) -> list[tuple[Element, Setting]]:
    """The shape elements that are not hidden, with each <use> replaced by what it refers to."""
    styles = declared_styles(root)
    by_id = {element.get("id"): element for element in root.iter()}

    def walk(element: Element, outer: Setting) -> Iterator[tuple[Element, Setting]]:
        setting = enter(element, styles[element], outer)
        yield element, setting
        children = list(element)
        if element.tag == "use":
            link = element.get("href", element.get(XLINK_HREF, ""))
            target = by_id.get(link.removeprefix("#"))
            children = [] if target is None else [target]
            if target is not None and target.tag in ("svg", "symbol"):
                setting = replace(setting, size=viewport_size(element, setting.size))
        for child in children:
            is_used_symbol = child.tag == "symbol" and element.tag == "use"
            is_painted = child.tag in (*SHAPES, *GROUPS, "use") or is_used_symbol
            if is_painted and styles[child].get("display") != "none":
                yield from walk(child, setting)

    # Copies of copies grow without bound, so they are counted before any shape is computed.
    shown = []
    pieces = 0
    characters = 0
    for element, setting in walk(root, Setting(page)):
        data = element.get("d", element.get("points", ""))
        pieces += max(1, count_moves(data))
        characters += len(data)
        limits.check_size(pieces, characters)
        is_hidden = setting.style.get("visibility") in ("hidden", "collapse")
        if element.tag in SHAPES and setting.opacity > 0 and not is_hidden:
            shown.append((element, setting))
    return shown


def paint(setting: Setting, name: str, default: str) -> RGBA | None:
    """The colour of the "stroke" or the "fill". A gradient or a variable counts as black."""
    text = setting.style.get(name, default).lower()
    if text == "none":
        return None
    if text == "currentcolor":
        text = setting.style.get("color", "black")
    colour = parse_color(text)
    if not isinstance(colour, RGBA):
        colour = RGBA(0, 0, 0, 1)
    alpha = colour.alpha * setting.opacity * number(setting.style, f"{name}-opacity")
    return colour._replace(alpha=alpha) if alpha > 0 else None


def is_dashed(element: Element, style: Style, length: float) -> bool:
    """Whether a line shows several dashes. Animations draw a line by sliding one long dash."""
    pattern = style.get("stroke-dasharray", "none").replace(",", " ").split()
    lengths = [pixels(part, length) for part in pattern]
    if len(lengths) == 1:
        lengths = 2 * lengths  # the dash, and a gap like it
    whole = float(element.get("pathLength", length))
    return any(lengths[1::2]) and FEWEST_DASHES * sum(lengths[:2]) < whole


def geometry(element: Element, size: tuple[float, float]) -> list[Subpath]:
    """The subpaths of a shape element, in its own coordinates."""
    if element.tag == "path":
        return subpaths_of(svgelements.Path(element.get("d", "")))
    attributes: dict[str, float | str] = {}
    for name, text in element.items():
        if name in HORIZONTAL:
            attributes[name] = pixels(text, size[0])
        elif name in VERTICAL:
            attributes[name] = pixels(text, size[1])
        elif name == "points":
            attributes[name] = text
    return subpaths_of(SHAPES[element.tag](attributes))


def shape_of(element: Element, setting: Setting) -> Shape:
    """An element's points on the page, with its paints."""
    subpaths = geometry(element, setting.size)
    length = sum(length_of(subpath.points) for subpath in subpaths)
    matrix = setting.matrix
    linear = np.array([[matrix.a, matrix.b], [matrix.c, matrix.d]], dtype=float)
    shift = np.array([matrix.e, matrix.f], dtype=float)
    width = number(setting.style, "stroke-width") * abs(matrix.determinant) ** 0.5
    return Shape(
        subpaths=[Subpath(points @ linear + shift, segments) for points, segments in subpaths],
        stroke=paint(setting, "stroke", default="none") if width > 0 else None,
        fill=paint(setting, "fill", default="black"),
        width=width,
        is_dashed=is_dashed(element, setting.style, length),
        is_clipped=setting.is_clipped,
        is_unstyled="stroke" not in setting.style and setting.style.get("fill", "none") == "none",
    )


def read_shapes(root: Element) -> tuple[list[Shape], np.ndarray | None]:
    """The shapes in the order of painting, and the page's (2,) size if the file states one."""
    box = view_box(root)
    outer = DEFAULT_SIZE if box is None else (box.width, box.height)
    shapes = [shape_of(element, setting) for element, setting in shown_elements(root, outer)]
    shapes = [shape for shape in shapes if shape.subpaths]
    if not all(np.isfinite(shape.points).all() for shape in shapes):
        raise ValueError("it has NaN or infinite points")
    page = None if box is None else np.array(viewport_size(root, outer))
    return shapes, page
