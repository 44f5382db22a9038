"""The mask explorer: what chosen nodes draw by themselves, and what they add to a real digit."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import ipywidgets as widgets
import torch
from torch import Tensor

from apn_core.model import APN
from apn_lab.data.digits import Digits
from apn_lab.measure import likeness, measures
from apn_lab.system.devices import one_thread
from apn_lab.widgets.image_widgets import WIDE_LABEL, png, screen

# The chosen nodes of the "top" layer, and of the "middle" one if there is one.
Masks = dict[str, list[int]]

PANELS = ("Generated: no input", "A real digit", "Redrawn by all", "By the chosen", "Without them")
WRAPPED = {"flex_flow": "row wrap"}
SMALL = {"width": "42px", "padding": "0", "margin": "1px"}


def redrawn_by(
    model: Any, activations: list[Tensor], attention: list[Tensor], masks: Masks
) -> Tensor:
    """Draw one image again through the chosen nodes alone, after its up pass through all."""
    images = model.layers.redraw(activations, attention, masks["top"], masks.get("middle"))
    return images[0].cpu().clamp(0, 1)


class LayerMask:
    """A toggle for each node of a layer, under its picture.

    Two sliders set many toggles at once, and follow them. `changed` is called after each change.
    """

    def __init__(self, name: str, pictures: Tensor, changed: Callable[[], None]) -> None:
        self.name = name
        self.nodes = list(range(len(pictures)))
        self.changed = changed
        self.is_updating = False

        self.toggles = []
        cells = []
        for node, picture in enumerate(pictures):
            toggle = widgets.ToggleButton(description=str(node), layout=SMALL)
            toggle.observe(lambda _: self.select(self.active), "value")
            thumbnail = widgets.Image(value=png(picture, 0), layout=SMALL)
            self.toggles.append(toggle)
            cells.append(widgets.VBox([thumbnail, toggle]))

        options = [("no", -1)] + [(str(node), node) for node in self.nodes]
        self.single = widgets.SelectionSlider(
            options=options, description="Only node", style=WIDE_LABEL
        )
        self.span = widgets.IntRangeSlider(
            max=self.nodes[-1], description="Range", style=WIDE_LABEL
        )
        self.everything = widgets.Button(description=f"All {name} nodes")
        self.single.observe(lambda _: self.select_single(), "index")
        self.span.observe(lambda _: self.select_span(), "value")
        self.everything.on_click(lambda _: self.select(self.nodes))

        heading = widgets.HTML(f"<b>{name.capitalize()} layer.</b> Blue nodes are chosen.")
        controls = widgets.Box([self.everything, self.single, self.span], layout=WRAPPED)
        self.view = widgets.VBox([heading, controls, widgets.Box(cells, layout=WRAPPED)])
        self.view.add_class(f"apn-{name}")
        self.select(self.nodes, redraw=False)

    @property
    def active(self) -> list[int]:
        return [node for node, toggle in enumerate(self.toggles) if toggle.value]

    def select_single(self) -> None:
        """Follow the slider of one node. Its first stop, "no", chooses them all."""
        stop = self.single.index
        self.select([stop - 1] if stop else self.nodes)

    def select_span(self) -> None:
        first, last = self.span.value
        self.select(range(first, last + 1))

    def select(self, nodes: Collection[int], redraw: bool = True) -> None:
        """Make every control show `nodes`. The range slider hides while they are not a range."""
        if self.is_updating:  # each control that is set below calls this again
            return
        self.is_updating = True
        self.single.index = min(nodes) + 1 if len(nodes) == 1 else 0

        is_range = bool(nodes) and max(nodes) - min(nodes) + 1 == len(nodes)
        self.span.layout.visibility = "visible" if is_range else "hidden"
        if is_range:
            self.span.value = (min(nodes), max(nodes))

        for node, toggle in enumerate(self.toggles):
            with toggle.hold_sync():  # one message to the browser, and not two
                toggle.value = node in nodes
                toggle.button_style = "primary" if node in nodes else ""
        self.is_updating = False
        if redraw:
            self.changed()

    def __str__(self) -> str:
        nodes = self.active
        if nodes == self.nodes:
            return f"all {len(nodes)} {self.name} nodes"
        noun = "nodes" if len(nodes) > 1 else "node"
        numbers = ", ".join(str(node) for node in nodes)
        return f"{self.name} {noun} {numbers}"


class MaskExplorer:
    """Explores `models` on the first hundred of `digits`, from `example` on. Display its `view`."""

    def __init__(self, models: Mapping[str, APN], digits: Digits, example: int = 0) -> None:
        self.models = models
        self.digits = digits
        self.masks_by_model: dict[str, dict[str, LayerMask]] = {}

        last_example = min(len(digits), 100) - 1
        self.choice = widgets.ToggleButtons(options=list(models), style={"button_width": "90px"})
        self.example = widgets.IntSlider(example, max=last_example, description="Example")
        self.pictures = [screen(140) for _ in PANELS]
        self.status = widgets.HTML(layout={"min_height": "90px"})
        self.controls = widgets.VBox()

        panels = []
        for title, picture in zip(PANELS, self.pictures, strict=True):
            panels.append(widgets.VBox([widgets.Label(title), picture]))
        rows = [
            widgets.Box([self.choice, self.example], layout=WRAPPED),
            widgets.Box(panels, layout=WRAPPED),
            self.status,
            self.controls,
        ]
        self.view = widgets.VBox(rows, layout={"max_width": "900px"})

        self.choice.observe(lambda _: self.open(), "value")
        self.example.observe(lambda _: self.redraw(), "value")
        self.open()

    def open(self) -> None:
        """Show the chosen model's nodes, as the reader last left them."""
        name = self.choice.value
        self.model = self.models[name]
        if name not in self.masks_by_model:
            self.masks_by_model[name] = self.first_masks()
        self.masks = self.masks_by_model[name]
        self.controls.children = [mask.view for mask in self.masks.values()]
        self.redraw()

    def first_masks(self) -> dict[str, LayerMask]:
        """Make the model's masks, with only the top node that draws most like the example."""
        layers = ("top", "middle")[: len(self.model.config.layers)]
        drawings = {layer: measures.node_images(self.model, layer) for layer in layers}
        masks = {layer: LayerMask(layer, drawings[layer], self.redraw) for layer in layers}

        image, _ = self.digits[self.example.value]
        likenesses = likeness.nearest_correlation(drawings["top"], image[None])  # (top nodes,)
        masks["top"].select([int(likenesses.argmax())], redraw=False)
        return masks

    @one_thread()
    @torch.no_grad()
    def redraw(self) -> None:
        """Fill the five panels and the text under them."""
        chosen = {layer: mask.active for layer, mask in self.masks.items()}
        empty_layers = [layer for layer, nodes in chosen.items() if not nodes]
        for picture in (self.pictures[0], *self.pictures[3:]):  # those that need chosen nodes
            picture.layout.visibility = "hidden" if empty_layers else "visible"
        if empty_layers:
            self.status.value = f"Turn on at least one {empty_layers[0]} node."
            return

        every = {layer: mask.nodes for layer, mask in self.masks.items()}
        rest = {}
        for layer, nodes in every.items():
            unchosen = [node for node in nodes if node not in chosen[layer]]
            rest[layer] = unchosen or nodes  # an empty layer would pass nothing down

        image, label = self.digits[self.example.value]
        generated = self.model.generate(chosen["top"], chosen.get("middle"))[0].cpu().clamp(0, 1)
        activations, attention = self.model.up(image[None].to(self.model.embedding))
        by_all = redrawn_by(self.model, activations, attention, every)
        by_chosen = redrawn_by(self.model, activations, attention, chosen)
        if chosen == every:
            by_rest = torch.zeros_like(image)
        else:
            by_rest = redrawn_by(self.model, activations, attention, rest)

        self.images = [generated, image, by_all, by_chosen, by_rest]
        for picture, shown in zip(self.pictures, self.images, strict=True):
            picture.value = png(shown)
        self.status.value = self.describe(label, all_chosen=chosen == every)

    def describe(self, label: int, all_chosen: bool) -> str:
        """Say what the panels show, for a real digit of this label."""
        generated, image, *redrawn = self.images
        choice = " and ".join(str(mask) for mask in self.masks.values())
        classes = likeness.drawn_classes(generated[None], self.digits).tolist()
        resemblance = f"an average {classes[0]}" if classes else "no one digit"
        with_all, with_chosen, without = [(drawn - image).square().mean() for drawn in redrawn]

        text = (
            f"You chose {choice}. On the left they draw with no input. "
            f"It looks like {resemblance}. Redrawing this {label}, the squared error is "
            f"{with_all:.3f} with all nodes, {with_chosen:.3f} with only the chosen ones"
        )
        if all_chosen:
            return f"{text}. No node is left to draw the last picture."
        return f"{text} and {without:.3f} without them."
