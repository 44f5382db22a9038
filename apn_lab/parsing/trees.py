"""The parse tree of a picture, as an object, and the exports that all trees share."""

import io
import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from PIL import Image

from apn_lab.inputs.photos.ink import Box, Sheet

SURE = 0.5  # the confidence below which a reading is shown as doubtful
MOST_DRAWN = 48  # leaves in a figure
CAPTIONS = {"stroke": "strokes", "part": "parts, each with its number of tiles"}
HUES = (0, 1, 2, 3, 4, 5, 6, 8, 9)  # of the palette "tab20", but for its grey
DARK_COLOURS = [colormaps["tab20"](2 * hue)[:3] for hue in HUES]
LIGHT_COLOURS = [colormaps["tab20"](2 * hue + 1)[:3] for hue in HUES]
COLOURS = np.array(DARK_COLOURS + LIGHT_COLOURS)


class BaseNode:
    children: list[Self]

    def __iter__(self) -> Iterator[Self]:
        """This node and all beneath it, parents first."""
        yield self
        for child in self.children:
            yield from child

    def facts(self) -> dict[str, Any]:
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        return self.facts() | {"children": [child.to_dict() for child in self.children]}


class BaseTree:
    root: Any

    def figure(self) -> Figure:
        raise NotImplementedError

    def links(
        self, axes: Axes, leaves: dict[Any, float], gap: float
    ) -> dict[Any, tuple[float, int]]:
        """Draw the edges above `leaves`, each at its x, stopping `gap` short of every node.

        Returns the x and y of each node that is drawn.
        """
        places = {leaf: (x, 0) for leaf, x in leaves.items()}
        lines = []
        for node in reversed(list(self.root)):  # children first
            below = [places[child] for child in node.children if child in places]
            if not below:
                continue
            xs, ys = zip(*below, strict=True)
            x = (min(xs) + max(xs)) / 2
            y = 1 + max(ys)
            places[node] = (x, y)
            for child_x, child_y in below:
                bar = [(x, y - 0.5), (child_x, y - 0.5)]
                lines.append([(x, y - gap), *bar, (child_x, child_y + gap)])
        axes.add_collection(LineCollection(lines, colors="0.6", linewidths=1, zorder=0))
        axes.set(ylim=(-0.6, places[self.root][1] + 0.6), xticks=[], yticks=[], frame_on=False)
        return places

    def to_networkx(self) -> Any:
        """A `DiGraph` from parents to children.

        Nodes are numbered from 0, the root, and the attribute `node` holds each object.
        """
        import networkx

        numbers = {node: number for number, node in enumerate(self.root)}
        graph = networkx.DiGraph()
        for node, number in numbers.items():
            graph.add_node(number, **node.facts(), node=node)
        for node, number in numbers.items():
            graph.add_edges_from((number, numbers[child]) for child in node.children)
        return graph

    def to_png(self) -> bytes:
        content = io.BytesIO()
        self.figure().savefig(content, format="png", dpi=100)
        return content.getvalue()

    _repr_png_ = to_png


@dataclass(eq=False)
class Node(BaseNode):
    """A "page", "line", "number", "digit", "mark", "part" or "tile".

    Under "kanji", a "character", "component", "part" or "stroke". Under any other model, a
    "picture" or an "object".
    """

    kind: str
    sheet: Sheet = field(repr=False)
    pixels: np.ndarray = field(repr=False)  # (2, pixels): rows and columns in the sheet
    children: list["Node"] = field(default_factory=list, repr=False)
    label: int | str | None = None  # a digit as an int, other writing as text, else None
    confidence: float | None = None
    index: int | None = None  # which of the network's nodes or tiles this is

    @property
    def mask(self) -> np.ndarray:
        """Boolean (height, width): this node's ink, in the picture's own pixels."""
        return self.sheet.in_picture(self.pixels[0], self.pixels[1], np.array(True))

    @property
    def box(self) -> Box:
        """The left, top, right and bottom of the mask."""
        start, stop = np.reshape(self.sheet.box, (2, 2))
        pixel = (stop - start) / self.sheet.shape[::-1]
        low = np.floor(pixel * self.pixels.min(axis=1)[::-1])
        high = np.ceil(pixel * (self.pixels.max(axis=1)[::-1] + 1))
        corners = np.minimum([start + low, start + high], stop)
        return tuple(corners.astype(int).ravel().tolist())

    def facts(self) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in ("kind", "label", "confidence", "index", "box")
        }


