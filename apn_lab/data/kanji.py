"""Kanji with their true trees, from KanjiVG (Ulrich Apel and contributors, CC BY-SA 3.0), and pictures of them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from fontTools.pens.recordingPen import RecordingPen
from fontTools.svgLib.path import parse_path
from PIL import Image, ImageDraw
from scipy.special import comb

from apn_core.grammar.decoding import Branch
from apn_lab.data.mnist import DataError

SIDE = 64
CANVAS, PEN = 109, 3  # KanjiVG's own units
FINE = 4  # strokes are drawn this many times too large, so that their edges come out smooth
UNIFIED = range(0x4E00, 0xA000)
# The remainders of a code point, divided by 10. Settings are chosen on the validation characters.
SPLITS = {"train": (2, 3, 4, 6, 7, 8, 9), "validation": (1,), "test": (0, 5)}
# The range of the pen's width, and how far the page bends and each stroke strays, as shares of the canvas.
STYLES = {
    "clean": ((PEN / CANVAS, PEN / CANVAS), 0.0, 0.0),
    "distorted": ((0.02, 0.055), 0.04, 0.0),
    "handwriting-like": ((0.02, 0.055), 0.04, 0.025),
}
ALONG = np.linspace(0, 1, 9)[1:, None]  # where a curve is sampled
# By a curve's degree, the weights of its control points there.
BEZIER = {
    n: comb(n, k) * ALONG**k * (1 - ALONG) ** (n - k) for n in (1, 2, 3) for k in [np.arange(n + 1)]
}

Node = int | tuple["Node", ...]  # a stroke's number, or a group's children


def nested(branch: Branch) -> Node:
    return tuple(map(nested, branch.children)) or branch.start


def strokes_under(node: Node) -> frozenset[int]:
    return (
        frozenset([node]) if isinstance(node, int) else frozenset().union(*map(strokes_under, node))
    )


def groups_under(node: Node) -> set[frozenset[int]]:
    """The strokes of each inner node below `node`."""
    inner = [] if isinstance(node, int) else [child for child in node if not isinstance(child, int)]
    return set(map(strokes_under, inner)).union(*map(groups_under, inner))


def levels_of(tree: Node) -> list[np.ndarray]:
    """At each depth below the root, the number of the node that holds each stroke."""
    nodes, levels = [tree], list[np.ndarray]()
    while not levels or any(isinstance(node, tuple) for node in nodes):
        nodes = [child for node in nodes for child in (node if isinstance(node, tuple) else [node])]
        holders = {
            stroke: number for number, node in enumerate(nodes) for stroke in strokes_under(node)
        }
        levels.append(np.array([holders[stroke] for stroke in sorted(holders)]))
    return levels


@dataclass(frozen=True, eq=False)
class Character:
    text: str
    strokes: tuple[np.ndarray, ...]  # each a row of points x + iy, on a canvas of side 1
    tree: Node
    names: Mapping[frozenset[int], str] = field(
        default_factory=dict
    )  # of the groups that KanjiVG names

    @property
    def components(self) -> list[frozenset[int]]:
        """The strokes of each of the root's children."""
        return [
            strokes_under(child)
            for child in (self.tree if isinstance(self.tree, tuple) else [self.tree])
        ]

    @property
    def lines(self) -> list[np.ndarray]:
        """The strokes as a pen gives them, each a (points, 2) array: all that a grammar may see."""
        return [np.column_stack([stroke.real, stroke.imag]) for stroke in self.strokes]

    @property
    def is_scored(self) -> bool:
        """Whether it has two to four components, not all of them single strokes."""
        return 2 <= len(self.components) <= 4 and len(self.strokes) > len(self.components)

    def draw(self, style: str = "clean", seed: int = 0) -> np.ndarray:
        """(strokes, SIDE, SIDE) ink in [0, 1], a layer for each stroke. Their maximum is the picture."""
        if style not in STYLES:
            raise ValueError(f"style must be one of {tuple(STYLES)}, not {style!r}")
        (widths, bend, stray), random = STYLES[style], np.random.RandomState([ord(self.text), seed])
        page, width = wave(random, bend), random.uniform(*widths)
        return np.stack(
            [
                inked([one + page(one) + wave(random, stray)(one)], SIDE, width)
                for one in self.strokes
            ]
        )


