"""Kanji written by hand, with KanjiVG's trees. They serve only for measuring.

They come from tomoe_data (Hiroyuki Komatsu, CC BY 4.0).
"""

import re
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from apn_lab.data import kanji
from apn_lab.data.mnist import DataError
from apn_lab.system import paths

FILE = paths.TOMOE
CANVAS = 320  # its side in the file's own units
POINT = re.compile(r"\((\S+) (\S+)\)")  # (x y)


def load() -> list[tuple[kanji.Character, bool]]:
    """The held-out characters that were written with as many strokes as KanjiVG gives them.

    Each has KanjiVG's tree, and comes with whether its strokes are `in_order`.
    """
    if not FILE.exists():
        raise DataError(
            f"{FILE} is missing: the handwriting comes with a checkout, and not with the wheel"
        )
    files = kanji.files("validation") | kanji.files("test")
    characters = []
    for entry in FILE.read_text("utf-8").strip().split("\n\n"):
        text, _, *lines = entry.splitlines()  # the second line counts the strokes
        if text not in files:
            continue
        strokes = tuple(read_stroke(line) for line in lines)
        standard = kanji.from_svg(text, files[text].read_bytes())
        if len(strokes) == len(standard.strokes):
            written = replace(standard, strokes=strokes)
            characters.append((written, in_order(strokes, standard.strokes)))
    return characters


def read_stroke(line: str) -> np.ndarray:
    """The points x + iy in a line of the file, on a canvas of side 1."""
    points = np.array(POINT.findall(line), float)  # (points, 2)
    return points @ [1, 1j] / CANVAS


def stroke_ends(strokes: tuple[np.ndarray, ...]) -> np.ndarray:
    """(strokes, 2): where each starts and stops, once the character is centred and scaled."""
    ends = np.array([stroke[[0, -1]] for stroke in strokes])
    return (ends - ends.mean()) / ends.std()


def in_order(written: tuple[np.ndarray, ...], standard: tuple[np.ndarray, ...]) -> bool:
    """Whether the closest pairing of two drawings' strokes, by their ends, keeps their order."""
    gaps = stroke_ends(written)[:, None] - stroke_ends(standard)  # (written, standard, 2)
    costs = (np.abs(gaps) ** 2).sum(-1)
    _, partners = linear_sum_assignment(costs)
    return partners.tolist() == sorted(partners)
