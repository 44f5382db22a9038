"""From a picture to its parse tree: `apn.parse_tree`."""

import math
import os
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from scipy import ndimage

from apn_core import weights
from apn_core.base import Network, in_mode
from apn_core.patches import patchify
from apn_core.tree.model import BLANK
from apn_core.values import as_path
from apn_lab.own import character_form, levels, loading, pictures
from apn_lab.own.ink import EDGE, find_ink
from apn_lab.own.naming import Namer, namer_of
from apn_lab.own.numbers import digits_of
from apn_lab.own.trees import Node, ParseTree, Sheet


def opened(picture: Any, name: str) -> Image.Image:
    """Any kind of picture, upright, at its full size and in mode L or RGB."""
    if isinstance(picture, bytes | str | os.PathLike):
        return pictures.read(
            picture if isinstance(picture, bytes) else as_path("picture", picture), name, enough=1 << 20
        )
    if isinstance(picture, Image.Image) and min(picture.size):
        return pictures.plain(ImageOps.exif_transpose(picture))
    if not isinstance(picture, np.ndarray | torch.Tensor) or picture.ndim < 2 or not math.prod(picture.shape):
        raise ValueError(f"picture must be a path, a Pillow image or an array, not {picture!r:.100}")
    values = levels.as_array(picture)
    values = values[0] if values.ndim == 4 and len(values) == 1 else values
    return pictures.as_picture(values, levels.value_range(values, name), name)


@torch.no_grad()
def grown(model: Network, image: np.ndarray, frame: tuple[float, ...], mask: np.ndarray, sheet: Sheet) -> list[Node]:
    """The network's roots for `image`. Each pixel of `mask` goes to the tile that it lies in, by way of `frame`."""
    config, (left, top, pixel), (rows, columns) = model.config, frame, mask.nonzero()
    with in_mode(model, training=False):
        attention = model.up(torch.tensor(image).to(model.embedding)[None])[1]
    inked = (patchify(torch.tensor(image)[None], config)[0].amax(dim=1) > BLANK).view(config.grid).numpy()
    nearest = ndimage.distance_transform_edt(~inked, return_distances=False, return_indices=True)
    places = zip(((rows + 0.5 - top) / pixel, (columns + 0.5 - left) / pixel), config.step, config.grid, strict=True)
    row, column = ((at // step).astype(int).clip(0, count - 1) for at, step, count in places)
    tiles, first = nearest[0][row, column] * config.grid[1] + nearest[1][row, column], int(sheet.owners.max()) + 1
    sheet.owners[rows, columns] = first + tiles
    nodes = [Node("tile", sheet, [first + tile], index=tile) for tile in np.unique(tiles).tolist()]
    for level, matrix in enumerate(attention, start=1):
        parents, groups = matrix[0].argmax(dim=0).tolist(), dict[int, list[Node]]()
        for node in nodes:
            groups.setdefault(parents[node.index or 0], []).append(node)
        kind = "part" if level < len(attention) else "object"
        nodes = [replace(joined(kind, children), index=index) for index, children in groups.items()]
    return nodes


def joined(kind: str, children: list[Node]) -> Node:
    return Node(kind, children[0].sheet, [leaf for child in children for leaf in child.leaves], children)


def of_number(picture: Image.Image, name: str, namer: Namer) -> Node:
    ink, roots = find_ink(picture, name), []
    sheet = Sheet(np.zeros(ink.values.shape, np.int32), ink.box, picture.size)
    for digit in digits_of(ink.values, namer, name):
        found = grown(namer.model, digit.image[None], digit.frame, digit.mask, sheet)
        root = joined("digit", [part for one in found for part in one.children])  # nearly always there is one
        index, sure = max(found, key=lambda one: len(one.leaves)).index, digit.confidence * ink.plainness
        roots.append(replace(root, label=digit.label, confidence=round(sure, 3), index=index))
    if len(roots) == 1:
        return roots[0]
    label, sure = "".join(str(root.label) for root in roots), min(root.confidence or 0 for root in roots)
    return replace(joined("number", roots), label=label, confidence=sure)


def of_character(picture: Image.Image, name: str, model: Network) -> Node:
    """Components, the parts of those that have several, and strokes. An only child stands for its parent."""
    ink, box = character_form.character_ink(picture, name)
    image, frame = character_form.framed(ink, model.config.image_size)
    if image.max() <= BLANK:
        raise ValueError(f"{name} is blank")

    def pruned(node: Node) -> Node:
        if node.children[0].kind == "tile":
            return replace(node, kind="stroke", children=[])
        children = list(map(pruned, node.children))
        only = children[0] if len(children) == 1 else replace(node, children=children)
        return replace(only, kind="component", index=node.index) if node.kind == "object" and only.children else only

    sheet = Sheet(np.zeros(ink.shape, np.int32), box, picture.size)
    return joined("character", list(map(pruned, grown(model, image[None], frame, ink > EDGE, sheet))))


def of_whole(picture: Image.Image, name: str, model: Network) -> Node:
    """For a model of other images, which gets the whole picture. Its ink is whatever that model sees as not black."""
    image = loading.whole(picture, model.config)
    pixel = max(picture.height / image.shape[1], picture.width / image.shape[2])
    height, width = (max(1, round(side / pixel)) for side in picture.size[::-1])
    top, left = (image.shape[1] - height) // 2, (image.shape[2] - width) // 2
    mask = image.max(axis=0)[top : top + height, left : left + width] > BLANK
    if not mask.any():
        raise ValueError(f"{name} is blank")
    sheet = Sheet(np.zeros(mask.shape, np.int32), (0, 0, *picture.size), picture.size)
    return joined("picture", grown(model, image, (-left, -top, 1), mask, sheet))


def parse_tree(picture: Any, model: Any = "tree", *, name: str | None = None) -> ParseTree:
    """The tree of a picture (a path, a file's bytes, a Pillow image or an array) under a model, or its name or path.

    A model of digits finds the digit or the number in it. It was trained without labels: its roots are named
    afterwards, by labelled examples. Under "kanji", the root's children are a character's components, and the leaves
    are its strokes. A blank picture raises `ValueError`, which calls it `name`.
    """
    if not isinstance(name, str):
        name = os.fspath(picture) if isinstance(picture, str | os.PathLike) else "the picture"
    network = model if isinstance(model, Network) else weights.load(model)
    image = opened(picture, name)
    if loading.knows_characters(network.config):
        return ParseTree(of_character(image, name, network), image)
    if not loading.knows_digits(network.config):
        return ParseTree(of_whole(image, name, network), image)
    return ParseTree(of_number(image, name, namer_of(network)), image)
