"""`apn.parse_tree`: it hands an input to the parser of the model's kind."""

import functools
import os
from typing import Any

from apn_core.grammar.model import Grammar
from apn_lab import names
from apn_lab.inputs.ink.kinds import is_picture
from apn_lab.parsing.picture_parsing import open_picture
from apn_lab.parsing.token_parsing import names_a_file
from apn_lab.system import weights


@functools.lru_cache(maxsize=4)
def load_shipped(name: str) -> weights.Model:
    """A shipped model, kept because loading takes longer than parsing. No user gets hold of it."""
    return weights.load(name)


def model_of(model: Any) -> weights.Model:
    """A model as it is, or by its name or path."""
    if isinstance(model, weights.Model):
        return model
    if isinstance(model, str) and model in (*weights.shipped_files(), *weights.ALSO_CALLED):
        return load_shipped(model)
    return weights.load(model)


def parser_for(kind: str) -> Any:
    return names.find(names.PARSERS[kind])


def parse_tree(picture: Any, model: Any = "tree", *, name: str | None = None) -> Any:
    """The tree of a picture, a sentence or pen strokes, under a model or its name or path.

    A picture is a path, a file's bytes, a Pillow image or an array. A model of digits reads the
    page: lines, numbers, digits and marks, parts, tiles. A tree counts as one only if its roots
    tell labelled digits apart. Under "kanji", or any grammar of strokes, the root's children are a
    character's components, and the leaves are its strokes. A blank picture raises `ValueError`,
    which calls it `name`.

    Tokens give a `TokenTree`. "english" takes a sentence or a list of words. "pen" takes
    (points, 2) arrays in writing order with y down, an InkML or SVG file or its content, or the
    data of SVG paths.
    """
    model = model_of(model)
    if not isinstance(name, str):
        name = None

    if not isinstance(model, Grammar):
        kind = model.config.subject
    elif model.config.tokens == "strokes" and is_picture(picture):
        kind = "pictured strokes"
    else:
        if not name and names_a_file(picture):
            name = os.fspath(picture)
        return parser_for(model.config.tokens)(picture, model, name)

    if not name:
        name = os.fspath(picture) if isinstance(picture, str | os.PathLike) else "the picture"
    return parser_for(kind)(open_picture(picture, name), model, name)
