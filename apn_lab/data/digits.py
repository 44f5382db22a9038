"""MNIST as tensors, and the one split that every experiment uses (section 5.1)."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from apn_core.checks import whole
from apn_lab.data import mnist

TRAIN = 42_000  # images
VALIDATION = 18_000
SIDE = 28  # pixels


@dataclass(frozen=True)
class Digits(Dataset):
    """Labelled images. Pixels stay bytes, a quarter the size of floats, until they are needed."""

    pixels: Tensor  # uint8 (images, channels, height, width)
    labels: Tensor  # int64 (images,)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        """Give a (channels, height, width) image in [0, 1] and its label, for a `DataLoader`."""
        return as_images(self.pixels[index]), int(self.labels[index])

    def images(self, count: int | None = None) -> Tensor:
        """Give the first `count` images, or all of them, as floats in [0, 1]."""
        return as_images(self.pixels[:count])

    def subset(self, chosen: Tensor) -> "Digits":
        return Digits(self.pixels[chosen], self.labels[chosen])


@dataclass(frozen=True)
class Data:
    """How much of each side of the fixed split a run uses: the first so many images."""

    train: int = TRAIN
    validation: int = VALIDATION

    def __post_init__(self) -> None:
        for side, most in (("train", TRAIN), ("validation", VALIDATION)):
            size = whole(side, getattr(self, side), least=32)
            if size > most:
                raise ValueError(f"the {side} split has {most} images, not {size}")
            object.__setattr__(self, side, size)

    def load(self) -> tuple[Digits, Digits]:
        """Load the training and the validation images."""
        return self.split(load_mnist())

    def split(self, everything: Digits) -> tuple[Digits, Digits]:
        """Split any 60,000 images in the same way."""
        train, validation = split_indices()
        train = train[: self.train]
        validation = validation[: self.validation]
        return everything.subset(train), everything.subset(validation)


def as_images(pixels: Tensor) -> Tensor:
    """Turn bytes into floats in [0, 1]."""
    return pixels.float() / 255


@cache
def load_mnist(test: bool = False) -> Digits:
    """Load MNIST's 60,000 training images, or its 10,000 test images.

    Every caller gets the same tensors, so do not change them.
    """
    part = "t10k" if test else "train"
    image_file = mnist.read(f"{part}-images-idx3-ubyte")
    label_file = mnist.read(f"{part}-labels-idx1-ubyte")
    return from_idx(image_file, label_file)


def from_idx(image_file: bytes, label_file: bytes) -> Digits:
    """Read the contents of two files in MNIST's format. The offsets skip their headers."""
    pixels = torch.frombuffer(bytearray(image_file), dtype=torch.uint8, offset=16)
    labels = torch.frombuffer(bytearray(label_file), dtype=torch.uint8, offset=8)
    return Digits(pixels.view(-1, 1, SIDE, SIDE), labels.long())


def split_indices() -> tuple[Tensor, Tensor]:
    """Say which of the 60,000 images train, and which validate."""
    generator = np.random.RandomState(0)  # NumPy never changes this generator's stream
    order = torch.from_numpy(generator.permutation(TRAIN + VALIDATION)).long()
    return order[:TRAIN], order[TRAIN:]
