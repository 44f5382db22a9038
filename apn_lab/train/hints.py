"""Hints about which spans are phrases, taken from the text alone, which guide early training.

Many grammars give a text nearly the same code length, and training settles in the nearest. On a
small corpus two poor ones are near. One reads a sentence as a plain chain, whose tree is just a
branching rule. The other pairs each word with the wrong neighbour, as in "(the (top of the)) hill".

So training multiplies each tree's probability by a factor for each of its spans:

- a penalty if the span starts with a word that seldom starts a sentence, or ends with one that
  seldom ends a sentence, since what can bound a sentence can bound a phrase;
- a bonus if it has just two tokens. A chain has one such span, and a bushy tree has many.

Unlike the lean, which is inside the rules, these factors cannot be learned away. They fade to
nothing before training is half done, so the trained grammar is a plain one, and its code length is
exact.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from apn_core.grammar.symbols import Symbols, is_mark

# All in nats.
TOLERATED = 1.0  # a word may be this much rarer at an edge than the average word, for free
WORST = 3.0  # and beyond this its penalty grows no more
EDGE_WEIGHT = 0.5
PAIR_BONUS = 0.7

PUNCTUATED = 0.25  # marks inside the average sentence, from which they show where phrases end


def edge_penalties(plugin: Symbols, encoded: Sequence[Tensor], lean: float) -> Tensor:
    """(2, vocabulary): each word's log factor as a span's first word, and as its last. At most 0.

    A word counts as being at an edge beside a mark too. Marks themselves have no penalty.

    At the edge where a language puts its heads, only punctuation shows how phrases are bounded: a
    Japanese sentence ends in a verb, though most of its phrases end in particles. So in text with
    few marks inside its sentences, that edge has no penalty.
    """
    size = len(plugin.keys)
    is_word = torch.ones(size + 1, dtype=torch.bool)
    is_word[[number for name, number in plugin.vocabulary.items() if is_mark(name)]] = False
    is_word[size] = False  # this number stands between sentences
    between = torch.tensor([size])
    text = torch.cat([torch.cat([tokens, between]) for tokens in encoded])

    in_text = is_word[text]  # (tokens,)
    counts = text[in_text].bincount(minlength=size)  # (vocabulary,)
    penalties = []
    for towards_edge in (1, -1):
        at_edge = in_text & ~in_text.roll(towards_edge)
        observed = text[at_edge].bincount(minlength=size)
        expected = counts * (at_edge.sum() / in_text.sum().clamp(min=1))
        surprise = ((observed + 1) / (expected + 1)).log()  # adding 1 keeps rare words near 0
        penalties.append((surprise.clamp(min=-WORST) + TOLERATED).clamp(max=0))
    as_first, as_last = penalties
    inner_marks = sum(int((~is_word[tokens[1:-1]]).sum()) for tokens in encoded)
    is_punctuated = inner_marks >= PUNCTUATED * len(encoded)
    if lean > 0 and not is_punctuated:  # heads come first
        as_first.zero_()
    if lean < 0 and not is_punctuated:
        as_last.zero_()
    return EDGE_WEIGHT * torch.stack([as_first, as_last])


def span_hints(batch: Tensor, penalties: Tensor, strength: float) -> list[Tensor]:
    """For each width from 2, the log factor of every span: (1, 1, starts, batch, 1).

    The axes of size 1 are those of splits, members and queries, which all get the same hint.
    """
    as_first, as_last = penalties[:, batch.T]  # each (tokens, batch)
    length = batch.shape[1]
    hints = []
    for width in range(2, length + 1):
        hint = as_first[: length - width + 1] + as_last[width - 1 :]  # (starts, batch)
        if width == 2:
            hint = hint + PAIR_BONUS
        hints.append(strength * hint[None, None, :, :, None])
    return hints
