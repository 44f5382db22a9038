"""Pen strokes from InkML, the W3C's format for digital ink (https://www.w3.org/TR/InkML/)."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import median_low
from xml.etree.ElementTree import Element

import numpy as np

from apn_core.grammar.config import LONGEST
from apn_lab.inputs.ink import limits

NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
VALUE = re.compile(rf"""\s*([!'"]?)\s*({NUMBER}|#[\dA-Fa-f]+|[TF*?]|\S+)""")
# The marks of a plain value, of a difference, and of a difference of differences.
ORDERS = {"!": 0, "'": 1, '"': 2}
XML_ID = "{http://www.w3.org/XML/1998/namespace}id"
CENTIMETRES = {"1/m": 100, "1/cm": 1, "1/mm": 0.1, "1/himetric": 0.001, "1/in": 2.54}
COMMAS = "commas go between points, and spaces between their values"

Point = list[tuple[str, str]]  # the mark and the text of each channel's value


@dataclass(frozen=True)
class Context:
    """The elements that say how a trace is to be read. None stands for InkML's default."""

    trace_format: Element | None = None
    ink_source: Element | None = None
    canvas_transform: Element | None = None

    @property
    def channels(self) -> dict[str, Element]:
        """By name, in the order of a point's values."""
        declared = [] if self.trace_format is None else list(self.trace_format.iter("channel"))
        channels = {channel.get("name", "").upper(): channel for channel in declared}
        return channels or {"X": Element("channel"), "Y": Element("channel")}

    def resolution(self, channel: str) -> float | None:
        """A channel's steps in a centimetre, if its device states them."""
        if self.ink_source is None:
            return None
        entry = self.ink_source.find(f".//*[@channel='{channel}'][@name='resolution']")
        if entry is None:
            return None
        return float(entry.get("value") or 0) / CENTIMETRES.get(entry.get("units", ""), 1) or None


@dataclass
class Stroke:
    """The points of a trace and of those that continue it, as they are written."""

    points: list[Point]
    context: Context


class Document:
    """An <ink> element, with the references between its parts."""

    def __init__(self, ink: Element) -> None:
        self.ink = ink
        self.by_id = {part.get(XML_ID, part.get("id")): part for part in ink.iter()}
        # What is defined and not yet used. It becomes ink when a traceView refers to it.
        self.unused: set[Element] = set()
        for definitions in ink.iter("definitions"):
            self.unused.update(definitions.iter())
        self.default = self.default_context()
        # A <context> among the traces builds on the one before it, so its result is kept.
        self.passed: dict[Element | None, Context] = {}

    def default_context(self) -> Context:
        """Devices often declare a single format, and then never refer to it."""
        of_canvases = self.ink.findall(".//canvas/traceFormat")
        formats = set(self.ink.iter("traceFormat")).difference(of_canvases)
        if len(formats) != 1:
            return Context()
        return Context(formats.pop(), self.ink.find(".//inkSource[traceFormat]"))

    def target(self, element: Element, attribute: str) -> Element | None:
        """What an attribute refers to, if that is in this file."""
        return self.by_id.get(element.get(attribute, "").removeprefix("#"))

    def part(self, context: Element, tag: str) -> Element | None:
        """The child of a <context> that has this tag, or the one that it refers to."""
        child = context.find(tag)
        if child is not None:
            return child
        link = context.get(f"{tag}Ref", "")
        target = self.target(context, f"{tag}Ref")
        if link and target is None and not link.startswith("#Default"):
            raise ValueError(f"its {tag}Ref names {link!r:.40}, which is not in the file")
        return target

    def context_of(self, element: Element, context: Context, depth: int = 0) -> Context:
        """The context after an element's contextRef and, if it is a <context>, its own parts."""
        limits.check_depth(depth)
        referred = self.target(element, "contextRef")
        if referred in self.passed:
            context = self.passed[referred]
        elif referred is not None:
            context = self.context_of(referred, self.default, depth + 1)
        elif element.get("contextRef") == "#DefaultContext":
            context = self.default
        if element.tag != "context":
            return context
        ink_source = self.part(element, "inkSource")
        if ink_source is not None:
            context = Context(ink_source.find("traceFormat"), ink_source, context.canvas_transform)
        trace_format = self.part(element, "traceFormat")
        if trace_format is not None:
            context = replace(context, trace_format=trace_format)
        if element.find("canvasTransform") is not None or "canvasTransformRef" in element.attrib:
            context = replace(context, canvas_transform=self.part(element, "canvasTransform"))
        return context

    def traces(
        self, elements: list[Element], context: Context, depth: int = 0
    ) -> Iterator[tuple[Element, Context]]:
        """The traces among these elements that are ink, in order, each with its context."""
        limits.check_depth(depth)
        for element in elements:
            if element.tag == "context":
                context = self.context_of(element, context)
                self.passed[element] = context
            elif element.tag == "traceFormat":
                context = replace(context, trace_format=element)
            elif element.tag == "trace":
                yield element, self.context_of(element, context)
            elif element.tag in ("traceGroup", "traceView"):
                children = self.viewed(element) + list(element)
                yield from self.traces(children, self.context_of(element, context), depth + 1)

    def viewed(self, view: Element) -> list[Element]:
        """The definition that a traceView brings in. Views of other traces only group them."""
        target = self.target(view, "traceDataRef")
        if target is None or target not in self.unused:
            return []
        if "from" in view.attrib or "to" in view.attrib:
            raise ValueError(
                "a traceView takes part of a definition with from or to, which is not read. "
                "Write the traces outside <definitions>"
            )
        self.unused.remove(target)
        return [target]

    def strokes(self) -> list[Stroke]:
        """The traces of a pen on the paper, each joined to the one that it continues."""
        strokes: list[Stroke] = []
        stroke_of: dict[Element | None, Stroke] = {}
        for trace, context in self.traces(list(self.ink), self.default):
            if trace.get("type") == "penUp" or trace in stroke_of:
                continue
            texts = (trace.text or "").split(",")
            points = [VALUE.findall(text.strip()) for text in texts if text.strip()]
            if "priorRef" in trace.attrib:
                prior = stroke_of.get(self.target(trace, "priorRef"))
            elif trace.get("continuation") in ("middle", "end") and strokes:
                prior = strokes[-1]
            else:
                prior = Stroke([], context)
                strokes.append(prior)
            if prior is None or prior.context != context:
                raise ValueError(
                    "the priorRef of a continued trace must name an earlier trace "
                    "with the same context"
                )
            if points:
                # A mark holds only to the end of its trace.
                points[0] = [(mark or "!", text) for mark, text in points[0]]
            prior.points += points
            stroke_of[trace] = prior
        return [stroke for stroke in strokes if stroke.points]

    def mapping(self, context: Context) -> Element | None:
        """The mapping from a trace to the canvas, or None if it changes nothing."""
        if context.canvas_transform is None:
            return None
        mapping = context.canvas_transform.find("mapping")  # a second one would be its inverse
        if mapping is not None and "mappingRef" in mapping.attrib:
            mapping = self.target(mapping, "mappingRef")
        if mapping is None:
            raise ValueError("its canvasTransform has no mapping in the file")
        return None if mapping.get("type") == "identity" else mapping


def check_commas(strokes: list[Stroke]) -> None:
    """Refuse a point with the values of several, which would be read as its first two."""
    widths: list[int] = []
    for stroke in strokes:
        if len(stroke.points) > 1:
            widths += [len(point) for point in stroke.points]
    usual_width = median_low(widths or [0])
    for stroke in strokes:
        # Data sets often add a time or a pressure that they do not declare.
        most_values = max(len(stroke.context.channels) + 1, usual_width)
        if any(len(point) > most_values for point in stroke.points):
            raise ValueError(f"a trace's commas are missing: {COMMAS}")


def channel_values(stroke: Stroke, name: str) -> list[float]:
    """One channel's value at each point. A mark holds until the next one, and * repeats."""
    names = list(stroke.context.channels)
    if name not in names:
        raise ValueError(f"its traceFormat has the channels {names}, and needs X and Y")
    place = names.index(name)
    order = 0
    state = [0.0, 0.0, 0.0]  # the value and its two differences
    values = []
    for point in stroke.points:
        if len(point) <= place:
            raise ValueError(f"a point of a trace lacks {name}: {COMMAS}")
        mark, text = point[place]
        order = ORDERS.get(mark, order)
        before = state.copy()
        if text.startswith("#"):
            state[order] = int(text[1:], 16)
        elif text != "*":
            state[order] = float(text)
        for lower in reversed(range(order)):
            state[lower] += state[lower + 1]
        for higher in range(order + 1, 3):
            state[higher] = state[higher - 1] - before[higher - 1]
        values.append(state[0])
    return values


def mapped_points(stroke: Stroke, mapping: Element) -> np.ndarray:
    """(points, 2) on the canvas. An affine row has a factor for each source, and then a shift."""
    table = mapping.findtext("affine") or mapping.findtext("matrix")  # its name in the drafts
    if table is None:
        raise ValueError(
            f"its canvasTransform has a mapping of the type {mapping.get('type', 'unknown')}, "
            "and only identity and <affine> are read. Export the ink in the canvas's coordinates"
        )
    rows = [[float(text) for text in row.split()] for row in table.split(",") if row.strip()]
    names = list(stroke.context.channels)
    sources = [bind.attrib["source"].upper() for bind in mapping.iterfind("bind[@source]")]
    targets = [bind.attrib["target"].upper() for bind in mapping.iterfind("bind[@target]")]
    sources = sources or names
    row_of = dict(zip(targets or names, rows, strict=False))
    if any(len(row_of.get(axis, [])) != len(sources) + 1 for axis in "XY"):
        raise ValueError(
            f"its canvasTransform needs a row of {len(sources) + 1} numbers for each of X and Y, "
            "with commas between the rows"
        )
    matrix = np.array([row_of["X"], row_of["Y"]])  # (2, sources + 1)
    values = np.array([channel_values(stroke, name) for name in sources])  # (sources, points)
    return (matrix[:, :-1] @ values).T + matrix[:, -1]


def device_points(stroke: Stroke, unit: float | None) -> np.ndarray:
    """(points, 2) with y down, at `unit` steps a centimetre where the resolutions are known."""
    context = stroke.context
    points = np.array([channel_values(stroke, "X"), channel_values(stroke, "Y")]).T
    for axis, name in enumerate("XY"):
        if context.channels[name].get("orientation") == "-ve":
            points[:, axis] *= -1
        resolution = context.resolution(name)
        if unit and resolution:
            points[:, axis] *= unit / resolution
    return points


def from_inkml(ink: Element) -> list[np.ndarray]:
    """The strokes of an <ink> element whose tags have no namespace, in the order of the file."""
    texts = [trace.text or "" for trace in ink.iter("trace")]
    limits.check_size(len(texts), sum(len(text) for text in texts))
    document = Document(ink)
    strokes = document.strokes()
    if len(strokes) > LONGEST:
        raise limits.TooMuchInkError
    check_commas(strokes)
    lines = []
    for stroke in strokes:
        mapping = document.mapping(stroke.context)
        if mapping is None:
            lines.append(device_points(stroke, unit=strokes[0].context.resolution("X")))
        else:
            lines.append(mapped_points(stroke, mapping))
    return lines