@dataclass(eq=False)
class ParseTree(BaseTree):
    root: Node
    picture: Image.Image = field(repr=False)
    left_out: list[Node] = field(default_factory=list, repr=False)  # specks, smudges and edges
    hint: str = ""
    weakness: str = ""  # what took most from the confidence, however little that was

    @property
    def confidence(self) -> float | None:
        """From 0 to 1. Under `SURE`, the tree says that it is unsure."""
        return self.root.confidence

    @property
    def doubt(self) -> str:
        """Why the tree is unsure, or "" if it is not."""
        is_unsure = self.confidence is not None and self.confidence < SURE
        return self.weakness if is_unsure else ""

    def reading(self) -> str:
        """What the tree makes of the picture, in words."""
        root = self.root
        if root.label is not None:
            text = str(root.label).replace("\n", " | ")
            if self.doubt:
                return f"Unsure: {self.doubt}. This may be {text}, or no number at all"
            return f"Reads {text}"
        if self.doubt:
            return f"Unsure: {self.doubt}"
        if root.kind == "character":
            strokes = sum(node.kind == "stroke" for node in root)
            has_components = any(child.children for child in root.children)
            components = len(root.children) if has_components else 0
            return f"A character. Components: {components}. Strokes: {strokes}"
        return f"A tree of {len(list(root))} nodes. Only a model of digits can name them"

    def __str__(self) -> str:
        text = self.reading()
        if self.confidence is not None:
            text += f" (confidence {self.confidence:.2f})"
        if self.left_out:
            text += f". Blots left out as dirt: {len(self.left_out)}"
        if self.hint:
            text += f". {self.hint}"
        return text

    def to_json(self) -> str:
        """Every node with its box in place of its mask."""
        facts = {
            "reading": str(self),
            "doubt": self.doubt,
            "width": self.picture.width,
            "height": self.picture.height,
            "root": self.root.to_dict(),
            "left_out": [node.box for node in self.left_out],
        }
        return json.dumps(facts)

    def drawn_leaves(self) -> list[Node]:
        """The lowest nodes of the figure: those just above the tiles, or higher in a long text."""
        leaves = []
        for node in self.root:
            if node.kind != "tile" and all(child.kind == "tile" for child in node.children):
                leaves.append(node)
        if len(leaves) > MOST_DRAWN and self.root.label is not None:
            leaves = [node for node in self.root if node.kind in ("digit", "mark")]
        if len(leaves) > MOST_DRAWN and self.root.kind == "page":
            leaves = self.root.children
        return leaves

    def draw_picture(self, axes: Axes, colours: dict[Node, np.ndarray]) -> None:
        """Show the writing with a margin around it, and these nodes' ink in their colours."""
        left, top, right, bottom = self.root.box
        margin = max(right - left, bottom - top) // 5 + 2
        left = max(left - margin, 0)
        top = max(top - margin, 0)
        right = min(right + margin, self.picture.width)
        bottom = min(bottom + margin, self.picture.height)
        reduction = max(1, (right - left) // 600)
        shown = self.picture.reduce(reduction, (left, top, right, bottom)).convert("RGB")
        axes.imshow(np.asarray(shown), extent=(left, right, bottom, top))

        sheet = self.root.sheet
        tint = np.zeros((*sheet.shape, 4), np.float32)  # red, green, blue and opacity
        for node, colour in colours.items():
            tint[*node.pixels] = (*colour, 1)
        sheet_left, sheet_top, sheet_right, sheet_bottom = sheet.box
        axes.imshow(tint, extent=(sheet_left, sheet_right, sheet_bottom, sheet_top))
        axes.set(xlim=(left, right), ylim=(bottom, top), xticks=[], yticks=[], frame_on=False)

    def draw_nodes(self, axes: Axes, colours: dict[Node, np.ndarray]) -> None:
        """Draw the tree down to the nodes that have a colour."""
        leaves = list(colours)
        places = self.links(axes, {leaf: x for x, leaf in enumerate(leaves)}, gap=0)
        for node, (x, y) in places.items():
            is_leaf = y == 0
            text = node_text(node, is_leaf)
            size = 9 if is_leaf else 13
            rotation = 90 if is_leaf and len(text) > 3 else 0
            box = {"boxstyle": "round", "facecolor": colours.get(node, "white"), "edgecolor": "0.3"}
            axes.text(x, y, text, ha="center", va="center", size=size, rotation=rotation, bbox=box)
        axes.set(xlim=(-1, len(leaves)), xlabel=CAPTIONS.get(leaves[0].kind, ""))

    def figure(self) -> Figure:
        """The parts in colour over the picture, beside the tree down to those parts."""
        leaves = self.drawn_leaves()
        colours = dict(zip(leaves, itertools.cycle(COLOURS)))
        figure = Figure(figsize=(min(7 + 0.25 * len(leaves), 16), 3.6), layout="constrained")
        tree_width = 3 + 0.2 * min(len(leaves), MOST_DRAWN)
        picture_axes, tree_axes = figure.subplots(1, 2, width_ratios=[4, tree_width])
        self.draw_picture(picture_axes, colours)
        self.draw_nodes(tree_axes, colours)
        title = str(self)
        if len(title) >= 200:
            title = f"{title[:100]} ... {title[-90:]}"
        figure.suptitle(title, wrap=True)
        return figure


def node_text(node: Node, is_leaf: bool) -> str:
    """What a figure writes on a node: its label if that is short, its kind, or its tiles' count."""
    if node.label is not None:
        is_long = len(str(node.label)) > 12 or node.kind == "page"
        return node.kind if is_long else str(node.label)
    if not is_leaf:
        return node.kind
    return str(len(node.children)) if node.children else " "
