"""The runs of "pen": what each trains on, and what it is scored on."""

import torch

from apn_core.grammar.config import grammar_config
from apn_core.grammar.model import Grammar
from apn_lab.data import kanji, tomoe
from apn_lab.runs.run import SEEDS, Run, Study
from apn_lab.studies.pen.scores import scores_of

MOST_STROKES = 16  # in a training character. Longer ones cost as much as all others together


def stroke_study(run: Run) -> Study:
    """A grammar is handed the strokes of the training characters, and nothing else."""
    characters = kanji.load("train", run.data.train)
    train = [character.lines for character in characters if len(character.strokes) <= MOST_STROKES]
    validation = [character.lines for character in kanji.load("validation")]

    def score(model: Grammar | None, device: torch.device) -> dict[str, float]:
        return scores_of(model, kanji.load("test"))

    return Study(train, validation, score)


def finals() -> list[Run]:
    """The run of each seed. One of them is shipped."""
    return [Run(grammar_config(tokens="strokes", seed=seed), study="pen") for seed in SEEDS]


def runs() -> list[Run]:
    """The seeds, an untrained grammar, and the rules."""
    seeds = finals()
    return [*seeds, *seeds[0].controls]


def check_data() -> None:
    """Raise a `DataError` if the characters are missing."""
    tomoe.load()


STUDIES = {"pen": stroke_study}
