"""From a sentence, or a string of symbols, to the tree that a grammar gives it."""

from typing import Any

import torch

from apn_core.grammar.model import Grammar
from apn_lab.inputs.corpus import names_a_file
from apn_lab.inputs.ink import pen_files
from apn_lab.inputs.text import plain_text, sentences
from apn_lab.parsing.sentence_doubt import judge_sentence
from apn_lab.parsing.token_nodes import name_nodes
from apn_lab.parsing.trees import TokenTree

MOST_CHARACTERS = 10_000  # of typed text. More is refused before it is cut
KINDS = ("sentence", "phrase", "phrase", "word")  # of node, from the root down


@torch.inference_mode()
def parse_sentence(given: Any, model: Grammar, name: str) -> TokenTree:
    """Find the tree of one sentence, which is a string or a list of its tokens."""
    tokens = one_sentence(given, model.config.tokens, name or "the input")
    places = read_places(tokens, model)
    encoded = model.tokens.encode([tokens[place] for place in places])
    (bare_tree,) = model.parse(encoded[None])

    root = name_nodes(bare_tree, places, len(tokens), KINDS)
    for node in root:
        node.label = " ".join(tokens[node.start : node.end])

    spelling = model.tokens.spelling
    vocabulary = model.tokens.vocabulary
    unknown = [place for place in places if spelling(tokens[place]) not in vocabulary]
    confidence, doubt = judge_sentence(tokens, model)
    return TokenTree(root, tokens, unknown, confidence, doubt)


def read_places(tokens: list[str], model: Grammar) -> list[int]:
    """The places of the tokens that the grammar reads. The others are marks."""
    if model.config.tokens == "words":
        return sentences.word_places(tokens)
    return [place for place, token in enumerate(tokens) if model.tokens.spelling(token)]


def typed_text(text: str, kind: str, name: str, lines: bool | None = None) -> list[list[str]]:
    """The sentences of text that a user typed, for a grammar of `kind` "words" or "symbols"."""
    if len(text) > MOST_CHARACTERS:
        raise pen_files.too_long(name, kind)
    is_drawing = pen_files.is_markup(text) or pen_files.is_path_data(text)
    if kind == "words" and is_drawing:
        raise ValueError(
            f"a grammar of words takes a sentence, not a drawing: {text!r:.60}. "
            f"{sentences.OTHER_MODELS}"
        )
    if kind == "words":
        plain_text.refuse_spaceless(text, name)
    return sentences.typed_sentences(text, kind, lines) or [[]]


def one_sentence(given: Any, kind: str, name: str) -> list[str]:
    """The tokens of a string or of a list, which must be one sentence that a grammar can read."""
    if names_a_file(given):
        raise ValueError(
            f"a grammar of {kind} takes a sentence, not a file: {given!r:.60}. "
            f"apn.read_sentences gives the sentences of a text file. {sentences.OTHER_MODELS}"
        )
    if isinstance(given, str):
        tokens, *others = typed_text(given, kind, name)
        if others:
            raise ValueError(
                f"{name} holds {1 + len(others)} sentences, and a tree is of one sentence: the "
                f"second starts {' '.join(others[0][:4])!r}. Parse each in turn, as "
                "apn.read_sentences cuts them. If it is one sentence, pass a list of its words"
            )
    else:
        tokens = sentences.listed_tokens(given, kind, name)
    sentences.check_length(tokens, kind, name)
    return tokens
