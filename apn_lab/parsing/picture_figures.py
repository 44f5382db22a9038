"""Drawing the tree of a picture, beside the picture with its parts in colour."""

import itertools

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from apn_core.node import Node
from apn_lab.parsing.drawing import COLOURS, draw_edges

MOST_DRAWN = 48  # leaves in a figure
CAPTIONS = {"stroke": "strokes", "part": "parts, each with its number of tiles"}


def picture_figure(root: Node, picture: Image.Image, title: str) -> Figure:
    """Draw the parts in colour over the picture, beside the tree down to those parts."""
    leaves = drawn_leaves(root)
    colours = dict(zip(leaves, itertools.cycle(COLOURS)))
    figure = Figure(figsize=(min(7 + 0.25 * len(leaves), 16), 3.6), layout="constrained")
    tree_width = 3 + 0.2 * min(len(leaves), MOST_DRAWN)
    picture_axes, tree_axes = figure.subplots(1, 2, width_ratios=[4, tree_width])
    draw_picture(picture_axes, root, picture, colours)
    draw_nodes(tree_axes, root, colours)
    if len(title) >= 200:
        title = f"{title[:100]} ... {title[-90:]}"
    figure.suptitle(title, wrap=True)
    return figure


def drawn_leaves(root: Node) -> list[Node]:
    """The lowest nodes of the figure: those just above the tiles, or higher in a long text."""
    leaves = []
    for node in root:
        if node.kind != "tile" and all(child.kind == "tile" for child in node.children):
            leaves.append(node)
    if len(leaves) > MOST_DRAWN and root.label is not None:
        leaves = [node for node in root if node.kind in ("digit", "mark")]
    if len(leaves) > MOST_DRAWN and root.kind == "page":
        leaves = root.children
    return leaves


def draw_picture(
    axes: Axes, root: Node, picture: Image.Image, colours: dict[Node, np.ndarray]
) -> None:
    """Show the writing with a margin around it, and these nodes' ink in their colours."""
    assert root.box is not None
    left, top, right, bottom = (int(side) for side in root.box)
    margin = max(right - left, bottom - top) // 5 + 2
    left = max(left - margin, 0)
    top = max(top - margin, 0)
    right = min(right + margin, picture.width)
    bottom = min(bottom + margin, picture.height)
    reduction = max(1, (right - left) // 600)
    shown = picture.reduce(reduction, (left, top, right, bottom)).convert("RGB")
    axes.imshow(np.asarray(shown), extent=(left, right, bottom, top))

    sheet = root.sheet
    tint = np.zeros((*sheet.shape, 4), np.float32)  # red, green, blue and opacity
    for node, colour in colours.items():
        tint[*node.pixels] = (*colour, 1)
    sheet_left, sheet_top, sheet_right, sheet_bottom = sheet.box
    axes.imshow(tint, extent=(sheet_left, sheet_right, sheet_bottom, sheet_top))
    axes.set(xlim=(left, right), ylim=(bottom, top), xticks=[], yticks=[], frame_on=False)


def draw_nodes(axes: Axes, root: Node, colours: dict[Node, np.ndarray]) -> None:
    """Draw the tree down to the nodes that have a colour."""
    leaves = list(colours)
    places = draw_edges(axes, root, {leaf: x for x, leaf in enumerate(leaves)}, gap=0)
    for node, (x, y) in places.items():
        is_leaf = y == 0
        text = node_text(node, is_leaf)
        size = 9 if is_leaf else 13
        rotation = 90 if is_leaf and len(text) > 3 else 0
        box = {"boxstyle": "round", "facecolor": colours.get(node, "white"), "edgecolor": "0.3"}
        axes.text(x, y, text, ha="center", va="center", size=size, rotation=rotation, bbox=box)
    axes.set(xlim=(-1, len(leaves)), xlabel=CAPTIONS.get(leaves[0].kind, ""))


def node_text(node: Node, is_leaf: bool) -> str:
    """What a figure writes on a node: its label if that is short, its kind, or its tiles' count."""
    if node.label is not None:
        is_long = len(str(node.label)) > 12 or node.kind == "page"
        return node.kind if is_long else str(node.label)
    if not is_leaf:
        return node.kind
    return str(len(node.children)) if node.children else " "
