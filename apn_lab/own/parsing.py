"""`apn.parse_tree`, and the trees of pictures."""

import functools
import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from scipy import ndimage

from apn_core.grammar.model import Grammar
from apn_core.model import APN
from apn_core.patches import patchify
from apn_core.tree.model import BLANK
from apn_lab.own import levels, loading, pen_files, pictures
from apn_lab.own.characters import by_grammar, is_picture, of_character
from apn_lab.own.token_parsing import names_a_file, parse_tokens
from apn_lab.own.trees import SURE, Node, ParseTree
from apn_lab.own.writing import naming, proofreader, reading
from apn_lab.own.writing.forms import Form, character_form
from apn_lab.own.writing.ink import BlankError, Blot, Sheet, find_ink, united
from apn_lab.own.writing.numbers import Glyph
from apn_lab.system import weights
from apn_lab.system.files import as_path

SKILL = 0.9  # of a tree that knows digits. One that was trained on other things, or not at all, has less
OTHERS = 'Strokes need the model "pen", and a sentence "english"'


def opened(picture: Any, name: str) -> Image.Image:
    """Any kind of picture, upright, at its full size and in mode L or RGB."""
    if isinstance(picture, bytes | str | os.PathLike):
        file = picture if isinstance(picture, bytes) else as_path("picture", picture)
        if isinstance(file, Path) and (file.suffix.lower() in pen_files.SUFFIXES or not file.exists()):
            why = "is not a picture" if file.exists() else "cannot be read: no such file"
            raise ValueError(f"{name} {why}" + f". {OTHERS}" * (file.suffix.lower() not in pictures.SUFFIXES))
        return pictures.read(file, name, enough=1 << 20)
    if isinstance(picture, Image.Image) and min(picture.size):
        return pictures.plain(ImageOps.exif_transpose(picture))
    if not isinstance(picture, np.ndarray | torch.Tensor) or picture.ndim < 2 or not math.prod(picture.shape):
        raise ValueError(f"picture must be a path, a Pillow image or an array, not {picture!r:.100}. {OTHERS}")
    values = levels.as_array(picture)
    values = values[0] if values.ndim == 4 and len(values) == 1 else values
    return pictures.as_picture(values, levels.value_range(values, name), name)


def joined(kind: str, children: list[Node]) -> Node:
    return Node(kind, children[0].sheet, np.hstack([child.pixels for child in children]), children)


def grown(model: APN, form: Form, pixels: np.ndarray, sheet: Sheet, edges: naming.Edges = ()) -> list[Node]:
    """The network's roots for an image. Each of the (2, pixels) rows and columns goes to the tile that it lies in."""
    config, edges = model.config, edges or naming.up(model, form.image)[1][0]
    image = torch.tensor(form.image).view(1, config.channels, *config.image_size)
    inked = (patchify(image, config)[0].amax(dim=1) > BLANK).view(config.grid).numpy()
    nearest = ndimage.distance_transform_edt(~inked, return_distances=False, return_indices=True)
    places = (pixels.T + 0.5 - (form.top, form.left)) / form.pixel // config.step
    row, column = places.astype(int).clip(0, np.array(config.grid) - 1).T
    tiles = nearest[0][row, column] * config.grid[1] + nearest[1][row, column]
    nodes = [Node("tile", sheet, pixels[:, tiles == tile], index=tile) for tile in np.unique(tiles).tolist()]
    for level, parents in enumerate(edges, start=1):
        groups: dict[int, list[Node]] = {}
        for node in nodes:
            groups.setdefault(parents[node.index or 0], []).append(node)
        kind = "part" if level < len(edges) else "object"
        nodes = [replace(joined(kind, children), index=index) for index, children in groups.items()]
    return nodes


