"""Scoring a parse of a character against its true tree."""

from collections.abc import Callable, Sequence

import numpy as np

from apn_lab.data import kanji
from apn_lab.data.kanji import Character
from apn_lab.data.scenes import owners
from apn_lab.measure import kanji_rules
from apn_lab.measure.grouping import ari, blots

INK = 0.5
Groups = set[frozenset[int]]
# From a picture to a (height, width) label for each level of its tree: first the root's children, last the leaves.
Parser = Callable[[np.ndarray], Sequence[np.ndarray]]

RULES: dict[str, Parser] = {
    "cut": lambda picture: [kanji_rules.straight_cut(picture > INK)],
    "blots": lambda picture: [blots(picture > INK)],
    "skeleton": lambda picture: [kanji_rules.skeleton_strokes(picture > INK)],
}


def true_levels(character: Character, layers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The component and the stroke of each pixel of a drawing."""
    masks = layers > INK
    return owners(np.stack([masks[list(strokes)].any(axis=0) for strokes in character.components])), owners(masks)


def found_groups(levels: Sequence[np.ndarray], layers: np.ndarray) -> Groups:
    """The sets of true strokes under a parse's nodes. At each level, a stroke goes to the node with most of its ink.

    As in the true tree, a set of one stroke or of all is no group.
    """
    groups = set()
    for labels in levels:
        nodes = np.unique(labels, return_inverse=True)[1].ravel()
        homes = np.array([np.bincount(nodes, layer.ravel()).argmax() for layer in layers])
        groups |= {frozenset(np.flatnonzero(homes == home).tolist()) for home in homes}
    return {group for group in groups if 1 < len(group) < len(layers)}


def f1(found: Groups, character: Character) -> float:
    true = kanji.groups_under(character.tree)
    return 2 * len(found & true) / (len(found) + len(true))


def score(parser: Parser, characters: Sequence[Character], style: str = "clean") -> dict[str, float]:
    """Means over those characters that are scored. The parser sees nothing but their pictures."""
    rows = []
    for character in (character for character in characters if character.is_scored):
        layers = character.draw(style)
        levels, (components, strokes) = parser(layers.max(axis=0)), true_levels(character, layers)
        rows.append([ari(levels[0], components), ari(levels[-1], strokes), f1(found_groups(levels, layers), character)])
    if not rows:
        raise ValueError(
            "none of these characters is scored: that takes two to four components, not all single strokes"
        )
    return dict(zip(("components_ari", "strokes_ari", "groups_f1"), np.mean(rows, axis=0).tolist(), strict=True))


def controls(characters: Sequence[Character]) -> dict[str, float]:
    """Every rule in every style, as `style_rule_measure`."""
    scored = [character for character in characters if character.is_scored]
    scores = {"characters": float(len(scored))}
    for style in kanji.STYLES:
        for rule, parser in RULES.items():
            scores |= {f"{style}_{rule}_{name}": value for name, value in score(parser, scored, style).items()}
        linked = [f1(kanji_rules.linked_strokes(one.draw(style) > INK), one) for one in scored]
        scores[f"{style}_linkage_groups_f1"] = float(np.mean(linked))
    return scores
