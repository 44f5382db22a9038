"""Kanji's true trees, the scores against them, and the rules that learn nothing."""

from importlib import metadata

import numpy as np
import pytest
import torch

from apn_core.config import kanji_config
from apn_lab.data import kanji
from apn_lab.data.digits import Data
from apn_lab.data.scenes import NOBODY
from apn_lab.runs.run import Run
from apn_lab.studies.catalogue import study_of
from apn_lab.studies.kanji import rules
from apn_lab.studies.kanji import scores as scoring


def line(x, y, right, down):
    return f'<path d="M{x},{y}l{right},{down}"/>'


def group(*children, **about):
    return f"<g {' '.join(f'k:{name}={value!r}' for name, value in about.items())}>{''.join(children)}</g>"


def character(*children):
    return kanji.from_svg("a", f'<svg xmlns:k="k"><g>{group(*children)}</g></svg>'.encode())


PLUS = group(line(10, 55, 35, 0), line(27, 20, 0, 70))
BARS = group(group(line(65, 20, 35, 0), line(65, 35, 35, 0)), line(65, 90, 35, 0))
PAIR = character(PLUS, BARS)


def test_groups_nest_and_an_only_child_stands_for_its_parent():
    assert PAIR.tree == character(group(group(PLUS), BARS)).tree == ((0, 1), ((2, 3), 4))
    assert PAIR.components == [{0, 1}, {2, 3, 4}]
    assert kanji.groups_under(PAIR.tree) == set(map(frozenset, [(0, 1), (2, 3), (2, 3, 4)]))


def test_the_pieces_of_a_split_group_are_joined_but_two_like_groups_are_not():
    def piece(part, **more):
        return group(line(0, 0, 9, 9), element="box", part=part, **more)

    assert character(piece("1"), PLUS, piece("2")).tree == ((0, 1), (2, 3))
    assert character(piece("1"), piece("2"), piece("1"), piece("2")).tree == ((0, 1), (2, 3))
    crossed = character(*(piece(part, number=number) for part in "12" for number in "12"))
    assert crossed.tree == ((0, 1), (2, 3))
    assert character(group(PLUS, element="box"), group(PLUS, element="box")).tree == ((0, 1), (2, 3))


def test_only_two_to_four_components_that_are_not_all_strokes_are_scored():
    stroke = line(0, 0, 9, 9)
    others = [character(stroke), character(stroke, stroke), character(PLUS, *[stroke] * 4)]
    assert PAIR.is_scored and not any(one.is_scored for one in others)
    with pytest.raises(ValueError, match="two to four components"):
        scoring.score(scoring.RULES["cut"], others)


def test_a_curve_passes_through_its_middle_and_its_end():
    points = kanji.points_of("M0,0c0,40,80,40,80,0") * kanji.CANVAS
    assert points[[0, 4, -1]] == pytest.approx([0, 40 + 30j, 80])


def test_each_style_and_seed_has_a_drawing_of_its_own():
    drawings = [PAIR.draw(style) for style in kanji.STYLES] + [PAIR.draw("distorted", seed=1)]
    assert len({drawing.tobytes() for drawing in drawings}) == 4
    assert np.array_equal(PAIR.draw("distorted"), drawings[1])
    assert drawings[0][0, round(55 / 109 * 64), 15] > 0.5 > drawings[0][0, 15].max()
    with pytest.raises(ValueError, match="style must be"):
        PAIR.draw("cursive")


def test_the_true_tree_scores_one_and_a_stick_scores_nothing():
    layers = PAIR.draw()
    strokes = layers.argmax(axis=0)
    truth = [strokes > 1, np.array([0, 1, 2, 2, 3])[strokes], strokes]
    assert scoring.score(lambda _: truth, [PAIR]) == {"components_ari": 1, "strokes_ari": 1, "groups_f1": 1}
    assert set(scoring.score(lambda _: [0 * strokes], [PAIR]).values()) == {0}
    assert scoring.score(lambda _: truth[::2], [PAIR])["groups_f1"] == pytest.approx(4 / 5)


def test_a_crossing_belongs_to_its_component_but_to_neither_stroke():
    components, strokes = scoring.true_levels(PAIR, layers := PAIR.draw())
    crossing = (layers[:2] > scoring.INK).all(axis=0)
    assert set(components[crossing]) == {0} and set(strokes[crossing]) == {NOBODY}


def test_each_rule_finds_what_it_is_for():
    scores = {name: scoring.score(rule, [PAIR]) for name, rule in scoring.RULES.items()}
    assert scores["cut"]["components_ari"] == 1 > scores["blots"]["components_ari"]
    assert scores["skeleton"]["strokes_ari"] > 0.9 > scores["blots"]["strokes_ari"]
    assert {frozenset((0, 1)), frozenset((2, 3))} < rules.linked_strokes(PAIR.draw() > scoring.INK)
    ink = PAIR.draw().max(axis=0) > scoring.INK
    assert np.array_equal(rules.straight_cut(ink.T), rules.straight_cut(ink).T)


def test_the_splits_share_nothing_and_the_test_set_is_every_fifth_code_point():
    splits = {name: set(kanji.files(name)) for name in kanji.SPLITS}
    everything = set().union(*splits.values())
    assert len(everything) == sum(map(len, splits.values())) == 6413
    assert splits["test"] == {text for text in everything if ord(text) % 5 == 0}


def test_a_real_box_that_is_closed_last_is_one_component():
    country = kanji.from_svg("国", kanji.files("train")["国"].read_bytes())
    assert list(map(len, country.components)) == [3, 5]


def test_missing_data_says_how_to_get_it(monkeypatch):
    def absent(name):
        raise metadata.PackageNotFoundError(name)

    monkeypatch.setattr(metadata, "distribution", absent)
    with pytest.raises(kanji.DataError, match=r"\[kanji\]"):
        kanji.load("validation")


def test_components_keep_their_names_and_the_outer_name_wins():
    named = character(group(group(PLUS, element="inner"), element="ten"), BARS)
    assert [name for name, _ in scoring.named_components(named, named.draw())] == ["ten"]


def test_a_component_is_found_again_by_its_nearest_other():
    vectors = np.array([[1, 0], [9, 1], [0, 1], [5, 4], [-1, -1]])
    assert scoring.found_again(list(zip("aabbc", vectors, strict=True))) == 3 / 4  # "c" occurs once


def test_the_study_scores_the_rules_and_keeps_away_from_the_test_set():
    run = Run.on_pixels(Data(32, 32), study="kanji")
    scores = study_of(run).score(None, "cpu")
    assert {"characters", "clean_cut_components_ari", "clean_linkage_groups_f1"} <= set(scores)
    assert not any(name.startswith("test_") for name in scores)
    assert scores["clean_boxes_strokes_ari"] > scores["clean_skeleton_strokes_ari"] > scores["clean_blots_strokes_ari"]


def test_training_gets_the_pictures_of_training_characters_and_nothing_else():
    study = study_of(Run(kanji_config(), Data(32, 32), study="kanji-final"))
    assert torch.equal(study.pixels, kanji.pictures(kanji.load("train", 32)))
