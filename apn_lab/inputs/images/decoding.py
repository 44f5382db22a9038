"""A set of images whose sizes and range of values are known, and which is decoded on demand."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from statistics import median_low
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from apn_lab.inputs.images import arrays, pictures, pixel_range
from apn_lab.inputs.images.listing import Listing


@dataclass
class Source:
    """What every reader makes, whatever the kind of data."""

    name: str
    listing: Listing
    surveys: list[pictures.Survey]
    # Yields pictures, or batches of values. It is told how many pixels a side are enough.
    content: Callable[[int], Iterable[Image.Image | np.ndarray]]
    scale: Any  # the user's argument
    largest: float = 512  # pixels a side that are worth holding in memory

    def __post_init__(self) -> None:
        shapes = [shape for shape, _ in self.surveys]
        channels, heights, widths = zip(*shapes, strict=True)
        self.shape = (min(3, max(channels)), median_low(heights), median_low(widths))

        extremes = [extremes for _, extremes in self.surveys if extremes]
        self.span = pixel_range.span_of(extremes, self.name, self.scale, strict=True)

    def read(self, shape: pictures.Shape) -> Iterator[np.ndarray]:
        """Yield all the images, in uint8 batches of (images, *shape)."""
        channels = shape[0]
        size = shape[1:]
        for part in self.content(4 * max(shape)):
            if isinstance(part, Image.Image):
                yield pictures.fitted(self.eight_bits(part), channels, size)[None]
            elif part.shape[1:] == shape:
                yield pixel_range.as_bytes(part, self.span)
            else:
                batch = []
                for image in part.transpose(0, 2, 3, 1):  # (height, width, channels)
                    picture = pictures.as_picture(image, self.span, self.name)
                    batch.append(pictures.fitted(picture, channels, size))
                yield np.stack(batch)

    def eight_bits(self, picture: Image.Image) -> Image.Image:
        """Bring a picture to the set's scale. One of 8 bits changes only by the user's `scale`."""
        plain = pictures.plain(picture, self.span)
        if self.scale is None or pictures.is_deep(picture):
            return plain
        return pictures.as_picture(np.asarray(plain), self.span, self.name)

    def summary(self) -> str:
        """Say in one line what was read and what was left out."""
        rows = self.listing.rows
        channels, height, width = self.shape
        black, white = self.span
        kind = "grey" if channels == 1 else "colour"
        clauses = [
            f"Read {len(rows):,} {kind} images of {height}x{width} from {self.name}",
            f"values from {black:g} (black) to {white:g} (white)",
        ]

        classes = self.listing.class_count()
        unlabelled = sum(rows.label == "")
        if not classes:
            clauses.append("no labels")
        else:
            clauses.append(f"{classes} classes from {self.listing.origin}")
            if unlabelled:
                clauses.append(f"{unlabelled:,} images have no label")

        held_out = sum(rows.split == "held out")
        if 0 < held_out < len(rows):
            clauses.append(f"{held_out:,} are marked for testing or validation")
        if self.listing.left_out:
            clauses.append("left out: " + ", ".join(self.listing.left_out))
        return "; ".join(clauses)


def from_arrays(name: str, parts: list[arrays.Part], scale: Any) -> Source:
    """Join arrays of images into one source. They keep their size, however large."""
    listings = [listing for _, listing in parts]
    rows = pd.concat([listing.rows for listing in listings], ignore_index=True)
    whole = Listing(rows, listings[0].origin)

    surveys = []
    batches = []
    for values, listing in parts:
        whole.left_out += listing.left_out
        surveys.append(pictures.surveyed(values, name))
        batches += pixel_range.pieces(values)
    return Source(name, whole, surveys, lambda enough: batches, scale, largest=math.inf)
