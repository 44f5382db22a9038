"""A widget that takes a picture of a digit, and shows what a model saw in it."""

import html
from collections.abc import Callable

import ipywidgets as widgets
import torch
from torch import Tensor
from torch.nn import functional as F

from apn_core.base import Network
from apn_core.probe import fit_probe
from apn_lab.data.digits import Digits
from apn_lab.measure import measures, scoring
from apn_lab.own.loading import load_image
from apn_lab.show.screens import png, screen

Labeller = Callable[[Tensor], Tensor]  # from images to their labels


def labeller(model: Network, train: Digits) -> Labeller:
    """The thesis's probe on the model's attention, fitted to `train` as softened by resampling, like an upload."""
    random = torch.Generator().manual_seed(0)

    def softened(images: Tensor) -> Tensor:
        share = torch.rand(len(images), 1, 1, 1, generator=random).to(images)
        return images.lerp(F.avg_pool2d(images, 3, stride=1, padding=1), share / 2)

    def attention(images: Tensor) -> Tensor:
        return scoring.representations(model, images.to(model.embedding.device))["attention"]

    features = torch.cat([attention(softened(images)) for images in measures.batches(model, train.pixels)])
    centre = features.mean(dim=0)
    scale = features.sub_(centre).std()
    probe = fit_probe(features.div_(scale), train.labels).requires_grad_(False)
    return lambda images: probe((attention(images) - centre) / scale).argmax(dim=1).cpu()


class Uploader:
    """Shows an uploaded picture as `model` gets it, its reconstruction, and any `label` for it. Display its `view`."""

    def __init__(self, model: Network, label: Labeller | None = None) -> None:
        self.model, self.label = model, label
        self.button = widgets.FileUpload(accept="image/*", description="Picture")
        self.seen, self.redrawn, self.status = screen(), screen(), widgets.HTML("Choose a picture of one digit.")
        captioned = {"What the model saw": self.seen, "Its reconstruction": self.redrawn}
        panels = [widgets.VBox([widgets.Label(caption), picture]) for caption, picture in captioned.items()]
        self.pictures = widgets.HBox(panels, layout={"display": "none"})
        self.view = widgets.VBox([self.button, self.status, self.pictures])
        self.button.observe(self._uploaded, "value")

    def _uploaded(self, change: dict) -> None:
        files = change["new"]  # a dict by name in ipywidgets 7, and a tuple in 8
        for name, file in files.items() if isinstance(files, dict) else ((file["name"], file) for file in files):
            self.show(bytes(file["content"]), name)

    @torch.no_grad()
    def show(self, content: bytes, name: str) -> None:
        """Take the bytes of a picture file. What is wrong with a bad one is shown, not raised."""
        try:
            image = load_image(content, name, self.model.config)
        except ValueError as error:
            self.pictures.layout.display, self.status.value = "none", html.escape(str(error))
            return
        self.seen.value, self.redrawn.value = png(image), png(self.model(image[None]).reconstruction[0])
        verdict = f": the probe reads {self.label(image[None]).item()}" if self.label else ""
        self.pictures.layout.display, self.status.value = "flex", html.escape(name + verdict)
