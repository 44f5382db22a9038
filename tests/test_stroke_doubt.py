"""When the tree of some strokes is doubted, and with which cause."""

import json

import numpy as np
import pytest

import apn_core as apn
from apn_lab.data import kanji
from apn_lab.parsing.stroke_doubt import REPAIRS, SCRIBBLE, judge_strokes
from apn_lab.system import paths


@pytest.fixture(scope="module")
def pen():
    return apn.load("pen")


def written(text, shift=(0, 0)):
    return [line + shift for line in kanji.find(text).lines]


@pytest.mark.parametrize("text", "一二十人口川小日目言心林謎")
def test_simple_symmetric_and_long_characters_are_sure(pen, text):
    confidence, cause = judge_strokes(written(text), pen)
    assert 0.5 <= confidence <= 1
    assert cause == ""


@pytest.mark.parametrize("advice", REPAIRS)
def test_turned_strokes_are_unsure_and_the_advice_mends_them(pen, advice):
    turned = [line @ REPAIRS[advice] for line in written("村")]  # the inverse of the repair
    confidence, cause = judge_strokes(turned, pen)
    assert confidence < 0.5
    assert cause.endswith(advice)


@pytest.mark.parametrize(
    ("spoil", "mend", "advice"),
    [
        (lambda x, y: (x, 900 - y), lambda x, y: (x, -y), "negate y"),
        (lambda x, y: (y, -x), lambda x, y: (-y, x), " clockwise. Pass (-y, x)"),
        (lambda x, y: (-y, x), lambda x, y: (y, -x), "anticlockwise. Pass (y, -x)"),
    ],
)
def test_following_the_words_of_the_advice_ends_the_doubt(pen, spoil, mend, advice):
    spoiled = [np.column_stack(spoil(*line.T)) for line in written("村")]
    mended = [np.column_stack(mend(*line.T)) for line in spoiled]
    assert judge_strokes(spoiled, pen)[1].endswith(advice)
    assert judge_strokes(mended, pen)[1] == ""


@pytest.mark.parametrize(("count", "points"), [(1, 40), (4, 20), (8, 2), (20, 2)])
def test_scribbles_and_random_lines_are_unsure(pen, count, points):
    confidence, cause = judge_strokes(list(np.random.RandomState(0).rand(count, points, 2)), pen)
    assert 0 <= confidence < 0.5
    assert cause == SCRIBBLE


@pytest.mark.parametrize(("shift", "how"), [((1, 0), "side by side"), ((0, 1), "above the other")])
def test_two_characters_are_unsure_and_the_cause_says_where_to_cut(pen, shift, how):
    confidence, cause = judge_strokes(written("木") + written("村", shift), pen)
    assert confidence < 0.5
    assert how in cause
    assert "strokes[:4]" in cause


def test_a_grammar_is_judged_by_what_it_learned():
    """One that learned with y up trusts such strokes, and doubts those that "pen" trusts."""
    upright = [char.lines for char in kanji.load("train", 400) if 3 <= len(char.strokes) <= 5]
    y_up = [[line * (1, -1) for line in lines] for lines in upright]
    config = apn.grammar_config(tokens="strokes", members=1, inner=16, leaves=12, epochs=12)
    model = apn.train(config, y_up[5:], y_up[:5])[0]
    assert [judge_strokes(lines, model)[1] for lines in y_up[:5]] == 5 * [""]
    assert all(judge_strokes(lines, model)[0] < 0.5 for lines in upright[:5])


def test_dots_alone_get_a_confidence(pen):
    for dots in ([[[3, 3]]], 5 * [[[3, 3]]]):
        assert 0 <= judge_strokes([np.array(dot) for dot in dots], pen)[0] <= 1


def test_the_manual_quotes_the_record_and_few_of_tomoes_characters_are_doubted():
    rows = json.loads((paths.RESULTS / "doubt_strokes.json").read_bytes())["rows"]
    manual = (paths.RESULTS.parent / "docs" / "strokes.md").read_text("utf-8")
    for name, row in rows.items():
        right = row.get("with the right cause", "")
        assert f"| {name} | {row['n']} | {row['doubted']} | {right}" in manual
        if name.startswith("Tomoe"):
            assert row["doubted"] <= 0.05 * row["n"]