def of_page(picture: Image.Image, name: str, model: APN) -> ParseTree:
    ink = find_ink(picture, name)
    page, dirt = reading.read(ink, model)

    def leaf(glyph: Glyph) -> Node:
        pixels, sure = np.array(glyph.blot.core), round(glyph.confidence * ink.plainness, 3)
        if not (glyph.form and glyph.text.isdigit()):
            return Node("mark", ink.sheet, pixels, label=glyph.text, confidence=sure)
        roots = grown(model, glyph.form, pixels, ink.sheet, glyph.edges)  # nearly always there is one
        index = max(roots, key=lambda root: root.pixels.size).index
        parts = [part for root in roots for part in root.children]
        return Node("digit", ink.sheet, pixels, parts, int(glyph.text), sure, index)

    def level(kind: str, between: str, children: list[Node]) -> Node:
        if len(children) == 1:
            return children[0]
        sure = round(math.prod(child.confidence or 0 for child in children), 3)
        label = between.join(str(child.label) for child in children)
        return replace(joined(kind, children), label=label, confidence=sure)

    lines = [level("line", " ", [level("number", "", list(map(leaf, number))) for number in line]) for line in page]
    root = level("page", "\n", lines)
    is_kanji = (root.confidence or 0) < SURE and proofreader.kanji_chance(united(ink.blots)) * ink.plainness > SURE
    hint = 'It looks like a kanji: try the model "kanji".' * is_kanji
    return ParseTree(root, picture, [Node("dirt", ink.sheet, np.array(blot.core)) for blot in dirt], hint)


def by_network(model: APN, whole: Blot, sheet: Sheet) -> list[Node]:
    """A character's components under stored weights of the objective "pieces". An only child stands for its parent."""

    def pruned(node: Node) -> Node:
        if node.children[0].kind == "tile":
            return replace(node, kind="stroke", children=[])
        children = list(map(pruned, node.children))
        only = children[0] if len(children) == 1 else replace(node, children=children)
        return replace(only, kind="component", index=node.index) if node.kind == "object" and only.children else only

    return list(map(pruned, grown(model, character_form(whole, model.config.image_size), np.array(whole.core), sheet)))


def of_whole(picture: Image.Image, name: str, model: APN) -> ParseTree:
    """For a model of other images, which gets the whole picture. Its ink is whatever that model sees as not black."""
    is_of_scenes = loading.knows_ink(model.config) and not loading.knows_digits(model.config)
    ink = find_ink(picture, name) if is_of_scenes else None
    image = loading.whole(picture, model.config, ink)
    pixel = max(picture.height / image.shape[1], picture.width / image.shape[2])
    height, width = (max(1, round(side / pixel)) for side in picture.size[::-1])
    top, left = (image.shape[1] - height) // 2, (image.shape[2] - width) // 2
    pixels = np.array((image.max(axis=0)[top : top + height, left : left + width] > BLANK).nonzero())
    if not pixels.size:
        raise BlankError(name)
    sheet = Sheet((height, width), (0, 0, *picture.size), picture.size)
    root = joined("picture", grown(model, Form(image, -left, -top, 1), pixels, sheet))
    if ink:
        root.confidence = round(ink.plainness * float(np.interp(len(ink.blots), [5, 9], [1, 0])), 3)
    return ParseTree(root, picture)


@functools.lru_cache(maxsize=4)
def shipped(name: str) -> weights.Model:
    """Loading takes longer than parsing. No caller gets hold of these, so none can change them."""
    return weights.load(name)


def model_of(model: Any) -> weights.Model:
    if isinstance(model, weights.Model):
        return model
    is_shipped = isinstance(model, str) and model in (*weights.shipped_files(), *weights.ALSO_CALLED)
    return shipped(model) if is_shipped else weights.load(model)


def parse_tree(picture: Any, model: Any = "tree", *, name: str | None = None) -> Any:
    """The tree of a picture (a path, a file's bytes, a Pillow image or an array) under a model, or its name or path.

    A model of digits reads the page: lines, numbers, digits and marks, parts, tiles. A tree counts as one only if its
    roots tell labelled digits apart. Under "kanji", or any grammar of strokes, the root's children are a character's
    components, and the leaves are its strokes. A blank picture raises `ValueError`, which calls it `name`.

    Tokens give a `TokenTree`. "english" takes a sentence or a list of words. "pen" takes (points, 2) arrays in
    writing order with y down, an InkML or SVG file or its content, or the data of SVG paths.
    """
    name, network = name if isinstance(name, str) else None, model_of(model)
    if isinstance(network, Grammar) and not (network.config.tokens == "strokes" and is_picture(picture)):
        return parse_tokens(picture, network, name or (os.fspath(picture) if names_a_file(picture) else None))
    name = name or (os.fspath(picture) if isinstance(picture, str | os.PathLike) else "the picture")
    image = opened(picture, name)
    if isinstance(network, Grammar):
        return of_character(image, name, functools.partial(by_grammar, network))
    if loading.knows_characters(config := network.config):
        return of_character(image, name, functools.partial(by_network, network))
    if loading.knows_digits(config) and (not config.tree or naming.namer_of(network).skill > SKILL):
        return of_page(image, name, network)
    return of_whole(image, name, network)
