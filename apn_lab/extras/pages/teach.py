"""Writes what the page reader learns from labels: the proofreader, and the APN's examples.

    python -m apn_lab.extras.pages.teach

Both are made from MNIST's training split, and from digits drawn in styles that it lacks. The
proofreader also sees smudges, miscut digits, and the fonts of `teaching_ink.PACKAGES`.
"""

import argparse
import math
from collections.abc import Callable

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional as F

from apn_lab.extras.pages import naming, proofreader, teaching_ink
from apn_lab.inputs.photos.framing import in_mnist_form

EPOCHS = 8
BATCH = 128

Maker = Callable[[], teaching_ink.Example]


def legible_example(make: Maker) -> teaching_ink.Example:
    while True:
        ink, label = make()
        if (ink > 0.5).sum() > 30:
            return ink, label


def make_examples(counts: dict[Maker, int], rewrite: bool) -> tuple[Tensor, Tensor]:
    """Bytes in MNIST's form, and labels. With `rewrite`, another hand writes each glyph again."""
    teaching_ink.random.seed(0)
    images = []
    labels = []
    for make, count in counts.items():
        for _ in range(count):
            ink, label = legible_example(make)
            if rewrite:
                ink = teaching_ink.in_another_hand(ink)
            images.append(np.uint8(255 * in_mnist_form(ink).image))
            labels.append(label)
    return torch.tensor(np.stack(images))[:, None], torch.tensor(labels)


def augment(images: Tensor) -> Tensor:
    """Turn, slant and stretch images, and let the pen fade here and there."""
    count = len(images)
    turn = torch.randn(count, 1, 1) * 0.1 * torch.tensor([[0, 1, 0], [-1, 0, 0]])
    spread = torch.tensor([[0.12, 0.12, 0.03], [0.04, 0.05, 0.03]])
    warp = torch.eye(2, 3) + turn + torch.randn(count, 2, 3) * spread  # (count, 2, 3)
    grid = F.affine_grid(warp, list(images.shape), align_corners=False)
    images = F.grid_sample(images, grid, align_corners=False)
    fade = F.interpolate(torch.randn(count, 1, 7, 7), images.shape[2:], mode="bilinear")
    fade = fade * torch.rand(count, 1, 1, 1)
    return (images * (1.2 + 0.6 * fade)).clamp(0, 1)


def train_proofreader(pixels: Tensor, labels: Tensor) -> torch.nn.Module:
    network = proofreader.new_network()
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    steps = EPOCHS * math.ceil(len(labels) / BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, steps)
    for epoch in range(EPOCHS):
        losses = []
        for batch in torch.randperm(len(labels)).split(BATCH):
            logits = network(augment(pixels[batch] / 255))
            loss = F.cross_entropy(logits, labels[batch])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            losses.append(loss.item())
        print(f"epoch {epoch + 1}: loss {np.mean(losses):.3f}", flush=True)
    return network


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    torch.manual_seed(0)
    examples, example_labels = make_examples(teaching_ink.NAMING_COUNTS, rewrite=False)
    lessons, lesson_labels = make_examples(teaching_ink.PROOFREADER_COUNTS, rewrite=True)
    network = train_proofreader(lessons, lesson_labels)
    sixteen_greys = examples[:, 0] // 16 * 17  # which pack well
    np.savez_compressed(naming.EXAMPLES, pixels=sixteen_greys, labels=example_labels.byte())
    save_file(network.state_dict(), proofreader.WEIGHTS)


if __name__ == "__main__":
    main()
