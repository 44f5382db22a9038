"""A user's set of images, whatever it came from: surveyed as a `Source`, or in memory as `Images`."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor

from apn_lab.own import levels
from apn_lab.own.levels import Span

Shape = tuple[int, int, int]  # channels, height, width
Item = tuple[str, str, Image.Image]  # a name, a label or "", and a picture in mode L or RGB
# What programs write in place of a number.
NO_NUMBER = re.compile(r"|[-?]|-?inf(inity)?|nan|n/?a|null|none|#\w[\w/]+[!?]?", re.I)


def label_text(label: Any) -> str:
    """A class as text. Anything but one number or word, such as a mask or a box, counts as no label."""
    if type(label) is int:
        return str(label)
    label = label.item() if isinstance(label, np.ndarray | np.generic | Tensor) and label.ndim == 0 else label
    if isinstance(label, float):
        return "" if math.isnan(label) else f"{label:.15g}"
    text = label.decode(errors="replace") if isinstance(label, bytes) else str(label) * isinstance(label, int | str)
    return re.sub(r"\d", lambda digit: str(int(digit[0])), text.strip())  # full-width digits are digits


def label_texts(labels: Iterable[Any]) -> list[str]:
    """Among labels that are mostly numbers, a cell such as n/a is no label. Elsewhere it may be a class."""
    texts = [label_text(label) for label in labels]
    gaps = set(filter(NO_NUMBER.fullmatch, texts))
    numbered = all(re.fullmatch(r"-?[\d.]+", text) for text in set(texts) - gaps)
    if numbered and 2 * sum(text in gaps for text in filter(None, texts)) < len(texts):
        return ["" if text in gaps else text for text in texts]
    return texts


@dataclass(frozen=True)
class Source:
    """Images that have been surveyed, and are decoded one at a time."""

    name: str
    shape: Shape  # of a typical picture
    items: Callable[[int], Iterator[Item]]  # takes the side, in pixels, beyond which detail is not needed
    names: Sequence[str] = ()
    span: Span = levels.BYTES
    labels: Sequence[str] | None = None  # if they are known without decoding
    origin: str = ""  # of the labels
    left_out: Sequence[str] = ()
    grey: np.ndarray | None = None  # all the values, if they are (images, height, width)

    def summary(self, labels: Sequence[str]) -> str:
        channels, height, width = self.shape
        size = f"{len(labels):,} {'grey' if channels == 1 else 'colour'} images of {height}x{width}"
        classes, missing = len(set(labels) - {""}), list(labels).count("")
        words = [f"Read {size} from {self.name}", "values from {:g} (black) to {:g} (white)".format(*self.span)]
        words += [f"{classes} classes from {self.origin}" if classes else "no labels"]
        words += [f"{missing:,} images have no label"] * bool(classes and missing)
        return "; ".join(words + ["left out: " + ", ".join(self.left_out)] * bool(self.left_out))

    def labelled(self, labels: Any, origin: str) -> "Source":
        """The same images under other labels: one each, or one-hot rows."""
        values, count = np.asarray(labels.tolist() if isinstance(labels, Tensor) else labels, object), len(self.names)
        if values.ndim == 2 and values.shape[1] > 1 and ((values == 1).sum(1) == 1).all() and values.sum() == count:
            values = values.argmax(axis=1)
        if values.size != count or values.shape[:1] != (count,):
            raise ValueError(f"{self.name} has {count} images, but labels of shape {values.shape} in {origin}")
        texts = label_texts(values.flat)

        def items(enough: int) -> Iterator[Item]:
            return ((name, text, picture) for (name, _, picture), text in zip(self.items(enough), texts, strict=True))

        return replace(self, items=items, labels=texts, origin=origin)


@dataclass(frozen=True, eq=False)
class Images:
    """What `read_images` gives. `apn.fit` takes it, and `apn.train` its pixels."""

    pixels: Tensor = field(repr=False)  # uint8 (images, channels, height, width)
    labels: np.ndarray | None = field(repr=False)  # integers if all are, else text, with "" for a missing one
    names: Sequence[str] = field(repr=False)
    summary: str

    def __len__(self) -> int:
        return len(self.pixels)
