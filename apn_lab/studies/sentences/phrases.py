"""Scoring a parser's phrases against a treebank's, in any language, and rules to score beside it.

A phrase is a span of words. Punctuation is not counted, nor single words and the whole sentence.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from apn_core.grammar import words
from apn_core.grammar.model import Grammar
from apn_core.node import Node
from apn_lab.measure.grouping import f1
from apn_lab.train.batching import parsed

SCORED = range(3, 41)  # words in a scored sentence

Span = tuple[int, int]
Phrases = dict[Span, int]  # those that a parser found, with the query of each


def is_phrase(span: Span, word_count: int) -> bool:
    start, end = span
    return 1 < end - start < word_count


@dataclass(frozen=True)
class Sentence:
    """A sentence of a treebank."""

    tokens: list[str]
    is_word: list[bool]  # and not punctuation
    phrases: dict[Span, str]  # the true ones, with their labels

    @classmethod
    def from_tree(cls, tree: Any, kind_of: Callable[[str, str], str]) -> "Sentence":
        """Read an `nltk.Tree`. Of several phrases over the same words, the highest counts.

        `kind_of(tag, token)` says whether a leaf is a "word", a "mark" or "nothing".
        """
        tokens: list[str] = []
        is_word: list[bool] = []
        labels: dict[Span, str] = {}

        def visit(node: Any) -> None:
            if len(node) == 1 and isinstance(node[0], str):
                kind = kind_of(node.label(), node[0])
                if kind != "nothing":
                    tokens.append(node[0])
                    is_word.append(kind == "word")
                return
            start = sum(is_word)
            for child in node:
                if not isinstance(child, str):
                    visit(child)
            labels[start, sum(is_word)] = re.split("[-=|]", node.label())[0]  # NP-SBJ is an NP

        visit(tree)
        phrases = {span: label for span, label in labels.items() if is_phrase(span, sum(is_word))}
        return cls(tokens, is_word, phrases)

    @property
    def word_count(self) -> int:
        return sum(self.is_word)

    def words_before(self) -> list[int]:
        """The number of words before each token, and then the number of all."""
        return [0, *accumulate(self.is_word)]


def phrases_of(tree: Node, sentence: Sentence) -> Phrases:
    """The phrases of a tree that is over the tokens which a grammar reads."""
    before = sentence.words_before()
    edges = [before[place] for place, token in enumerate(sentence.tokens) if words.spelling(token)]
    edges.append(sentence.word_count)
    spans = {(edges[node.start], edges[node.end]): node.query for node in tree}
    return {span: query for span, query in spans.items() if is_phrase(span, sentence.word_count)}


def by_grammar(model: Grammar, sentences: Sequence[Sentence]) -> list[Phrases]:
    """The phrases that `parse_tree` gives. The grammar sees each sentence's tokens, and no tag."""
    trees = parsed(model, [sentence.tokens for sentence in sentences])
    return [phrases_of(tree, sentence) for tree, sentence in zip(trees, sentences, strict=True)]


def branching(sentence: Sentence, side: str) -> Phrases:
    """The tree that peels off one word at a time, and leaves the rest on this side."""
    count = sentence.word_count
    if side == "right":
        return {(count - width, count): 0 for width in range(2, count)}
    return {(0, width): 0 for width in range(2, count)}


def punctuation_first(sentence: Sentence, side: str) -> Phrases:
    """The tree that splits at punctuation first.

    It branches to this side over the pieces between the marks, and again within each piece.
    """
    count = sentence.word_count
    before = sentence.words_before()
    at_marks = {before[place] for place, is_word in enumerate(sentence.is_word) if not is_word}
    cuts = sorted(at_marks | {0, count})

    spans = []
    for start, end in pairwise(cuts):
        if side == "right":
            spans.append((start, count))
            spans += [(place, end) for place in range(start, end)]
        else:
            spans.append((0, end))
            spans += [(start, place + 1) for place in range(start, end)]
    return {span: 0 for span in spans if is_phrase(span, count)}


def by_rules(sentences: Sequence[Sentence]) -> dict[str, list[Phrases]]:
    """The phrases of each rule that learns nothing, by the rule's name."""
    rules = {}
    for side in ("right", "left"):
        rules[side] = [branching(sentence, side) for sentence in sentences]
        rules[f"punctuation_{side}"] = [punctuation_first(sentence, side) for sentence in sentences]
    return rules


def mean_f1(guesses: Sequence[Phrases], sentences: Sequence[Sentence]) -> float:
    """Unlabelled F1 for each sentence, averaged."""
    pairs = zip(guesses, sentences, strict=True)
    return float(np.mean([f1(guess.keys(), sentence.phrases.keys()) for guess, sentence in pairs]))


def recalls(guesses: Sequence[Phrases], sentences: Sequence[Sentence]) -> dict[str, float]:
    """For each label, the share of its true phrases that were found."""
    hits = defaultdict(list)
    for guess, sentence in zip(guesses, sentences, strict=True):
        for span, label in sentence.phrases.items():
            hits[label].append(span in guess)
    return {label: float(np.mean(were_found)) for label, were_found in hits.items()}
