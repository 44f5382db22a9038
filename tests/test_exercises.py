"""`check`, and the test that runs the lessons: it must notice each way in which one can break."""

import lesson
import numpy as np
import pytest
import torch
from nbformat.v4 import new_code_cell, new_notebook, new_output

from apn_lab.show.exercises import BROKEN, RIGHT, UNSOLVED, WRONG, check


def stub():
    raise NotImplementedError


@pytest.mark.parametrize(
    ("attempt", "expected", "verdict"),
    [
        (lambda: torch.tensor([[0.1, 2]], requires_grad=True), [(0.1, 2)], RIGHT),
        (lambda: (np.float32(0.3), "a", {(0, 1)}), [0.3, "a", {(0, 1)}], RIGHT),
        (lambda: torch.tensor(True), True, RIGHT),
        (lambda: torch.ones(2, 1), torch.ones(2), WRONG),
        (lambda: torch.ones(3), torch.ones(2), WRONG),
        (lambda: float("nan"), 0.5, WRONG),
        (lambda: None, 0.5, WRONG),
        (lambda: 0.501, 0.5, WRONG),
        (lambda: 1 / 0, 0.5, f"{BROKEN} ZeroDivisionError"),
        (lambda: stub() + 1, 0.5, UNSOLVED),
    ],
)
def test_a_check_gives_its_verdict_and_goes_on(capsys, attempt, expected, verdict):
    check(attempt, expected, hint="Look again.")
    said, red = capsys.readouterr()
    assert said.startswith(verdict) and not red
    assert ("Look again." in said) == (verdict not in (RIGHT, UNSOLVED))


def test_a_check_keeps_the_answer_to_itself(capsys):
    check(lambda: 3, 1729, hint="")
    said = capsys.readouterr().out
    assert "gave 3" in said and "1729" not in said


def ran(text, expect="", stream="stdout"):
    outputs = [new_output("stream", name=stream, text=text)]
    return new_code_cell(metadata={"expect": expect}, outputs=outputs, execution_count=1)


@pytest.mark.parametrize(
    ("sound", "broken"),
    [
        (ran("0 steps", "same"), ran("128 steps", "same")),
        (ran("128 steps", "different"), ran("0 steps", "different")),
        (ran("gridspec"), ran("gridspec", stream="stderr")),
        (ran(RIGHT, "RIGHT"), ran(RIGHT + WRONG, "RIGHT")),
        (ran(RIGHT + WRONG, "WRONG"), ran(RIGHT, "WRONG")),
        (ran(WRONG, "WRONG"), ran(BROKEN, "WRONG")),
        (ran(UNSOLVED, "UNSOLVED"), ran("", "UNSOLVED")),
    ],
)
def test_a_broken_lesson_is_noticed(sound, broken):
    lesson.verify(new_notebook(cells=[ran("0 steps"), sound]))
    with pytest.raises(AssertionError, match="This cell"):
        lesson.verify(new_notebook(cells=[ran("0 steps"), broken]))
