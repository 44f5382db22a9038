"""The parse tree of a sentence or of pen strokes, as an object."""

import json
import textwrap
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from apn_lab.parsing.trees import COLOURS, BaseNode, BaseTree

ESCAPES = str.maketrans({"(": "-LRB-", ")": "-RRB-"})  # as the Penn Treebank writes them
SQUARE_BRACKETS = str.maketrans("()\\", "[]/")  # for a label, which NLTK ends at a round one
LONGEST_DRAWN = 30  # characters of a word in a figure
TITLE_WIDTH = 4.0  # the least inches for a figure that says why it is unsure


@dataclass(eq=False)
class TokenNode(BaseNode):
    """A node over some tokens.

    Its kind is "sentence", "phrase", "word" or "mark" in text, and "character", "component",
    "part" or "stroke" in ink.
    """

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
        """Brackets that `nltk.Tree.fromstring` reads. A leaf is a word, or a stroke's number."""
        if self.children:
            inside = " ".join(str(child) for child in self.children)
        elif self.label:
            inside = "_".join(self.label.split()).translate(ESCAPES)
        else:
            inside = str(self.tokens[0])
        if inside.endswith("\\"):  # which would escape the bracket
            inside += " "
        label = "mark" if self.query is None else f"q{self.query}"
        return f"({label} {inside})"


def in_unit_square(strokes: list[np.ndarray]) -> list[np.ndarray]:
    """The strokes centred on 0, with y up. A dot gets a length, so that it is drawn."""
    points = np.vstack(strokes)
    low = points.min(axis=0)
    high = points.max(axis=0)
    centre = (low + high) / 2
    side = max(high - low) or 1
    scaled = [(stroke - centre) / side * (1, -1) for stroke in strokes]
    return [np.vstack([stroke, stroke[-1] + 1e-3]) for stroke in scaled]


def draw_strokes(axes: Axes, strokes: list[np.ndarray], colours: Any = "0.1") -> None:
    """Draw a character so that it fills the axes."""
    lines = in_unit_square(strokes)
    axes.add_collection(LineCollection(lines, colors=colours, linewidths=2.5, capstyle="round"))
    axes.set(xlim=(-0.6, 0.6), ylim=(-0.6, 0.6), aspect="equal")
    axes.set(xticks=[], yticks=[], frame_on=False)


