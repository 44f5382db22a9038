"""The two interactive views. They use only what ipywidgets 7.7 and 8 have in common."""

import io
from collections.abc import Callable

import ipywidgets as widgets
import torch
from PIL import Image
from torch import Tensor

from apn_core.lab.plots import attention_on_patches, overlay
from apn_core.model import APN

SIDE = 280  # of a picture on the screen, in pixels
WIDE_LABEL = {"description_width": "90px"}


def png(image: Tensor) -> bytes:
    """A (channels, height, width) image, enlarged without smoothing. Matplotlib would take too long."""
    pixels = (255 * image.clamp(0, 1)).round().byte().permute(1, 2, 0).squeeze(2).cpu().numpy()
    zoom = max(1, SIDE // max(pixels.shape[:2]))
    content = io.BytesIO()
    Image.fromarray(pixels.repeat(zoom, axis=0).repeat(zoom, axis=1)).save(content, "PNG", compress_level=1)
    return content.getvalue()


def screen() -> widgets.Image:
    return widgets.Image(
        format="png", layout={"width": f"{SIDE}px", "min_width": f"{SIDE}px", "align_self": "flex-start"}
    )


class LayerMask:
    """A toggle for each node of a layer, with two sliders and a button that set many at once."""

    def __init__(self, name: str, size: int, changed: Callable[[], None]) -> None:
        self.name, self.changed, self.setting = name, changed, False
        small = {"width": "32px", "padding": "0", "margin": "1px"}
        self.toggles = [widgets.ToggleButton(value=True, description=str(node), layout=small) for node in range(size)]
        self.one = widgets.IntSlider(max=size - 1, description="Only node", style=WIDE_LABEL)
        self.span = widgets.IntRangeSlider(value=(0, size - 1), max=size - 1, description="Range", style=WIDE_LABEL)
        self.everything = widgets.Button(description=f"All {name} nodes")
        self.one.observe(lambda _: self.select(range(self.one.value, self.one.value + 1)), "value")
        self.span.observe(lambda _: self.select(range(self.span.value[0], self.span.value[1] + 1)), "value")
        self.everything.on_click(lambda _: self.select(range(size)))
        for toggle in self.toggles:
            toggle.button_style = "primary"
            toggle.observe(self._toggled, "value")
        grid = widgets.Box(self.toggles, layout={"flex_flow": "row wrap", "max_width": "490px"})
        heading = widgets.HBox([widgets.HTML(f"<b>{name.capitalize()} layer</b>"), self.everything])
        self.view = widgets.VBox([heading, self.one, self.span, grid])
        self.view.add_class(f"apn-{name}")

    @property
    def active(self) -> list[int]:
        return [node for node, toggle in enumerate(self.toggles) if toggle.value]

    def select(self, nodes: range) -> None:
        """Set every toggle and the range slider, and redraw once."""
        if self.setting:
            return
        self.setting = True
        self.span.value = (nodes[0], nodes[-1])
        for node, toggle in enumerate(self.toggles):
            with toggle.hold_sync():
                toggle.value = node in nodes
        self.setting = False
        self.changed()

    def _toggled(self, change: dict) -> None:
        change["owner"].button_style = "primary" if change["new"] else ""
        if not self.setting:
            self.changed()


class MaskExplorer:
    """Generates an image from the chosen top and middle nodes. Display its `view`."""

    def __init__(self, model: APN) -> None:
        self.model, self.picture, self.status = model, screen(), widgets.Label()
        sizes = zip(("top", "middle"), reversed(model.config.layers), strict=False)
        self.masks = {name: LayerMask(name, size, self.redraw) for name, size in sizes}
        controls = widgets.VBox([mask.view for mask in self.masks.values()], layout={"margin": "0 0 0 16px"})
        self.view = widgets.VBox([widgets.HBox([self.picture, controls]), self.status])
        self.redraw()

    def redraw(self) -> None:
        active = {name: mask.active for name, mask in self.masks.items()}
        if empty := [name for name, nodes in active.items() if not nodes]:
            self.picture.layout.visibility = "hidden"
            self.status.value = f"Turn on at least one {empty[0]} node."
            return
        self.picture.value = png(self.model.generate(active["top"], active.get("middle"))[0])
        self.picture.layout.visibility = "visible"
        self.status.value = "Active nodes: " + ", ".join(f"{len(nodes)} {name}" for name, nodes in active.items())


class AttentionExplorer:
    """Lays one node's attention over one of `images`. Display its `view`."""

    def __init__(self, model: APN, images: Tensor) -> None:
        with torch.no_grad():
            parse = model(images)
        self.config, self.images = model.config, images.cpu()
        depth = len(model.config.layers)
        self.attention = [attention_on_patches(parse, level).cpu() for level in range(depth)]
        names = [*(f"layer {level + 1}" for level in range(depth - 2)), "middle", "top"][-depth:]
        self.layer = widgets.ToggleButtons(options=list(zip(names, range(depth), strict=True)))
        self.digit = widgets.IntSlider(max=len(images) - 1, description="Digit", style=WIDE_LABEL)
        self.node = widgets.IntSlider(max=model.config.layers[0] - 1, description="Node", style=WIDE_LABEL)
        self.picture, self.status = screen(), widgets.Label()
        for control in (self.layer, self.digit, self.node):
            control.observe(lambda _: self.redraw(), "value")
        controls = widgets.VBox([self.layer, self.digit, self.node], layout={"margin": "0 0 0 16px"})
        self.view = widgets.VBox([widgets.HBox([self.picture, controls]), self.status])
        self.redraw()

    def redraw(self) -> None:
        nodes = self.attention[self.layer.value][self.digit.value]
        self.node.max = len(nodes) - 1
        weights = nodes[self.node.value]
        self.picture.value = png(overlay(self.images[self.digit.value], weights, self.config))
        self.status.value = (
            f"Digit {self.digit.value}, {self.layer.label} node {self.node.value}: "
            f"the brightest tile gets {weights.max():.0%} of its attention."
        )
