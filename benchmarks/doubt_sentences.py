"""How often sentences are doubted. It writes results/doubt_sentences.json.

    python -m benchmarks.doubt_sentences

The rule's weights are chosen on one group of corpora, and measured on others. It needs nltk_data.
"""

import argparse
import inspect
import itertools
import json
import random
import string
from collections import Counter
from collections.abc import Iterable
from statistics import fmean
from typing import Any

from nltk.corpus import europarl_raw

import apn_core as apn
from apn_core.grammar.config import LONGEST
from apn_core.grammar.words import spelling
from apn_lab.inputs.text.sentences import typed_sentences
from apn_lab.inputs.text.tokenising import split
from apn_lab.parsing import sentence_doubt
from apn_lab.parsing.sentence_doubt import Knowledge, Rule
from apn_lab.parsing.trees import SURE
from apn_lab.studies.sentences.corpora import corpus, treebank
from apn_lab.system import paths
from apn_lab.system.files import write_atomically

SIZE = 500  # sentences in a set
SHORT = 6  # tokens
CHARACTERS = 300_000  # that are read of a corpus
MOST_DOUBTED = 0.03  # of any English set that chooses the rule, which leaves room under 5%
CANDIDATES = {
    "start": (0.5, 0.75, 1.0, 1.25, 1.5, 1.75, 2.0, 2.5, 3.0),
    "known": (0.5, 1.0, 1.5, 2.0, 3.0),
    "spelling": (0.0, 0.5, 1.0, 1.5, 2.0),
}

Sentences = list[list[str]]


def sample(sentences: Iterable[list[str]]) -> Sentences:
    """A fixed random choice among those that have letters and that a grammar can read."""
    readable = [tokens for tokens in sentences if len(tokens) <= LONGEST]
    worded = [tokens for tokens in readable if any(token.isalpha() for token in tokens)]
    return random.Random(0).sample(worded, min(SIZE, len(worded)))


def running_text(name: str, file: str) -> Sentences:
    return sample(typed_sentences(corpus(name).raw(file)[:CHARACTERS], "words"))


def turns(name: str, file: str) -> Sentences:
    """The sentences of a transcript, without the speakers' names."""
    lines = corpus(name).raw(file)[:CHARACTERS].splitlines()
    speech = [line.partition(": ")[2] for line in lines]
    return sample(typed_sentences("\n\n".join(speech), "words"))


def debate(language: str) -> Sentences:
    reader = getattr(europarl_raw, language)
    return sample(split(line) for line in reader.raw(reader.fileids()[0]).splitlines())


def debate_lines(language: str) -> list[str]:
    return getattr(europarl_raw, language).raw().splitlines()


def is_short_sentence(line: str) -> bool:
    return line.endswith(".") and 4 <= len(line.split()) <= SHORT + 1


def tokenised(name: str, files: Any, count: int = 3000) -> Sentences:
    """The first sentences of a corpus that is already cut into words."""
    return [list(tokens) for tokens in itertools.islice(corpus(name).sents(files), count)]


def gibberish() -> Sentences:
    generator = random.Random(0)

    def word() -> str:
        return "".join(generator.choices(string.ascii_lowercase, k=generator.randint(2, 8)))

    return [[word() for _ in range(generator.randint(3, 10))] for _ in range(SIZE)]


def code() -> Sentences:
    """Lines of Python's own argparse that hold a statement, and no comment or string."""
    lines = inspect.getsource(argparse).splitlines()
    statements = [line for line in lines if set(line) & set("=(") and not set(line) & set("#'\"")]
    return sample(split(line) for line in statements)


def short_ones(sets: dict[str, Sentences]) -> Sentences:
    every_sentence = itertools.chain.from_iterable(sets.values())
    return sample(tokens for tokens in every_sentence if len(tokens) <= SHORT)


def choosing_sets() -> tuple[dict[str, Sentences], dict[str, Sentences]]:
    """The English and the other sets that choose the rule."""
    english = {
        "fiction (Chesterton)": running_text("gutenberg", "chesterton-thursday.txt"),
        "science news (ABC)": running_text("abc", "science.txt"),
        "conversation (Overheard in New York)": turns("webtext", "overheard.txt"),
    }
    english["children's stories (Bryant)"] = running_text("gutenberg", "bryant-stories.txt")
    english["short"] = short_ones(english)
    languages = ("german", "french", "spanish", "dutch")
    others = {f"{name.title()} (Europarl)": debate(name) for name in languages}
    # What people type is short, and a debate's sentences are mostly long.
    lines = itertools.chain.from_iterable(debate_lines(name) for name in languages)
    others["short, not English"] = sample(split(line) for line in lines if is_short_sentence(line))
    return english, others


