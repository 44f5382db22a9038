"""The widget that removes and swaps subtrees. It uses only what ipywidgets 7.7 and 8 have in common."""

from collections.abc import Callable

import ipywidgets as widgets
from torch import Tensor

from apn_core.model import APN
from apn_lab.show.screens import png, screen
from apn_lab.show.subtrees import ImageTree


class Side:
    """One digit, a subtree of it, and its two pictures."""

    def __init__(self, model: APN, images: Tensor, start: int, changed: Callable[[], None]) -> None:
        self.model, self.images, self.changed, self.setting = model, images, changed, False
        self.digit = widgets.IntSlider(start, max=len(images) - 1, description="Example")
        self.subtree = widgets.Dropdown(description="Subtree")
        self.parsed, self.redrawn = screen(), screen()
        self.parse()
        self.digit.observe(self._new_digit, "value")
        self.subtree.observe(lambda _: None if self.setting else changed(), "value")
        controls = widgets.VBox([self.digit, self.subtree], layout={"min_width": "320px"})
        self.caption = widgets.Label()
        parsed = widgets.VBox([widgets.Label("Its parts, with the chosen subtree bright"), self.parsed])
        self.view = widgets.HBox([parsed, widgets.VBox([self.caption, self.redrawn]), controls])

    def parse(self) -> None:
        self.tree = tree = ImageTree(self.model, self.images[self.digit.value])
        depth = len(tree.lineage)
        names = ["part", *(f"layer {level + 1} node" for level in range(1, depth - 1)), "root"]
        nodes = [(level, node) for level in range(depth) for node in tree.nodes(level)]
        sizes = {node: int(tree.tiles(node).sum()) for node in nodes}
        nodes.sort(key=lambda node: (node[0], -sizes[node]))
        self.setting = True
        self.subtree.options = [(f"{names[n[0]]} {n[1]}: {sizes[n]} tile{'s' * (sizes[n] > 1)}", n) for n in nodes]
        self.subtree.index = 0 if nodes else None
        self.setting = False

    def _new_digit(self, _: object) -> None:
        self.parse()
        self.changed()


class SubtreeEditor:
    """Two of `images`, each beside its redrawing with the chosen subtree kept, removed or swapped. Display `view`."""

    def __init__(self, model: APN, images: Tensor) -> None:
        self.sides = [Side(model, images, min(start, len(images) - 1), self.redraw) for start in (0, 1)]
        self.action = widgets.ToggleButtons(options=["Keep", "Remove", "Swap"], value="Keep")
        self.status = widgets.Label()
        self.action.observe(lambda _: self.redraw(), "value")
        self.view = widgets.VBox([self.action, *(side.view for side in self.sides), self.status])
        self.redraw()

    def redraw(self) -> None:
        blank = any(side.subtree.value is None for side in self.sides)
        for side, other in (self.sides, self.sides[::-1]):
            tree, node = side.tree, side.subtree.value
            if blank or self.action.value == "Keep":
                image, side.caption.value = tree.drawn(), "Redrawn from its whole tree"
            elif self.action.value == "Remove":
                image, side.caption.value = tree.without(node), "Redrawn without that subtree"
            else:
                image = tree.grafted(node, other.tree, other.subtree.value)
                side.caption.value = "Redrawn with the other's subtree in its place"
            side.parsed.value, side.redrawn.value = png(tree.coloured(only=node)), png(image)
        explanation = "Choose a subtree of each digit, then press Remove or Swap: only that subtree's tiles change."
        self.status.value = "A blank image has no subtree: choose another." if blank else explanation
