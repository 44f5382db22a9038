"""The widget that removes and swaps subtrees. It uses only what ipywidgets 7.7 and 8 have in common."""

import ipywidgets as widgets
from torch import Tensor

from apn_core.model import APN
from apn_lab.extras.digit_trees.subtrees import ImageTree
from apn_lab.widgets.image_widgets import png, screen

SIDE = 224  # of a picture on the screen, in pixels. Its caption wraps to the same width
CAPTIONS = {
    "Keep": "from its whole tree",
    "Remove": "without that subtree",
    "Swap": "with the other's subtree",
}
HELP = (
    "Choose a subtree of each digit, then press Remove or Swap: only that subtree's tiles change."
)


class Side:
    """One of `images`, a subtree of it, and its two pictures."""

    def __init__(self, model: APN, images: Tensor, start: int) -> None:
        self.digit = widgets.IntSlider(start, max=len(images) - 1, description="Example")
        self.subtree = widgets.Dropdown(description="Subtree")
        self.parsed, self.redrawn, self.caption = screen(SIDE), screen(SIDE), widgets.HTML()
        pairs = (
            (self.parsed, widgets.HTML("The chosen subtree is bright")),
            (self.redrawn, self.caption),
        )
        pictures = [widgets.VBox(pair, layout={"width": f"{SIDE + 8}px"}) for pair in pairs]
        controls = widgets.VBox([self.digit, self.subtree])
        self.view = widgets.HBox([*pictures, controls], layout={"flex_flow": "row wrap"})
        self.digit.observe(lambda change: self.show(ImageTree(model, images[change.new])), "value")
        self.show(ImageTree(model, images[start]))

    def show(self, tree: ImageTree) -> None:
        """Offer the subtrees of `tree`: the lowest first, and of those the largest."""
        self.tree, depth = tree, len(tree.lineage)
        names = ["part", *(f"layer {level + 1} node" for level in range(1, depth - 1)), "root"]
        sizes = {
            (level, n): int(tree.tiles((level, n)).sum())
            for level in range(depth)
            for n in tree.nodes(level)
        }
        nodes = sorted(sizes, key=lambda node: (node[0], -sizes[node]))
        self.subtree.options = [
            (f"{names[n[0]]} {n[1]}: {sizes[n]} tile{'s' * (sizes[n] > 1)}", n) for n in nodes
        ]
        self.subtree.index = 0 if nodes else None


class SubtreeEditor:
    """Two of `images`, each beside its redrawing with the chosen subtree kept, removed or swapped. Display `view`."""

    def __init__(self, model: APN, images: Tensor) -> None:
        self.sides = [Side(model, images, min(start, len(images) - 1)) for start in (0, 1)]
        self.action, self.status = widgets.ToggleButtons(options=list(CAPTIONS)), widgets.HTML()
        for control in (
            self.action,
            *(it for side in self.sides for it in (side.digit, side.subtree)),
        ):
            control.observe(lambda _: self.redraw(), "value")
        self.view = widgets.VBox([self.status, self.action, *(side.view for side in self.sides)])
        self.redraw()

    def redraw(self) -> None:
        blank = any(side.subtree.value is None for side in self.sides)
        action = "Keep" if blank else self.action.value
        for side, other in (self.sides, self.sides[::-1]):
            tree, node = side.tree, side.subtree.value
            if action == "Swap":
                image = tree.grafted(node, other.tree, other.subtree.value)
            else:
                image = tree.without(node) if action == "Remove" else tree.drawn()
            side.parsed.value, side.redrawn.value = png(tree.coloured(only=node)), png(image)
            side.caption.value = f"Redrawn {CAPTIONS[action]}"
        self.status.value = "A blank image has no subtree: choose another." if blank else HELP
