"""The one type of node, which every parser and every true tree is made of."""

import subprocess
import sys

import numpy as np
import pytest

import apn_core as apn
from apn_core.node import Node
from apn_lab.data import kanji

SHAPE = ((0, 3), (1, 2), 4)
LOADED_BY_A_SENTENCE = """
import sys
import apn_core as apn
apn.parse_tree("The dog chased a cat.", "english").to_json()
print(*sys.modules)
"""


def test_a_tree_is_visited_parents_first_and_keeps_its_shape():
    root = Node.from_tuples(SHAPE)
    visited = [sorted(node.tokens) for node in root]
    assert visited == [[0, 1, 2, 3, 4], [0, 3], [0], [3], [1, 2], [1], [2], [4]]
    assert root.to_tuples() == SHAPE
    assert (root.start, root.end, root.height) == (0, 5, 2)


def test_every_tree_is_made_of_the_same_nodes_and_exports_the_keys_of_its_input():
    character = kanji.find("休")
    sentence = apn.parse_tree("The dog chased a cat.", "english").root
    strokes = apn.parse_tree(character.lines, "pen").root
    picture = apn.parse_tree(1 - character.draw().max(axis=0), "kanji").root
    for root in (sentence, strokes, picture, character.tree, apn.load("pen").sample()):
        assert {type(node) for node in root} == {Node}

    shared_keys = {"kind", "label", "confidence", "index", "box", "children"}
    assert picture.to_dict().keys() == shared_keys
    assert sentence.to_dict().keys() == shared_keys | {"query", "tokens"}
    assert strokes.to_dict().keys() == sentence.to_dict().keys()

    assert np.any(picture.mask)
    with pytest.raises(AttributeError, match="only a picture"):
        _ = sentence.mask


def test_a_sentence_loads_nothing_that_draws_or_finds_ink():
    command = [sys.executable, "-c", LOADED_BY_A_SENTENCE]
    modules = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "apn_lab.parsing.sentence_parser" in modules
    assert not {"matplotlib", "apn_lab.inputs.photos", "apn_lab.extras"} & set(modules)
