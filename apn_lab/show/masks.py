"""The mask explorer: what chosen nodes draw by themselves, and what they add to a real digit."""

import html
from collections.abc import Callable, Collection, Mapping
from typing import Any

import ipywidgets as widgets
import torch
from torch import Tensor

from apn_core.model import APN
from apn_core.tree.layers import GROUND
from apn_lab.data.digits import Data, Digits
from apn_lab.measure import looks, measures
from apn_lab.show.screens import WIDE_LABEL, one_thread, png, screen
from apn_lab.system import weights

SIDE = 140
Masks = dict[str, list[int]]  # the chosen nodes of the "top" layer, and of the "middle" one if there is one
PANELS = ("Generated: no input", "A real digit", "Redrawn by all", "By the chosen", "Without them")


@torch.no_grad()
def redrawn(model: Any, image: Tensor, *choices: Masks) -> list[Tensor]:
    """`image` sent up through every node, and down again through each choice of nodes alone."""
    layers, attention = model.up(image[None].to(model.embedding))
    return [sent_down(model, layers, attention, it) if all(it.values()) else torch.zeros_like(image) for it in choices]


def sent_down(model: Any, activations: list[Tensor], attention: list[Tensor], masks: Masks) -> Tensor:
    top, middle = activations[-1], masks.get("middle")
    if not model.config.tree:
        targets = model.layers.targets(activations)
        targets[-1] = targets[-1] if middle is None else targets[-1][:, middle]
        return model.layers.descend(top[:, masks["top"]], targets)[0][0].cpu()
    parents = [level.argmax(dim=1) for level in attention]
    kept, ancestors = torch.zeros_like(top), parents[0]
    kept[:, masks["top"]] = top[:, masks["top"]]
    for above in parents[1:-1]:
        ancestors = above.gather(1, ancestors)
    parents[0] = parents[0].where(torch.isin(ancestors, ancestors.new_tensor(middle)), GROUND)
    return model.draw(kept, parents)[0].cpu()


class LayerMask:
    """A toggle for each node, under any picture of it. The two sliders set many at once, and follow the toggles."""

    def __init__(self, name: str, size: int, changed: Callable[[], None], pictures: Tensor | None = None) -> None:
        self.name, self.size, self.changed, self.setting = name, size, changed, False
        small = {"width": "42px", "padding": "0", "margin": "0"}
        self.toggles = [widgets.ToggleButton(description=str(node), layout=small) for node in range(size)]
        options = [("no", -1), *((str(node), node) for node in range(size))]
        self.one = widgets.SelectionSlider(options=options, description="Only node", style=WIDE_LABEL)
        self.span = widgets.IntRangeSlider(value=(0, size - 1), max=size - 1, description="Range", style=WIDE_LABEL)
        self.everything = widgets.Button(description=f"All {name} nodes")
        self.one.observe(lambda _: self.select([self.one.index - 1] if self.one.index else range(size)), "index")
        self.span.observe(lambda _: self.select(range(self.span.value[0], self.span.value[1] + 1)), "value")
        self.everything.on_click(lambda _: self.select(range(size)))
        cells = []
        for node, toggle in enumerate(self.toggles):
            toggle.observe(lambda _: self.select(self.active), "value")
            above = [] if pictures is None else [widgets.Image(value=png(pictures[node], 0), layout=small)]
            cells.append(widgets.VBox([*above, toggle], layout={"margin": "1px"}))
        wrapped = {"flex_flow": "row wrap", "max_width": "900px"}
        controls = widgets.Box([self.everything, self.one, self.span], layout=wrapped)
        heading = widgets.HTML(f"<b>{name.capitalize()} layer.</b> Blue nodes are chosen.")
        self.view = widgets.VBox([heading, controls, widgets.Box(cells, layout=wrapped)]).add_class(f"apn-{name}")
        self.select(range(size), redraw=False)

    @property
    def active(self) -> list[int]:
        return [node for node, toggle in enumerate(self.toggles) if toggle.value]

    def select(self, nodes: Collection[int], redraw: bool = True) -> None:
        """Make every control show `nodes`. The range slider hides while they are not a range."""
        if self.setting:
            return
        self.setting, is_range = True, bool(nodes) and max(nodes) - min(nodes) + 1 == len(nodes)
        self.one.index = min(nodes) + 1 if len(nodes) == 1 else 0
        self.span.layout.visibility = "visible" if is_range else "hidden"
        self.span.value = (min(nodes), max(nodes)) if is_range else self.span.value
        for node, toggle in enumerate(self.toggles):
            with toggle.hold_sync():
                toggle.value, toggle.button_style = node in nodes, "primary" * (node in nodes)
        self.setting = False
        if redraw:
            self.changed()

    def __str__(self) -> str:
        nodes = self.active
        if len(nodes) == self.size:
            return f"all {self.size} {self.name} nodes"
        return f"{self.name} node{'s' * (len(nodes) > 1)} {', '.join(map(str, nodes))}"


