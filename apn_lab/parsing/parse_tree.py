"""`apn.parse_tree`: it hands an input to the parser of the model's kind."""

import functools
import os
from typing import Any

from apn_core.grammar.model import Grammar
from apn_lab import names
from apn_lab.inputs.ink.kinds import is_picture
from apn_lab.parsing.picture_parsing import opened
from apn_lab.parsing.token_parsing import names_a_file
from apn_lab.system import weights


@functools.lru_cache(maxsize=4)
def shipped(name: str) -> weights.Model:
    """Loading takes longer than parsing. No caller gets hold of these, so none can change them."""
    return weights.load(name)


def model_of(model: Any) -> weights.Model:
    if isinstance(model, weights.Model):
        return model
    is_shipped = isinstance(model, str) and model in (
        *weights.shipped_files(),
        *weights.ALSO_CALLED,
    )
    return shipped(model) if is_shipped else weights.load(model)


def parse_tree(picture: Any, model: Any = "tree", *, name: str | None = None) -> Any:
    """The tree of a picture (a path, a file's bytes, a Pillow image or an array) under a model, or its name or path.

    A model of digits reads the page: lines, numbers, digits and marks, parts, tiles. A tree counts as one only if its
    roots tell labelled digits apart. Under "kanji", or any grammar of strokes, the root's children are a character's
    components, and the leaves are its strokes. A blank picture raises `ValueError`, which calls it `name`.

    Tokens give a `TokenTree`. "english" takes a sentence or a list of words. "pen" takes (points, 2) arrays in
    writing order with y down, an InkML or SVG file or its content, or the data of SVG paths.
    """
    model = model_of(model)
    if not isinstance(name, str):
        name = None
    kind = model.config.tokens if isinstance(model, Grammar) else model.config.subject
    if kind == "strokes" and is_picture(picture):
        kind = "pictured strokes"
    parse = names.find(names.PARSERS[kind])
    if isinstance(model, Grammar) and kind != "pictured strokes":
        return parse(
            picture, model, name or (os.fspath(picture) if names_a_file(picture) else None)
        )
    name = name or (os.fspath(picture) if isinstance(picture, str | os.PathLike) else "the picture")
    return parse(opened(picture, name), model, name)
