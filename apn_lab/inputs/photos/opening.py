"""Opening the one picture that is to be parsed, however it is given."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps

from apn_lab.inputs.images import pictures, pixel_range
from apn_lab.inputs.ink import pen_files
from apn_lab.system.files import as_path

OTHER_MODELS = 'Strokes need the model "pen", and a sentence "english"'


def picture_name(given: Any) -> str:
    """What a message calls a picture that the user did not name."""
    return os.fspath(given) if isinstance(given, str | os.PathLike) else "the picture"


def check_picture_file(file: Path, name: str) -> None:
    """Refuse a file that is missing or holds pen strokes."""
    suffix = file.suffix.lower()
    if not file.exists():
        fault = f"{name} cannot be read: no such file"
    elif suffix in pen_files.SUFFIXES:
        fault = f"{name} is not a picture"
    else:
        return
    if suffix not in pictures.SUFFIXES:
        fault += f". {OTHER_MODELS}"
    raise ValueError(fault)


def open_picture(picture: Any, name: str) -> Image.Image:
    """Any kind of picture, upright, at its full size and in mode L or RGB."""
    if isinstance(picture, str | os.PathLike):
        picture = as_path("picture", picture)
        check_picture_file(picture, name)
    if isinstance(picture, bytes | Path):
        return pictures.read(picture, name, enough=1 << 20)
    if isinstance(picture, Image.Image) and min(picture.size) > 0:
        return pictures.plain(ImageOps.exif_transpose(picture))

    is_array = isinstance(picture, np.ndarray | torch.Tensor)
    if not is_array or picture.ndim < 2 or math.prod(picture.shape) == 0:
        raise ValueError(
            f"picture must be a path, a Pillow image or an array, not {picture!r:.100}. "
            f"{OTHER_MODELS}"
        )
    values = pixel_range.as_array(picture)
    if values.ndim == 4 and len(values) == 1:  # a batch of one
        values = values[0]
    return pictures.as_picture(values, pixel_range.value_range(values, name), name)
