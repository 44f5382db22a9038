"""Telling a picture from pen strokes, since a grammar of strokes takes both."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from PIL import Image

from apn_lab.inputs.images import pictures
from apn_lab.inputs.ink import pen_files

FEWEST_COLUMNS = 5  # a narrower table of numbers lists points, and is no picture


def is_picture(given: Any) -> bool:
    """Whether this is meant as a picture, and not as pen strokes in arrays or in markup."""
    if isinstance(given, str | os.PathLike):
        if (suffix := Path(given).suffix.lower()) in (*pictures.SUFFIXES, *pen_files.SUFFIXES):
            return suffix in pictures.SUFFIXES
        with (
            suppress(OSError, RuntimeError, ValueError),
            Path(given).expanduser().open("rb") as file,
        ):
            given = file.read(256)
    if isinstance(given, bytes):
        with suppress(ElementTree.ParseError, LookupError, ValueError):
            ElementTree.XMLParser().feed(given[:256].lstrip())
            return False
        return True
    shape: tuple[int, ...] = getattr(given, "shape", ())
    is_image = len(shape) > 1 and shape[-1] != 2 and (len(shape) > 2 or shape[1] >= FEWEST_COLUMNS)
    return is_image or isinstance(given, Image.Image)
