"""A second opinion on a glyph: a small classifier that, unlike the APN, has seen labels and other signs."""

import functools
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn

from apn_core.contexts import seeded
from apn_lab.inputs.photos.blots import EDGE, Blot
from apn_lab.inputs.photos.framing import digit_form

WEIGHTS = Path(__file__).with_name("proofreader.safetensors")  # from apn_lab/extras/pages/teach.py
SIGN, MISCUT, KANJI = (
    10,
    11,
    12,
)  # the classes after the digits. A miscut is a part of a digit, or more than one


def network() -> nn.Module:
    def layer(before: int, after: int, stride: int) -> nn.Module:
        return nn.Sequential(
            nn.Conv2d(before, after, 3, stride, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU()
        )

    with seeded(0):
        layers = [
            layer(1, 16, 1),
            layer(16, 32, 2),
            layer(32, 32, 1),
            layer(32, 64, 2),
            layer(64, 64, 1),
        ]
        head = [
            layer(64, 64, 2),
            nn.Flatten(),
            nn.Linear(64 * 4 * 4, 96),
            nn.ReLU(),
            nn.Linear(96, KANJI + 1),
        ]
    return nn.Sequential(*layers, *head)


@functools.cache
def trained() -> nn.Module:
    model = network()
    model.load_state_dict(load_file(WEIGHTS))
    return model.eval()


@torch.no_grad()
def chances(images: np.ndarray) -> np.ndarray:
    """(images, classes) probabilities for (images, 28, 28) floats in MNIST's form."""
    batches = torch.tensor(images, dtype=torch.float32)[:, None].split(256)
    return torch.cat([trained()(batch).softmax(dim=1) for batch in batches]).numpy()


def kanji_chance(blot: Blot) -> float:
    """That some ink is one kanji. Several in a row are too long for it, and a photo's tangle is too hazy."""
    compact = np.interp(blot.size / min(blot.width, blot.height), [1.5, 1.9], [1, 0])
    haze = np.mean(blot.values[blot.values >= EDGE] < 0.6) * blot.mass / blot.size**2
    return float(
        chances(digit_form(blot).image[None])[0, KANJI]
        * compact
        * np.interp(haze, [0.08, 0.12], [1, 0])
    )
