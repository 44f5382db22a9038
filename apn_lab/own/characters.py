"""The tree of a picture of one character: its strokes are traced, and a grammar of pen strokes groups them."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from PIL import Image

from apn_core.grammar.chart import Branch
from apn_core.grammar.model import Grammar
from apn_lab.own import pen_files, pictures
from apn_lab.own.trees import Node, ParseTree
from apn_lab.own.writing import proofreader
from apn_lab.own.writing.forms import character_form
from apn_lab.own.writing.ink import Blot, Sheet, find_ink, united
from apn_lab.tracing.skeleton import SIDE
from apn_lab.tracing.tracer import shared_out

FEWEST_COLUMNS = 5  # a narrower table of numbers lists points, and is no picture


def is_picture(given: Any) -> bool:
    """Whether this is meant as a picture, and not as pen strokes in arrays or in markup."""
    if isinstance(given, str | os.PathLike):
        if (suffix := Path(given).suffix.lower()) in (*pictures.SUFFIXES, *pen_files.SUFFIXES):
            return suffix in pictures.SUFFIXES
        with suppress(OSError, RuntimeError, ValueError), Path(given).expanduser().open("rb") as file:
            given = file.read(256)
    if isinstance(given, bytes):
        with suppress(ElementTree.ParseError, LookupError, ValueError):
            ElementTree.XMLParser().feed(given[:256].lstrip())
            return False
        return True
    shape: tuple[int, ...] = getattr(given, "shape", ())
    is_image = len(shape) > 1 and shape[-1] != 2 and (len(shape) > 2 or shape[1] >= FEWEST_COLUMNS)
    return is_image or isinstance(given, Image.Image)


def by_grammar(model: Grammar, whole: Blot, sheet: Sheet) -> list[Node]:
    """A character's components. Each pixel of ink goes to the nearest stroke."""
    form, pixels = character_form(whole, (SIDE, SIDE)), np.array(whole.core)
    places = (pixels.T + 0.5 - (form.top, form.left)) / form.pixel - 0.5
    strokes, numbers = shared_out(form.image, places @ [1j, 1])

    def node(branch: Branch, kind: str) -> Node:
        own, children = (branch.start <= numbers) & (numbers < branch.end), branch.children
        below = [node(child, "part") for child in children]
        return Node(kind if children else "stroke", sheet, pixels[:, own], below, index=branch.query)

    root = model.parse(model.tokens.encode(strokes)[None])[0]
    return [node(child, "component") for child in root.children or [root]]


def of_character(picture: Image.Image, name: str, components: Callable[[Blot, Sheet], list[Node]]) -> ParseTree:
    ink = find_ink(picture, name)
    whole, sheet = united(ink.blots), ink.sheet
    root = Node("character", sheet, np.array(whole.core), components(whole, sheet))
    root.confidence = round(proofreader.kanji_chance(whole) * ink.plainness, 3)
    return ParseTree(root, picture, [Node("dirt", sheet, np.array(blot.core)) for blot in ink.dirt])
