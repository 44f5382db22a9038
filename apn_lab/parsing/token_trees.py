"""The parse tree of a sentence or of pen strokes, as an object."""

import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from apn_lab.parsing.trees import COLOURS, BaseNode, BaseTree

ESCAPES = str.maketrans({"(": "-LRB-", ")": "-RRB-"})  # as the Penn Treebank writes them


@dataclass(eq=False)
class TokenNode(BaseNode):
    """A "sentence", "phrase", "word" or "mark"; or a "character", "component", "part" or "stroke"."""

    kind: str
    tokens: list[int]  # the places in `tree.tokens` of the words or strokes under it
    query: int | None = None  # None for a mark, which the grammar does not read
    confidence: float | None = None  # the chance that these tokens are one node, under the grammar
    children: list["TokenNode"] = field(default_factory=list, repr=False)
    label: str | None = None  # its words as they were typed
    box: tuple[float, ...] | None = None  # the left, top, right and bottom of its strokes

    def facts(self) -> dict[str, Any]:
        names = ("kind", "label", "confidence", "query", "tokens", "box")
        return {name: getattr(self, name) for name in names} | {"index": self.query}

    @property
    def height(self) -> int:
        return 1 + max((child.height for child in self.children), default=-1)

    def __str__(self) -> str:
        """Brackets that `nltk.Tree.fromstring` reads. A leaf is a word, or the number of a stroke."""
        leaf = (
            "_".join(self.label.split()).translate(ESCAPES) if self.label else str(self.tokens[0])
        )
        inside = " ".join(map(str, self.children)) or leaf + " " * leaf.endswith(
            "\\"
        )  # or it would escape the bracket
        return f"({'mark' if self.query is None else f'q{self.query}'} {inside})"


def in_unit_square(strokes: list[np.ndarray]) -> list[np.ndarray]:
    """Centred on 0, with y up. A dot gets a length, so that it is drawn."""
    low, high = np.vstack(strokes).min(axis=0), np.vstack(strokes).max(axis=0)
    scaled = [(stroke - (low + high) / 2) / (max(high - low) or 1) * (1, -1) for stroke in strokes]
    return [np.vstack([stroke, stroke[-1] + 1e-3]) for stroke in scaled]


def draw_strokes(axes: Axes, strokes: list[np.ndarray], colours: Any = "0.1") -> None:
    axes.add_collection(
        LineCollection(in_unit_square(strokes), colors=colours, linewidths=2.5, capstyle="round")
    )
    axes.set(
        xlim=(-0.6, 0.6), ylim=(-0.6, 0.6), aspect="equal", xticks=[], yticks=[], frame_on=False
    )


@dataclass(eq=False)
class TokenTree(BaseTree):
    root: TokenNode
    tokens: list[Any] = field(repr=False)  # the words and marks as they were typed, or the strokes
    unknown: list[int] = field(
        default_factory=list
    )  # the places of words that the vocabulary lacks
    confidence = None  # a grammar does not judge whether its input is writing

    def __str__(self) -> str:
        return str(self.root)

    def to_json(self) -> str:
        tokens = [token if isinstance(token, str) else token.tolist() for token in self.tokens]
        facts = {"reading": str(self), "tokens": tokens, "unknown": self.unknown}
        return json.dumps(facts | {"root": self.root.to_dict()})

    def leaves(self) -> list[TokenNode]:
        return [node for node in self.root if not node.children]

    def draw(self, axes: Axes) -> None:
        """Each group with its query. Strokes are shown within the whole, in a colour for each child of the root."""
        if isinstance(self.tokens[0], str):
            return self.draw_words(axes)
        strokes, colours = in_unit_square(self.tokens), np.zeros((len(self.tokens), 3))
        for number, child in enumerate(self.root.children):
            colours[child.tokens] = COLOURS[number % len(COLOURS)]
        for node, (x, y) in self.links(
            axes, {leaf: 0.8 * n for n, leaf in enumerate(self.leaves())}, 0.38
        ).items():
            lines = [0.62 * stroke + (x, y) for stroke in strokes]
            axes.add_collection(LineCollection(lines, colors="0.87", linewidths=1))
            own = [lines[token] for token in node.tokens]
            axes.add_collection(
                LineCollection(own, colors=colours[node.tokens], linewidths=1.6, capstyle="round")
            )
            if node.children and node.query is not None:
                axes.text(x + 0.38, y, f"q{node.query}", size=8, color="0.3", va="center")
        axes.set(xlim=(-0.5, 0.8 * len(strokes)), aspect="equal")

    def draw_words(self, axes: Axes) -> None:
        """Those that the vocabulary lacks are in italics."""
        widths = self.widths()
        places = dict(zip(self.leaves(), widths.cumsum() - widths / 2, strict=True))
        for node, (x, y) in self.links(axes, places, 0.2).items():
            if node.children:
                style = {"boxstyle": "round", "facecolor": "white", "edgecolor": "0.6"}
                axes.text(
                    x,
                    y,
                    f"q{node.query}",
                    ha="center",
                    va="center",
                    size=8,
                    color="0.3",
                    bbox=style,
                )
            else:
                slant, word = (
                    "italic" if node.tokens[0] in self.unknown else "normal",
                    str(node.label)[:30],
                )
                axes.text(
                    x, y + 0.1, word, ha="center", va="top", size=11, style=slant, parse_math=False
                )
        axes.set(xlim=(0, widths.sum()))

    def widths(self) -> np.ndarray:
        """The inches that each word needs."""
        return np.array([0.1 * min(len(word), 30) + 0.2 for word in self.tokens])

    def figure(self) -> Figure:
        if isinstance(self.tokens[0], str):
            figure = Figure((self.widths().sum() + 0.2, 0.36 * self.root.height + 0.7))
        else:
            figure = Figure((0.64 * len(self.tokens) + 0.6, 0.8 * self.root.height + 1))
        figure.set_layout_engine("none")
        self.draw(figure.add_axes((0, 0, 1, 1)))
        return figure


def stroke_tree(groups: Any, strokes: list[np.ndarray]) -> TokenTree:
    """Nested tuples of stroke numbers, such as a true tree, as a tree that draws itself."""

    def node(group: Any) -> TokenNode:
        if not isinstance(group, tuple):
            return TokenNode("stroke", [group])
        children = list(map(node, group))
        return TokenNode(
            "part", [token for child in children for token in child.tokens], children=children
        )

    return TokenTree(node(groups), strokes)
