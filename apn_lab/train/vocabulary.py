"""What a grammar of words or symbols takes from its text before training starts."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from apn_core.contexts import seeded
from apn_core.grammar.model import Grammar
from apn_core.grammar.symbols import Symbols

CONTEXTS = 1000  # the commonest words, by whose company a word's first key is made
NEIGHBOURS = (1, -1, 2, -2)  # the places, counted from a word, that are its company


def prepare(model: Grammar, inputs: Sequence[Sequence[Any]]) -> None:
    """Give a grammar of words or symbols its vocabulary, unless it has one."""
    if isinstance(model.tokens, Symbols) and not model.tokens.vocabulary:
        with seeded(model.config.seed):
            learn_vocabulary(model.tokens, inputs)


@torch.no_grad()
def learn_vocabulary(plugin: Symbols, sentences: Sequence[Sequence[str]]) -> None:
    """Choose the vocabulary, count its words, and start similar words with similar keys."""
    typed = Counter[str]()
    for sentence in sentences:
        typed.update(token for token in sentence if plugin.spelling(token))
    plugin.choose_vocabulary(typed)

    size = len(plugin.keys)
    sentence_end = torch.tensor([size])
    text = torch.cat([torch.cat([plugin.encode(sentence), sentence_end]) for sentence in sentences])
    counts = text.bincount()[:size] + 0.5  # so that no word has a share of 0
    plugin.shares.copy_(counts / counts.sum())

    company = company_of_words(text, counts)
    directions, lengths, _ = torch.svd_lowrank(company - company.mean(0), min(plugin.keys.shape))
    plugin.keys[:, : len(lengths)] = nn.functional.normalize(directions * lengths.sqrt())


def company_of_words(text: Tensor, counts: Tensor) -> Tensor:
    """(words, features): how often each word has each common word as each of its neighbours.

    `text` holds the words' numbers, commonest first, with one past the last between sentences.
    """
    size = len(counts)
    kinds = CONTEXTS + 2  # of neighbour: a common word, any other word, or a sentence's end
    context = torch.where(text == size, CONTEXTS + 1, text.clamp(max=CONTEXTS))
    tables = []
    for offset in NEIGHBOURS:
        pairs = text * kinds + context.roll(offset)
        pair_counts = pairs.bincount(minlength=(size + 1) * kinds).view(size + 1, kinds)
        shares = pair_counts[:size] / counts[:, None]  # (words, kinds)
        tables.append(shares.sqrt() / abs(offset))
    return torch.cat(tables, 1)
