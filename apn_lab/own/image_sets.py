"""A user's set of images, whatever it came from: surveyed as a `Source`, or in memory as `Images`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median_low
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from torch import Tensor

from apn_lab.own import levels, pictures

Shape = tuple[int, int, int]  # channels, height, width
Survey = tuple[Shape, levels.Extremes | None]  # of a picture or a batch of values; an 8-bit picture has no extremes


@dataclass
class Listing:
    """What is known of a set without its pixels."""

    rows: pd.DataFrame  # one an image: its name, label, split, and the key by which a sheet can name it; "" for none
    origin: str = ""  # of the labels
    left_out: list[str] = field(default_factory=list)
    ordered: bool = True  # whether the data states the order of the images, as an array does and a folder does not

    @classmethod
    def of(cls, names: Iterable[Any], **columns: Any) -> "Listing":
        return cls(pd.DataFrame({"name": list(map(str, names)), "label": "", "split": "", "key": ""} | columns))


@dataclass(frozen=True)
class Source:
    """Images that have been surveyed, and are decoded on demand."""

    name: str
    listing: Listing
    shape: Shape  # of a typical image
    span: levels.Span
    read: Callable[[Shape], Iterator[np.ndarray]]  # gives uint8 (images, *shape) batches
    largest: float = 512  # pixels a side that are worth holding in memory

    def summary(self) -> str:
        (channels, height, width), rows = self.shape, self.listing.rows
        classes, missing, held = len(set(rows.label) - {""}), sum(rows.label == ""), sum(rows.split == "held out")
        words = [f"Read {len(rows):,} {'grey' if channels == 1 else 'colour'} images of {height}x{width}"]
        words[0] += f" from {self.name}; values from {self.span[0]:g} (black) to {self.span[1]:g} (white)"
        words += [f"{classes} classes from {self.listing.origin}" if classes else "no labels"]
        words += [f"{missing:,} images have no label"] * bool(classes and missing)
        words += [f"{held:,} are marked for testing or validation"] * (0 < held < len(rows))
        return "; ".join(words + ["left out: " + ", ".join(self.listing.left_out)] * bool(self.listing.left_out))


@dataclass(frozen=True, eq=False)
class Images:
    """What `read_images` gives. `apn.fit` takes it, and `apn.train` its pixels."""

    pixels: Tensor = field(repr=False)  # uint8 (images, channels, height, width)
    labels: np.ndarray | None = field(repr=False)  # integers if all are, else text, with "" for a missing one
    names: Sequence[str] = field(repr=False)
    held_out: np.ndarray = field(repr=False)  # True where the data marks an image for testing or validation
    summary: str

    def __len__(self) -> int:
        return len(self.pixels)


def surveyed(part: Image.Image | np.ndarray, name: str) -> Survey:
    if isinstance(part, np.ndarray):
        return part.shape[1:], levels.extremes(part, name)
    shape = 1 if part.mode in pictures.GREY_MODES else 3, part.height, part.width
    return shape, levels.extremes(np.asarray(part), name) if pictures.is_deep(part) else None


def source_of(
    name: str,
    listing: Listing,
    survey: Iterable[Survey],
    content: Callable[[int], Iterable[Image.Image | np.ndarray]],
    scale: Any,
) -> Source:
    """`content` gives pictures, or batches of values, with at least so many pixels a side as it is asked for."""
    shapes, ranges = zip(*survey, strict=True)
    channels, heights, widths = zip(*shapes, strict=True)
    found = list(filter(None, ranges))
    span = levels.span_of(found, name, scale, strict=True) if found else levels.given(scale) or levels.BYTES

    def batch(part: Image.Image | np.ndarray, shape: Shape) -> np.ndarray:
        if isinstance(part, Image.Image):
            if scale is None and not pictures.is_deep(part):
                return pictures.fitted(pictures.plain(part), shape[0], shape[1:])[None]
            part = np.atleast_3d(np.asarray(part if pictures.is_deep(part) else pictures.plain(part)))
            part = part.transpose(2, 0, 1)[None]
        if part.shape[1:] == shape:
            return levels.as_bytes(part, span)
        opaque = (pictures.as_picture(image.transpose(1, 2, 0), span, name) for image in part)
        return np.stack([pictures.fitted(picture, shape[0], shape[1:]) for picture in opaque])

    typical = min(3, max(channels)), median_low(heights), median_low(widths)
    return Source(name, listing, typical, span, lambda shape: (batch(part, shape) for part in content(4 * max(shape))))
