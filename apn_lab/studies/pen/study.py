"""The runs of "pen", scored against KanjiVG's trees on its test characters and on handwriting."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from apn_core.grammar.config import grammar_config
from apn_core.grammar.model import Grammar
from apn_lab.data import kanji, tomoe
from apn_lab.data.kanji import Character, Node, groups_under, levels_of, nested
from apn_lab.measure.grouping import ari, owners, query_agreement
from apn_lab.runs.run import SEEDS, Run, Study
from apn_lab.studies.pen.rules import least_area, right_branching, without_chains
from apn_lab.train.grammar_objective import parsed

MOST_STROKES = 16  # in a training character. Longer ones cost as much as all others together
INK = 0.5  # the least that a pixel of ink has


def groups_f1(found: set[frozenset[int]], character: Character) -> float:
    """Between the sets of strokes under the inner nodes of two trees, without their roots."""
    true = groups_under(character.tree)
    return 2 * len(found & true) / (len(found) + len(true))


def true_components(character: Character, layers: np.ndarray) -> np.ndarray:
    """For each pixel, the one component that has ink there. `layers` has the ink of each stroke."""
    return owners(
        np.stack([layers[list(strokes)].max(axis=0) > INK for strokes in character.components])
    )


def judged(character: Character, trees: Mapping[str, Node]) -> dict[str, float]:
    """Each tree's scores, under its name. A pixel belongs to the stroke that has most ink there."""
    truth, scores = true_components(character, layers := character.draw()), {}
    for name, tree in trees.items():
        scores[f"{name}groups_f1"] = groups_f1(groups_under(tree), character)
        scores[f"{name}components_ari"] = ari(levels_of(tree)[0][layers.argmax(axis=0)], truth)
    return scores


def scores_of(model: Grammar | None, test: Sequence[Character]) -> dict[str, float]:
    """As `set_parser_measure`, where the trees that users get have no parser's name. None stands for the rules."""
    written = [(character, in_order) for character, in_order in tomoe.load() if character.is_scored]
    characters, parsers, scores = [*test, *(character for character, _ in written)], {}, {}
    if model is None:
        parsers["right_"] = [right_branching(one.lines) for one in characters]
        parsers["area_"] = [least_area(one.lines) for one in characters]
        parsers["area_chainless_"] = list(map(without_chains, parsers["area_"]))
    else:
        binary = parsed(model, [one.lines for one in characters], binary=True)
        parsers[""], parsers["binary_"] = (
            [nested(tree.flat()) for tree in binary],
            list(map(nested, binary)),
        )
        parsers["chainless_"] = list(map(without_chains, parsers["binary_"]))
        named = [
            (node.query, name)
            for one, tree in zip(test, binary, strict=False)
            for node in list(tree.walk())[1:]
            if node.children and (name := one.names.get(frozenset(range(node.start, node.end))))
        ]
        scores["names_right"], scores["names_ami"] = query_agreement(named)
        plain = [
            tree for one, tree in zip(test, parsers[""], strict=False) if not groups_under(one.tree)
        ]
        scores["left_whole"] = float(np.mean([not groups_under(tree) for tree in plain]))
    trees = pd.DataFrame(parsers, dtype=object).to_dict("records")
    rows = pd.DataFrame(
        judged(one, own) for one, own in zip(characters, trees, strict=True) if one.is_scored
    )
    counted = rows[-len(written) :]
    sets = {
        "test": rows[: -len(written)],
        "tomoe": counted[[in_order for _, in_order in written]],
        "counted": counted,
    }
    for name, some in sets.items():
        scores |= some.mean().add_prefix(f"{name}_").to_dict() | {
            f"{name}_characters": float(len(some))
        }
    return scores


def of_strokes(run: Run) -> Study:
    """A grammar is handed the strokes of the training characters, and nothing else."""
    train = [
        one.lines for one in kanji.load("train", run.data.train) if len(one.strokes) <= MOST_STROKES
    ]
    validation = [one.lines for one in kanji.load("validation")]
    return Study(train, validation, lambda model, device: scores_of(model, kanji.load("test")))


def finals() -> list[Run]:
    return [Run(grammar_config(tokens="strokes", seed=seed), study="pen") for seed in SEEDS]


def runs() -> list[Run]:
    return [*finals(), *finals()[0].controls]


def check_data() -> None:
    tomoe.load()


STUDIES = {"pen": of_strokes}