def measuring_sets() -> tuple[dict[str, Sentences], dict[str, Sentences]]:
    """The English and the other sets that have no say in the rule."""
    english = {
        "news (Penn Treebank)": sample(sentence.tokens for sentence in treebank("test")),
        "rural news (ABC)": running_text("abc", "rural.txt"),
        "fiction (Austen)": running_text("gutenberg", "austen-persuasion.txt"),
        "fiction (Carroll)": running_text("gutenberg", "carroll-alice.txt"),
        "fiction (Melville)": running_text("gutenberg", "melville-moby_dick.txt"),
        "conversation (Switchboard)": turns("switchboard", "transcript"),
        "film dialogue": turns("webtext", "pirates.txt"),
    }
    english[f"those of up to {SHORT} tokens"] = short_ones(english)
    others = {
        "German (Genesis)": running_text("genesis", "german.txt"),
        "French (Genesis)": running_text("genesis", "french.txt"),
        "Spanish (CoNLL-2002)": sample(tokenised("conll2002", "esp.testa")),
        "Dutch (CoNLL-2002)": sample(tokenised("conll2002", "ned.testa")),
        "random letters": gibberish(),
        "lines of Python": code(),
    }
    return english, others


def choose_rule(knowledge: Knowledge) -> Rule:
    """The candidate with the fewest errors of both kinds, of those that spare every English set."""
    english, foreign = choosing_sets()
    evidence = {
        name: [sentence_doubt.gather_evidence(tokens, knowledge) for tokens in sentences]
        for name, sentences in (english | foreign).items()
    }

    def doubted_by(rule: Rule, name: str) -> float:
        return fmean(sentence.log_odds(knowledge, rule) < 0 for sentence in evidence[name])

    def errors(rule: Rule) -> float:
        false_alarms = fmean(doubted_by(rule, name) for name in english)
        misses = 1 - fmean(doubted_by(rule, name) for name in foreign)
        return false_alarms + misses

    rules = [Rule(*weights) for weights in itertools.product(*CANDIDATES.values())]
    sparing = [
        rule for rule in rules if max(doubted_by(rule, name) for name in english) <= MOST_DOUBTED
    ]
    return min(sparing, key=errors)


def doubted(sets: dict[str, Sentences], knowledge: Knowledge) -> dict[str, dict[str, float]]:
    """For each set, its size and the per cent of it that the shipped rule doubts."""
    results = {}
    for name, sentences in sets.items():
        confidences = [sentence_doubt.judge_words(tokens, knowledge)[0] for tokens in sentences]
        share = fmean(confidence < SURE for confidence in confidences)
        results[name] = {"sentences": len(sentences), "doubted": round(100 * share, 1)}
    return results


def own_grammars(english: Sentences) -> dict[str, Any]:
    """Grammars of other languages and sizes. Only the vocabulary matters, so none is trained."""
    results = {}
    for language, prefix in {"Spanish": "esp", "Dutch": "ned"}.items():
        other_text = sample(tokenised("conll2002", f"{prefix}.testb"))
        for size in (100, 3000):
            training = tokenised("conll2002", f"{prefix}.train", size)
            training = [tokens for tokens in training if len(tokens) <= LONGEST]
            training = [tokens for tokens in training if spelling(tokens[0])]
            counts = Counter(spelling(token) for tokens in training for token in tokens)
            repeated = sum(count > 1 for count in counts.values())
            config = apn.grammar_config(members=1, vocabulary=repeated, epochs=0)
            model, _ = apn.train(config, training, training[:2])
            sets = {language: other_text, "English": english}
            knowledge = sentence_doubt.knowledge_of(model)
            results[f"{language}, from {size} sentences"] = doubted(sets, knowledge)
    return results


def main() -> None:
    knowledge = sentence_doubt.knowledge_of(apn.load("english"))
    chosen = choose_rule(knowledge)
    if chosen != sentence_doubt.RULE:
        raise SystemExit(f"The choosing sets favour {chosen}: put that in sentence_doubt.RULE")
    english, others = measuring_sets()
    record = {
        "rule": chosen._asdict(),
        "english": doubted(english, knowledge),
        "not_english": doubted(others, knowledge),
        "own_grammars": own_grammars(english["news (Penn Treebank)"]),
    }
    text = json.dumps(record, indent=1)
    write_atomically(paths.ROOT / "results" / "doubt_sentences.json", f"{text}\n")
    print(text)


if __name__ == "__main__":
    main()
