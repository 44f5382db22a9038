"""Which way a language branches, judged from the first and last words of its sentences.

Code length cannot tell: a grammar and its mirror image predict a text equally well. But a language
that branches to the right starts its sentences with a few common words, such as articles and
pronouns, and ends them with anything. One that branches to the left ends them with a few common
words or suffixes. So the end with the lower entropy is where the heads of phrases stand.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from apn_core.grammar.symbols import is_mark
from apn_core.grammar.words import ending

CLEAR = 1.0  # bits between the two entropies, below which the evidence is weak
NOISE = 10.0  # bits: about three standard errors of that gap, times the root of the sentence count


@dataclass(frozen=True)
class Direction:
    gap: float  # the entropy of the last word less that of the first, in bits
    sentences: int  # the distinct ones behind it

    @property
    def sign(self) -> int:
        """1 for branching to the right, -1 for the left, and 0 where the evidence is weak."""
        needed = max(CLEAR, NOISE / math.sqrt(max(self.sentences, 1)))
        if abs(self.gap) < needed:
            return 0
        return 1 if self.gap > 0 else -1

    def __str__(self) -> str:
        way = {1: "to the right", -1: "to the left", 0: "neither way"}[self.sign]
        return (
            f"Leaning {way}: the entropy of last words less that of first words is "
            f"{self.gap:+.1f} bits, in {self.sentences} distinct sentences"
        )


def entropy(counts: Counter[str]) -> float:
    """The entropy of these frequencies, in bits."""
    total = counts.total()
    return sum(count / total * math.log2(total / count) for count in counts.values())


def find_direction(sentences: Iterable[Sequence[str]]) -> Direction:
    """The direction of sentences that are spelled as the grammar reads them.

    An entropy from few samples is too low, which shrinks the gap and does not turn it round.
    """
    # A closing mark such as 。 would pass for a common last word, and copies add no evidence.
    without_marks = [tuple(word for word in words if not is_mark(word)) for words in sentences]
    distinct = [words for words in dict.fromkeys(without_marks) if len(words) > 1]

    counts = Counter[str]()
    for words in distinct:
        counts.update(words)

    def as_read(word: str) -> str:
        """A rare word is read by its ending, which is where Korean or Turkish has its heads."""
        return word if counts[word] > 1 else ending(word)

    first = entropy(Counter(as_read(words[0]) for words in distinct))
    last = entropy(Counter(as_read(words[-1]) for words in distinct))
    return Direction(last - first, len(distinct))