@dataclass(eq=False)
class TokenTree(BaseTree):
    """The tree of a sentence or of strokes. It is unsure if the input does not suit the grammar."""

    root: TokenNode
    tokens: list[Any] = field(repr=False)  # the words and marks as they were typed, or the strokes
    unknown: list[int] = field(default_factory=list)  # the places of words outside the vocabulary
    confidence: float = 1.0  # from 0 to 1, that the input is of the kind that the grammar learned
    doubt: str = ""  # why the confidence is under 0.5, if it is

    @property
    def warning(self) -> str:
        """The sentence that an unsure tree is shown with, or ""."""
        if not self.doubt:
            return ""
        return f"Unsure: {self.doubt} (confidence {self.confidence:.2f})"

    def __str__(self) -> str:
        """Brackets that NLTK reads. An unsure tree has one more around it, whose label says why."""
        if not self.doubt:
            return str(self.root)
        cause = "_".join(self.doubt.translate(SQUARE_BRACKETS).split())
        return f"(Unsure:{cause} {self.root})"

    def summary(self) -> str:
        """The brackets for a person to read, after any warning."""
        return f"{self.warning}. {self.root}" if self.doubt else str(self.root)

    def to_json(self) -> str:
        tokens = [token if isinstance(token, str) else token.tolist() for token in self.tokens]
        facts = {
            "reading": str(self),
            "confidence": self.confidence,
            "doubt": self.doubt,
            "tokens": tokens,
            "unknown": self.unknown,
            "root": self.root.to_dict(),
        }
        return json.dumps(facts)

    def leaves(self) -> list[TokenNode]:
        return [node for node in self.root if not node.children]

    @property
    def is_of_text(self) -> bool:
        return isinstance(self.tokens[0], str)

    def draw(self, axes: Axes) -> None:
        """Draw each group with its query, and mark an unsure tree."""
        self.draw_nodes(axes)
        if self.doubt:
            axes.text(0, 1, "Unsure", transform=axes.transAxes, va="top", size=9, color="firebrick")

    def draw_nodes(self, axes: Axes) -> None:
        if self.is_of_text:
            self.draw_words(axes)
        else:
            self.draw_groups(axes)

    def draw_groups(self, axes: Axes) -> None:
        """Show each node's strokes within the whole, in a colour for each child of the root."""
        strokes = in_unit_square(self.tokens)
        colours = np.zeros((len(strokes), 3))
        for number, child in enumerate(self.root.children):
            colours[child.tokens] = COLOURS[number % len(COLOURS)]
        leaf_places = {leaf: 0.8 * number for number, leaf in enumerate(self.leaves())}
        for node, (x, y) in self.links(axes, leaf_places, 0.38).items():
            whole = [0.62 * stroke + (x, y) for stroke in strokes]
            axes.add_collection(LineCollection(whole, colors="0.87", linewidths=1))
            group = [whole[token] for token in node.tokens]
            style: dict[str, Any] = {"linewidths": 1.6, "capstyle": "round"}
            axes.add_collection(LineCollection(group, colors=colours[node.tokens], **style))
            if node.children and node.query is not None:
                axes.text(x + 0.38, y, f"q{node.query}", size=8, color="0.3", va="center")
        axes.set(xlim=(-0.5, 0.8 * len(strokes)), aspect="equal")

    def draw_words(self, axes: Axes) -> None:
        """Show the words as leaves, in italics if the vocabulary lacks them."""
        widths = self.widths()
        middles = widths.cumsum() - widths / 2
        leaf_places = dict(zip(self.leaves(), middles, strict=True))
        box = {"boxstyle": "round", "facecolor": "white", "edgecolor": "0.6"}
        for node, (x, y) in self.links(axes, leaf_places, 0.2).items():
            if node.children:
                query = f"q{node.query}"
                axes.text(x, y, query, ha="center", va="center", size=8, color="0.3", bbox=box)
            else:
                word = str(node.label)[:LONGEST_DRAWN]
                text = axes.text(x, y + 0.1, word, ha="center", va="top", size=11, parse_math=False)
                if node.tokens[0] in self.unknown:
                    text.set_fontstyle("italic")
        axes.set(xlim=(0, widths.sum()))

    def widths(self) -> np.ndarray:
        """The inches that each word needs."""
        return np.array([0.1 * min(len(word), LONGEST_DRAWN) + 0.2 for word in self.tokens])

    def figure(self) -> Figure:
        """The tree at a size that suits it, under a title if it is unsure."""
        if self.is_of_text:
            width = self.widths().sum() + 0.2
            height = 0.36 * self.root.height + 0.7
        else:
            width = 0.64 * len(self.tokens) + 0.6
            height = 0.8 * self.root.height + 1
        title = []
        title_height = 0.0
        if self.doubt:
            width = max(width, TITLE_WIDTH)
            title = textwrap.wrap(self.warning, int(12 * width))
            title_height = 0.17 * len(title) + 0.1
        figure = Figure((width, height + title_height))
        figure.set_layout_engine("none")
        self.draw_nodes(figure.add_axes((0, 0, 1, height / (height + title_height))))
        if title:
            figure.suptitle("\n".join(title), size=10, color="firebrick", parse_math=False)
        return figure


def stroke_tree(groups: Any, strokes: list[np.ndarray]) -> TokenTree:
    """Nested tuples of stroke numbers, such as a true tree, as a tree that draws itself."""

    def node_of(group: Any) -> TokenNode:
        if not isinstance(group, tuple):
            return TokenNode("stroke", [group])
        children = [node_of(part) for part in group]
        tokens = [token for child in children for token in child.tokens]
        return TokenNode("part", tokens, children=children)

    return TokenTree(node_of(groups), strokes)
