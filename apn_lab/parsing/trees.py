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

from apn_lab.inputs.photos.blots import Box, Sheet

SURE = 0.5  # the confidence below which a reading is shown as doubtful
MOST_DRAWN = 48  # leaves in a figure
CAPTIONS = {"stroke": "strokes", "part": "parts, each with its number of tiles"}
COLOURS = np.array(
    [colormaps["tab20"](shade + 2 * hue)[:3] for shade in (0, 1) for hue in range(10) if hue != 7]
)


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
        """Draw the edges above `leaves`, each at its x, `gap` short of every node. Returns where the nodes are."""
        found, lines = {leaf: (x, 0) for leaf, x in leaves.items()}, []
        for node in reversed(list(self.root)):
            if below := [found[child] for child in node.children if child in found]:
                x, y = found[node] = (
                    (min(below)[0] + max(below)[0]) / 2,
                    1 + max(end for _, end in below),
                )
                lines += [
                    [(x, y - gap), (x, y - 0.5), (to, y - 0.5), (to, end + gap)]
                    for to, end in below
                ]
        axes.add_collection(LineCollection(lines, colors="0.6", linewidths=1, zorder=0))
        axes.set(ylim=(-0.6, found[self.root][1] + 0.6), xticks=[], yticks=[], frame_on=False)
        return found

    def to_networkx(self) -> Any:
        """A `DiGraph` from parents to children. Nodes are numbered from 0, the root, and `node` holds each object."""
        import networkx

        numbers, graph = {node: number for number, node in enumerate(self.root)}, networkx.DiGraph()
        graph.add_nodes_from(
            (number, node.facts() | {"node": node}) for node, number in numbers.items()
        )
        graph.add_edges_from(
            (numbers[node], numbers[child]) for node in numbers for child in node.children
        )
        return graph

    def to_png(self) -> bytes:
        self.figure().savefig(content := io.BytesIO(), format="png", dpi=100)
        return content.getvalue()

    _repr_png_ = to_png


@dataclass(eq=False)
class Node(BaseNode):
    """A "page", "line", "number", "digit", "mark", "part" or "tile".

    Under "kanji", a "character", "component", "part" or "stroke". Under any other model, a "picture" or an "object".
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
        return self.sheet.spread(self.pixels[0], self.pixels[1], np.array(True))

    @property
    def box(self) -> Box:
        """The left, top, right and bottom of the mask."""
        start, stop = np.reshape(self.sheet.box, (2, 2))
        pixel = (stop - start) / self.sheet.shape[::-1]
        low = np.floor(pixel * self.pixels.min(axis=1)[::-1])
        high = np.ceil(pixel * (self.pixels.max(axis=1)[::-1] + 1))
        return tuple(np.minimum([start + low, start + high], stop).astype(int).ravel().tolist())

    def facts(self) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in ("kind", "label", "confidence", "index", "box")
        }


@dataclass(eq=False)
class ParseTree(BaseTree):
    root: Node
    picture: Image.Image = field(repr=False)
    left_out: list[Node] = field(
        default_factory=list, repr=False
    )  # specks, smudges and edges that are not writing
    hint: str = ""

    @property
    def confidence(self) -> float | None:
        """From 0 to 1. Under `SURE`, the tree says that it is unsure."""
        return self.root.confidence

    def __str__(self) -> str:
        root, sure = self.root, self.confidence
        if root.label is not None:
            text = str(root.label).replace("\n", " | ")
            said, doubt = f"Reads {text}", f"this may be {text}, or no number at all"
        elif root.kind == "character":
            strokes = sum(node.kind == "stroke" for node in root)
            components = len(root.children) * any(
                child.children for child in root.children
            )  # bare strokes are none
            said = f"A character. Components: {components}. Strokes: {strokes}"
            doubt = "this may not be one kanji"
        else:
            said = f"A tree of {len(list(root))} nodes. Only a model of digits can name them"
            doubt = "this is not a few shapes on a plain ground"
        if sure is not None:
            said = f"{said if sure >= SURE else 'Unsure: ' + doubt} (confidence {sure:.2f})"
        dirt = f"Blots left out as dirt: {len(self.left_out)}" if self.left_out else ""
        return ". ".join(filter(None, [said, dirt, self.hint]))

    def to_json(self) -> str:
        """Every node with its box in place of its mask."""
        facts = {"reading": str(self), "width": self.picture.width, "height": self.picture.height}
        return json.dumps(
            facts | {"root": self.root.to_dict(), "left_out": [node.box for node in self.left_out]}
        )

    def figure(self) -> Figure:
        """The parts in colour over the picture, beside the tree down to those parts. A long text stops higher."""
        sheet = self.root.sheet
        ends = [
            node
            for node in self.root
            if node.kind != "tile" and all(one.kind == "tile" for one in node.children)
        ]
        if len(ends) > MOST_DRAWN and self.root.label is not None:
            ends = [node for node in self.root if node.kind in ("digit", "mark")]
        if len(ends) > MOST_DRAWN and self.root.kind == "page":
            ends = self.root.children
        colours = dict(zip(ends, itertools.cycle(COLOURS)))
        tint = np.zeros((*sheet.shape, 4), np.float32)
        for end, colour in colours.items():
            tint[*end.pixels] = (*colour, 1)
        figure = Figure(figsize=(min(7 + 0.25 * len(ends), 16), 3.6), layout="constrained")
        photo, graph = figure.subplots(1, 2, width_ratios=[4, 3 + 0.2 * min(len(ends), MOST_DRAWN)])
        (left, top, right, bottom), (width, height) = self.root.box, self.picture.size
        margin = max(right - left, bottom - top) // 5 + 2
        view = (
            max(left - margin, 0),
            max(top - margin, 0),
            min(right + margin, width),
            min(bottom + margin, height),
        )
        shown = self.picture.reduce(max(1, (view[2] - view[0]) // 600), view).convert("RGB")
        for image, box in ((np.asarray(shown), view), (tint, sheet.box)):
            photo.imshow(image, extent=(box[0], box[2], box[3], box[1]))
        photo.set(xlim=view[::2], ylim=view[::-2], xticks=[], yticks=[], frame_on=False)
        for node, (x, y) in self.links(graph, {end: x for x, end in enumerate(ends)}, 0).items():
            words = str(
                (node.kind if y else len(node.children) or " ")
                if node.label is None
                else node.label
            )
            words = node.kind if len(words) > 12 or node.kind == "page" else words
            style = {
                "boxstyle": "round",
                "facecolor": colours.get(node, "white"),
                "edgecolor": "0.3",
            }
            size, turn = (13, 0) if y else (9, 90 * (len(words) > 3))
            graph.text(x, y, words, ha="center", va="center", size=size, rotation=turn, bbox=style)
        graph.set(xlim=(-1, len(ends)), xlabel=CAPTIONS.get(ends[0].kind, ""))
        title = str(self)
        figure.suptitle(title if len(title) < 160 else f"{title[:60]} ... {title[-90:]}", wrap=True)
        return figure
