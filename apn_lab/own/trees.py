"""The parse tree of a picture, as an object."""

import io
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from PIL import Image

from apn_lab.own.ink import Box

SURE = 0.5  # the confidence below which a reading is shown as doubtful
COLOURS = np.array([colormaps["tab20"](shade + 2 * hue)[:3] for shade in (0, 1) for hue in range(10) if hue != 7])


@dataclass(frozen=True, eq=False)
class Sheet:
    """Which leaf owns each pixel of a part of the picture, perhaps at a lower resolution. 0 is none."""

    owners: np.ndarray
    box: Box
    size: tuple[int, int]  # the picture's width and height

    def mask(self, leaves: list[int]) -> np.ndarray:
        left, top, right, bottom = self.box
        whole, part = np.zeros(self.size[::-1], bool), Image.fromarray(np.isin(self.owners, leaves))
        whole[top:bottom, left:right] = part.resize((right - left, bottom - top), Image.Resampling.NEAREST)
        return whole


@dataclass(eq=False)
class Node:
    """A "number", "digit", "part" or "tile"; under a model of other images, a "picture" or an "object".

    Under "kanji", a "character", "component", "part" or "stroke".
    """

    kind: str
    sheet: Sheet = field(repr=False)
    leaves: list[int] = field(repr=False)
    children: list["Node"] = field(default_factory=list, repr=False)
    label: int | str | None = None  # a digit as an int, a number as text, else None
    confidence: float | None = None
    index: int | None = None  # which of the network's nodes or tiles this is

    @property
    def mask(self) -> np.ndarray:
        """Boolean (height, width): this node's ink, in the picture's own pixels."""
        return self.sheet.mask(self.leaves)

    @property
    def box(self) -> Box:
        """The left, top, right and bottom of the mask."""
        (rows, columns), (left, top, right, bottom) = np.isin(self.sheet.owners, self.leaves).nonzero(), self.sheet.box
        down, across = np.array([bottom - top, right - left]) / self.sheet.owners.shape
        low = np.floor([left + across * columns.min(), top + down * rows.min()])
        high = np.ceil([left + across * (columns.max() + 1), top + down * (rows.max() + 1)])
        return tuple(np.minimum([*low, *high], self.sheet.size * 2).astype(int).tolist())

    def __iter__(self) -> Iterator["Node"]:
        """This node and all beneath it, parents first."""
        yield self
        for child in self.children:
            yield from child

    def facts(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("kind", "label", "confidence", "index", "box")}

    def to_dict(self) -> dict[str, Any]:
        return self.facts() | {"children": [child.to_dict() for child in self.children]}


@dataclass(eq=False)
class ParseTree:
    root: Node
    picture: Image.Image = field(repr=False)

    @property
    def confidence(self) -> float | None:
        """From 0 to 1. It ranks readings, and is no probability."""
        return self.root.confidence

    def __str__(self) -> str:
        if self.root.kind == "character":
            strokes = sum(node.kind == "stroke" for node in self.root)
            return f"A character. Components: {len(self.root.children)}. Strokes: {strokes}."
        if self.confidence is None:
            return f"A tree of {len(list(self.root))} nodes. Only a model of digits can name them."
        if self.confidence < SURE:
            return f"Unsure: this may be {self.root.label}, or no number at all (confidence {self.confidence:.2f})"
        return f"Reads {self.root.label} (confidence {self.confidence:.2f})"

    def to_json(self) -> str:
        """Every node with its box in place of its mask."""
        width, height = self.picture.size
        return json.dumps({"reading": str(self), "width": width, "height": height, "root": self.root.to_dict()})

    def to_networkx(self) -> Any:
        """A `DiGraph` from parents to children. Nodes are numbered from 0, the root, and `node` holds each object."""
        import networkx

        numbers, graph = {node: number for number, node in enumerate(self.root)}, networkx.DiGraph()
        graph.add_nodes_from((number, node.facts() | {"node": node}) for node, number in numbers.items())
        graph.add_edges_from((numbers[node], numbers[child]) for node in numbers for child in node.children)
        return graph

    def figure(self) -> Figure:
        """The parts in colour over the picture, beside the tree down to those parts."""
        sheet, strokes = self.root.sheet, [node for node in self.root if node.kind == "stroke"]
        parts = strokes or [node for node in self.root if node.children and not node.children[0].children]
        tint = np.zeros((*sheet.owners.shape, 4))
        for number, part in enumerate(parts):
            tint[np.isin(sheet.owners, part.leaves)] = (*COLOURS[number % len(COLOURS)], 1)
        figure = Figure(figsize=(min(6.5 + 0.25 * len(parts), 16), 3.4), layout="constrained")
        photo, graph = figure.subplots(1, 2, width_ratios=[3.2, 3 + 0.25 * len(parts)])
        (left, top, right, bottom), (width, height) = self.root.box, self.picture.size
        margin = max(right - left, bottom - top) // 3 + 2
        view = (max(left - margin, 0), max(top - margin, 0), min(right + margin, width), min(bottom + margin, height))
        shown = self.picture.reduce(max(1, (view[2] - view[0]) // 600), view).convert("RGB")
        for image, box in ((np.asarray(shown), view), (tint, sheet.box)):
            photo.imshow(image, extent=(box[0], box[2], box[3], box[1]))
        photo.set(xlim=view[::2], ylim=view[::-2])

        def place(node: Node, depth: int) -> float:
            below = [] if node in parts else [place(child, depth + 1) for child in node.children]
            x = float(np.mean(below or [parts.index(node)]))
            for other in below:
                graph.plot([x, other], [-depth, -depth - 1], color="0.6", linewidth=1, zorder=0)
            colour = "white" if below else COLOURS[parts.index(node) % len(COLOURS)]
            words = (len(node.children) or " ") if not below else node.kind if node.label is None else node.label
            style = {"boxstyle": "round", "facecolor": colour, "edgecolor": "0.3"}
            graph.text(x, -depth, str(words), ha="center", va="center", size=13 if below else 9, bbox=style)
            return x

        place(self.root, 0)
        graph.margins(0.08, 0.15)
        graph.set_xlabel("strokes" if strokes else "parts, each with its number of tiles")
        for axes in (photo, graph):
            axes.set(xticks=[], yticks=[], frame_on=False)
        figure.suptitle(str(self))
        return figure

    def to_png(self) -> bytes:
        self.figure().savefig(content := io.BytesIO(), format="png", dpi=100)
        return content.getvalue()

    _repr_png_ = to_png
