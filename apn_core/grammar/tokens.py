"""The kinds of token that a grammar can read.

The chart knows nothing of words or strokes. A plug-in tells it how well each leaf query explains
each token. A new kind of token takes three steps:

1. Write an `nn.Module` with the methods of `Tokens`, in a file beside this one. docs/code.md has a
   whole one, for vectors.
2. Name it in `PLUGINS` below.
3. In config.py, give it a line in `RECIPES`. Add it to `USED_BY` for each setting there that it
   needs; one that uses "vocabulary" has strings for tokens.

An input is then a Python list of such tokens, and this trains on some and parses one:

    model, _ = apn.train(apn.grammar_config(tokens="vectors"), inputs, held_out)
    (root,) = model.parse(model.tokens.encode(inputs[0])[None])

`fit` and `parse_tree` know only the three kinds here. For `parse_tree` to take yours, write a
parser like apn_lab/parsing/stroke_parser.py, and name it in `PARSERS` in apn_lab/names.py.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import torch
from torch import Tensor

from apn_core.grammar.strokes import Strokes
from apn_core.grammar.symbols import Symbols
from apn_core.grammar.words import Words
from apn_core.node import Node


class Tokens(Protocol):
    """What a grammar asks of a plug-in, which it builds from its `GrammarConfig`.

    `queries` is (members, inner + leaves, dim): each member's inner queries, then its leaf queries.
    """

    def encode(self, tokens: Sequence[Any], /) -> Tensor:
        """One input as a tensor (tokens, ...). Inputs of one length are stacked into a batch."""

    def scores(self, batch: Tensor, queries: Tensor, /) -> tuple[Tensor, list[Tensor]]:
        """Each token's log probability under each leaf query: (members, tokens, batch, leaves).

        The list is empty, unless inner nodes have scores of their own, as the layout of strokes
        has. Then it holds log factors (splits, members, starts, batch, inner) for each width from
        2 up. An axis of size 1 stands for all.
        """

    def draw(self, tree: Node, queries: Tensor, random: torch.Generator, /) -> Sequence[Any]:
        """A token for each leaf of `tree`, drawn from that leaf's query."""


PLUGINS: dict[str, Any] = {"words": Words, "symbols": Symbols, "strokes": Strokes}
