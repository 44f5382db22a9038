"""A node of a parse tree: of a sentence, of pen strokes or of a picture."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

ESCAPES = str.maketrans({"(": "-LRB-", ")": "-RRB-"})  # as the Penn Treebank writes them


@dataclass(eq=False)
class Node:
    """A node and, through its children, the tree under it. `for node in root` visits them all.

    A node equals only itself. To compare two trees, compare their `str` or their `to_dict()`.

    The kinds, from the root down:

        a sentence             sentence, phrase, word or mark
        strokes, or a kanji    character, component, part, stroke
        a page of numbers      page, line, number, digit or mark, part, tile
        any other picture      picture, object, part, tile
        a bare tree            part or fragment, leaf. A grammar gives these, and so do true trees
    """

    kind: str
    tokens: list[int] = field(default_factory=list)  # the numbers of the words or strokes under it
    children: list["Node"] = field(default_factory=list, repr=False)
    query: Any = None  # the number of the learned query that explains it, if one does
    confidence: float | None = None  # under a grammar, the chance that its tokens are one node
    label: int | str | None = None  # a digit as an int, and other writing as text
    box: tuple[float, ...] | None = None  # the left, top, right and bottom of its ink

    # A picture's node keeps only the places of its ink. A mask for each would fill the memory.
    pixels: Any = field(default=None, repr=False)  # (2, pixels): rows and columns in the sheet
    sheet: Any = field(default=None, repr=False)  # the grid of those, and its place in the picture

    @classmethod
    def leaf(cls, token: int, query: int | None = None) -> "Node":
        """Make the node of one token."""
        return cls("leaf", [token], query=query)

    @classmethod
    def join(cls, children: list["Node"], query: int | None = None) -> "Node":
        """Make the parent of these nodes."""
        tokens = [token for child in children for token in child.tokens]
        return cls("part", tokens, children, query)

    @classmethod
    def from_tuples(cls, tuples: Any) -> "Node":
        """Make a tree from a token's number, or from nested tuples of them: `((0, 1), 2)`."""
        if isinstance(tuples, int):
            return cls.leaf(tuples)
        return cls.join([cls.from_tuples(child) for child in tuples])

    def __iter__(self) -> Iterator["Node"]:
        """Yield this node and all beneath it, each parent before its children."""
        yield self
        for child in self.children:
            yield from child

    @property
    def start(self) -> int:
        """The first of its tokens. A grammar's node covers the span from `start` to `end`."""
        return min(self.tokens)

    @property
    def end(self) -> int:
        """One past the last of its tokens."""
        return max(self.tokens) + 1

    @property
    def height(self) -> int:
        """The number of levels beneath it."""
        return 1 + max((child.height for child in self.children), default=-1)

    @property
    def index(self) -> int | None:
        """Its number in the network: that of its query, or a tile's own."""
        return self.tokens[0] if self.kind == "tile" else self.query

    @property
    def is_in_picture(self) -> bool:
        return self.pixels is not None

    @property
    def mask(self) -> np.ndarray:
        """Boolean (height, width): this node's ink, in the picture's own pixels."""
        if not self.is_in_picture:
            raise AttributeError("only a picture's nodes have a mask. This one has .tokens")
        rows, columns = self.pixels
        return self.sheet.in_picture(rows, columns, np.array(True))

    def facts(self) -> dict[str, Any]:
        """List what the exports say about this node alone."""
        if self.is_in_picture:
            names = ["kind", "label", "confidence", "index", "box"]
        else:
            names = ["kind", "label", "confidence", "query", "tokens", "box", "index"]
        return {name: getattr(self, name) for name in names}

    def to_dict(self) -> dict[str, Any]:
        return self.facts() | {"children": [child.to_dict() for child in self.children]}

    def to_tuples(self) -> Any:
        """Write the tree's shape alone, as `from_tuples` reads it."""
        if not self.children:
            return self.tokens[0]
        return tuple(child.to_tuples() for child in self.children)

    def __str__(self) -> str:
        """Brackets that `nltk.Tree.fromstring` reads. A leaf is a word, or a stroke's number."""
        if self.is_in_picture:
            return repr(self)
        if self.children:
            inside = " ".join(str(child) for child in self.children)
        elif self.label:
            inside = "_".join(str(self.label).split()).translate(ESCAPES)
        else:
            inside = str(self.tokens[0])
        if inside.endswith("\\"):  # which would escape the bracket
            inside += " "
        name = self.kind if self.query is None else f"q{self.query}"
        return f"({name} {inside})"
