"""Which full stops belong to an abbreviation or an ordinal, in a text that is not English.

sentencex has a list of abbreviations for each of its languages, but it must be told the language.
Here many of the lists are asked. One language's abbreviation may be another's word, so the text
itself has the last say: an abbreviation seldom occurs without its full stop.
"""

from collections import Counter
from functools import lru_cache
from typing import NamedTuple

import regex
import sentencex

# The lists of Danish, Dutch, Italian, Kazakh and Slovak hold too many words of other languages.
LANGUAGES = "am ar bg bn de el es fi fr gu hi kn ml mr pa pl pt ru ta te uk"
ENGLISH_WORDS = "the and to it you he she they that this with from not are were have his her"
ENGLISH_SHARE = 0.08  # of a text's words. In English these make up about a fifth
FEWEST_WORDS = 30  # that can show, by lacking those, that a text in English letters is not English
LONGEST_ABBREVIATION = 6  # letters

WORD = regex.compile(r"([\p{L}\p{M}]++)(\.?)")  # and its full stop, if it has one
LAST_WORD = regex.compile(r"(?r)([\p{L}\p{M}]++)\.")  # matched backwards from the end
LAST_ORDINAL = regex.compile(r"(?r)(?<!\S)\d{1,2}\.")
INITIAL = regex.compile(r"[\p{Cased}\p{Arabic}\p{Hebrew}]")  # elsewhere one sign may be a word


class Usage(NamedTuple):
    """How a text uses its words."""

    abbreviations: set[str]  # in small letters, without the full stop
    words: set[str]  # all of them, as they are written

    def goes_on(self, sentence: str, following: str) -> bool:
        """Whether the full stop at the end of `sentence` is an abbreviation's or an ordinal's."""
        match = LAST_WORD.match(sentence)
        last_word = match[1] if match else ""
        if len(last_word) == 1 and last_word.isupper():  # an initial
            return True
        match = WORD.match(following)
        next_word = match[1] if match else ""
        if next_word.istitle() and next_word.lower() in self.words:  # its capital starts a sentence
            return False
        if LAST_ORDINAL.match(sentence):
            return next_word.istitle()
        return last_word.lower() in self.abbreviations


def usage_of(text: str) -> Usage | None:
    """What a text shows of its abbreviations, or None for English, which sentencex is told."""
    with_stop = Counter[str]()
    without_stop = Counter[str]()
    words = set()
    for (word, stop), count in Counter(match.groups() for match in WORD.finditer(text)).items():
        words.add(word)
        counts = with_stop if stop else without_stop
        counts[word.lower()] += count

    all_counts = with_stop + without_stop
    english = sum(all_counts[word] for word in ENGLISH_WORDS.split())
    if english >= ENGLISH_SHARE * all_counts.total():
        return None
    if all_counts.total() < FEWEST_WORDS and all(word.isascii() for word in words):
        return None
    candidates = [word for word, count in with_stop.items() if count > without_stop[word]]
    return Usage({word for word in candidates if may_be_abbreviation(word)}, words)


@lru_cache(1 << 14)
def may_be_abbreviation(word: str) -> bool:
    """Whether a word is a single letter, or an abbreviation in any of the `LANGUAGES`."""
    if len(word) > LONGEST_ABBREVIATION:
        return False
    if INITIAL.fullmatch(word):
        return True
    trial = f"Anna saw {word}. Anna left."
    return any(len(sentencex.segment(language, trial)) == 1 for language in LANGUAGES.split())
