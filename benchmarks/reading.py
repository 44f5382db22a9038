"""How well `apn.parse_tree` reads pictures: `python -m benchmarks.reading PHOTOS` writes results/reading.json.

PHOTOS has a subfolder for each digit. With `--choosing`, digits come from the training split and nothing is written.
With no PHOTOS it writes the timings, results/reading_speed.json.
"""

import argparse
import io
import json
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from PIL import Image
from sklearn.datasets import load_sample_images

import apn_core as apn
from apn_core.files import write_atomically
from apn_lab.data import datasets
from apn_lab.data.digits import Digits, load_mnist
from apn_lab.own import naming, parsing, pictures
from apn_lab.own.trees import SURE
from apn_lab.runs.worker import commit
from apn_lab.system import devices, paths
from benchmarks.report import markdown

COUNT, NUMBERS, ZOOM = 1000, 300, 5
Cases = Iterator[tuple[Image.Image, str]]


class PixelNamer(naming.Namer):
    """The control with no network: the same examples and the same rule, on raw pixels."""

    def activations(self, images: torch.Tensor) -> torch.Tensor:
        return images.flatten(1)


def on_paper(ink: np.ndarray, noise: float, random: np.random.RandomState) -> Image.Image:
    """Bytes of ink, enlarged, dark on grey."""
    large = Image.fromarray(np.pad(ink, 4))
    page = 0.7 - 0.6 * np.asarray(large.resize((ZOOM * large.width, ZOOM * large.height))) / 255
    return Image.fromarray((255 * (page + random.normal(0, noise, page.shape)).clip(0, 1)).astype(np.uint8))


def singles(digits: Digits, noise: float, count: int = COUNT) -> Cases:
    random = np.random.RandomState(0)
    for pixels, label in zip(digits.pixels[-count:, 0].numpy(), digits.labels[-count:].tolist(), strict=True):
        yield on_paper(pixels, noise, random), str(label)


def numbers(digits: Digits, gaps: tuple[int, int], count: int = NUMBERS) -> Cases:
    """Two to four digits in an uneven line, with `gaps` of MNIST's pixels between their boxes."""
    random = np.random.RandomState(0)
    for _ in range(count):
        chosen, line, left = random.randint(len(digits), size=random.randint(2, 5)), np.zeros((34, 140), np.uint8), 4
        for pixels in digits.pixels[chosen, 0].numpy():
            columns, top = np.flatnonzero(pixels.max(axis=0) > 64), random.randint(1, 6)
            glyph = pixels[:, columns[0] : columns[-1] + 1]
            np.maximum(place := line[top : top + 28, left : left + glyph.shape[1]], glyph, out=place)
            left += glyph.shape[1] + random.randint(gaps[0], gaps[1] + 1)
        yield on_paper(line[:, : left + 4], 0.01, random), "".join(map(str, digits.labels[chosen].tolist()))


def other_things() -> Cases:
    """Crops of scikit-learn's two photos, and clothes from Fashion-MNIST."""
    random = np.random.RandomState(0)
    for photo in load_sample_images().images * 25:
        top, left, side = random.randint(127), random.randint(340), random.randint(150, 300)
        yield Image.fromarray(photo[top : top + side, left : left + side]), ""
    for pixels in datasets.clothes(apn.Data(32, 50))[1].pixels[:, 0].numpy():
        yield on_paper(pixels, 0.01, random), ""


def score(cases: Cases, namer: naming.Namer) -> dict[str, float]:
    """Per cent read right, read wrong without doubt, and doubted or refused."""
    outcomes = []
    for picture, truth in cases:
        try:
            root = parsing.of_number(picture, "", namer)
            right, sure = str(root.label) == truth, (root.confidence or 0) >= SURE
        except ValueError:
            right = sure = False
        outcomes.append((right, sure and not right, not sure))
    shares = (100 * np.mean(outcomes, axis=0)).round(2).tolist()
    return {"n": len(outcomes)} | dict(zip(("right", "sure_and_wrong", "doubted"), shares, strict=True))


def seconds(digits: Digits) -> dict[str, float]:
    """For a 12-megapixel JPEG, and for a CSV of 20,000 digits beside pandas alone: medians of five."""
    photo, table = io.BytesIO(), paths.build() / "reading.csv"
    next(singles(digits, 0.01, 1))[0].resize((4000, 3000)).convert("RGB").save(photo, "JPEG", quality=95)
    frame = pd.DataFrame(apn.Data(20_000, 32).load()[0].pixels.flatten(1).numpy()).add_prefix("pixel")
    write_atomically(table, frame.assign(label=1).to_csv(index=False))
    jobs, found = (
        {
            "photo": lambda: apn.parse_tree(photo.getvalue()),
            "read_images": lambda: apn.read_images(table, say=lambda text: None),
            "read_csv": lambda: pd.read_csv(table),
        },
        dict[str, list[float]](),
    )
    for name, job in list(jobs.items()) * 5:
        started = time.perf_counter()
        job()
        found.setdefault(name, []).append(time.perf_counter() - started)
    return {"first_photo": found["photo"][0]} | {name: statistics.median(times) for name, times in found.items()}


def measure(photos: Path, choosing: bool) -> dict[str, Any]:
    digits, tree = apn.Data().load()[0] if choosing else load_mnist(test=True), apn.load("tree")
    share, lines = 5 if choosing else 1, []
    namers = {"tree": naming.Namer(tree), "untrained": naming.Namer(apn.APN(tree.config)), "pixels": PixelNamer(tree)}
    sets = {
        "clean digits": lambda: singles(digits, 0, COUNT // share),
        "noise of 0.08": lambda: singles(digits, 0.08, COUNT // share),
        "numbers": lambda: numbers(digits, (2, 10), NUMBERS // share),
        "numbers that nearly touch": lambda: numbers(digits, (0, 2), NUMBERS // share),
        "photos": lambda: ((pictures.read(file, ""), file.parent.name) for file in pictures.listing(photos)[0]),
        "other things": other_things,
    }
    for name, cases in sets.items():
        for reader in namers if name in ("clean digits", "photos") and not choosing else ["tree"]:
            lines.append({"pictures": name, "reader": reader, **score(cases(), namers[reader])})
            print(lines[-1], flush=True)
    return {"rows": lines}


def report(record: dict[str, Any]) -> str:
    """The table of docs/your_images.md."""
    controls = {(row["pictures"], row["reader"]): f"{row['right']:.1f}" for row in record["rows"]}
    return markdown(
        [
            {"pictures": f"{row['pictures']} ({row['n']:,})"}
            | {name.replace("_", " "): f"{row[name]:.1f}" for name in ("right", "sure_and_wrong", "doubted")}
            | {f"right, {name}": controls.get((row["pictures"], name), "") for name in ("untrained", "pixels")}
            for row in record["rows"]
            if row["reader"] == "tree"
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, nargs="?")
    parser.add_argument("--choosing", action="store_true")
    options = parser.parse_args()
    found: dict[str, Any] = {"commit": commit(), "device": devices.describe(torch.device("cpu"))}
    found |= measure(options.photos, options.choosing) if options.photos else seconds(apn.Data(32, 32).load()[0])
    if not options.choosing:
        name = "reading.json" if options.photos else "reading_speed.json"
        write_atomically(paths.RESULTS / name, json.dumps(found, indent=1) + "\n")


if __name__ == "__main__":
    main()
