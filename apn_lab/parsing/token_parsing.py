"""From a sentence or pen strokes to the tree that a grammar gives them."""

import os
import re
from collections.abc import Iterable, Mapping, Set
from itertools import islice
from typing import Any

import numpy as np
import torch

from apn_core.grammar import words
from apn_core.grammar.config import LONGEST
from apn_core.grammar.decoding import Branch
from apn_core.grammar.model import Grammar
from apn_lab.inputs.images import pictures
from apn_lab.inputs.ink import pen_files
from apn_lab.inputs.ink.pen_files import LengthError, too_long
from apn_lab.inputs.text import tokenising
from apn_lab.parsing.token_trees import TokenNode, TokenTree
from apn_lab.system import weights

MOST_MARKS = 4 * LONGEST  # tokens of any kind, where the grammar skips some
MOST_CHARACTERS = 10_000
OTHERS = 'Strokes need the model "pen", and pictures "tree" or "kanji"'
KINDS = {
    "words": ("sentence", "phrase", "phrase", "word"),
    "strokes": ("character", "component", "part", "stroke"),
}


def grammar_of(model: Any, tokens: str | None = None) -> Grammar:
    """A grammar as it is, or by its name or path."""
    found = model if isinstance(model, weights.Model) else weights.load(model)
    if not isinstance(found, Grammar) or tokens not in (None, found.config.tokens):
        raise ValueError(f"this needs a grammar of {tokens or 'words or strokes'}")
    return found


def names_a_file(given: object) -> bool:
    """Whether this is meant as a path, and not as a sentence that ends in one."""
    if not isinstance(given, str):
        return isinstance(given, os.PathLike)
    has_suffix = given.lower().endswith((".txt", *pen_files.SUFFIXES, *pictures.SUFFIXES))
    return has_suffix and (not re.search(r"\s", given) or os.path.isfile(given))  # noqa: PTH113 (it takes any text)


def words_of(given: Any, name: str) -> list[str]:
    """The words and marks of a sentence, or of a list of them."""
    if isinstance(given, str):
        if len(given) > MOST_CHARACTERS:
            raise too_long(name, "words")
        given = tokenising.split(given)
    is_list = (
        isinstance(given, Iterable)
        and not isinstance(given, Mapping | Set)
        and getattr(given, "ndim", 1) != 0
    )
    found: list[Any] = list(islice(given, MOST_MARKS + 1)) if is_list else [None]
    if not all(isinstance(word, str) for word in found):
        raise ValueError(f"{name} must be text or a list of words, not {given!r:.60}. {OTHERS}")
    if not all(word.strip() for word in found):
        raise ValueError(f"{name} has a blank in place of a word")
    if not (count := sum(bool(words.spelling(word)) for word in found)):
        raise LengthError(f"there is no word in {name}")
    if count > LONGEST or len(found) > MOST_MARKS:
        raise too_long(name, "words")
    return list(map(str, found))


def tree_of(
    branch: Branch, tokens: list[Any], places: list[int], kinds: tuple[str, ...]
) -> TokenNode:
    """`branch` is over the tokens at `places`. Any other token hangs from the lowest node that surrounds it."""

    def node(
        kind: str, start: int, end: int, source: Branch | None, children: list[TokenNode]
    ) -> TokenNode:
        made, own = TokenNode(kind, list(range(start, end)), children=children), tokens[start:end]
        if source:
            made.query, made.confidence = source.query, round(source.posterior, 3)
        if isinstance(own[0], str):
            made.label = " ".join(own)
        else:
            points = np.reshape([child.box for child in children], (-1, 2)) if children else own[0]
            made.box = (*points.min(axis=0).tolist(), *points.max(axis=0).tolist())
        return made

    def grown(source: Branch, depth: int) -> TokenNode:
        start, end = (
            (places[source.start], places[source.end - 1] + 1) if depth else (0, len(tokens))
        )
        if depth and not source.children:
            return node(kinds[-1], start, end, source, [])
        children = [grown(child, min(depth + 1, 2)) for child in source.children or [source]]
        free = set(range(start, end)).difference(*(child.tokens for child in children))
        children += [node("mark", place, place + 1, None, []) for place in free]
        return node(
            kinds[depth], start, end, source, sorted(children, key=lambda child: child.tokens)
        )

    return grown(branch, 0)


@torch.inference_mode()
def parse_tokens(given: Any, model: Grammar, name: str | None = None) -> TokenTree:
    """The tree of a sentence or of strokes, whichever `model` reads."""
    tokens: list[Any]
    if model.config.tokens == "words":
        if names_a_file(given) or pen_files.is_markup(given) or pen_files.is_path_data(given):
            raise ValueError(
                f"a grammar of words takes a sentence, not a file or a drawing: {given!r:.60}. {OTHERS}"
            )
        tokens = words_of(given, name or "the sentence")
        places = [place for place, word in enumerate(tokens) if words.spelling(word)]
    else:
        tokens = pen_files.read(given, name or "the input")
        places = list(range(len(tokens)))
    batch = model.tokens.encode(tokens)[None]
    known = model.tokens.vocabulary if model.config.tokens == "words" else None
    unknown = (
        []
        if known is None
        else [place for place in places if words.spelling(str(tokens[place])) not in known]
    )
    root = tree_of(model.parse(batch)[0], tokens, places, KINDS[model.config.tokens])
    return TokenTree(root, tokens, unknown)
