"""Kanji with their true trees, and pictures of them.

They come from KanjiVG (Ulrich Apel and contributors, CC BY-SA 3.0).
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from fontTools.pens.recordingPen import RecordingPen
from fontTools.svgLib.path import parse_path
from PIL import Image, ImageDraw
from scipy.special import comb

from apn_core.node import Node
from apn_lab.data.mnist import DataError

SIDE = 64  # of a picture, in pixels
CANVAS = 109  # its side in KanjiVG's own units
PEN = 3  # the width of KanjiVG's pen, in those units
FINE = 4  # strokes are drawn this many times too large, so that their edges come out smooth
UNIFIED = range(0x4E00, 0xA000)  # the code points of the common kanji
# The remainders of a code point, divided by 10. Settings are chosen on the validation characters.
SPLITS = {"train": (2, 3, 4, 6, 7, 8, 9), "validation": (1,), "test": (0, 5)}

Group = frozenset[int]  # the numbers of the strokes under a node


class Style(NamedTuple):
    """How a character is drawn. All lengths are shares of the canvas."""

    pen_widths: tuple[float, float]  # the least and the most
    bend: float  # of the whole page
    stray: float  # of each stroke by itself


STYLES = {
    "clean": Style((PEN / CANVAS, PEN / CANVAS), bend=0.0, stray=0.0),
    "distorted": Style((0.02, 0.055), bend=0.04, stray=0.0),
    "handwriting-like": Style((0.02, 0.055), bend=0.04, stray=0.025),
}


# ---- Trees ----


def groups_under(root: Node) -> set[Group]:
    """The strokes of each inner node below the root."""
    return {frozenset(node.tokens) for node in root if node.children and node is not root}


def levels_of(root: Node) -> list[np.ndarray]:
    """At each depth below the root, the number of the node that holds each stroke."""
    levels = []
    nodes = [root]
    for _ in range(max(root.height, 1)):
        # A stroke that hangs high in the tree stands for itself at the depths below.
        nodes = [child for node in nodes for child in node.children or [node]]
        holders = np.zeros(len(root.tokens), dtype=int)
        for number, node in enumerate(nodes):
            holders[node.tokens] = number
        levels.append(holders)
    return levels


@dataclass(frozen=True, eq=False)
class Character:
    """A kanji, its strokes in writing order, and its true tree over their numbers."""

    text: str
    strokes: tuple[np.ndarray, ...]  # each a row of points x + iy, on a canvas of side 1
    tree: Node
    names: Mapping[Group, str] = field(default_factory=dict)  # of the groups that KanjiVG names

    @property
    def components(self) -> list[Group]:
        """The strokes of each of the root's children."""
        return [frozenset(child.tokens) for child in self.tree.children or [self.tree]]

    @property
    def groups(self) -> set[Group]:
        """The true groups, which a parser's are scored against."""
        return groups_under(self.tree)

    @property
    def lines(self) -> list[np.ndarray]:
        """The strokes as a pen gives them, each a (points, 2) array: all that a grammar may see."""
        return [np.column_stack([stroke.real, stroke.imag]) for stroke in self.strokes]

    @property
    def is_scored(self) -> bool:
        """Whether it has two to four components, not all of them single strokes."""
        return 2 <= len(self.components) <= 4 and len(self.strokes) > len(self.components)

    def draw(self, style: str = "clean", seed: int = 0) -> np.ndarray:
        """(strokes, SIDE, SIDE) ink in [0, 1], a layer a stroke. Their maximum is the picture."""
        if style not in STYLES:
            raise ValueError(f"style must be one of {tuple(STYLES)}, not {style!r}")
        pen_widths, bend, stray = STYLES[style]
        random = np.random.RandomState([ord(self.text), seed])
        page_bend = wave(random, bend)
        pen_width = random.uniform(*pen_widths)
        layers = []
        for stroke in self.strokes:
            stroke_bend = wave(random, stray)
            moved = stroke + page_bend(stroke) + stroke_bend(stroke)
            layers.append(inked([moved], SIDE, pen_width))
        return np.stack(layers)


# ---- Pictures ----


def inked(strokes: Sequence[np.ndarray], side: int, width: float) -> np.ndarray:
    """(side, side) ink in [0, 1], from strokes and a pen's width on a canvas of side 1."""
    page = Image.new("L", (FINE * side, FINE * side))
    pen = ImageDraw.Draw(page)
    radius = FINE / 2 * side * width
    for stroke in strokes:
        points = [(point.real, point.imag) for point in FINE * side * stroke]
        pen.line(points, 255, round(2 * radius))
        for x, y in points:  # round ends and joints
            dot = (x - radius + 0.5, y - radius + 0.5, x + radius - 0.5, y + radius - 0.5)
            pen.ellipse(dot, 255)
    return np.asarray(page.reduce(FINE), np.float32) / 255


