"""The seeds of "pen" once more, scored on pictures: the tracer finds the strokes, and the grammar groups them."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from apn_core.grammar.model import Grammar
from apn_lab.data import kanji, tomoe
from apn_lab.data.kanji import Character, Node, levels_of, nested
from apn_lab.extras.tracing.rules import skeleton_strokes, straight_cut
from apn_lab.extras.tracing.tracer import shared_out
from apn_lab.measure.grouping import ari, owners
from apn_lab.runs.run import Run, Study
from apn_lab.studies.pen import rules
from apn_lab.studies.pen import study as pen
from apn_lab.studies.pen.study import INK
from apn_lab.system import weights
from apn_lab.train.grammar_objective import parsed

BY_HAND = "handwritten"  # beside the styles in which KanjiVG is drawn
Levels = Sequence[
    np.ndarray
]  # a label for every pixel at each depth of a tree: first the components, last the strokes


@dataclass(frozen=True)
class Traced:
    """A picture of a character, and what the tracer makes of it."""

    character: Character
    picture: np.ndarray
    layers: np.ndarray  # (true strokes, pixels of ink)
    lines: list[np.ndarray]  # the traced strokes
    numbers: np.ndarray  # (pixels of ink,): which of those each belongs to

    @classmethod
    def of(cls, character: Character, style: str = "clean") -> "Traced":
        picture = (layers := character.draw(style)).max(axis=0)
        return cls(
            character, picture, layers[:, picture > INK], *shared_out(picture, places_of(picture))
        )

    def levels(self, tree: Node) -> Levels:
        """For a tree over the traced strokes."""
        return [labels[self.numbers] for labels in levels_of(tree)]


def by_grammar(model: Grammar, pictures: Sequence[Traced]) -> list[Levels]:
    trees = parsed(model, [one.lines for one in pictures])
    return [one.levels(nested(tree)) for one, tree in zip(pictures, trees, strict=True)]


def places_of(picture: np.ndarray) -> np.ndarray:
    return np.argwhere(picture > INK) @ [1j, 1]


def found_groups(levels: Levels, layers: np.ndarray) -> set[frozenset[int]]:
    """The sets of true strokes under a parse's nodes. At each level, a stroke goes to the node with most of its ink.

    As in the true tree, a set of one stroke or of all is no group.
    """
    groups = set()
    for labels in levels:
        homes = np.array(
            [np.bincount(labels.ravel(), ink.ravel()).argmax() for ink in layers * (layers > INK)]
        )
        groups |= {frozenset(np.flatnonzero(homes == node).tolist()) for node in homes}
    return {group for group in groups if 1 < len(group) < len(layers)}


def judged(levels: Levels, character: Character, layers: np.ndarray) -> dict[str, float]:
    """`layers` has the ink of each true stroke, in the pixels that `levels` label."""
    masks = layers > INK
    return {
        "components_ari": ari(levels[0], pen.true_components(character, layers)),
        "groups_f1": pen.groups_f1(found_groups(levels, layers), character),
        "strokes_ari": ari(levels[-1], owners(masks)),
        "right_strokes": len(np.unique(levels[-1][masks.any(axis=0)])) == len(layers),
    }


def score(parses: Iterable[Levels], pictures: Sequence[Traced]) -> dict[str, float]:
    rows = [
        judged(levels, one.character, one.layers)
        for levels, one in zip(parses, pictures, strict=True)
    ]
    return {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}


RULES: dict[str, Callable[[Traced], Levels]] = {
    "area": lambda one: one.levels(rules.without_chains(rules.least_area(one.lines))),
    "cut": lambda one: [straight_cut(one.picture > INK)[one.picture > INK]],
    "skeleton": lambda one: [skeleton_strokes(one.picture, places_of(one.picture))],
}


@functools.lru_cache(maxsize=1)
def held_out(count: int) -> dict[str, list[Traced]]:
    """In each style, those of the first `count` test characters that are scored."""
    drawn = [one for one in kanji.load("test", count) if one.is_scored]
    texts = {one.text for one in drawn}
    by_hand = [Traced.of(one) for one, in_order in tomoe.load() if in_order and one.text in texts]
    return {style: [Traced.of(one, style) for one in drawn] for style in kanji.STYLES} | {
        BY_HAND: by_hand
    }


def of_pictures(run: Run) -> Study:
    """The grammar trains on pen strokes as "pen" does, unless it is that very model. It never sees a picture."""

    def study_score(model: Grammar | None, device: torch.device) -> dict[str, float]:
        scores = {}
        for style, pictures in held_out(run.data.validation).items():
            scores[f"test_{style}_characters"] = float(len(pictures))
            by_rules = {name: map(rule, pictures) for name, rule in RULES.items()}
            for name, parses in (
                {"grammar": by_grammar(model, pictures)} if model else by_rules
            ).items():
                scores |= {
                    f"test_{style}_{name}_{key}": value
                    for key, value in score(parses, pictures).items()
                }
        return scores

    shipped = "pen" if weights.load("pen").config == run.config else ""
    return replace(pen.of_strokes(run), score=study_score, shipped=shipped)


def runs() -> list[Run]:
    return [replace(run, study="kanji") for run in pen.runs()]


STUDIES = {"kanji": of_pictures}
