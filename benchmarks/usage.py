"""How long `parse_tree`, `fit` and `make parse` take, on small and on large inputs.

`python -m benchmarks.usage` writes results/usage_speed.json. All times are CPU time on one thread.
Sentences are shuffled words and strokes are generated, since only their size decides the time.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

import apn_core as apn
from apn_lab.data import kanji
from apn_lab.data.digits import load_mnist
from apn_lab.system import devices, paths, processes
from apn_lab.system.files import write_atomically
from benchmarks import records
from benchmarks.grammar import median_seconds

TURNS = 5  # timed calls of `parse_tree`
WORDS = 12  # in each sentence of a corpus
SENTENCE = (
    "When the old bridge was closed for repairs last winter "
    "the people of our village had to walk five miles to buy their daily bread"
)


def sentences(count: int, words: int = WORDS) -> list[str]:
    chooser = random.Random(0)
    vocabulary = SENTENCE.lower().split()
    lines = [" ".join(chooser.choices(vocabulary, k=words)) for _ in range(count)]
    return [f"{line.capitalize()}." for line in lines]


def text_file(folder: Path, count: int) -> Path:
    path = folder / f"{count}.txt"
    write_atomically(path, "\n".join(sentences(count)) + "\n")
    return path


def picture_folder(folder: Path, count: int) -> Path:
    """A folder of MNIST's digits, each a PNG."""
    path = folder / f"pictures-{count}"
    path.mkdir(exist_ok=True)
    for number, pixels in enumerate(load_mnist().pixels[:count]):
        Image.fromarray(pixels[0].numpy()).save(path / f"{number}.png")
    return path


def parse_tree_seconds(folder: Path) -> dict[str, float]:
    """With the model loaded."""
    english = apn.load("english")
    pen = apn.load("pen")
    strokes = [stroke for seed in range(30) for stroke in pen.generate(seed=seed)]
    digit = picture_folder(folder, 1) / "0.png"
    jobs = {
        "6 words": partial(apn.parse_tree, sentences(1, 6)[0], english),
        "60 words": partial(apn.parse_tree, sentences(1, 60)[0], english),
        "3 strokes": partial(apn.parse_tree, strokes[:3], pen),
        "30 strokes": partial(apn.parse_tree, strokes[:30], pen),
        "a picture of one digit": partial(apn.parse_tree, digit, apn.load("tree")),
        "the same, by `digit-grammar`": partial(apn.parse_tree, digit, apn.load("digit-grammar")),
    }
    ink = kanji.find("謎").draw().max(axis=0)
    for side in (64, 2000):
        picture = Image.fromarray(1 - ink).resize((side, side), Image.Resampling.BILINEAR)
        job = partial(apn.parse_tree, np.asarray(picture), apn.load("kanji-grammar"))
        jobs[f"a kanji of {side:,} by {side:,} pixels, by `kanji-grammar`"] = job
    return median_seconds(dict(jobs), TURNS)


def fit_seconds(folder: Path) -> dict[str, float]:
    """For one epoch, with the reading, the scoring and the figures."""

    def seconds(data: Any, config: Any = None, **options: Any) -> float:
        started = time.process_time()
        apn.fit(data, config, runs=folder / "runs", say=lambda line: None, epochs=1, **options)
        return time.process_time() - started

    digits = load_mnist()
    times = {}
    for count in (50, 200, 2000):
        times[f"{count:,} labelled digits"] = seconds(digits.subset(torch.arange(count)))
    tiles = apn.grammar_config(tokens="tiles")
    for count in (50, 200, 2000):
        times[f"{count:,} digits, as a grammar"] = seconds(digits.pixels[:count], tiles)
    for count in (50, 200, 2000):
        text = text_file(folder, count)
        times[f"{count:,} sentences"] = seconds(text, apn.grammar_config(), lines=True)
    # The smallest only paid for the imports.
    return {name: time for name, time in times.items() if not name.startswith("50 ")}


def make_parse_seconds(folder: Path) -> dict[str, float]:
    """The whole command, from Python's start to the last drawing."""

    def seconds(data: Path, *options: str) -> float:
        output = tempfile.mkdtemp(dir=folder)
        command = [sys.executable, "-m", "apn_lab", "parse", f"--output={output}", *options, data]
        environment = os.environ | {"PYTHONPATH": paths.python_path()}
        before = os.times()
        subprocess.run(list(map(str, command)), env=environment, check=True, capture_output=True)
        after = os.times()
        user = after.children_user - before.children_user
        return user + after.children_system - before.children_system

    return {
        "1 sentence": seconds(text_file(folder, 1), "--lines=True"),
        "50 sentences": seconds(text_file(folder, 50), "--lines=True"),
        "1 picture": seconds(picture_folder(folder, 1)),
        "20 pictures": seconds(picture_folder(folder, 20)),
    }


def all_seconds() -> dict[str, dict[str, float]]:
    with tempfile.TemporaryDirectory() as name:
        return {
            "parse_tree": parse_tree_seconds(Path(name)),
            "fit": fit_seconds(Path(name)),
            "make parse": make_parse_seconds(Path(name)),
        }


def main() -> None:
    record = records.origin()
    # A new process holds NumPy to one thread too. Its idle threads would count as CPU time.
    with processes.workers(1, devices.ONE_THREAD | {"APN_DEVICE": "cpu"}) as pool:
        record["seconds"] = pool.submit(all_seconds).result()
    records.write("usage_speed", record)


if __name__ == "__main__":
    main()
