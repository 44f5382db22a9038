"""Picture files as the tensor that a model expects."""

import os

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from apn_core.config import Config, original_config
from apn_core.grammar.model import Grammar
from apn_core.model import APN
from apn_core.tree.options import Tree
from apn_lab.data.digits import SIDE
from apn_lab.own import levels, pictures
from apn_lab.own.writing.forms import character_form, digit_form
from apn_lab.own.writing.ink import BlankError, Ink, find_ink, united
from apn_lab.system.files import as_path

CHARACTERS = Config(image_size=(64, 64), layers=(40, 8, 4), tree=Tree(pieces=1))  # the form of pictures for "kanji"


def knows_ink(config: Config) -> bool:
    """Whether a model has MNIST's light strokes on black, as the shipped ones do. `fit` measures its own statistics."""
    recipes = [Config(), *[original_config()] * config.post_norm]
    return any(
        (config.channels, config.pixel_mean, config.pixel_std) == (1, it.pixel_mean, it.pixel_std) for it in recipes
    )


def knows_digits(config: Config) -> bool:
    return knows_ink(config) and config.image_size == (SIDE, SIDE)


def knows_characters(config: Config) -> bool:
    return config.objective == "pieces"


def whole(picture: Image.Image, config: Config, ink: Ink | None = None) -> np.ndarray:
    """(channels, height, width) floats: all of a picture, scaled to fit. Paper turns black for a model of ink."""
    if knows_ink(config) and np.quantile(np.asarray(picture.convert("L")), 0.6) > 32:  # the ground is not black
        try:
            blot = united((ink := ink or find_ink(picture, "the picture")).blots)
            picture = Image.fromarray(ink.sheet.spread(blot.rows, blot.columns, (255 * blot.values).astype(np.uint8)))
        except BlankError:
            picture = Image.new("L", picture.size)
    return pictures.fitted(picture, config.channels, config.image_size) / np.float32(255)


def load_image(
    file: pictures.File, name: str, config: Config, digit: bool | None = None, span: levels.Span | None = None
) -> Tensor:
    """One (channels, height, width) image in [0, 1], from a path or from a file's bytes."""
    if digit and (config.channels, *config.image_size) != (1, SIDE, SIDE):
        raise ValueError(f"digit=True needs a model of grey {SIDE}x{SIDE} images")
    is_character = digit is None and knows_characters(config)
    if digit or is_character or digit is None and knows_digits(config):
        ink = united(find_ink(pictures.read(file, name), name).blots)
        return torch.tensor((character_form(ink, config.image_size) if is_character else digit_form(ink)).image)[None]
    picture = pictures.read(file, name, 4 * max(config.image_size), span)
    if digit is None:
        return torch.tensor(whole(picture, config))
    return torch.tensor(pictures.fitted(picture, config.channels, config.image_size)) / 255


def load_images(path: str | os.PathLike[str], like: APN | Grammar, *, digit: bool | None = None) -> Tensor:
    """A picture file, or all those in a folder by name, as (batch, channels, height, width) floats for `like`.

    For a model of MNIST each digit is found and brought to MNIST's form, and for "kanji" each character.
    For any other the whole picture is scaled to fit, and the scene models get it as light ink on black.
    `digit` forces a digit's form, or the plain whole picture.
    """
    if not isinstance(digit, int | np.bool_ | None):
        raise ValueError(f"digit must be True, False or None, not {digit!r:.40}")
    if not (isinstance(like, APN) or isinstance(like, Grammar) and like.config.tokens == "strokes"):
        raise ValueError(f'like must be a model of pictures, such as apn.load("tuned"), not {type(like).__name__}')
    files = pictures.find(as_path("path", path))
    span = pictures.span_of(files)
    config = like.config if isinstance(like, APN) else CHARACTERS
    return torch.stack([load_image(file, str(file), config, digit, span) for file in files])
