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
# Each outline's number of corners, and the radius of every second corner as a share of the rest's.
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
    """Fashion-MNIST's 60,000 training images, split like MNIST's.

    They come from the folder `APN_FASHION`, or else from Debian's package.
    """
    folder = Path(os.environ.get("APN_FASHION") or DEBIAN_FASHION).expanduser()
    files = []
    for name, md5 in FASHION_MD5.items():
        files.append(mnist.read_checked(folder, name, "FashionMNIST", md5))
    images, labels = files
    if images is None or labels is None:
        raise mnist.DataError(
            f"Fashion-MNIST is not in {folder}. Install the Debian package dataset-fashion-mnist, "
            "or set APN_FASHION to the folder where torchvision has downloaded it"
        )
    return data.split(from_idx(images, labels))


def random_colour(random: np.random.RandomState, darkest: float, brightest: float) -> np.ndarray:
    """Red, green and blue from 0 to 255, of any hue and never pale."""
    hue, saturation, value = random.uniform([0, 0.4, darkest], [1, 1, brightest])
    return 255 * np.array(colorsys.hsv_to_rgb(hue, saturation, value))


def random_ground(random: np.random.RandomState, side: int) -> Image.Image:
    """A dark square that fades from one colour to another, in one of four directions."""
    start = random_colour(random, 0, 0.4)
    end = random_colour(random, 0, 0.4)
    fade = np.linspace(0, 1, side)[:, None, None]
    column = (1 - fade) * start + fade * end  # (side, 1, 3)
    ground = np.rot90(np.repeat(column, side, axis=1), random.randint(4))
    return Image.fromarray(ground.astype(np.uint8))


def outline_picture(kind: int, random: np.random.RandomState) -> np.ndarray:
    """uint8 (3, side, side): a bright polygon or star, at any place, size and angle."""
    side = 2 * COLOUR_SIDE  # it is drawn large and then reduced, so that its edges are smooth
    picture = random_ground(random, side)

    corners, inner_share = OUTLINES[kind]
    radius = random.uniform(0.25, 0.4) * side
    centre = complex(*random.uniform(radius, side - radius, 2))  # points are x + iy
    angles = 2 * math.pi * (random.rand() + np.arange(corners) / corners)
    radii = radius * np.where(np.arange(corners) % 2, inner_share, 1)
    points = centre + radii * np.exp(1j * angles)
    colour = tuple(int(value) for value in random_colour(random, 0.7, 1))
    ImageDraw.Draw(picture).polygon([(point.real, point.imag) for point in points], colour)
    return np.asarray(picture.reduce(2)).transpose(2, 0, 1)


def outline_set(count: int, seed: int) -> Digits:
    """`count` pictures, which take the ten `OUTLINES` in turn."""
    random = np.random.RandomState(seed)
    labels = torch.arange(count) % len(OUTLINES)
    pictures = [outline_picture(kind, random) for kind in labels.tolist()]
    return Digits(torch.from_numpy(np.stack(pictures)), labels)


def outlines(data: Data) -> tuple[Digits, Digits]:
    """64x64 colour pictures of outlines. Each side of the split has a seed of its own."""
    return outline_set(data.train, seed=0), outline_set(data.validation, seed=1)
