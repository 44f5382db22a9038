"""The study of pen strokes: its data, its scores and its rules."""

from dataclasses import replace

import numpy as np
import pytest

import apn_core as apn
from apn_lab.data import kanji, tomoe
from apn_lab.measure.grouping import query_agreement
from apn_lab.studies.pen import study as pen
from apn_lab.studies.pen.rules import least_area, right_branching, without_chains
from apn_lab.train.grammar_objective import parsed


def test_the_rules_give_the_trees_that_they_describe():
    lines = [np.array([[x, 0], [x + 1, 5]]) for x in (0, 1, 10, 11, 14)]
    assert right_branching(lines) == (0, (1, (2, (3, 4))))
    assert least_area(lines) == ((0, 1), ((2, 3), 4))
    assert without_chains(least_area(lines)) == ((0, 1), (2, 3, 4)) and without_chains(
        (0, (1, 2))
    ) == (0, (1, 2))


def test_only_the_true_tree_gets_full_marks():
    rest = kanji.find("休")
    found = pen.judged(rest, {"": rest.tree, "wrong_": (0, (1, (2, 3, 4, 5)))})
    assert found["groups_f1"] == found["components_ari"] == 1
    assert found["wrong_groups_f1"] == 0.5 and found["wrong_components_ari"] < 0.6


def test_a_node_is_not_named_by_itself():
    assert query_agreement([(1, "a"), (1, "a"), (2, "b"), (3, "c")])[0] == 0.5


def test_training_gets_only_the_strokes_of_training_characters():
    run = pen.finals()[0]
    seen = pen.of_strokes(replace(run, data=replace(run.data, train=32))).pixels
    np.testing.assert_equal(seen, [one.lines for one in kanji.load("train", 32)])


def test_handwriting_is_unseen_and_takes_a_tree_only_where_its_strokes_agree():
    written = {
        one.text: (one, in_order) for one, in_order in reversed(tomoe.load())
    }  # a few occur twice
    assert len(written) > 500 and not set(written) & set(kanji.files("train"))
    (water, in_order), true = written["水"], kanji.find("水")
    assert (
        in_order
        and water.tree == true.tree
        and not tomoe.in_order(water.strokes[::-1], true.strokes)
    )
    assert water.lines[2] * tomoe.CANVAS == pytest.approx(np.array([[271, 60], [182, 133]]))


def test_users_get_the_trees_that_are_scored():
    model, some = apn.load("pen"), kanji.load("validation")[::40]
    for one, scored in zip(some, parsed(model, [one.lines for one in some]), strict=True):
        found = {tuple(node.tokens): node.query for node in apn.parse_tree(one.lines, model).root}
        assert found == {tuple(range(node.start, node.end)): node.query for node in scored.walk()}


@pytest.mark.parametrize("text", "休明語")
def test_the_shipped_grammar_finds_plain_components(text):
    found = apn.parse_tree((one := kanji.find(text)).lines, "pen").root.children
    assert [set(child.tokens) for child in found] == one.components
