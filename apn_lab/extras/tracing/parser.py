"""The tree of a picture of one character: its strokes are traced, and a grammar groups them."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from apn_core.grammar.model import Grammar
from apn_core.model import APN
from apn_core.node import Node
from apn_lab import names
from apn_lab.extras.tracing.printed_cells import evenness_of_colour, freehandness
from apn_lab.extras.tracing.skeleton import SIDE
from apn_lab.extras.tracing.tracer import share_out, trace_with_log_chance
from apn_lab.inputs.photos.blots import merge
from apn_lab.inputs.photos.framing import character_image
from apn_lab.inputs.photos.ink import Ink, find_ink
from apn_lab.inputs.photos.opening import open_picture, picture_name
from apn_lab.parsing.picture_nodes import attention_roots, ink_node
from apn_lab.parsing.trees import PictureTree

# The tracer's log probabilities at which confidence is 0 and 1. On validation characters, below
# the middle of these it has the wrong number of strokes about four times in five.
TRACING_LOG_CHANCES = (-8, -4)


def character_tree(
    picture: Image.Image, ink: Ink, components: list[Node], tracing_confidence: float = 1
) -> PictureTree:
    """The tree over these components, with a confidence and the main cause of doubt."""
    writing = merge(ink.blots)
    kanji_chance = names.find(names.BORROWED["kanji_chance"])
    factor_by_cause = {
        "this does not look like writing on plain paper": ink.plainness,
        "this looks like a printed cell or box, and not like writing": freehandness(ink.blots),
        "the ink is of two colours, so a printed grid may be mixed with the strokes": (
            evenness_of_colour(picture, ink)
        ),
        "this may not be one kanji": kanji_chance(writing),
        "the strokes are hard to tell apart, as when they are bold or cross a grid": (
            tracing_confidence
        ),
    }
    weakness = min(factor_by_cause, key=lambda cause: factor_by_cause[cause])
    root = ink_node("character", np.array(writing.core), ink.sheet, children=components)
    root.confidence = round(math.prod(factor_by_cause.values()), 3)
    left_out = [ink_node("dirt", np.array(blot.core), ink.sheet) for blot in ink.dirt]
    return PictureTree(root, picture, left_out, weakness=weakness)


def parse_by_grammar(given: Any, model: Grammar, name: str) -> PictureTree:
    """A character's tree under a grammar of strokes. Each pixel goes to the nearest stroke."""
    name = name or picture_name(given)
    picture = open_picture(given, name)
    ink = find_ink(picture, name)
    writing = merge(ink.blots)
    seen = character_image(writing, (SIDE, SIDE))
    pixels = np.array(writing.core)
    rows, columns = (seen.places_of(pixels) - 0.5).T
    traced, log_chance = trace_with_log_chance(seen.image)
    strokes, stroke_of_pixel = share_out(traced, columns + 1j * rows)

    def with_ink(bare: Node, kind: str) -> Node:
        is_within = (bare.start <= stroke_of_pixel) & (stroke_of_pixel < bare.end)
        children = [with_ink(child, "part") for child in bare.children]
        kind = kind if children else "stroke"
        return ink_node(kind, pixels[:, is_within], ink.sheet, children=children, query=bare.query)

    (root,) = model.parse(model.tokens.encode(strokes)[None])
    components = [with_ink(child, "component") for child in root.children or [root]]
    tracing_confidence = float(np.interp(log_chance, TRACING_LOG_CHANCES, [0, 1]))
    return character_tree(picture, ink, components, tracing_confidence)


def as_strokes(node: Node) -> Node:
    """An APN's tree with strokes for leaves, in place of tiles. An only child stands in for it."""
    if node.children[0].kind == "tile":
        return replace(node, kind="stroke", children=[])
    children = [as_strokes(child) for child in node.children]
    result = children[0] if len(children) == 1 else replace(node, children=children)
    if node.kind == "object" and result.children:
        return replace(result, kind="component", query=node.query)
    return result


def parse_by_network(given: Any, model: APN, name: str) -> PictureTree:
    """A character's tree under stored weights of an APN with the objective "pieces"."""
    name = name or picture_name(given)
    picture = open_picture(given, name)
    ink = find_ink(picture, name)
    writing = merge(ink.blots)
    seen = character_image(writing, model.config.image_size)
    roots = attention_roots(model, seen, np.array(writing.core), ink.sheet)
    return character_tree(picture, ink, [as_strokes(root) for root in roots])
