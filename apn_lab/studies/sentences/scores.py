"""The runs of "english": F1 against the treebank, and how well queries agree with its labels."""

from collections import Counter
from collections.abc import Sequence

from apn_core.grammar.config import grammar_config
from apn_core.grammar.model import Grammar
from apn_lab.measure.grouping import query_agreement
from apn_lab.runs.run import SEEDS, Run, Study
from apn_lab.studies.sentences import corpora, phrases
from apn_lab.studies.sentences.phrases import Phrases, Sentence

LABELS = ("NP", "VP", "PP", "S", "SBAR")  # the commonest kinds of phrase


def agreement(guesses: Sequence[Phrases], sentences: Sequence[Sentence]) -> dict[str, float]:
    """How well queries predict the labels of rightly found phrases.

    The control is to give the commonest label every time.
    """
    pairs = []
    for guess, sentence in zip(guesses, sentences, strict=True):
        for span, query in guess.items():
            if span in sentence.phrases:
                pairs.append((query, sentence.phrases[span]))
    right, information = query_agreement(pairs)
    commonest = max(Counter(label for _, label in pairs).values()) / len(pairs)
    return {"labels_right": right, "labels_commonest": commonest, "labels_ami": information}


def scored_sentences(part: str) -> list[Sentence]:
    sentences = corpora.treebank(part)
    return [sentence for sentence in sentences if sentence.word_count in phrases.SCORED]


def scores_of(model: Grammar | None) -> dict[str, float]:
    """A grammar's scores, such as "test_f1", or for None the rules', such as "test_right_f1"."""
    scores: dict[str, float] = {}
    for part in ("validation", "test"):
        sentences = scored_sentences(part)
        if model is None:
            rules = phrases.by_rules(sentences)
            parsers = {f"{part}_{rule}": guesses for rule, guesses in rules.items()}
        else:
            parsers = {part: phrases.by_grammar(model, sentences)}
            if part == "test":
                scores |= agreement(parsers[part], sentences)

        for name, guesses in parsers.items():
            scores[f"{name}_f1"] = phrases.mean_f1(guesses, sentences)
            if part == "test":
                recalls = phrases.recalls(guesses, sentences)
                scores |= {f"{name}_recall_{label}": recalls[label] for label in LABELS}
        scores[f"{part}_sentences"] = float(len(sentences))
    return scores


def english_study(run: Run) -> Study:
    training, held_out = corpora.text()
    return Study(training[: run.data.train], held_out, lambda model, device: scores_of(model))


def finals() -> list[Run]:
    """The seeds among which the shipped model is chosen."""
    return [Run(grammar_config(seed=seed), study="english") for seed in SEEDS]


def runs() -> list[Run]:
    """The seeds, seed 0's controls, and seed 0 without the lean, its only knowledge of English."""
    first = finals()[0]
    return [*finals(), *first.controls, first.changed(lean=0.0)]


def check_data() -> None:
    corpora.text()


STUDIES = {"english": english_study}
