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
from apn_lab.inputs.photos import loading
from apn_lab.inputs.photos.blots import BlankError, Sheet, find_ink
from apn_lab.inputs.photos.framing import Form
from apn_lab.parsing.trees import Node, ParseTree
from apn_lab.system.files import as_path

BLANK = 0.05  # a tile with no brighter pixel holds no ink
OTHERS = 'Strokes need the model "pen", and a sentence "english"'
Edges = tuple[list[int], ...]  # for each level, the parent that every child attends to most


def opened(picture: Any, name: str) -> Image.Image:
    """Any kind of picture, upright, at its full size and in mode L or RGB."""
    if isinstance(picture, bytes | str | os.PathLike):
        file = picture if isinstance(picture, bytes) else as_path("picture", picture)
        if isinstance(file, Path) and (
            file.suffix.lower() in pen_files.SUFFIXES or not file.exists()
        ):
            why = "is not a picture" if file.exists() else "cannot be read: no such file"
            raise ValueError(
                f"{name} {why}" + f". {OTHERS}" * (file.suffix.lower() not in pictures.SUFFIXES)
            )
        return pictures.read(file, name, enough=1 << 20)
    if isinstance(picture, Image.Image) and min(picture.size):
        return pictures.plain(ImageOps.exif_transpose(picture))
    if (
        not isinstance(picture, np.ndarray | torch.Tensor)
        or picture.ndim < 2
        or not math.prod(picture.shape)
    ):
        raise ValueError(
            f"picture must be a path, a Pillow image or an array, not {picture!r:.100}. {OTHERS}"
        )
    values = pixel_range.as_array(picture)
    values = values[0] if values.ndim == 4 and len(values) == 1 else values
    return pictures.as_picture(values, pixel_range.value_range(values, name), name)


def joined(kind: str, children: list[Node]) -> Node:
    return Node(kind, children[0].sheet, np.hstack([child.pixels for child in children]), children)


@torch.no_grad()
def up(model: APN, images: np.ndarray) -> tuple[np.ndarray, list[Edges]]:
    """The top activations of images, as (images, features) floats, and the edges of each."""
    tops, edges = [], list[Edges]()
    for batch in (
        torch.tensor(images).view(-1, model.config.channels, *model.config.image_size).split(256)
    ):
        with in_mode(model, training=False):
            (*_, top), attention = model.up(batch.to(model.embedding))
        tops.append(top.sum(dim=1) if model.config.network == "tree" else top.flatten(1))
        edges += zip(*(matrix.argmax(dim=1).tolist() for matrix in attention), strict=True)
    return torch.cat(tops).cpu().float().numpy(), edges


def grown(
    model: APN, form: Form, pixels: np.ndarray, sheet: Sheet, edges: Edges = ()
) -> list[Node]:
    """The network's roots for an image. Each of the (2, pixels) rows and columns goes to the tile that it lies in."""
    config, edges = model.config, edges or up(model, form.image)[1][0]
    image = torch.tensor(form.image).view(1, config.channels, *config.image_size)
    inked = (patchify(image, config)[0].amax(dim=1) > BLANK).view(config.grid).numpy()
    nearest = ndimage.distance_transform_edt(~inked, return_distances=False, return_indices=True)
    places = (pixels.T + 0.5 - (form.top, form.left)) / form.pixel // config.step
    row, column = places.astype(int).clip(0, np.array(config.grid) - 1).T
    tiles = nearest[0][row, column] * config.grid[1] + nearest[1][row, column]
    nodes = [
        Node("tile", sheet, pixels[:, tiles == tile], index=tile)
        for tile in np.unique(tiles).tolist()
    ]
    for level, parents in enumerate(edges, start=1):
        groups: dict[int, list[Node]] = {}
        for node in nodes:
            groups.setdefault(parents[node.index or 0], []).append(node)
        kind = "part" if level < len(edges) else "object"
        nodes = [replace(joined(kind, children), index=index) for index, children in groups.items()]
    return nodes


def parse_picture(picture: Image.Image, model: APN, name: str) -> ParseTree:
    """For a model of other images, which gets the whole picture. Its ink is whatever that model sees as not black."""
    is_of_scenes = model.config.subject == "shapes"
    ink = find_ink(picture, name) if is_of_scenes else None
    image = loading.whole(picture, model.config, ink)
    pixel = max(picture.height / image.shape[1], picture.width / image.shape[2])
    height, width = (max(1, round(side / pixel)) for side in picture.size[::-1])
    top, left = (image.shape[1] - height) // 2, (image.shape[2] - width) // 2
    pixels = np.array(
        (image.max(axis=0)[top : top + height, left : left + width] > BLANK).nonzero()
    )
    if not pixels.size:
        raise BlankError(name)
    sheet = Sheet((height, width), (0, 0, *picture.size), picture.size)
    root = joined("picture", grown(model, Form(image, -left, -top, 1), pixels, sheet))
    if ink:
        root.confidence = round(ink.plainness * float(np.interp(len(ink.blots), [5, 9], [1, 0])), 3)
    return ParseTree(root, picture)
