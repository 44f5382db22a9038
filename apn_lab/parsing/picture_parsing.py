"""The tree that an APN's attention gives a picture."""

import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from scipy import ndimage

from apn_core.contexts import in_mode
from apn_core.model import APN
from apn_core.patches import patchify
from apn_lab.inputs.images import pictures, pixel_range
from apn_lab.inputs.ink import pen_files
from apn_lab.inputs.photos.framing import ModelImage
from apn_lab.inputs.photos.ink import BlankError, Sheet, find_ink
from apn_lab.inputs.photos.loading import scale_to_fit
from apn_lab.parsing.trees import Node, ParseTree
from apn_lab.system.files import as_path

BLANK = 0.05  # a tile with no brighter pixel holds no ink
OTHER_MODELS = 'Strokes need the model "pen", and a sentence "english"'
NOT_A_SCENE = "this is not a few shapes on a plain ground"
Parents = tuple[list[int], ...]  # for each level, the parent that every child attends to most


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


def parent_node(kind: str, children: list[Node]) -> Node:
    """A node over these children, which holds all their ink."""
    pixels = np.hstack([child.pixels for child in children])
    return Node(kind, children[0].sheet, pixels, children)


@torch.no_grad()
def features_and_parents(model: APN, images: np.ndarray) -> tuple[np.ndarray, list[Parents]]:
    """Run the up pass. Returns the (images, features) top activations, and each image's parents."""
    config = model.config
    features = []
    parents: list[Parents] = []
    for batch in torch.tensor(images).view(-1, config.channels, *config.image_size).split(256):
        with in_mode(model, training=False):
            activations, attention = model.up(batch.to(model.embedding))
        top = activations[-1]  # (batch, nodes, dim)
        if config.network == "tree":
            features.append(top.sum(dim=1))  # any of a tree's roots may hold the object
        else:
            features.append(top.flatten(1))
        by_level = [matrix.argmax(dim=1).tolist() for matrix in attention]  # (batch, children)
        parents += zip(*by_level, strict=True)
    return torch.cat(features).cpu().float().numpy(), parents


def tile_nodes(model: APN, seen: ModelImage, pixels: np.ndarray, sheet: Sheet) -> list[Node]:
    """Share out (2, pixels) rows and columns of ink. Each goes to the nearest tile with ink."""
    config = model.config
    image = torch.tensor(seen.image).view(1, config.channels, *config.image_size)
    brightest = patchify(image, config)[0].amax(dim=1)  # (tiles,)
    is_blank = (brightest <= BLANK).view(config.grid).numpy()
    nearest_row, nearest_column = ndimage.distance_transform_edt(
        is_blank, return_distances=False, return_indices=True
    )
    places = (seen.places_of(pixels) // config.step).astype(int)
    rows, columns = places.clip(0, np.array(config.grid) - 1).T
    tiles = nearest_row[rows, columns] * config.grid[1] + nearest_column[rows, columns]
    return [
        Node("tile", sheet, pixels[:, tiles == tile], index=tile)
        for tile in np.unique(tiles).tolist()
    ]


def attention_roots(
    model: APN, seen: ModelImage, pixels: np.ndarray, sheet: Sheet, parents: Parents = ()
) -> list[Node]:
    """The network's roots for an image, with parts and tiles below. `parents` saves an up pass."""
    if not parents:
        _, (parents,) = features_and_parents(model, seen.image)
    nodes = tile_nodes(model, seen, pixels, sheet)
    for level, parent_of in enumerate(parents, start=1):
        families: dict[int, list[Node]] = {}
        for node in nodes:
            families.setdefault(parent_of[node.index or 0], []).append(node)
        kind = "part" if level < len(parents) else "object"
        nodes = [
            replace(parent_node(kind, children), index=index)
            for index, children in families.items()
        ]
    return nodes


def parse_picture(picture: Image.Image, model: APN, name: str) -> ParseTree:
    """The tree under a model that gets the whole picture. Ink is whatever it sees as not black."""
    ink = find_ink(picture, name) if model.config.subject == "shapes" else None
    image = scale_to_fit(picture, model.config, ink)

    # The picture keeps its proportions, so it may cover only the middle of the image.
    _, image_height, image_width = image.shape
    pixel = max(picture.height / image_height, picture.width / image_width)
    height = max(1, round(picture.height / pixel))
    width = max(1, round(picture.width / pixel))
    top = (image_height - height) // 2
    left = (image_width - width) // 2
    brightness = image.max(axis=0)[top : top + height, left : left + width]
    pixels = np.array((brightness > BLANK).nonzero())
    if not pixels.size:
        raise BlankError(name)

    sheet = Sheet((height, width), (0, 0, *picture.size), picture.size)
    seen = ModelImage(image, -left, -top, 1)
    root = parent_node("picture", attention_roots(model, seen, pixels, sheet))
    if ink:
        few_shapes = float(np.interp(len(ink.blots), [5, 9], [1, 0]))
        root.confidence = round(ink.plainness * few_shapes, 3)
    return ParseTree(root, picture, weakness=NOT_A_SCENE)
