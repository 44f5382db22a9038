"""From pictures to pen strokes: the skeleton, the choice of paths, their order, and teaching."""

import networkx as nx
import numpy as np
import pytest
import torch

from apn_core.grammar.config import LONGEST
from apn_lab.data import kanji
from apn_lab.extras.tracing import teach, tracer
from apn_lab.extras.tracing.skeleton import fit_to_square, skeleton

BOX = [
    [0.2 + 0.2j, 0.25 + 0.85j],
    [0.2 + 0.2j, 0.8 + 0.2j, 0.75 + 0.75j],
    [0.24 + 0.77j, 0.82 + 0.75j],
]
CROSS = [[0.1 + 0.5j, 0.9 + 0.5j], [0.5 + 0.1j, 0.5 + 0.9j]]


def inked(strokes):
    return kanji.inked([np.array(stroke) for stroke in strokes], 100, 0.03)


def test_a_skeleton_has_its_nodes_at_ends_forks_and_corners():
    cross, box = (skeleton(fit_to_square(inked(strokes))[0]) for strokes in (CROSS, BOX))
    assert sum(degree == 1 for _, degree in cross.degree) == 4 and nx.is_tree(cross)
    assert len(nx.cycle_basis(box)) == 1 and 4 <= len(box) <= 10
    dots = np.zeros((9, 9))
    dots[[2, 6], [2, 6]] = 1
    assert nx.number_connected_components(skeleton(dots)) == 2


@pytest.mark.parametrize("strokes", [BOX, CROSS])
def test_strokes_come_in_writing_order_and_direction_and_in_the_pictures_own_pixels(strokes):
    found = tracer.trace(np.pad(inked(strokes), ((0, 9), (40, 0))))
    ends = np.array([[stroke[0], stroke[-1]] for stroke in strokes])
    assert np.array([stroke[[0, -1]] for stroke in found]) == pytest.approx(40 + 100 * ends, abs=5)


def test_the_cover_takes_the_likeliest_set_and_not_the_likeliest_stroke():
    graph, doubtful = nx.path_graph([0, 30, 60, 90]), {(0, 30): -0.1, (30, 60, 90): -5.0}
    assert tracer.cover(doubtful | {(0, 30, 60): -1.0, (60, 90): -1.0}, graph) == [
        (0, 30, 60),
        (60, 90),
    ]


def test_any_ink_gives_strokes_that_a_grammar_can_take():
    for picture in (
        np.random.RandomState(0).rand(100, 100),
        np.ones((1, 1)),
        np.ones((1, 50)),
        0.1 * np.eye(9),
    ):
        assert 1 <= len(tracer.trace(picture)) <= LONGEST


def test_a_lesson_follows_the_pen():
    lesson = teach.make_lesson([np.array(stroke) for stroke in CROSS], np.random.RandomState(0))
    across, down = lesson.strokes[:, -1] - lesson.strokes[:, 0]
    assert across.real > 80 and down.imag > 80 and lesson.answers[:, 1].sum() == 2


def test_teaching_lowers_both_losses():
    characters = [one.strokes for one in kanji.load("train", 40)[20:]]
    lessons = [teach.make_lesson(characters[0], np.random.RandomState(1))]
    taught, new = teach.teach(characters, copies=1, epochs=4), tracer.Tracer()
    with torch.no_grad():
        for loss in (teach.step_loss, teach.order_loss):
            assert loss(taught, lessons) < 0.8 * loss(new, lessons)
