"""Plain text to train on, and a sample of the Penn Treebank to score against. Both are read from `nltk_data`."""

import html
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from apn_core.grammar import words
from apn_lab.data.mnist import DataError
from apn_lab.inputs.text.tokenising import split

PUNCTUATION = {"``", "''", ",", ".", ":", "-LRB-", "-RRB-"}  # the treebank's tags for it
SCORED = range(3, 41)  # words in a scored sentence
TRAINED = range(3, 26)  # tokens that the grammar reads in a training sentence
SETTINGS_FILES = 20  # the sample's first files choose settings, and the rest are the test set
HELD_OUT = 40  # one sentence of the text in so many
GENRES = [
    "news",
    "editorial",
    "reviews",
    "government",
    "hobbies",
    "lore",
    "learned",
]  # of the Brown corpus
BETWEEN_SENTENCES = re.compile(r"""(?<=[a-z0-9]{3}[.?!])["']?\s+(?=["A-Z])""")

Span = tuple[int, int]


@dataclass(frozen=True)
class Sentence:
    tokens: list[str]
    is_word: list[bool]  # and not punctuation
    phrases: dict[
        Span, str
    ]  # labels, by places among the words. Single words and the whole sentence are left out

    @classmethod
    def of(cls, tree: Any) -> "Sentence":
        """From an `nltk.Tree`, without its empty elements. Of phrases over the same words, the highest counts."""
        tokens, is_word, phrases = list[str](), list[bool](), dict[Span, str]()

        def visit(node: Any) -> None:
            start = sum(is_word)
            if not isinstance(node[0], str):
                for child in node:
                    visit(child)
                phrases[start, sum(is_word)] = re.split("[-=|]", node.label())[0]
            elif node.label() != "-NONE-":
                tokens.append(node[0])
                is_word.append(node.label() not in PUNCTUATION)

        visit(tree)
        return cls(
            tokens,
            is_word,
            {
                span: label
                for span, label in phrases.items()
                if 1 < span[1] - span[0] < sum(is_word)
            },
        )


def corpus(name: str) -> Any:
    try:
        import nltk.corpus

        getattr(nltk.corpus, name).ensure_loaded()
    except (ImportError, LookupError) as error:
        raise DataError(
            f"NLTK cannot read the corpus {name}. Install nltk and conda-forge's nltk_data, name the data's folder in "
            "NLTK_DATA, and run chmod -R go-w on it: see docs/install.md"
        ) from error
    return getattr(nltk.corpus, name)


@cache
def treebank(part: str) -> list[Sentence]:
    """Every sentence of the part "validation" or "test"."""
    reader = corpus("treebank")
    files = {
        "validation": reader.fileids()[:SETTINGS_FILES],
        "test": reader.fileids()[SETTINGS_FILES:],
    }[part]
    return [Sentence.of(tree) for tree in reader.parsed_sents(files)]


def letters(tokens: Sequence[str]) -> str:
    """What two copies of a sentence share, however they were cut into tokens and whatever their numbers."""
    return re.sub("-[lr][rc]b-|[^a-z]", "", "".join(tokens).lower())


def all_text() -> Iterator[list[str]]:
    """Words alone: the tags and chunks that two of these corpora have are dropped."""
    for lines in corpus("conll2000").raw().split("\n\n"):
        yield re.findall(r"^\S+", lines, re.MULTILINE)
    for line in corpus("brown").raw(categories=GENRES).splitlines():
        yield split(" ".join(tagged.rpartition("/")[0] for tagged in line.split()))
    for name in (reuters := corpus("reuters")).fileids():
        story = re.sub(
            "&lt;[^>]*>", "", reuters.raw(name).partition("\n")[2]
        )  # without its headline and tickers
        yield from map(split, BETWEEN_SENTENCES.split(html.unescape(story)))


@cache
def text() -> tuple[list[list[str]], list[list[str]]]:
    """Training and held-out sentences. Each occurs once, and none is in the treebank's sample."""
    seen = {letters(one.tokens) for one in treebank("validation") + treebank("test")}
    training, held_out = list[list[str]](), list[list[str]]()
    for one in all_text():
        read = list(filter(words.spelling, one))
        is_prose = (
            len(read) in TRAINED
            and not words.spelling(one[-1])
            and 2 * sum(map(str.islower, one)) > len(one)
        )
        if is_prose and (key := letters(one)) not in seen:
            seen.add(key)
            (training if zlib.crc32(key.encode()) % HELD_OUT else held_out).append(read)
    return training, held_out
