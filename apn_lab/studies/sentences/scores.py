"""The runs of "english": unlabelled F1 against the treebank, and how well queries agree with its labels."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from apn_core.grammar import words
from apn_core.grammar.config import grammar_config
from apn_core.grammar.decoding import Branch
from apn_core.grammar.model import Grammar
from apn_lab.measure.grouping import query_agreement
from apn_lab.runs.run import SEEDS, Run, Study
from apn_lab.studies.sentences import corpora
from apn_lab.studies.sentences.corpora import Sentence, Span
from apn_lab.train.grammar_objective import parsed

LABELS = ("NP", "VP", "PP", "S", "SBAR")  # the commonest kinds of phrase

Found = dict[Span, int]  # a parser's phrases, with the query of each


def phrases(tree: Branch, sentence: Sentence) -> Found:
    """The tree's spans over the words alone, without single words and the whole sentence."""
    before = [0, *accumulate(sentence.is_word)]
    edges = [
        before[place] for place, token in enumerate(sentence.tokens) if words.spelling(token)
    ] + before[-1:]
    spans = {(edges[node.start], edges[node.end]): node.query for node in tree.walk()}
    return {
        (start, end): query for (start, end), query in spans.items() if 1 < end - start < before[-1]
    }


def by_grammar(model: Grammar, sentences: Sequence[Sentence]) -> list[Found]:
    """From the trees that `parse_tree` gives. The grammar sees each sentence's tokens, and no tag."""
    return list(map(phrases, parsed(model, [one.tokens for one in sentences]), sentences))


def branching(sentence: Sentence, side: str) -> Found:
    count = sum(sentence.is_word)
    return {
        (count - width, count) if side == "right" else (0, width): 0 for width in range(2, count)
    }


def f1(found: Sequence[Found], sentences: Sequence[Sentence]) -> float:
    """The mean over sentences."""
    pairs = zip(found, (one.phrases for one in sentences), strict=True)
    return float(
        np.mean(
            [2 * len(ours.keys() & true) / (len(ours) + len(true) or 1) for ours, true in pairs]
        )
    )


def recalls(found: Sequence[Found], sentences: Sequence[Sentence]) -> dict[str, float]:
    hits = defaultdict(list)
    for ours, one in zip(found, sentences, strict=True):
        for span, label in one.phrases.items():
            hits[label].append(span in ours)
    return {f"recall_{label}": float(np.mean(hits[label])) for label in LABELS if hits[label]}


def agreement(found: Sequence[Found], sentences: Sequence[Sentence]) -> dict[str, float]:
    """How well queries predict the labels of rightly found phrases, beside always giving the commonest label."""
    both = zip(found, (one.phrases for one in sentences), strict=True)
    pairs = [(ours[span], true[span]) for ours, true in both for span in ours if span in true]
    right, information = query_agreement(pairs)
    commonest = Counter(label for _, label in pairs).most_common(1)[0][1] / len(pairs)
    return {"labels_right": right, "labels_commonest": commonest, "labels_ami": information}


def scores_of(model: Grammar | None) -> dict[str, float]:
    """As `split_parser_measure`, where a grammar has no parser's name. None stands for the rules."""
    scores: dict[str, float] = {}
    for split in ("validation", "test"):
        sentences = [one for one in corpora.treebank(split) if sum(one.is_word) in corpora.SCORED]
        if model is None:
            parsers = {
                f"{side}_": [branching(one, side) for one in sentences]
                for side in ("right", "left")
            }
        else:
            parsers = {"": by_grammar(model, sentences)}
            scores |= agreement(parsers[""], sentences) if split == "test" else {}
        for name, found in parsers.items():
            measures = {"f1": f1(found, sentences)} | (
                recalls(found, sentences) if split == "test" else {}
            )
            scores |= {f"{split}_{name}{measure}": value for measure, value in measures.items()}
        scores[f"{split}_sentences"] = float(len(sentences))
    return scores


def of_sentences(run: Run) -> Study:
    training, held_out = corpora.text()
    return Study(training[: run.data.train], held_out, lambda model, device: scores_of(model))


def finals() -> list[Run]:
    return [Run(grammar_config(seed=seed), study="english") for seed in SEEDS]


def runs() -> list[Run]:
    """The last is seed 0 without the lean, which is all that the grammar is told about English."""
    return [*finals(), *finals()[0].controls, finals()[0].changed(lean=0.0)]


def check_data() -> None:
    corpora.text()


STUDIES = {"english": of_sentences}
