"""How well and how fast `apn.parse_tree` reads pictures.

`python -m benchmarks.reading PHOTOS` writes results/reading.json. PHOTOS has a subfolder for each
digit. Other digits are from MNIST's test set, and kanji are KanjiVG's test characters. With no
PHOTOS it writes the timings, results/reading_speed.json.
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
from apn_lab.inputs.photos.blots import merge
from apn_lab.inputs.photos.framing import digit_image
from apn_lab.inputs.photos.ink import find_ink
from apn_lab.runs.worker import commit
from apn_lab.studies.questions.images import clothes
from apn_lab.system import devices, paths
from apn_lab.system.files import write_atomically
from benchmarks.pages import PATTERNS, Cases, number_pages, photograph, typeset, write_text

NUMBERS = ("000", "00000", "0000000")
THREE_LINES = ("000 0000\n00000\n00 000",)
PAPERS = ("plain", "ruled", "squared", "desk")
WORDS = "hello cat sum total Monday the box is go Sol bill zoo"


def photos_of_images(pixels: torch.Tensor, texts: list[str]) -> Cases:
    """Small images of light ink, each enlarged and photographed on paper."""
    random = np.random.RandomState(0)
    for image, text in zip(pixels[:, 0].numpy(), texts, strict=False):
        enlarged = Image.fromarray(np.pad(image, 6)).resize((160, 160))
        yield photograph(np.asarray(enlarged) / 255, random), text


def photos_of_kanji(count: int) -> Cases:
    random = np.random.RandomState(0)
    characters = kanji.load("test")
    for character in characters[:: len(characters) // count][:count]:
        ink = np.pad(character.draw("clean").max(axis=0), 12)
        enlarged = Image.fromarray(ink).resize((220, 220))
        yield photograph(np.asarray(enlarged).clip(0, 1), random, "ruled"), ""


def scenery() -> Cases:
    """Crops of scikit-learn's two photos."""
    random = np.random.RandomState(0)
    for photo in load_sample_images().images * 25:
        top = random.randint(127)
        left = random.randint(340)
        side = random.randint(150, 300)
        yield Image.fromarray(photo[top : top + side, left : left + side]), ""


def score(cases: Cases, model: apn.APN) -> dict[str, float]:
    """Per cent read right, read wrong without doubt, and doubted or refused."""
    outcomes = []
    for picture, truth in cases:
        try:
            tree = apn.parse_tree(picture, model)
            is_right = str(tree.root.label) == truth
            is_sure = not tree.doubt
        except ValueError:
            is_right = False
            is_sure = False
        outcomes.append((is_right, is_sure and not is_right, not is_sure))
    right, sure_and_wrong, doubted = (100 * np.mean(outcomes, axis=0)).round(2).tolist()
    return {
        "n": len(outcomes),
        "right": right,
        "sure and wrong": sure_and_wrong,
        "doubted": doubted,
    }


def score_each_reader(cases: Cases, tree: apn.APN) -> dict[str, float]:
    """Per cent of single digits that each reader names by itself.

    The first three share a rule and its labelled examples, and differ only in their features.
    """
    digit_images = []
    labels = []
    for picture, text in cases:
        digit_images.append(digit_image(merge(find_ink(picture, "").blots)).image)
        labels.append(int(text))
    images = np.stack(digit_images)
    examples, _ = naming.examples()
    by_pixels = naming.Namer(examples.reshape(len(examples), -1))
    scores = {
        "APN": naming.digit_scores(tree, images),
        "untrained": naming.digit_scores(apn.APN(tree.config), images),
        "pixels": by_pixels.scores(images.reshape(len(images), -1)),
        "proofreader": proofreader.chances(images)[:, : proofreader.SIGN],
    }
    return {
        name: round(100 * float(np.mean(by_digit.argmax(axis=1) == labels)), 2)
        for name, by_digit in scores.items()
    }


def measure_speed(digits: Digits) -> dict[str, float]:
    """Seconds for a 12-megapixel JPEG of 100 digits: the first call, and the median of 5 more."""
    random = np.random.RandomState(0)
    ink = write_text(digits, "\n".join(["01234 56789"] * 10), random)
    photo = io.BytesIO()
    photograph(ink, random, "ruled").resize((3100, 3900)).save(photo, "JPEG", quality=92)
    times = []
    for _ in range(6):
        started = time.perf_counter()
        tree = apn.parse_tree(photo.getvalue())
        times.append(time.perf_counter() - started)
    digits_found = sum(node.kind == "digit" for node in tree.root)
    return {"first": times[0], "later": statistics.median(times[1:]), "digits found": digits_found}


def measure_reading(photos: Path) -> dict[str, Any]:
    digits = load_mnist(test=True)
    files, _ = pictures.listing(photos)
    real = [(pictures.read(file, ""), file.parent.name) for file in files]
    labels = [str(label) for label in digits.labels[-500:].tolist()]
    imitated = list(photos_of_images(digits.pixels[-500:], labels))
    single_digits = {"real photos of one digit": real, "one digit": imitated}
    _, garments = clothes(apn.Data(32, 50))

    rows: dict[str, Cases] = dict(single_digits)
    for paper in PAPERS:
        rows[f"3 to 7 digits, {paper}"] = number_pages(digits, NUMBERS, 90, paper)
    rows["3 to 7 digits that touch"] = number_pages(digits, NUMBERS, 90, gaps=(-0.12, 0.05))
    rows["marks and spaces"] = number_pages(digits, PATTERNS, 96)
    rows["three lines, 17 digits"] = number_pages(digits, THREE_LINES, 30, "ruled")
    rows["a letter"] = typeset(list(string.ascii_letters))
    rows["a word"] = typeset(WORDS.split())
    rows["a kanji"] = photos_of_kanji(50)
    rows["scenery"] = scenery()
    rows["clothes"] = photos_of_images(garments.pixels, [""] * 50)
    for_kanji = {"a kanji": photos_of_kanji(100), "a digit": real, "scenery": scenery()}

    tree = apn.load("tree")
    kanji_model = apn.load("kanji")
    return {
        "rows": {name: score(cases, tree) for name, cases in rows.items()},
        "alone": {name: score_each_reader(cases, tree) for name, cases in single_digits.items()},
        "kanji doubts": {
            name: score(cases, kanji_model)["doubted"] for name, cases in for_kanji.items()
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, nargs="?")
    photos = parser.parse_args().photos
    record: dict[str, Any] = {"commit": commit(), "device": devices.describe(torch.device("cpu"))}
    if photos:
        record |= measure_reading(photos)
        file = paths.RESULTS / "reading.json"
    else:
        record |= measure_speed(load_mnist(test=True))
        file = paths.RESULTS / "reading_speed.json"
    text = json.dumps(record, indent=1)
    write_atomically(file, text)
    print(text)


if __name__ == "__main__":
    main()
