"""Words as a grammar's tokens: each leaf query attends over the vocabulary."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import torch
from torch import Tensor, nn

from apn_core.grammar.config import GrammarConfig
from apn_core.grammar.decoding import Branch
from apn_core.grammar.members import Linear

BYTES = 24  # of the longest word that the vocabulary can hold
UNKNOWN = "<word>"
SAMPLES = 600  # about how many words stand for the vocabulary in a training step
SKIPPED = {*'.?!"`“”„‘«»', "``", "''"}  # quotation marks, and those that end a sentence
SAME = {
    "-lrb-": "(",
    "-lcb-": "(",
    "[": "(",
    "{": "(",
    "-rrb-": ")",
    "-rcb-": ")",
    "]": ")",
    "}": ")",
}
SAME |= {"--": "-", "–": "-", "—": "-", "…": "...", "£": "$", "€": "$"}


@lru_cache(1 << 17)
def spelling(token: str) -> str:
    """What the grammar reads for a token, which is nothing for some marks."""
    word = unicodedata.normalize("NFC", token).lower().replace("’", "'")
    if re.fullmatch(r"[\d.,:/\\-]*\d", word):
        return "<number>"
    return "" if word in SKIPPED else SAME.get(word, word)


def look(token: str) -> str:
    """What it reads for a word that is too rare for the vocabulary."""
    if re.search(r"\d", token):
        return "<digits>"
    return (
        "<Name>"
        if token[0].isupper()
        else "<hyphen-ated>"
        if "-" in token
        else f"<…{spelling(token)[-2:]}>"
    )


class Words(nn.Module):
    """A sentence is a list of words and marks, as they were typed. All members share the words' keys."""

    def __init__(self, config: GrammarConfig) -> None:
        super().__init__()
        self.inner, self.known = config.inner, (b"", dict[str, int]())
        self.spellings = nn.Buffer(torch.zeros(config.vocabulary, BYTES, dtype=torch.uint8))
        self.shares = nn.Buffer(
            torch.full((config.vocabulary,), 1 / config.vocabulary)
        )  # of the training text
        self.keys = nn.Parameter(torch.randn(config.vocabulary, config.dim) / config.dim**0.5)
        self.layers = nn.ModuleList(
            Linear(config.members, config.dim, config.dim) for _ in range(5)
        )

    @property
    def vocabulary(self) -> dict[str, int]:
        """Each spelling's number. It is read from `spellings` again whenever that has changed."""
        if (stored := self.spellings.cpu().numpy().tobytes()) != self.known[0]:
            rows = (
                stored[start : start + BYTES].rstrip(b"\0")
                for start in range(0, len(stored), BYTES)
            )
            self.known = stored, {row.decode(): number for number, row in enumerate(rows) if row}
        return self.known[1]

    def encode(self, sentence: Sequence[str]) -> Tensor:
        numbers = self.vocabulary
        found = [
            numbers.get(word) or numbers.get(look(token), 0)
            for token in sentence
            if (word := spelling(token))
        ]
        return torch.tensor(found, dtype=torch.long)

    def attention(
        self, queries: Tensor, words: Tensor | slice, chances: Tensor | float = 1.0
    ) -> Tensor:
        """(words, members, leaves): log probabilities. Words that were picked by `chances` stand for the others too."""
        hidden = self.layers[0](queries[:, self.inner :])
        for first, second in (self.layers[1:3], self.layers[3:]):
            hidden = hidden + second(first(hidden).relu()).relu()
        scores = torch.addmm(
            (self.shares / chances).log()[words, None], self.keys[words], hidden.flatten(0, 1).T
        )
        return scores.log_softmax(0).unflatten(1, hidden.shape[:2])

    def scores(self, batch: Tensor, queries: Tensor) -> tuple[Tensor, list[Tensor]]:
        """In training mode the softmax is over the batch's words and a sample of the rest. In eval mode it is exact."""
        if self.training and len(self.keys) > 2 * SAMPLES:
            chances = (SAMPLES * self.shares).clamp(max=1).index_fill(0, batch.flatten(), 1)
            words = (torch.rand_like(chances) < chances).nonzero()[:, 0]
            table, batch = self.attention(queries, words, chances), torch.searchsorted(words, batch)
        else:
            table = self.attention(queries, slice(None))
        found = nn.functional.embedding(batch.T, table.flatten(1)).unflatten(2, table.shape[1:])
        return found.permute(2, 0, 1, 3).contiguous(), []

    def draw(self, tree: Branch, queries: Tensor, random: torch.Generator) -> list[str]:
        names = list(self.vocabulary) or [UNKNOWN]
        table = self.attention(queries, slice(len(names))).exp().cpu()
        leaves = (divmod(node.query, queries.shape[1]) for node in tree.walk() if not node.children)
        weights = torch.stack([table[:, member, own - self.inner] for member, own in leaves])
        return [names[number] for number in weights.multinomial(1, generator=random)]
