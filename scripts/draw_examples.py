"""Writes apn_lab/own/examples.npz: the labelled digits by which `apn.parse_tree` names a root.

They are 100 of each class from MNIST's training split, and drawings of the common ways to write each digit, many of
which MNIST lacks. A drawing's label is that of the pen path that it was drawn from.
"""

import numpy as np
from PIL import Image, ImageDraw
from scipy.interpolate import make_interp_spline

import apn_core as apn
from apn_lab.own import naming
from apn_lab.own.digit_form import framed

REAL, DRAWN, SIDE = 100, 120, 128  # examples of each class; pixels of the canvas
# A style is strokes between commas. A stroke is a smooth curve through points xy, from 00 at top left to 99.
STYLES = {
    0: ("50 12 05 28 59 87 94 71 50", "60 21 05 18 49 87 93 71 40", "50 21 15 28 59 88 95 81 50 31"),
    1: (
        *("50 59", "22 50, 50 59", "14 60, 60 69", "05 43 60, 60 59", "22 50, 50 59, 19 99"),
        *("31 50, 50 59, 29 89", "13 50, 50 59, 09 98", "50 59, 29 89", "30 50, 50 59, 29 89"),
    ),
    2: (
        "12 40 71 73 46 09, 09 99",
        "11 40 71 64 38 19 07 26 58 99",
        "02 20 60 82 65 27 19, 19 58 99",
        "10 80, 80 19, 19 99",
    ),
    3: ("11 40 71 73 44, 44 75 87 59 08", "10 80, 80 34, 34 75 87 59 18", "01 40 82 34, 34 96 78 39 08"),
    4: (
        *("70 06, 06 96, 70 79", "60 05, 05 95, 60 69", "70 07, 07 97, 70 79", "10 15, 15 95, 70 79"),
        *("40 06, 06 96, 63 69", "10 04 35 75, 70 79", "20 16, 16 96, 60 69", "60 06, 06 86, 61 69"),
    ),
    5: ("20 80, 20 14, 14 53 85 78 49 08", "20 90, 20 24, 24 65 77 49 18", "90 20, 20 13, 13 64 97 69 09"),
    6: ("70 31 15 28 59 87 65 35 16", "60 23 06 29 69 87 65 36 39", "81 50 12 06 39 78 86 54 15"),
    7: (
        "00 90, 90 39",
        "00 80, 80 49, 25 95",
        "02 00, 00 80, 80 49",
        "00 80, 80 79",
        "01 40 80, 80 54 49, 25 85",
        "00 80, 80 69, 45 95",
    ),
    8: ("71 40 12 44 77 49 17 44 71", "50 22 54 82 50, 54 16 28 59 88 86 54", "80 40 22 55 68 39 17 54 91"),
    9: (
        *("81 40 12 24 54 82, 81 79", "81 50 12 24 55 83, 81 85 78 49 18", "81 40 02 24 64 81, 81 86 69 29"),
        *("70 30 12 34 72, 70 49", "82 50 11 13 45 83, 82 86 68 39 07"),
    ),
}


def drawing(style: str, random: np.random.RandomState) -> np.ndarray:
    """The style at a random width, slant and pen, with every point a little off."""
    shake = random.normal(0, 0.22, (10, 10, 2))
    shape = np.array([[random.uniform(0.45, 0.95), 0], [random.uniform(-0.3, 0.12), 1]])
    shape[0, 1] = random.normal(0, 0.06)
    page, pen = Image.new("L", (SIDE, SIDE)), random.randint(3, 11)
    for stroke in style.split(","):
        points = np.array([list(map(int, point)) for point in stroke.split()])
        points = points + shake[points[:, 0], points[:, 1]]
        along = np.cumsum([0, *np.linalg.norm(np.diff(points, axis=0), axis=1) ** 0.5])
        curve = make_interp_spline(along, points, min(len(points) - 1, 2))(np.linspace(0, along[-1], 200))
        for x, y in (curve - 4.5) @ shape * 9 + SIDE / 2:
            ImageDraw.Draw(page).ellipse((x - pen / 2, y - pen / 2, x + pen / 2, y + pen / 2), fill=255)
    return np.asarray(page) / 255


def examples() -> dict[str, np.ndarray]:
    train, random = apn.Data().load()[0], np.random.RandomState(0)
    inks = [image / 255 for digit in STYLES for image in train.pixels[train.labels == digit][:REAL, 0].numpy()]
    inks += [drawing(styles[n % len(styles)], random) for styles in STYLES.values() for n in range(DRAWN)]
    labels = np.concatenate([np.repeat(list(STYLES), count) for count in (REAL, DRAWN)])
    pixels = np.stack([17 * np.round(15 * framed(ink)[0]) for ink in inks])  # 16 greys keep the file small
    return {"pixels": pixels.astype(np.uint8), "labels": labels.astype(np.uint8)}


if __name__ == "__main__":
    found = examples()
    np.savez_compressed(naming.EXAMPLES, pixels=found["pixels"], labels=found["labels"])
