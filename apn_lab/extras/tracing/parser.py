"""The tree of a picture of one character: its strokes are traced, and a grammar of pen strokes groups them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from PIL import Image

from apn_core.grammar.decoding import Branch
from apn_core.grammar.model import Grammar
from apn_core.model import APN
from apn_lab import names
from apn_lab.extras.tracing.skeleton import SIDE
from apn_lab.extras.tracing.tracer import shared_out
from apn_lab.inputs.photos.blots import Blot, Sheet, find_ink, united
from apn_lab.inputs.photos.framing import character_form
from apn_lab.parsing.picture_parsing import grown
from apn_lab.parsing.trees import Node, ParseTree


def by_grammar(model: Grammar, whole: Blot, sheet: Sheet) -> list[Node]:
    """A character's components. Each pixel of ink goes to the nearest stroke."""
    form, pixels = character_form(whole, (SIDE, SIDE)), np.array(whole.core)
    places = (pixels.T + 0.5 - (form.top, form.left)) / form.pixel - 0.5
    strokes, numbers = shared_out(form.image, places @ [1j, 1])

    def node(branch: Branch, kind: str) -> Node:
        own, children = (branch.start <= numbers) & (numbers < branch.end), branch.children
        below = [node(child, "part") for child in children]
        return Node(
            kind if children else "stroke", sheet, pixels[:, own], below, index=branch.query
        )

    root = model.parse(model.tokens.encode(strokes)[None])[0]
    return [node(child, "component") for child in root.children or [root]]


def of_character(
    picture: Image.Image, name: str, components: Callable[[Blot, Sheet], list[Node]]
) -> ParseTree:
    ink = find_ink(picture, name)
    whole, sheet = united(ink.blots), ink.sheet
    root = Node("character", sheet, np.array(whole.core), components(whole, sheet))
    kanji_chance = names.find(names.BORROWED["kanji_chance"])
    root.confidence = round(kanji_chance(whole) * ink.plainness, 3)
    return ParseTree(root, picture, [Node("dirt", sheet, np.array(blot.core)) for blot in ink.dirt])


def by_network(model: APN, whole: Blot, sheet: Sheet) -> list[Node]:
    """A character's components under stored weights of the objective "pieces". An only child stands for its parent."""

    def pruned(node: Node) -> Node:
        if node.children[0].kind == "tile":
            return replace(node, kind="stroke", children=[])
        children = list(map(pruned, node.children))
        only = children[0] if len(children) == 1 else replace(node, children=children)
        return (
            replace(only, kind="component", index=node.index)
            if node.kind == "object" and only.children
            else only
        )

    return list(
        map(
            pruned,
            grown(
                model, character_form(whole, model.config.image_size), np.array(whole.core), sheet
            ),
        )
    )


def parse_by_grammar(picture: Image.Image, model: Grammar, name: str) -> ParseTree:
    return of_character(picture, name, partial(by_grammar, model))


def parse_by_network(picture: Image.Image, model: APN, name: str) -> ParseTree:
    return of_character(picture, name, partial(by_network, model))
