"""The study of pen strokes: its data, its scores and its rules."""

from dataclasses import replace

import numpy as np
import pytest

import apn_core as apn
from apn_core.node import Node
from apn_lab.data import kanji, tomoe
from apn_lab.measure.grouping import f1, query_agreement
from apn_lab.studies.pen.rules import least_area, right_branching, without_chains
from apn_lab.studies.pen.scores import score_character
from apn_lab.studies.pen.study import finals, stroke_study
from apn_lab.train.batching import parsed


def test_the_rules_give_the_trees_that_they_describe():
    lines = [np.array([[x, 0], [x + 1, 5]]) for x in (0, 1, 10, 11, 14)]
    assert right_branching(lines).to_tuples() == (0, (1, (2, (3, 4))))
    assert least_area(lines).to_tuples() == ((0, 1), ((2, 3), 4))
    assert without_chains(least_area(lines)).to_tuples() == ((0, 1), (2, 3, 4))
    assert without_chains(Node.from_tuples((0, (1, 2)))).to_tuples() == (0, (1, 2))


def test_f1_weighs_what_is_missed_and_what_is_made_up_alike():
    assert f1({1, 2}, {1, 2}) == 1
    assert f1({1}, {1, 2, 3}) == f1({1, 2, 3}, {1}) == 0.5
    assert f1({1}, {2}) == f1(set(), set()) == 0


def test_only_the_true_tree_gets_full_marks():
    rest = kanji.find("休")
    wrong = Node.from_tuples((0, (1, (2, 3, 4, 5))))
    scores = score_character(rest, {"": rest.tree, "wrong_": wrong})
    assert scores["groups_f1"] == scores["components_ari"] == 1
    assert scores["wrong_groups_f1"] == 0.5
    assert scores["wrong_components_ari"] < 0.6


def test_a_node_is_not_named_by_itself():
    assert query_agreement([(1, "a"), (1, "a"), (2, "b"), (3, "c")])[0] == 0.5


def test_training_gets_only_the_strokes_of_training_characters():
    run = finals()[0]
    seen = stroke_study(replace(run, data=replace(run.data, train=32))).pixels
    np.testing.assert_equal(seen, [character.lines for character in kanji.load("train", 32)])


def test_handwriting_is_unseen_and_takes_a_tree_only_where_its_strokes_agree():
    written = {}
    for character, in_order in tomoe.load():
        written.setdefault(character.text, (character, in_order))  # a few occur twice
    assert len(written) > 500
    assert not set(written) & set(kanji.files("train"))

    water, in_order = written["水"]
    standard = kanji.find("水")
    assert in_order
    assert water.tree.to_tuples() == standard.tree.to_tuples()
    assert not tomoe.in_order(water.strokes[::-1], standard.strokes)
    assert water.lines[2] * tomoe.CANVAS == pytest.approx(np.array([[271, 60], [182, 133]]))


def test_users_get_the_trees_that_are_scored():
    def queries(root):
        return {tuple(node.tokens): node.query for node in root}

    model = apn.load("pen")
    inputs = [character.lines for character in kanji.load("validation")[::40]]
    for strokes, scored in zip(inputs, parsed(model, inputs), strict=True):
        assert queries(apn.parse_tree(strokes, model).root) == queries(scored)


@pytest.mark.parametrize("text", "休明語")
def test_the_shipped_grammar_finds_plain_components(text):
    character = kanji.find(text)
    children = apn.parse_tree(character.lines, "pen").root.children
    assert [set(child.tokens) for child in children] == character.components
