"""The mask explorer: what chosen nodes draw by themselves, and what they add to a real digit."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import ipywidgets as widgets
import torch
from torch import Tensor

from apn_core.model import APN
from apn_lab.data.digits import Digits
from apn_lab.measure import likeness, measures
from apn_lab.widgets.image_widgets import WIDE_LABEL, one_thread, png, screen

Masks = dict[
    str, list[int]
]  # the chosen nodes of the "top" layer, and of the "middle" one if there is one
PANELS = ("Generated: no input", "A real digit", "Redrawn by all", "By the chosen", "Without them")


def sent_down(
    model: Any, activations: list[Tensor], attention: list[Tensor], masks: Masks
) -> Tensor:
    """One image, after its up pass through every node, drawn again through the chosen nodes alone."""
    images = model.layers.redraw(activations, attention, masks["top"], masks.get("middle"))
    return images[0].cpu().clamp(0, 1)


class LayerMask:
    """A toggle for each node, under its picture. The two sliders set many at once, and follow the toggles."""

    def __init__(self, name: str, pictures: Tensor, changed: Callable[[], None]) -> None:
        self.name, self.nodes, self.changed, self.setting = (
            name,
            list(range(len(pictures))),
            changed,
            False,
        )
        small, wrapped = (
            {"width": "42px", "padding": "0", "margin": "1px"},
            {"flex_flow": "row wrap"},
        )
        self.toggles = [
            widgets.ToggleButton(description=str(node), layout=small) for node in self.nodes
        ]
        options = [("no", -1), *((str(node), node) for node in self.nodes)]
        self.one = widgets.SelectionSlider(
            options=options, description="Only node", style=WIDE_LABEL
        )
        self.span = widgets.IntRangeSlider(
            max=self.nodes[-1], description="Range", style=WIDE_LABEL
        )
        self.everything = widgets.Button(description=f"All {name} nodes")
        self.one.observe(
            lambda _: self.select([self.one.index - 1] if self.one.index else self.nodes), "index"
        )
        self.span.observe(
            lambda _: self.select(range(self.span.value[0], self.span.value[1] + 1)), "value"
        )
        self.everything.on_click(lambda _: self.select(self.nodes))
        cells = []
        for picture, toggle in zip(pictures, self.toggles, strict=True):
            toggle.observe(lambda _: self.select(self.active), "value")
            cells.append(widgets.VBox([widgets.Image(value=png(picture, 0), layout=small), toggle]))
        controls = widgets.Box([self.everything, self.one, self.span], layout=wrapped)
        heading = widgets.HTML(f"<b>{name.capitalize()} layer.</b> Blue nodes are chosen.")
        self.view = widgets.VBox([heading, controls, widgets.Box(cells, layout=wrapped)]).add_class(
            f"apn-{name}"
        )
        self.select(self.nodes, redraw=False)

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
        if nodes == self.nodes:
            return f"all {len(nodes)} {self.name} nodes"
        return f"{self.name} node{'s' * (len(nodes) > 1)} {', '.join(map(str, nodes))}"


class MaskExplorer:
    """Explores `models` on the first hundred of `digits`, starting from `example`. Display its `view`."""

    def __init__(self, models: Mapping[str, APN], digits: Digits, example: int = 0) -> None:
        self.models, self.digits, self.layers = models, digits, dict[str, dict[str, LayerMask]]()
        self.choice = widgets.ToggleButtons(options=list(models), style={"button_width": "90px"})
        self.example = widgets.IntSlider(
            example, max=min(len(digits), 100) - 1, description="Example"
        )
        self.pictures = [screen(140) for _ in PANELS]
        panels = [
            widgets.VBox([widgets.Label(t), p]) for t, p in zip(PANELS, self.pictures, strict=True)
        ]
        self.status, self.controls = widgets.HTML(layout={"min_height": "90px"}), widgets.VBox()
        rows = [
            widgets.Box(row, layout={"flex_flow": "row wrap"})
            for row in ([self.choice, self.example], panels)
        ]
        self.view = widgets.VBox([*rows, self.status, self.controls], layout={"max_width": "900px"})
        self.choice.observe(lambda _: self.open(), "value")
        self.example.observe(lambda _: self.redraw(), "value")
        self.open()

    def open(self) -> None:
        """Show the chosen model's nodes. Each model opens on the top node whose drawing is most like the example."""
        self.model, name = self.models[self.choice.value], self.choice.value
        if name not in self.layers:
            names = ("top", "middle")[: len(self.model.config.layers)]
            drawn = {it: measures.node_images(self.model, it) for it in names}
            self.layers[name] = {
                it: LayerMask(it, images, self.redraw) for it, images in drawn.items()
            }
            first = likeness.nearest_correlation(
                drawn["top"], self.digits[self.example.value][0][None]
            ).argmax()
            self.layers[name]["top"].select([int(first)], redraw=False)
        self.masks = self.layers[name]
        self.controls.children = [mask.view for mask in self.masks.values()]
        self.redraw()

    @one_thread()
    @torch.no_grad()
    def redraw(self) -> None:
        chosen = {name: mask.active for name, mask in self.masks.items()}
        empty = [name for name, nodes in chosen.items() if not nodes]
        for picture in (self.pictures[0], *self.pictures[3:]):
            picture.layout.visibility = "hidden" if empty else "visible"
        if empty:
            self.status.value = f"Turn on at least one {empty[0]} node."
            return
        every = {name: mask.nodes for name, mask in self.masks.items()}
        rest = {
            name: [n for n in nodes if n not in chosen[name]] or nodes
            for name, nodes in every.items()
        }
        image, label = self.digits[self.example.value]
        generated = self.model.generate(chosen["top"], chosen.get("middle"))[0].cpu().clamp(0, 1)
        up = self.model.up(image[None].to(self.model.embedding))
        redrawn = [sent_down(self.model, *up, masks) for masks in (every, chosen)]
        redrawn.append(
            torch.zeros_like(image) if chosen == every else sent_down(self.model, *up, rest)
        )
        self.images = [generated, image, *redrawn]
        for picture, shown in zip(self.pictures, self.images, strict=True):
            picture.value = png(shown)
        drawn_as = likeness.drawn_classes(generated[None], self.digits).tolist()
        whole, only, without = ((drawn - image).square().mean() for drawn in redrawn)
        self.status.value = (
            f"You chose {' and '.join(map(str, self.masks.values()))}. On the left they draw with no input. "
            f"It looks like {f'an average {drawn_as[0]}' if drawn_as else 'no one digit'}. Redrawing this {label}, "
            f"the squared error is {whole:.3f} with all nodes, {only:.3f} with only the chosen ones"
            + (
                ". No node is left to draw the last picture."
                if chosen == every
                else f" and {without:.3f} without them."
            )
        )