class MaskExplorer:
    """Explores one model, several by name, or by default the shipped three. Display its `view`.

    `digits` are the real examples, by default validation digits. A model of other images gets none.
    """

    def __init__(self, model: APN | Mapping[str, APN] | None = None, digits: Digits | None = None) -> None:
        if model is None:
            model = {name: weights.load(name) for name in ("original", "tuned", "tree")}
        self.models = dict(model) if isinstance(model, Mapping) else {"model": model}
        self.digits, self.layers = digits or Data(32, 2000).load()[1], dict[str, dict[str, LayerMask]]()
        self.choice = widgets.ToggleButtons(options=list(self.models))
        self.example = widgets.IntSlider(max=min(len(self.digits), 100) - 1, description="Example", style=WIDE_LABEL)
        self.pictures = self.picture, *_ = [screen(SIDE) for _ in PANELS]
        self.panels = [widgets.VBox([widgets.Label(t), p]) for t, p in zip(PANELS, self.pictures, strict=True)]
        self.status, self.controls = widgets.HTML(layout={"max_width": "760px", "min_height": "90px"}), widgets.VBox()
        heading = widgets.HBox([self.choice, self.example][len(self.models) == 1 :])
        self.view = widgets.VBox([heading, widgets.HBox(self.panels), self.status, self.controls])
        self.choice.observe(lambda _: self.open(), "value")
        self.example.observe(lambda _: self.redraw(), "value")
        self.open()

    def open(self) -> None:
        """Show the chosen model's nodes. Among several models, each opens on the top node most like the example."""
        self.model, name = self.models[self.choice.value], self.choice.value
        self.fits = self.digits.pixels.shape[1:] == (self.model.config.channels, *self.model.config.image_size)
        if name not in self.layers:
            names = ("top", "middle")[: len(self.model.config.layers)]
            drawn = {it: measures.node_images(self.model, it) for it in names}
            self.layers[name] = {it: LayerMask(it, len(images), self.redraw, images) for it, images in drawn.items()}
            if len(self.models) > 1 and self.fits:
                first = looks.nearest_correlation(drawn["top"], self.digits[self.example.value][0][None]).argmax()
                self.layers[name]["top"].select([int(first)], redraw=False)
        self.masks = self.layers[name]
        self.controls.children = [mask.view for mask in self.masks.values()]
        for part in (self.example, *self.panels[1:]):
            part.layout.display = None if self.fits else "none"
        self.redraw()

    @one_thread()
    def redraw(self) -> None:
        chosen = {name: mask.active for name, mask in self.masks.items()}
        empty = [name for name, nodes in chosen.items() if not nodes]
        for picture in (self.picture, *self.pictures[3:]):
            picture.layout.visibility = "hidden" if empty else "visible"
        if empty:
            self.status.value = f"Turn on at least one {empty[0]} node."
            return
        self.images = images = [self.model.generate(chosen["top"], chosen.get("middle"))[0].cpu().clamp(0, 1)]
        words = f"You chose {' and '.join(map(str, self.masks.values()))}. On the left they draw with no input."
        if self.fits:
            every = {name: list(range(mask.size)) for name, mask in self.masks.items()}
            rest = {name: [n for n in nodes if n not in chosen[name]] for name, nodes in every.items()}
            rest = {name: nodes or every[name] for name, nodes in rest.items()} if any(rest.values()) else rest
            image, label = self.digits[self.example.value]
            images += [image, *(drawn.clamp(0, 1) for drawn in redrawn(self.model, image, every, chosen, rest))]
            words += self.remarks(images, label, any(rest.values()))
        for picture, shown in zip(self.pictures, images, strict=False):
            picture.value = png(shown)
        self.status.value = html.escape(words)

    def remarks(self, images: list[Tensor], label: int, others: bool) -> str:
        drawn_as = looks.drawn_classes(images[0][None], self.digits).tolist()
        whole, only, without = ((drawn - images[1]).square().mean() for drawn in images[2:])
        look = f"like an average {drawn_as[0]}" if drawn_as else "like no one digit"
        return (
            f" It looks {look}. Redrawing this {label}, the squared error is "
            f"{whole:.3f} with all nodes, {only:.3f} with only the chosen ones"
            + (f" and {without:.3f} without them." if others else ". No node is left to draw the last picture.")
        )
