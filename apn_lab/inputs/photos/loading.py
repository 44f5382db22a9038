"""Picture files as the tensor that a model expects."""

import os

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from apn_core.config import Config
from apn_core.grammar.model import Grammar
from apn_core.model import APN
from apn_lab.data.digits import SIDE
from apn_lab.inputs.images import pictures, pixel_range
from apn_lab.inputs.photos.blots import BlankError, Ink, find_ink, united
from apn_lab.inputs.photos.framing import character_form, digit_form
from apn_lab.system.files import as_path

CHARACTER_SIZE = (64, 64)  # of the pictures that a grammar of strokes gets


def whole(picture: Image.Image, config: Config, ink: Ink | None = None) -> np.ndarray:
    """(channels, height, width) floats: all of a picture, scaled to fit. Paper turns black for a model of ink."""
    if (
        config.subject != "pictures" and np.quantile(np.asarray(picture.convert("L")), 0.6) > 32
    ):  # the ground is not black
        try:
            blot = united((ink := ink or find_ink(picture, "the picture")).blots)
            picture = Image.fromarray(
                ink.sheet.spread(blot.rows, blot.columns, (255 * blot.values).astype(np.uint8))
            )
        except BlankError:
            picture = Image.new("L", picture.size)
    return pictures.fitted(picture, config.channels, config.image_size) / np.float32(255)


def load_character(file: pictures.File, name: str, size: tuple[int, int]) -> Tensor:
    ink = united(find_ink(pictures.read(file, name), name).blots)
    return torch.tensor(character_form(ink, size).image)[None]


def load_image(
    file: pictures.File,
    name: str,
    config: Config,
    digit: bool | None = None,
    span: pixel_range.Span | None = None,
) -> Tensor:
    """One (channels, height, width) image in [0, 1], from a path or from a file's bytes."""
    if digit and (config.channels, *config.image_size) != (1, SIDE, SIDE):
        raise ValueError(f"digit=True needs a model of grey {SIDE}x{SIDE} images")
    is_character = digit is None and config.subject == "characters"
    if digit or is_character or digit is None and config.subject == "digits":
        ink = united(find_ink(pictures.read(file, name), name).blots)
        return torch.tensor(
            (character_form(ink, config.image_size) if is_character else digit_form(ink)).image
        )[None]
    picture = pictures.read(file, name, 4 * max(config.image_size), span)
    if digit is None:
        return torch.tensor(whole(picture, config))
    return torch.tensor(pictures.fitted(picture, config.channels, config.image_size)) / 255


def load_images(
    path: str | os.PathLike[str], like: APN | Grammar, *, digit: bool | None = None
) -> Tensor:
    """A picture file, or all those in a folder by name, as (batch, channels, height, width) floats for `like`.

    For a model of MNIST each digit is found and brought to MNIST's form, and for "kanji" each character.
    For any other the whole picture is scaled to fit, and the scene models get it as light ink on black.
    `digit` forces a digit's form, or the plain whole picture.
    """
    if not isinstance(digit, int | np.bool_ | None):
        raise ValueError(f"digit must be True, False or None, not {digit!r:.40}")
    if not (isinstance(like, APN) or isinstance(like, Grammar) and like.config.tokens == "strokes"):
        raise ValueError(
            f'like must be a model of pictures, such as apn.load("tuned"), not {type(like).__name__}'
        )
    files = pictures.find(as_path("path", path))
    span = pictures.span_of(files)
    if isinstance(like, APN):
        return torch.stack(
            [load_image(file, str(file), like.config, digit, span) for file in files]
        )
    if digit is not None:
        config = Config(image_size=CHARACTER_SIZE)
        return torch.stack([load_image(file, str(file), config, digit, span) for file in files])
    return torch.stack([load_character(file, str(file), CHARACTER_SIZE) for file in files])
