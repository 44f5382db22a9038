"""The tree of a page of handwritten numbers."""

import math
from dataclasses import replace

import numpy as np
from PIL import Image

from apn_core.model import APN
from apn_lab.extras.pages import naming, proofreader, reading
from apn_lab.extras.pages.numbers import Glyph
from apn_lab.inputs.photos.blots import find_ink, united
from apn_lab.parsing.picture_parsing import grown, joined, parse_picture
from apn_lab.parsing.trees import SURE, Node, ParseTree

SKILL = 0.9  # of a tree that knows digits. One that was trained on other things, or not at all, has less


def parse_page(picture: Image.Image, model: APN, name: str) -> ParseTree:
    """Lines, numbers, digits and marks, parts and tiles. A tree must first show that it knows digits."""
    if model.config.network == "tree" and naming.namer_of(model).skill <= SKILL:
        return parse_picture(picture, model, name)
    ink = find_ink(picture, name)
    page, dirt = reading.read(ink, model)

    def leaf(glyph: Glyph) -> Node:
        pixels, sure = np.array(glyph.blot.core), round(glyph.confidence * ink.plainness, 3)
        if not (glyph.form and glyph.text.isdigit()):
            return Node("mark", ink.sheet, pixels, label=glyph.text, confidence=sure)
        roots = grown(
            model, glyph.form, pixels, ink.sheet, glyph.edges
        )  # nearly always there is one
        index = max(roots, key=lambda root: root.pixels.size).index
        parts = [part for root in roots for part in root.children]
        return Node("digit", ink.sheet, pixels, parts, int(glyph.text), sure, index)

    def level(kind: str, between: str, children: list[Node]) -> Node:
        if len(children) == 1:
            return children[0]
        sure = round(math.prod(child.confidence or 0 for child in children), 3)
        label = between.join(str(child.label) for child in children)
        return replace(joined(kind, children), label=label, confidence=sure)

    lines = [
        level("line", " ", [level("number", "", list(map(leaf, number))) for number in line])
        for line in page
    ]
    root = level("page", "\n", lines)
    is_kanji = (root.confidence or 0) < SURE and proofreader.kanji_chance(
        united(ink.blots)
    ) * ink.plainness > SURE
    hint = 'It looks like a kanji: try the model "kanji".' * is_kanji
    return ParseTree(
        root, picture, [Node("dirt", ink.sheet, np.array(blot.core)) for blot in dirt], hint
    )
