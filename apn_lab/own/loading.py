"""Picture files as the tensor that a model expects."""

import os
from pathlib import Path

import torch
from torch import Tensor

from apn_core.base import Network
from apn_core.config import Config
from apn_lab.data.digits import SIDE
from apn_lab.own import pictures
from apn_lab.own.digit_form import digit_form


def knows_digits(config: Config) -> bool:
    """Whether a model has MNIST's size and statistics, as the shipped ones do. `fit` measures its own statistics."""
    fields = ("image_size", "channels", "pixel_mean", "pixel_std")
    return all(getattr(config, name) == getattr(Config(), name) for name in fields)


def load_image(file: pictures.File, name: str, config: Config, digit: bool | None = None) -> Tensor:
    """One (channels, height, width) image in [0, 1], from a path or from a file's bytes."""
    if not (knows_digits(config) if digit is None else digit):
        picture = pictures.read(file, name, enough=4 * max(config.image_size))
        return torch.tensor(pictures.fitted(picture, config.channels, config.image_size)) / 255
    if (config.channels, *config.image_size) != (1, SIDE, SIDE):
        raise ValueError(f"digit=True needs a model of grey {SIDE}x{SIDE} images")
    return torch.tensor(digit_form(pictures.read(file, name), name))[None]


def load_images(path: str | os.PathLike[str], like: Network, *, digit: bool | None = None) -> Tensor:
    """A picture file, or all those in a folder by name, as (batch, channels, height, width) floats for `like`.

    For a model of MNIST each digit is found and brought to MNIST's form. For any other the whole picture is
    scaled to fit. `digit` forces one or the other.
    """
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise ValueError(f"load_images takes the path of a file or a folder, not {path!r}")
    if not isinstance(like, Network):
        raise ValueError(f'like must be a model, such as apn.load("thesis"), not {type(like).__name__}')
    files = pictures.find(Path(path).expanduser())
    return torch.stack([load_image(file, str(file), like.config, digit) for file in files])
