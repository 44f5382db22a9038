"""Kanji written by hand, from tomoe_data (Hiroyuki Komatsu, CC BY 4.0), with KanjiVG's trees. For measuring only."""

import re
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from apn_lab.data import kanji
from apn_lab.data.mnist import DataError
from apn_lab.system import paths

FILE = paths.TOMOE
CANVAS = 320


def load() -> list[tuple[kanji.Character, bool]]:
    """The entries that have as many strokes as KanjiVG's character, each with its tree, and whether `in_order`."""
    if not FILE.exists():
        raise DataError(
            f"{FILE} is missing: the handwriting comes with a checkout, and not with the wheel"
        )
    files, found = kanji.files("validation") | kanji.files("test"), []
    for entry in FILE.read_text("utf-8").strip().split("\n\n"):
        text, _, *lines = entry.splitlines()
        strokes = tuple(
            np.array(re.findall(r"\((\S+) (\S+)\)", line), float) @ [1, 1j] / CANVAS
            for line in lines
        )
        if text in files and len(
            (true := kanji.from_svg(text, files[text].read_bytes())).strokes
        ) == len(strokes):
            found.append((replace(true, strokes=strokes), in_order(strokes, true.strokes)))
    return found


def in_order(written: tuple[np.ndarray, ...], true: tuple[np.ndarray, ...]) -> bool:
    """Whether the closest pairing of two drawings' strokes, by their ends, keeps their order."""
    ends = (np.array([stroke[[0, -1]] for stroke in strokes]) for strokes in (written, true))
    ours, theirs = ((points - points.mean()) / points.std() for points in ends)
    pairs = linear_sum_assignment((np.abs(ours[:, None] - theirs) ** 2).sum(-1))[1].tolist()
    return pairs == sorted(pairs)
