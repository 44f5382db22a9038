"""Scoring trees of pen strokes against KanjiVG's, on its own characters and on handwriting."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from apn_core.grammar.decoding import without_fragments
from apn_core.grammar.model import Grammar
from apn_core.node import Node
from apn_lab.data import tomoe
from apn_lab.data.kanji import Character, groups_under, levels_of
from apn_lab.measure.grouping import ari, f1, owners, query_agreement
from apn_lab.studies.pen.rules import least_area, right_branching, without_chains
from apn_lab.train.batching import parsed

INK = 0.5  # the least that a pixel of ink has

# Each parser's tree for every character, under the prefix that the parser has in a record.
Parses = dict[str, list[Node]]


def true_components(character: Character, layers: np.ndarray) -> np.ndarray:
    """For each pixel, the one component that has ink there. `layers` has the ink of each stroke."""
    masks = [layers[list(strokes)].max(axis=0) > INK for strokes in character.components]
    return owners(np.stack(masks))


def score_character(character: Character, trees: Mapping[str, Node]) -> dict[str, float]:
    """Score each tree, under its prefix. A pixel belongs to the stroke that has most ink there."""
    layers = character.draw()  # (strokes, height, width)
    truth = true_components(character, layers)
    stroke_of_pixel = layers.argmax(axis=0)
    scores = {}
    for prefix, tree in trees.items():
        component_of_stroke = levels_of(tree)[0]
        scores[f"{prefix}groups_f1"] = f1(groups_under(tree), character.groups)
        scores[f"{prefix}components_ari"] = ari(component_of_stroke[stroke_of_pixel], truth)
    return scores


def by_rules(characters: Sequence[Character]) -> Parses:
    area_trees = [least_area(character.lines) for character in characters]
    return {
        "right_": [right_branching(character.lines) for character in characters],
        "area_": area_trees,
        "area_chainless_": [without_chains(tree) for tree in area_trees],
    }


def by_grammar(model: Grammar, characters: Sequence[Character]) -> Parses:
    """The trees that users get, which have no prefix, and two other readings of the same chart."""
    binary_trees = parsed(model, [character.lines for character in characters], binary=True)
    return {
        "": [without_fragments(tree) for tree in binary_trees],
        "binary_": binary_trees,
        "chainless_": [without_chains(tree) for tree in binary_trees],
    }


def queries_and_names(
    characters: Sequence[Character], trees: Sequence[Node]
) -> list[tuple[int, str]]:
    """The query and the true name of each inner node, below a root, that KanjiVG has a name for."""
    pairs = []
    for character, tree in zip(characters, trees, strict=True):
        _, *below_root = tree
        for node in below_root:
            name = character.names.get(frozenset(node.tokens))
            if node.children and name:
                pairs.append((node.query, name))
    return pairs


def share_left_whole(characters: Sequence[Character], trees: Sequence[Node]) -> float:
    """Of the characters that truly have no groups, the share whose trees have none either."""
    pairs = zip(characters, trees, strict=True)
    plain_trees = [tree for character, tree in pairs if not character.groups]
    return float(np.mean([not groups_under(tree) for tree in plain_trees]))


def scores_of(model: Grammar | None, test: Sequence[Character]) -> dict[str, float]:
    """Score a grammar, or the rules if it is None. A key is a set, a parser's prefix and a measure.

    The sets are "test", "counted" for all handwriting that has the right count of strokes, and
    "tomoe" for that which also has their standard order.
    """
    written = [(character, in_order) for character, in_order in tomoe.load() if character.is_scored]
    characters = [*test, *(character for character, _ in written)]
    scores = {}
    if model is None:
        parses = by_rules(characters)
    else:
        parses = by_grammar(model, characters)
        pairs = queries_and_names(test, parses["binary_"][: len(test)])
        scores["names_right"], scores["names_ami"] = query_agreement(pairs)
        scores["left_whole"] = share_left_whole(test, parses[""][: len(test)])

    rows = []
    for number, character in enumerate(characters):
        if character.is_scored:
            trees = {prefix: parse[number] for prefix, parse in parses.items()}
            rows.append(score_character(character, trees))
    table = pd.DataFrame(rows)

    handwriting = table[-len(written) :]
    sets = {
        "test": table[: -len(written)],
        "tomoe": handwriting[[in_order for _, in_order in written]],
        "counted": handwriting,
    }
    for name, subset in sets.items():
        scores |= subset.mean().add_prefix(f"{name}_").to_dict()
        scores[f"{name}_characters"] = float(len(subset))
    return scores
