"""How well and how fast `apn.parse_tree` reads: `python -m benchmarks.reading PHOTOS` writes results/reading.json.

PHOTOS has a subfolder for each digit. Other digits are from MNIST's test set, and kanji are KanjiVG's test characters.
With no PHOTOS it writes the timings, results/reading_speed.json.
"""

import argparse
import io
import json
import statistics
import string
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from sklearn.datasets import load_sample_images

import apn_core as apn
from apn_lab.data import kanji
from apn_lab.data.digits import Digits, load_mnist
from apn_lab.extras.pages import naming, proofreader
from apn_lab.inputs.images import pictures
from apn_lab.inputs.photos import blots, framing
from apn_lab.parsing.trees import SURE
from apn_lab.runs.worker import commit
from apn_lab.studies.questions.images import clothes
from apn_lab.system import devices, paths
from apn_lab.system.files import write_atomically
from benchmarks.pages import PATTERNS, Cases, pages, photographed, typeset, written

NUMBERS = ("000", "00000", "0000000")
PAPERS = ("plain", "ruled", "squared", "desk")
WORDS = "hello cat sum total Monday the box is go Sol bill zoo".split()  # noqa: SIM905


def enlarged(pixels: torch.Tensor, texts: list[str]) -> Cases:
    random = np.random.RandomState(0)
    for image, text in zip(pixels[:, 0].numpy(), texts, strict=False):
        yield (
            photographed(
                np.asarray(Image.fromarray(np.pad(image, 6)).resize((160, 160))) / 255, random
            ),
            text,
        )


def characters(count: int) -> Cases:
    random, known = np.random.RandomState(0), kanji.load("test")
    for character in known[:: len(known) // count][:count]:
        drawing = Image.fromarray(np.pad(character.draw("clean").max(axis=0), 12)).resize(
            (220, 220)
        )
        yield photographed(np.asarray(drawing).clip(0, 1), random, "ruled"), ""


def scenery() -> Cases:
    """Crops of scikit-learn's two photos."""
    random = np.random.RandomState(0)
    for photo in load_sample_images().images * 25:
        top, left, side = random.randint(127), random.randint(340), random.randint(150, 300)
        yield Image.fromarray(photo[top : top + side, left : left + side]), ""


def score(cases: Cases, model: apn.APN) -> dict[str, float]:
    """Per cent read right, read wrong without doubt, and doubted or refused."""
    outcomes = []
    for picture, truth in cases:
        try:
            root = apn.parse_tree(picture, model).root
            right, sure = str(root.label) == truth, (root.confidence or 0) >= SURE
        except ValueError:
            right = sure = False
        outcomes.append((right, sure and not right, not sure))
    shares = (100 * np.mean(outcomes, axis=0)).round(2).tolist()
    return {"n": len(outcomes)} | dict(
        zip(("right", "sure and wrong", "doubted"), shares, strict=True)
    )


def alone(cases: Cases, tree: apn.APN) -> dict[str, float]:
    """Per cent of single digits that each reader names by itself. The first three share a rule and its labels."""
    found = [
        (framing.digit_form(blots.united(blots.find_ink(picture, "").blots)).image, text)
        for picture, text in cases
    ]
    images, truth = np.stack([image for image, _ in found]), [int(text) for _, text in found]
    known, untrained = naming.examples()[0], apn.APN(tree.config)
    scores = {
        "APN": naming.namer_of(tree).scores(naming.up(tree, images)[0]),
        "untrained": naming.namer_of(untrained).scores(naming.up(untrained, images)[0]),
        "pixels": naming.Namer(known.reshape(len(known), -1)).scores(
            images.reshape(len(images), -1)
        ),
        "proofreader": proofreader.chances(images)[:, : proofreader.SIGN],
    }
    return {
        name: round(100 * float(np.mean(values.argmax(axis=1) == truth)), 2)
        for name, values in scores.items()
    }


def seconds(digits: Digits) -> dict[str, float]:
    """For a 12-megapixel JPEG of 100 digits on ruled paper: the first call, and the median of five more."""
    random, photo, times = np.random.RandomState(0), io.BytesIO(), []
    page = photographed(written(digits, "\n".join(["01234 56789"] * 10), random), random, "ruled")
    page.resize((3100, 3900)).save(photo, "JPEG", quality=92)
    for _ in range(6):
        started = time.perf_counter()
        tree = apn.parse_tree(photo.getvalue())
        times.append(time.perf_counter() - started)
    found = sum(node.kind == "digit" for node in tree.root)
    return {"first": times[0], "later": statistics.median(times[1:]), "digits found": found}


def measure(photos: Path) -> dict[str, Any]:
    digits, tree, of_kanji = load_mnist(test=True), apn.load("tree"), apn.load("kanji")
    real = [(pictures.read(file, ""), file.parent.name) for file in pictures.listing(photos)[0]]
    imitated = list(enlarged(digits.pixels[-500:], list(map(str, digits.labels[-500:].tolist()))))
    singles = {"real photos of one digit": real, "one digit": imitated}
    sets = singles | {
        f"3 to 7 digits, {paper}": pages(digits, NUMBERS, 90, paper) for paper in PAPERS
    }
    sets |= {
        "3 to 7 digits that touch": pages(digits, NUMBERS, 90, gaps=(-0.12, 0.05)),
        "marks and spaces": pages(digits, PATTERNS, 96),
        "three lines, 17 digits": pages(digits, ("000 0000\n00000\n00 000",), 30, "ruled"),
        "a letter": typeset(list(string.ascii_letters)),
        "a word": typeset(WORDS),
        "a kanji": characters(50),
        "scenery": scenery(),
        "clothes": enlarged(clothes(apn.Data(32, 50))[1].pixels, [""] * 50),
    }
    record: dict[str, Any] = {"rows": {name: score(cases, tree) for name, cases in sets.items()}}
    record["alone"] = {name: alone(cases, tree) for name, cases in singles.items()}
    others = {"a kanji": characters(100), "a digit": real, "scenery": scenery()}
    return record | {
        "kanji doubts": {name: score(cases, of_kanji)["doubted"] for name, cases in others.items()}
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, nargs="?")
    photos, machine = (
        parser.parse_args().photos,
        {"commit": commit(), "device": devices.describe(torch.device("cpu"))},
    )
    found = machine | (measure(photos) if photos else seconds(load_mnist(test=True)))
    write_atomically(
        paths.RESULTS / ("reading.json" if photos else "reading_speed.json"),
        json.dumps(found, indent=1),
    )
    print(json.dumps(found, indent=1))
