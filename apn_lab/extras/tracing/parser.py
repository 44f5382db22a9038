"""The tree of a picture of one character: its strokes are traced, and a grammar groups them."""

from dataclasses import replace

import numpy as np
from PIL import Image

from apn_core.grammar.decoding import Branch
from apn_core.grammar.model import Grammar
from apn_core.model import APN
from apn_lab import names
from apn_lab.extras.tracing.skeleton import SIDE
from apn_lab.extras.tracing.tracer import shared_out
from apn_lab.inputs.photos.blots import merge
from apn_lab.inputs.photos.framing import character_image
from apn_lab.inputs.photos.ink import Ink, find_ink
from apn_lab.parsing.picture_parsing import attention_roots
from apn_lab.parsing.trees import Node, ParseTree


def character_tree(picture: Image.Image, ink: Ink, components: list[Node]) -> ParseTree:
    writing = merge(ink.blots)
    kanji_chance = names.find(names.BORROWED["kanji_chance"])
    root = Node("character", ink.sheet, np.array(writing.core), components)
    root.confidence = round(kanji_chance(writing) * ink.plainness, 3)
    left_out = [Node("dirt", ink.sheet, np.array(blot.core)) for blot in ink.dirt]
    return ParseTree(root, picture, left_out, weakness="this may not be one kanji")


def parse_by_grammar(picture: Image.Image, model: Grammar, name: str) -> ParseTree:
    """A character's tree under a grammar of strokes. Each pixel goes to the nearest stroke."""
    ink = find_ink(picture, name)
    writing = merge(ink.blots)
    seen = character_image(writing, (SIDE, SIDE))
    pixels = np.array(writing.core)
    rows, columns = (seen.places_of(pixels) - 0.5).T
    strokes, stroke_of_pixel = shared_out(seen.image, columns + 1j * rows)

    def to_node(branch: Branch, kind: str) -> Node:
        is_within = (branch.start <= stroke_of_pixel) & (stroke_of_pixel < branch.end)
        children = [to_node(child, "part") for child in branch.children]
        kind = kind if children else "stroke"
        return Node(kind, ink.sheet, pixels[:, is_within], children, index=branch.query)

    (root,) = model.parse(model.tokens.encode(strokes)[None])
    components = [to_node(child, "component") for child in root.children or [root]]
    return character_tree(picture, ink, components)


def as_strokes(node: Node) -> Node:
    """An APN's tree with strokes for leaves, in place of tiles. An only child stands in for it."""
    if node.children[0].kind == "tile":
        return replace(node, kind="stroke", children=[])
    children = [as_strokes(child) for child in node.children]
    result = children[0] if len(children) == 1 else replace(node, children=children)
    if node.kind == "object" and result.children:
        return replace(result, kind="component", index=node.index)
    return result


def parse_by_network(picture: Image.Image, model: APN, name: str) -> ParseTree:
    """A character's tree under stored weights of an APN with the objective "pieces"."""
    ink = find_ink(picture, name)
    writing = merge(ink.blots)
    seen = character_image(writing, model.config.image_size)
    roots = attention_roots(model, seen, np.array(writing.core), ink.sheet)
    return character_tree(picture, ink, [as_strokes(root) for root in roots])
