"""Pen strokes from arrays, InkML and SVG. Each stroke is (points, 2), with y down."""

import io
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
import svgelements
import torch

from apn_core.grammar.config import LONGEST
from apn_lab.system.files import as_path

SUFFIXES = (".inkml", ".ink", ".xml", ".svg")
PATH_DATA = re.compile(r"\s*[Mm]\s*[-+]?[.\d]+[-+,\s][-+.,\d\seEMmZzLlHhVvCcSsQqTtAa]*")
VALUE = re.compile(
    r"""\s*([!'"]?)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|#[\dA-Fa-f]+|[TF*?]|\S+)"""
)
ORDERS = {
    "!": 0,
    "'": 1,
    '"': 2,
}  # InkML's marks for a value, a difference, and a difference of differences
CURVE = np.linspace(0, 1, 17)  # where each curve of an SVG path is sampled
MOST_SHAPES = 1000  # in a file, hidden ones included. One with more is refused before they are read

Strokes = list[np.ndarray]


class LengthError(ValueError):
    """An input is sound, but has no tokens or too many."""


def too_long(name: str, tokens: str) -> LengthError:
    return LengthError(f"{name} is too long: a grammar reads at most {LONGEST} {tokens} at a time")


def channel(points: list[list[tuple[str, str]]], place: int) -> Iterator[float]:
    """The values at one place of each InkML point. A mark holds until the next one, and * repeats."""
    order, state = 0, [0.0, 0.0, 0.0]  # the value and its two differences
    for mark, text in (point[place] for point in points):
        order, before = ORDERS.get(mark, order), state.copy()
        if text != "*":
            state[order] = int(text[1:], 16) if text.startswith("#") else float(text)
        for lower in reversed(range(order)):
            state[lower] += state[lower + 1]
        for higher in range(order + 1, 3):
            state[higher] = state[higher - 1] - before[higher - 1]
        yield state[0]


def trace_points(trace: Element, source: Element | None) -> np.ndarray:
    """A trace's X and Y, by the channels and resolutions that `source` declares."""
    channels = [] if source is None else source.findall(".//channel")
    names = [one.get("name", "").upper() for one in channels] or ["X", "Y"]
    if not {"X", "Y"} <= set(names):
        raise ValueError(f"its traceFormat has the channels {names}, and needs X and Y")
    points = [VALUE.findall(point) for point in (trace.text or "").split(",") if point.strip()]
    places = [names.index("X"), names.index("Y")]
    if any(len(point) <= max(places) for point in points):
        raise ValueError(
            "a point of a trace lacks X or Y: commas go between points, and spaces between their values"
        )
    values = np.array([list(channel(points, place)) for place in places]).T
    if source is not None and channels:
        values *= [-1 if channels[place].get("orientation") == "-ve" else 1 for place in places]
        dots = {
            one.get("channel"): one.get("value", "")
            for one in source.findall(".//*[@name='resolution']")
        }
        if all(float(dots.get(axis) or 0) > 0 for axis in "XY"):
            values[:, 1] *= float(dots["X"]) / float(dots["Y"])
    return values


def from_inkml(ink: Element) -> Strokes:
    """The traces in the order of the file, but for those of a hovering pen."""
    named = {
        value: one
        for one in ink.iter()
        for name, value in one.items()
        if name.rpartition("}")[2] == "id"
    }
    strokes: Strokes = []

    def source_of(element: Element, inherited: Element | None, depth: int = 0) -> Element | None:
        if (
            element.tag in ("context", "inkSource", "traceFormat")
            and element.find(".//channel") is not None
        ):
            return element
        for link in ("traceFormatRef", "inkSourceRef", "contextRef"):
            if (target := named.get(element.get(link, "").lstrip("#"))) is not None and depth < 8:
                return source_of(target, inherited, depth + 1)
        return inherited

    def visit(elements: Iterable[Element], source: Element | None) -> None:
        for element in elements:
            if element.tag in ("context", "traceFormat"):
                source = source_of(element, source)
            elif element.tag == "trace" and element.get("type") != "penUp":
                points = trace_points(element, source_of(element, source))
                goes_on = strokes and element.get("continuation") in ("middle", "end")
                strokes.append(np.vstack([strokes.pop(), points]) if goes_on else points)
            elif element.tag in ("traceGroup", "definitions"):
                visit(element, source_of(element, source))

    formats = ink.findall(
        ".//traceFormat"
    )  # where there is only one, devices often do not refer to it
    only = next(
        (one for one in ink.iter("inkSource") if formats and formats[0] in one),
        next(iter(formats), None),
    )
    visit(ink, only if len(formats) == 1 else None)
    return [stroke for stroke in strokes if len(stroke)]


