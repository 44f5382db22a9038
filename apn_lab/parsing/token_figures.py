"""Drawing the tree of a sentence or of pen strokes."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from apn_core.node import Node
from apn_lab.parsing.drawing import COLOURS, draw_edges

LONGEST_DRAWN = 30  # characters of a word in a figure
TITLE_WIDTH = 4.0  # the least inches for a figure that says why it is unsure


def token_figure(root: Node, tokens: list[Any], unknown: list[int], warning: str) -> Figure:
    """Draw the tree at a size that suits it, under any `warning`."""
    if isinstance(tokens[0], str):
        width = word_widths(tokens).sum() + 0.2
        height = 0.36 * root.height + 0.7
    else:
        width = 0.64 * len(tokens) + 0.6
        height = 0.8 * root.height + 1
    title = []
    title_height = 0.0
    if warning:
        width = max(width, TITLE_WIDTH)
        title = textwrap.wrap(warning, int(12 * width))
        title_height = 0.17 * len(title) + 0.1
    figure = Figure((width, height + title_height))
    figure.set_layout_engine("none")
    axes = figure.add_axes((0, 0, 1, height / (height + title_height)))
    draw_nodes(axes, root, tokens, unknown)
    if title:
        figure.suptitle("\n".join(title), size=10, color="firebrick", parse_math=False)
    return figure


def draw_nodes(axes: Axes, root: Node, tokens: list[Any], unknown: list[int]) -> None:
    """Draw each group with its query."""
    if isinstance(tokens[0], str):
        draw_words(axes, root, tokens, unknown)
    else:
        draw_groups(axes, root, tokens)


def mark_unsure(axes: Axes) -> None:
    axes.text(0, 1, "Unsure", transform=axes.transAxes, va="top", size=9, color="firebrick")


def leaves_of(root: Node) -> list[Node]:
    return [node for node in root if not node.children]


def draw_words(axes: Axes, root: Node, words: list[str], unknown: list[int]) -> None:
    """Show the words as leaves, in italics if the vocabulary lacks them."""
    widths = word_widths(words)
    middles = widths.cumsum() - widths / 2
    leaf_places = dict(zip(leaves_of(root), middles, strict=True))
    box = {"boxstyle": "round", "facecolor": "white", "edgecolor": "0.6"}
    for node, (x, y) in draw_edges(axes, root, leaf_places, 0.2).items():
        if node.children:
            query = f"q{node.query}"
            axes.text(x, y, query, ha="center", va="center", size=8, color="0.3", bbox=box)
        else:
            word = str(node.label)[:LONGEST_DRAWN]
            text = axes.text(x, y + 0.1, word, ha="center", va="top", size=11, parse_math=False)
            if node.tokens[0] in unknown:
                text.set_fontstyle("italic")
    axes.set(xlim=(0, widths.sum()))


def word_widths(words: list[str]) -> np.ndarray:
    """The inches that each word needs."""
    return np.array([0.1 * min(len(word), LONGEST_DRAWN) + 0.2 for word in words])


def draw_groups(axes: Axes, root: Node, strokes: list[np.ndarray]) -> None:
    """Show each node's strokes within the whole, in a colour for each child of the root."""
    strokes = in_unit_square(strokes)
    colours = np.zeros((len(strokes), 3))
    for number, child in enumerate(root.children):
        colours[child.tokens] = COLOURS[number % len(COLOURS)]
    leaf_places = {leaf: 0.8 * number for number, leaf in enumerate(leaves_of(root))}
    for node, (x, y) in draw_edges(axes, root, leaf_places, 0.38).items():
        whole = [0.62 * stroke + (x, y) for stroke in strokes]
        axes.add_collection(LineCollection(whole, colors="0.87", linewidths=1))
        group = [whole[token] for token in node.tokens]
        style: dict[str, Any] = {"linewidths": 1.6, "capstyle": "round"}
        axes.add_collection(LineCollection(group, colors=colours[node.tokens], **style))
        if node.children and node.query is not None:
            axes.text(x + 0.38, y, f"q{node.query}", size=8, color="0.3", va="center")
    axes.set(xlim=(-0.5, 0.8 * len(strokes)), aspect="equal")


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
