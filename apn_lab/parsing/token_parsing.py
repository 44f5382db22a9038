"""From a sentence or pen strokes to the tree that a grammar gives them."""

from typing import Any

import numpy as np
import torch

from apn_core.grammar.decoding import Branch
from apn_core.grammar.model import Grammar
from apn_lab.inputs.corpus import names_a_file
from apn_lab.inputs.ink import pen_files
from apn_lab.inputs.text import plain_text, sentences, tokenising
from apn_lab.parsing.sentence_doubt import judge_sentence
from apn_lab.parsing.stroke_doubt import judge_strokes
from apn_lab.parsing.token_trees import TokenNode, TokenTree
from apn_lab.system import weights

MOST_CHARACTERS = 10_000  # of typed text. More is refused before it is cut
# What the nodes are called: the root, its children, those below them, and the leaves.
TEXT_NODES = ("sentence", "phrase", "phrase", "word")
STROKE_NODES = ("character", "component", "part", "stroke")


def grammar_of(model: Any, *kinds: str) -> Grammar:
    """A grammar as it is, or by its name or path. It must read one of `kinds`, if any are given."""
    if not isinstance(model, weights.Model):
        model = weights.load(model)
    if not isinstance(model, Grammar) or (kinds and model.config.tokens not in kinds):
        raise ValueError(f"this needs a grammar of {' or '.join(kinds) or 'text or strokes'}")
    return model


@torch.inference_mode()
def parse_tokens(given: Any, model: Grammar, name: str | None = None) -> TokenTree:
    """The tree of a sentence or of strokes, whichever `model` reads."""
    if model.config.tokens == "strokes":
        return parse_strokes(pen_files.read(given, name or "the input"), model)
    return parse_sentence(one_sentence(given, model.config.tokens, name or "the input"), model)


def parse_strokes(strokes: list[np.ndarray], model: Grammar) -> TokenTree:
    (branch,) = model.parse(model.tokens.encode(strokes)[None])
    root = build_tree(branch, strokes, list(range(len(strokes))), STROKE_NODES)
    confidence, doubt = judge_strokes(strokes, model)
    return TokenTree(root, strokes, confidence=confidence, doubt=doubt)


def parse_sentence(tokens: list[str], model: Grammar) -> TokenTree:
    places = read_places(tokens, model)
    (branch,) = model.parse(model.tokens.encode([tokens[place] for place in places])[None])
    root = build_tree(branch, tokens, places, TEXT_NODES)
    spelling = model.tokens.spelling
    vocabulary = model.tokens.vocabulary
    unknown = [place for place in places if spelling(tokens[place]) not in vocabulary]
    confidence, doubt = judge_sentence(tokens, model)
    return TokenTree(root, tokens, unknown, confidence, doubt)


def read_places(tokens: list[str], model: Grammar) -> list[int]:
    """The places of the tokens that the grammar reads. The others are marks."""
    places = [place for place, token in enumerate(tokens) if model.tokens.spelling(token)]
    quotes = tokenising.single_quotes(tokens) if model.config.tokens == "words" else set()
    return [place for place in places if place not in quotes] or places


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


def build_tree(
    root: Branch, tokens: list[Any], places: list[int], kinds: tuple[str, ...]
) -> TokenNode:
    """The nodes for a grammar's tree, which is over the tokens at `places`.

    Any other token is a mark, and hangs from the lowest node that surrounds it.
    """

    def build(branch: Branch, depth: int) -> TokenNode:
        if depth == 0:
            span = range(len(tokens))
        else:
            span = range(places[branch.start], places[branch.end - 1] + 1)
        if depth > 0 and not branch.children:
            return make_node(kinds[-1], span, tokens, branch, [])
        below = branch.children or [branch]  # the root of a lone token has that token as its child
        children = [build(child, depth + 1) for child in below]
        covered = {place for child in children for place in child.tokens}
        for place in span:
            if place not in covered:
                children.append(make_node("mark", range(place, place + 1), tokens, None, []))
        children.sort(key=lambda child: child.tokens)
        return make_node(kinds[min(depth, 2)], span, tokens, branch, children)

    return build(root, 0)


def make_node(
    kind: str, span: range, tokens: list[Any], branch: Branch | None, children: list[TokenNode]
) -> TokenNode:
    """The node over a `span` of the tokens, with their words or the box of their strokes."""
    node = TokenNode(kind, list(span), children=children)
    if branch:
        node.query = branch.query
        node.confidence = round(branch.posterior, 3)
    covered = tokens[span.start : span.stop]
    if isinstance(covered[0], str):
        node.label = " ".join(covered)
        return node
    corners: list[Any] = [child.box for child in children]
    points = np.reshape(corners, (-1, 2)) if children else covered[0]
    node.box = (*points.min(axis=0).tolist(), *points.max(axis=0).tolist())
    return node