def inked(strokes: Sequence[np.ndarray], side: int, width: float) -> np.ndarray:
    """(side, side) ink in [0, 1], from strokes and a pen's width on a canvas of side 1."""
    pen, radius = (
        ImageDraw.Draw(page := Image.new("L", (FINE * side, FINE * side))),
        FINE / 2 * side * width,
    )
    for stroke in strokes:
        pen.line(points := [(z.real, z.imag) for z in FINE * side * stroke], 255, round(2 * radius))
        for x, y in points:  # round ends and joints
            pen.ellipse(
                (x - radius + 0.5, y - radius + 0.5, x + radius - 0.5, y + radius - 0.5), 255
            )
    return np.asarray(page.reduce(FINE), np.float32) / 255


def wave(random: np.random.RandomState, size: float) -> Callable[[np.ndarray], np.ndarray]:
    """A smooth random displacement of the canvas, about `size` long."""
    heights, directions = (random.normal(size=(3, 2)) @ [1, 1j] for _ in range(2))
    phases = random.uniform(0, 2 * math.pi, 3)
    return lambda points: (
        np.sin(3 * (points[:, None] * directions).real + phases) @ heights * size / math.sqrt(3)
    )


def points_of(path: str) -> np.ndarray:
    """Points along an SVG path of cubic curves and lines."""
    parse_path(path, pen := RecordingPen())
    (_, [start]), *pieces, _ = pen.value
    points = [complex(*start)]
    for _, controls in pieces:
        points += list(
            BEZIER[len(controls)] @ [points[-1], *(complex(*point) for point in controls)]
        )
    return np.array(points) / CANVAS


def from_svg(text: str, svg: bytes) -> Character:
    """Sibling groups that `kvg:part` splits are joined, and an only child stands for its parent.

    The strokes stay in writing order, whatever the tree. So a joined group, such as the frame of 国, is no run of them.
    """
    root = ElementTree.fromstring(svg)[0]
    paths = [element for element in root.iter() if "d" in element.attrib]
    names: dict[frozenset[int], str] = {}

    def node(elements: list[ElementTree.Element]) -> Node:
        children: list[list[ElementTree.Element] | ElementTree.Element] = []
        split: dict[tuple, list[ElementTree.Element]] = {}
        called: dict[int, str] = {}
        for element in elements:
            about = {name.rpartition("}")[2]: value for name, value in element.attrib.items()}
            name = about.get("element"), about.get("number")
            if "d" in about:
                children.append(element)
            elif about.get("part", "1") != "1" and name in split:
                split[name] += element
            else:
                called[len(children)] = about.get("element", "")
                children.append(members := list(element))
                if "part" in about:
                    split[name] = members
        nodes = tuple(
            node(child) if isinstance(child, list) else paths.index(child) for child in children
        )
        names.update({strokes_under(nodes[place]): name for place, name in called.items() if name})
        return nodes[0] if len(nodes) == 1 else nodes

    tree = node(list(root))
    return Character(text, tuple(points_of(path.attrib["d"]) for path in paths), tree, names)


def folder() -> Path:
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
    found = {chr(code): place / f"{code:05x}.svg" for code in UNIFIED if code % 10 in SPLITS[split]}
    return {text: path for text, path in found.items() if path.exists()}


def load(split: str, count: int | None = None) -> list[Character]:
    """The first `count` characters of a split, or all of them."""
    return [from_svg(text, path.read_bytes()) for text, path in list(files(split).items())[:count]]


def find(text: str) -> Character:
    """One character of any split."""
    if len(text) != 1 or not (path := folder() / f"{ord(text):05x}.svg").exists():
        raise ValueError(f"KanjiVG has no character {text!r:.20}: give a single one, such as 謎")
    return from_svg(text, path.read_bytes())
