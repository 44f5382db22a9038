"""Telling a picture from pen strokes, since a grammar of strokes takes both."""

import os
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from PIL import Image

from apn_core.grammar.config import LONGEST
from apn_lab.inputs.images import pictures
from apn_lab.inputs.ink import pen_files

HEAD = 256  # the bytes of a file that are looked at
SHORTEST_SIDE = 5  # a narrower table of numbers lists points, and is no picture
PAPER_TOLERANCE = 0.1  # of the range of values, around the paper's colour
LEAST_PAPER = 0.4  # the share of a picture's pixels that have that colour


def starts_as_picture(content: bytes) -> bool:
    """Whether a file's first bytes are neither XML nor arrays."""
    try:
        ElementTree.XMLParser().feed(content[:HEAD].lstrip())
    except (ElementTree.ParseError, LookupError, ValueError):
        return not pen_files.is_array_file(content)
    return False


def names_a_picture(path: Path) -> bool:
    """Whether a file is a picture, by its suffix or else by its first bytes."""
    suffix = path.suffix.lower()
    if suffix in (*pictures.SUFFIXES, *pen_files.SUFFIXES):
        return suffix in pictures.SUFFIXES
    try:
        with path.expanduser().open("rb") as file:
            return starts_as_picture(file.read(HEAD))
    except (OSError, RuntimeError, ValueError):
        return False


def is_mostly_paper(array: Any) -> bool:
    """Whether many rows' first two values are alike, as red and green are but x and y are not."""
    pairs = np.array(array[..., :2].tolist(), dtype=float).reshape(-1, 2)
    distances = np.abs(pairs - np.median(pairs, axis=0)).max(axis=1)
    return bool(np.mean(distances <= PAPER_TOLERANCE * np.ptp(pairs)) >= LEAST_PAPER)


def is_picture(given: Any) -> bool:
    """Whether this is meant as a picture, and not as pen strokes in arrays or in a file."""
    if isinstance(given, Image.Image):
        return True
    if isinstance(given, str | os.PathLike):
        return names_a_picture(Path(given))
    if isinstance(given, bytes):
        return starts_as_picture(given)
    shape = tuple(getattr(given, "shape", ()))
    if len(shape) < 2 or 2 in shape or sorted(shape)[-2] < SHORTEST_SIDE:
        return False
    # (strokes, points, x y pressure) has the shape of a small picture in colour.
    could_be_strokes = len(shape) == 3 and 0 < shape[0] <= LONGEST and shape[2] in (3, 4)
    if could_be_strokes and "uint8" not in str(given.dtype):
        return is_mostly_paper(given)
    return True
