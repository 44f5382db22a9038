"""How often "pen" doubts good and bad strokes.

`python -m benchmarks.doubt_strokes` writes results/doubt_strokes.json. The good strokes are Tomoe's
handwriting, on which no setting was chosen. The bad ones are made from it, or drawn at random.
"""

import json
import statistics
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

import apn_core as apn
from apn_core.grammar.model import Grammar
from apn_lab.data import kanji, tomoe
from apn_lab.parsing.stroke_doubt import judge_strokes
from apn_lab.runs.worker import commit
from apn_lab.system import devices, paths
from apn_lab.system.files import write_atomically

COUNT = 50  # bad inputs of each kind
# What is done to each point (x, y), and words of the cause that should be named.
TURNS = {
    "y up": ([[1, 0], [0, -1]], "negate y"),
    "upside down": ([[-1, 0], [0, -1]], "upside down"),
    "mirrored": ([[-1, 0], [0, 1]], "mirror"),
    "a quarter turn": ([[0, -1], [1, 0]], "anticlockwise"),
}
SHIFTS = {"side by side": (1, 0), "one above the other": (0, 1)}
KANA = [*range(0x3041, 0x3094), *range(0x30A1, 0x30F4)]

Drawing = list[np.ndarray]


class Case(NamedTuple):
    name: str
    drawings: list[Drawing]
    cause: str = ""  # words of the right cause, where there is one


def good_cases(written: list[Drawing]) -> Iterator[Case]:
    """Handwritten kanji by their number of strokes, and kana, which "pen" never saw."""
    yield Case("Tomoe, 1 to 3 strokes", [lines for lines in written if len(lines) <= 3])
    yield Case("Tomoe, 4 strokes or more", [lines for lines in written if len(lines) > 3])
    yield Case("KanjiVG's kana", [kanji.find(chr(code)).lines for code in KANA])


def spoiled_cases(written: list[Drawing], random: np.random.RandomState) -> Iterator[Case]:
    """Handwriting that is turned, or has a second character on the next square."""
    chosen = [written[index] for index in random.choice(len(written), COUNT, replace=False)]
    for name, (matrix, cause) in TURNS.items():
        turned = [[line @ np.transpose(matrix) for line in lines] for lines in chosen]
        yield Case(name, turned, cause)
    for name, shift in SHIFTS.items():
        pairs = []
        for first, second in zip(chosen, reversed(chosen), strict=True):
            pairs.append(first + [line + shift for line in second])
        yield Case(f"two characters, {name}", pairs, name)


def random_cases(random: np.random.RandomState) -> Iterator[Case]:
    """Random walks of 30 steps, and straight lines between random points."""
    for fewest, most in ((1, 3), (4, 12)):
        walks = []
        lines = []
        for count in random.randint(fewest, most + 1, COUNT):
            starts = 10 * random.rand(count, 1, 2)
            walks.append(list(starts + random.randn(count, 30, 2).cumsum(axis=1)))
            lines.append(list(random.rand(count, 2, 2)))
        yield Case(f"a scribble, {fewest} to {most} strokes", walks, "scribble")
        yield Case(f"random lines, {fewest} to {most}", lines, "random lines")


def score(case: Case, model: Grammar) -> dict[str, float]:
    """How many drawings are doubted, how many for the right cause, and the time for one."""
    causes = []
    seconds = []
    for drawing in case.drawings:
        started = time.process_time()
        causes.append(judge_strokes(drawing, model)[1])
        seconds.append(time.process_time() - started)
    row: dict[str, float] = {"n": len(causes), "doubted": sum(cause != "" for cause in causes)}
    if case.cause:
        row["with the right cause"] = sum(case.cause in cause for cause in causes)
    row["median CPU ms"] = round(1000 * statistics.median(seconds))
    return row


def measure() -> dict[str, Any]:
    """The record: a row for each kind of input."""
    torch.set_num_threads(1)
    model = apn.load("pen")
    random = np.random.RandomState(0)
    written = [character.lines for character, _ in tomoe.load()]
    cases = [*good_cases(written), *spoiled_cases(written, random), *random_cases(random)]
    return {
        "commit": commit(),
        "device": devices.describe(torch.device("cpu")),
        "rows": {case.name: score(case, model) for case in cases},
    }


if __name__ == "__main__":
    record = json.dumps(measure(), indent=1)
    write_atomically(paths.RESULTS / "doubt_strokes.json", record)
    print(record)
