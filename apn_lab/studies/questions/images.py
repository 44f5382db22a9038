"""Two labelled sets beside MNIST: Zalando's Fashion-MNIST, and colour pictures that we generate."""

import colorsys
import math
import os
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw

from apn_lab.data import mnist
from apn_lab.data.digits import Data, Digits, from_idx

FASHION_MD5 = {  # after gunzip
    "train-images-idx3-ubyte": "f4a8712d7a061bf5bd6d2ca38dc4d50a",
    "train-labels-idx1-ubyte": "9018921c3c673c538a1fc5bad174d6f9",
}
DEBIAN_FASHION = "/usr/share/datasets/fashion-mnist"
COLOUR_SIDE = 64
# Each outline's number of corners, and how far in every second corner lies.
OUTLINES = [
    (3, 1),
    (4, 1),
    (5, 1),
    (48, 1),
    (6, 0.25),
    (8, 0.35),
    (10, 0.45),
    (12, 0.55),
    (16, 0.6),
    (24, 0.7),
]


def clothes(data: Data) -> tuple[Digits, Digits]:
    """Fashion-MNIST's 60,000 training images, split like MNIST's. They come from `APN_FASHION`, else from Debian."""
    folder = Path(os.environ.get("APN_FASHION") or DEBIAN_FASHION).expanduser()
    images, labels = (
        mnist.read_checked(folder, name, "FashionMNIST", md5) for name, md5 in FASHION_MD5.items()
    )
    if images is None or labels is None:
        raise mnist.DataError(
            f"Fashion-MNIST is not in {folder}. Install the Debian package dataset-fashion-mnist, "
            "or set APN_FASHION to the folder where torchvision has downloaded it"
        )
    return data.split(from_idx(images, labels))


def outline_picture(kind: int, random: np.random.RandomState) -> np.ndarray:
    """A bright polygon or star, at any place, size and angle, on a dark ground that fades between two colours."""

    def colour(darkest: float, brightest: float) -> np.ndarray:
        return 255 * np.array(
            colorsys.hsv_to_rgb(*random.uniform([0, 0.4, darkest], [1, 1, brightest]))
        )

    side, (corners, inward) = (
        2 * COLOUR_SIDE,
        OUTLINES[kind],
    )  # drawn large, so that its edges come out smooth
    fade = np.linspace(0, 1, side)[:, None, None]
    ground = np.rot90(
        np.repeat((1 - fade) * colour(0, 0.4) + fade * colour(0, 0.4), side, axis=1),
        random.randint(4),
    )
    radius = random.uniform(0.25, 0.4) * side
    centre = complex(*random.uniform(radius, side - radius, 2))
    angles = 2 * math.pi * (random.rand() + np.arange(corners) / corners)
    points = centre + radius * np.where(np.arange(corners) % 2, inward, 1) * np.exp(1j * angles)
    picture = Image.fromarray(ground.astype(np.uint8))
    ImageDraw.Draw(picture).polygon(
        [(z.real, z.imag) for z in points], tuple(map(int, colour(0.7, 1)))
    )
    return np.asarray(picture.reduce(2)).transpose(2, 0, 1)


def outlines(data: Data) -> tuple[Digits, Digits]:
    """64x64 colour pictures of the ten `OUTLINES`. Each side of the split has a seed of its own."""

    def made(count: int, seed: int) -> Digits:
        random, labels = np.random.RandomState(seed), torch.arange(count) % len(OUTLINES)
        return Digits(
            torch.from_numpy(np.stack([outline_picture(kind, random) for kind in labels.tolist()])),
            labels,
        )

    return made(data.train, 0), made(data.validation, 1)
