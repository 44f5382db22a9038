"""The attention explorer. Every widget uses only what ipywidgets 7.7 and 8 have in common."""

import ipywidgets as widgets
import torch
from torch import Tensor

from apn_core.model import APN
from apn_lab.show.plots import attention_on_patches, overlay
from apn_lab.show.screens import WIDE_LABEL, png, screen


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
        self.digit = widgets.IntSlider(max=len(images) - 1, description="Example", style=WIDE_LABEL)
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
            f"Example {self.digit.value}, {self.layer.label} node {self.node.value}: "
            f"the brightest tile gets {weights.max():.0%} of its attention."
        )
