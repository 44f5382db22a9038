"""The trees that `parse_tree` returns, with their exports.

What draws them is imported only when a figure is asked for, since matplotlib is slow to load.
"""

import io
import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from apn_core.node import Node

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from PIL import Image

SURE = 0.5  # the confidence below which a reading is shown as doubtful
SQUARE_BRACKETS = str.maketrans("()\\", "[]/")  # for a label, which NLTK ends at a round one


@dataclass(eq=False)
class ParseTree:
    """What the trees of all inputs can do."""

    root: Node

    def figure(self) -> "Figure":
        raise NotImplementedError

    def to_json(self) -> str:
        raise NotImplementedError

    def summary(self) -> str:
        """The tree in one line, for a person to read."""
        return str(self)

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
class TokenTree(ParseTree):
    """The tree of a sentence or of strokes. It is unsure if the input does not suit the grammar."""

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

    def draw(self, axes: "Axes") -> None:
        """Draw each group with its query, and mark an unsure tree."""
        from apn_lab.parsing import token_figures

        token_figures.draw_nodes(axes, self.root, self.tokens, self.unknown)
        if self.doubt:
            token_figures.mark_unsure(axes)

    def figure(self) -> "Figure":
        """The tree at a size that suits it, under a title if it is unsure."""
        from apn_lab.parsing.token_figures import token_figure

        return token_figure(self.root, self.tokens, self.unknown, self.warning)


@dataclass(eq=False)
class PictureTree(ParseTree):
    """The tree of a picture. Each of its nodes has a box and a mask."""

    picture: "Image.Image" = field(repr=False)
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

    def figure(self) -> "Figure":
        """The parts in colour over the picture, beside the tree down to those parts."""
        from apn_lab.parsing.picture_figures import picture_figure

        return picture_figure(self.root, self.picture, str(self))
