"""Pictures inside widgets."""

import io
from collections.abc import Callable

import ipywidgets as widgets
from PIL import Image
from torch import Tensor

SIDE = 280  # of a picture on the screen, in pixels
WIDE_LABEL = {"description_width": "90px"}


def png(image: Tensor, side: int = SIDE) -> bytes:
    """Encode a (channels, height, width) image, enlarged to about `side` without smoothing.

    Matplotlib would take too long for a picture that follows a slider.
    """
    levels = (255 * image.detach().clamp(0, 1)).round().byte()
    levels = levels.permute(1, 2, 0).squeeze(2)  # (height, width), or (height, width, 3)
    pixels = levels.cpu().numpy()
    zoom = max(1, side // max(pixels.shape[:2]))
    enlarged = pixels.repeat(zoom, axis=0).repeat(zoom, axis=1)

    content = io.BytesIO()
    Image.fromarray(enlarged).save(content, "PNG", compress_level=1)
    return content.getvalue()


def screen(side: int = SIDE) -> widgets.Image:
    """Make an empty picture of a fixed width. Set its value to a `png`."""
    layout = {"width": f"{side}px", "min_width": f"{side}px", "align_self": "flex-start"}
    return widgets.Image(format="png", layout=layout)


def live(
    fill: Callable[..., None], controls: dict[str, widgets.ValueWidget], *shown: widgets.Widget
) -> widgets.VBox:
    """Put `controls` above the widgets `shown`, and keep those up to date by calling `fill`.

    `fill` gets the controls' values by name, at once and after each change. ipywidgets' `interact`
    would print into an Output widget, on which papermill can wait for ever (nbclient's issue 312).
    """

    def update(_change: object = None) -> None:
        fill(**{name: control.value for name, control in controls.items()})

    for control in controls.values():
        control.observe(update, "value")
    update()
    return widgets.VBox([*controls.values(), *shown])
