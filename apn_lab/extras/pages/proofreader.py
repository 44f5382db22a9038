"""A second opinion on a glyph: a small classifier that, unlike the APN, has seen labels."""

import functools
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn

from apn_core.contexts import seeded
from apn_lab.inputs.photos.blots import EDGE, Blot
from apn_lab.inputs.photos.framing import digit_image

WEIGHTS = Path(__file__).with_name("proofreader.safetensors")  # written by teach.py

# The classes after the ten digits.
SIGN = 10  # a letter, another sign, a smudge, or a digit on its side
MISCUT = 11  # a part of a digit, or more than one
KANJI = 12
CLASSES = 13


def convolution(inputs: int, outputs: int, stride: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel_size=3, stride=stride, padding=1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
    )


def new_network() -> nn.Module:
    """From (batch, 1, 28, 28) images to (batch, CLASSES) logits."""
    with seeded(0):
        return nn.Sequential(
            convolution(1, 16, stride=1),
            convolution(16, 32, stride=2),  # 14 pixels a side
            convolution(32, 32, stride=1),
            convolution(32, 64, stride=2),  # 7
            convolution(64, 64, stride=1),
            convolution(64, 64, stride=2),  # 4
            nn.Flatten(),
            nn.Linear(64 * 4 * 4, 96),
            nn.ReLU(),
            nn.Linear(96, CLASSES),
        )


@functools.cache
def shipped_network() -> nn.Module:
    network = new_network()
    network.load_state_dict(load_file(WEIGHTS))
    return network.eval()


@torch.no_grad()
def chances(images: np.ndarray) -> np.ndarray:
    """The (images, CLASSES) probabilities of (images, 28, 28) floats in MNIST's form."""
    network = shipped_network()
    batches = torch.tensor(images, dtype=torch.float32)[:, None].split(256)
    return torch.cat([network(batch).softmax(dim=1) for batch in batches]).numpy()


def kanji_chance(blot: Blot) -> float:
    """The chance that some ink is one kanji."""
    chance = chances(digit_image(blot).image[None])[0, KANJI]
    # Several kanji in a row are too long to be one, and the tangle in a photo is too hazy.
    elongation = blot.size / min(blot.width, blot.height)
    pale_share = np.mean(blot.values[blot.values >= EDGE] < 0.6)
    haze = pale_share * blot.mass / blot.size**2
    is_compact = np.interp(elongation, [1.5, 1.9], [1, 0])
    is_crisp = np.interp(haze, [0.08, 0.12], [1, 0])
    return float(chance * is_compact * is_crisp)
