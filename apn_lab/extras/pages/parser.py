"""The tree of a page of handwritten numbers."""

import math
from typing import Any

import numpy as np

from apn_core.model import APN
from apn_core.node import Node
from apn_lab.extras.pages.glyph import Glyph
from apn_lab.extras.pages.naming import namer_of
from apn_lab.extras.pages.proofreader import kanji_chance
from apn_lab.extras.pages.reading import glyphs_on, read_page
from apn_lab.inputs.photos.blots import merge
from apn_lab.inputs.photos.ink import Sheet, find_ink
from apn_lab.inputs.photos.opening import open_picture, picture_name
from apn_lab.parsing.picture_nodes import attention_roots, ink_node, parent_node
from apn_lab.parsing.picture_parser import parse_picture
from apn_lab.parsing.trees import SURE, PictureTree

SKILL = 0.9  # of a tree that knows digits. One trained on other things, or not at all, has less


def glyph_node(glyph: Glyph, model: APN, sheet: Sheet) -> Node:
    """A mark, or a digit with the parts and tiles that the APN gives it."""
    pixels = np.array(glyph.blot.core)
    confidence = round(glyph.confidence, 3)
    if not (glyph.seen and glyph.text.isdigit()):
        return ink_node("mark", pixels, sheet, label=glyph.text, confidence=confidence)
    roots = attention_roots(model, glyph.seen, pixels, sheet, glyph.parents)  # nearly always one
    main_root = max(roots, key=lambda root: root.pixels.size)
    parts = [part for root in roots for part in root.children]
    digit = ink_node("digit", pixels, sheet, children=parts, query=main_root.query)
    digit.label = int(glyph.text)
    digit.confidence = confidence
    return digit


def text_node(kind: str, separator: str, children: list[Node]) -> Node:
    """A number, a line or a page. An only child stands for its parent."""
    if len(children) == 1:
        return children[0]
    confidence = round(math.prod(child.confidence or 0 for child in children), 3)
    label = separator.join(str(child.label) for child in children)
    return parent_node(kind, children, label=label, confidence=confidence)


def main_weakness(glyphs: list[Glyph]) -> str:
    """The cause that takes most from the confidence of these glyphs together."""
    factor_by_cause: dict[str, float] = {}
    for glyph in glyphs:
        for factor, cause in glyph.factors:
            factor_by_cause[cause] = factor_by_cause.get(cause, 1) * factor
    return min(factor_by_cause, key=lambda cause: factor_by_cause[cause])


def parse_page(given: Any, model: APN, name: str) -> PictureTree:
    """Lines, numbers, digits and marks, parts and tiles. A tree must first show it knows digits."""
    if model.config.network == "tree" and namer_of(model).skill <= SKILL:
        return parse_picture(given, model, name)
    name = name or picture_name(given)
    picture = open_picture(given, name)
    ink = find_ink(picture, name)
    page, dirt = read_page(ink, model)

    line_nodes = []
    for line in page:
        number_nodes = []
        for number in line:
            glyph_nodes = [glyph_node(glyph, model, ink.sheet) for glyph in number]
            number_nodes.append(text_node("number", "", glyph_nodes))
        line_nodes.append(text_node("line", " ", number_nodes))
    root = text_node("page", "\n", line_nodes)

    left_out = [ink_node("dirt", np.array(blot.core), ink.sheet) for blot in dirt]
    tree = PictureTree(root, picture, left_out, weakness=main_weakness(glyphs_on(page)))
    if tree.doubt and kanji_chance(merge(ink.blots)) * ink.plainness > SURE:
        tree.hint = 'It looks like a kanji: try the model "kanji".'
    return tree