def wave(random: np.random.RandomState, size: float) -> Callable[[np.ndarray], np.ndarray]:
    """A smooth random displacement of the canvas, about `size` long: a sum of three sine waves."""
    heights = random.normal(size=(3, 2)) @ [1, 1j]
    directions = random.normal(size=(3, 2)) @ [1, 1j]
    phases = random.uniform(0, 2 * math.pi, 3)

    def displacement(points: np.ndarray) -> np.ndarray:
        angles = 3 * (points[:, None] * directions).real + phases  # (points, waves)
        return np.sin(angles) @ heights * size / math.sqrt(3)

    return displacement


# ---- KanjiVG's files ----


def bezier_weights(degree: int) -> np.ndarray:
    """(8, degree + 1): the weight of each control point, at eight places along a Bézier curve."""
    along = np.linspace(0, 1, 9)[1:, None]
    powers = np.arange(degree + 1)
    return comb(degree, powers) * along**powers * (1 - along) ** (degree - powers)


BEZIER = {degree: bezier_weights(degree) for degree in (1, 2, 3)}


def points_of(path: str) -> np.ndarray:
    """Points along an SVG path of cubic curves and lines."""
    pen = RecordingPen()
    parse_path(path, pen)
    move, *curves, _ = pen.value  # each is a command and its points. The last lifts the pen
    _, [start] = move
    points = [complex(*start)]
    for _, controls in curves:
        control_points = [points[-1]] + [complex(x, y) for x, y in controls]
        points.extend(BEZIER[len(controls)] @ control_points)
    return np.array(points) / CANVAS


def join_split_groups(elements: list[Element]) -> list[tuple[str, Element | list[Element]]]:
    """Give each stroke among sibling elements, and each group's members, with the group's name.

    KanjiVG splits a group whose strokes are not written in a row into numbered `kvg:part`s. Here
    the later parts join the first.
    """
    siblings: list[tuple[str, Element | list[Element]]] = []
    split_groups: dict[tuple, list[Element]] = {}
    for element in elements:
        attributes = {name.rpartition("}")[2]: value for name, value in element.attrib.items()}
        identity = (attributes.get("element"), attributes.get("number"))
        is_later_part = attributes.get("part", "1") != "1"
        if "d" in attributes:
            siblings.append(("", element))
        elif is_later_part and identity in split_groups:
            split_groups[identity].extend(element)
        else:
            members = list(element)
            siblings.append((attributes.get("element", ""), members))
            if "part" in attributes:
                split_groups[identity] = members
    return siblings


def from_svg(text: str, svg: bytes) -> Character:
    """Read a character from the content of its file. An only child stands for its parent.

    The strokes stay in writing order, whatever the tree. So a joined group, such as the frame of
    国, is no run of them.
    """
    root = ElementTree.fromstring(svg)[0]
    paths = [element for element in root.iter() if "d" in element.attrib]
    names: dict[Group, str] = {}

    def node_over(elements: list[Element]) -> Node:
        siblings = join_split_groups(elements)
        children = []
        for _, content in siblings:
            if isinstance(content, list):
                children.append(node_over(content))
            else:
                children.append(Node.leaf(paths.index(content)))
        for (name, _), child in zip(siblings, children, strict=True):
            if name:  # it replaces the name of an only child, which has the same strokes
                names[frozenset(child.tokens)] = name
        return children[0] if len(children) == 1 else Node.join(children)

    tree = node_over(list(root))
    strokes = tuple(points_of(path.attrib["d"]) for path in paths)
    return Character(text, strokes, tree, names)


def folder() -> Path:
    """Where the package kanjivg keeps its files."""
    try:
        return Path(str(metadata.distribution("kanjivg").locate_file("kanji")))
    except metadata.PackageNotFoundError:
        raise DataError(
            'KanjiVG is not installed. In the checkout, run: pip install -e ".[kanji]"'
        ) from None


def files(split: str) -> dict[str, Path]:
    """The file of each character of a split, in the order of their code points."""
    if split not in SPLITS:
        raise ValueError(f"split must be one of {tuple(SPLITS)}, not {split!r}")
    place = folder()
    codes = [code for code in UNIFIED if code % 10 in SPLITS[split]]
    paths = {chr(code): place / f"{code:05x}.svg" for code in codes}
    return {text: path for text, path in paths.items() if path.exists()}


def load(split: str, count: int | None = None) -> list[Character]:
    """The first `count` characters of a split, or all of them."""
    chosen = list(files(split).items())[:count]
    return [from_svg(text, path.read_bytes()) for text, path in chosen]


def find(text: str) -> Character:
    """One character of any split."""
    if len(text) == 1:
        path = folder() / f"{ord(text):05x}.svg"
        if path.exists():
            return from_svg(text, path.read_bytes())
    raise ValueError(f"KanjiVG has no character {text!r:.20}: give a single one, such as 謎")