def from_path(path: svgelements.Path) -> Strokes:
    """A stroke for each subpath."""
    strokes: list[list[Any]] = []
    for segment in path.segments():
        if isinstance(segment, svgelements.Move):
            strokes.append([])
        else:
            strokes[-1].append(
                segment.npoint(CURVE[[0, -1]] if isinstance(segment, svgelements.Linear) else CURVE)
            )
    return [np.vstack(stroke) for stroke in strokes if stroke]


def from_svg(content: bytes) -> Strokes:
    """The shapes that are drawn with a line. Where none is, all but rectangles, which are then backgrounds."""
    everything = svgelements.SVG.parse(io.BytesIO(content), on_error="raise").elements()
    shapes = [
        it
        for it in everything
        if isinstance(it, svgelements.Shape) and it.values.get("visibility") != "hidden"
    ]
    lines = [shape for shape in shapes if shape.values.get("stroke", "none") != "none"]
    lines = lines or [shape for shape in shapes if not isinstance(shape, svgelements.Rect)]
    return [stroke for shape in lines for stroke in from_path(svgelements.Path(shape))]


def from_markup(content: bytes | str, name: str) -> Strokes:
    root, shapes = ElementTree.fromstring(content), 0
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        shapes += (element.tag in ("trace", "line", "polyline")) + element.get(
            "d", ""
        ).lower().count("m")
    if shapes > MOST_SHAPES:
        raise too_long(name, "strokes")
    if root.tag == "svg":
        return from_svg(ElementTree.tostring(root))
    if len(inks := [root] if root.tag == "ink" else root.findall(".//ink")) != 1:
        raise ValueError(f"it has {len(inks)} <ink> elements, and needs one")
    return from_inkml(inks[0])


def is_path_data(given: object) -> bool:
    return isinstance(given, str) and bool(PATH_DATA.fullmatch(given))


def is_markup(given: object) -> bool:
    return isinstance(given, str) and bool(
        re.match(r"\ufeff?\s*<(\?xml|!DOCTYPE|!--|(\w+:)?(ink|svg)\b)", given)
    )


def from_text(given: Any, name: str) -> Strokes:
    """From a file, its content, or the data of an SVG path."""
    is_inline = isinstance(given, bytes) or is_path_data(given) or is_markup(given)
    if not is_inline and not os.path.isfile(os.path.expanduser(given)):  # noqa: PTH111, PTH113 (they take any text)
        raise ValueError(
            f'{os.fspath(given)!r:.100} is not a file of pen strokes, nor an SVG path. A sentence needs "english"'
        )
    content = given if is_inline else as_path(name, given).read_bytes()
    try:
        if not is_path_data(content):
            return from_markup(content.lstrip(), name)
        if given.lower().count("m") > MOST_SHAPES:
            raise too_long(name, "strokes")
        return from_path(svgelements.Path(content))
    except LengthError:
        raise
    except (
        ElementTree.ParseError,
        ArithmeticError,
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        hint = '. A picture needs the model "kanji"' * isinstance(error, ElementTree.ParseError)
        raise ValueError(
            f"{name} cannot be read as InkML or SVG: {str(error) or 'bad path data'}{hint}"
        ) from None


def read(given: Any, name: str) -> Strokes:
    """The strokes of a file, of its content, of SVG path data, or of a list of arrays or of path data."""
    if isinstance(given, bytes | str | os.PathLike):
        given = from_text(given, name)
    if (
        not isinstance(given, Iterable)
        or isinstance(given, Mapping)
        or getattr(given, "ndim", 1) == 0
    ):
        raise ValueError(
            f'{name} must list (points, 2) arrays, not {given!r:.60}. A picture needs the model "kanji"'
        )
    strokes: Strokes = []
    for stroke in given:
        strokes += (
            from_text(stroke, name)
            if is_path_data(stroke)
            else [checked(stroke, len(strokes), name)]
        )
        if len(strokes) > LONGEST:
            raise too_long(name, "strokes")
    if not strokes:
        raise LengthError(f"there is no stroke in {name}")
    return [checked(stroke, number, name) for number, stroke in enumerate(strokes)]


def checked(stroke: Any, number: int, name: str) -> np.ndarray:
    try:
        points = np.array(
            stroke.tolist() if isinstance(stroke, torch.Tensor) else stroke, dtype=float
        )
    except (OverflowError, TypeError, ValueError):
        points = np.empty(0)
    if points.ndim != 2 or points.shape[1] != 2 or not len(points):
        found = f"shape {points.shape}" if points.size else f"{stroke!r:.40}"
        raise ValueError(
            f"stroke {number} of {name} must be (points, 2) numbers, with a point or more, not {found}. "
            'Pass a list of strokes; a picture needs the model "kanji", and words need "english"'
        )
    if not np.isfinite(points).all():
        raise ValueError(f"stroke {number} of {name} has NaN or infinite points")
    return points
