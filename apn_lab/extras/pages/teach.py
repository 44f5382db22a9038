"""Writes what `apn.parse_tree` learns from labels: the examples that name a root, and the proofreader's weights.

Both are from MNIST's training split and from digits drawn in styles that it lacks. The proofreader also sees fonts,
smudges and miscut digits. `python -m apn_lab.extras.pages.teach` needs the fonts of `glyphs.PACKAGES`.
"""

import itertools
from collections.abc import Callable

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional as F

from apn_lab.extras.pages import glyphs, naming, proofreader
from apn_lab.inputs.photos.framing import digit_frame

EPOCHS, BATCH = 8, 128


def made(counts: dict[Callable[[], glyphs.Example], int], by_hand: bool) -> tuple[Tensor, Tensor]:
    """Bytes in MNIST's form, and labels. With `by_hand`, each glyph is written again by another hand."""
    glyphs.random.seed(0)
    images, labels = [], []
    for make, count in counts.items():
        legible = (example for example in iter(make, None) if (example[0] > 0.5).sum() > 30)
        for ink, label in itertools.islice(legible, count):
            images.append(np.uint8(255 * digit_frame(glyphs.by_hand(ink) if by_hand else ink)[0]))
            labels.append(label)
    return torch.tensor(np.stack(images))[:, None], torch.tensor(labels)


def jostled(images: Tensor) -> Tensor:
    """Turned, slanted and stretched, with a pen that fades here and there."""
    count = len(images)
    turn = torch.randn(count, 1, 1) * 0.1 * torch.tensor([[0, 1, 0], [-1, 0, 0]])
    spread = torch.tensor([[0.12, 0.12, 0.03], [0.04, 0.05, 0.03]])
    warp = torch.eye(2, 3) + turn + torch.randn(count, 2, 3) * spread
    images = F.grid_sample(
        images, F.affine_grid(warp, list(images.shape), False), align_corners=False
    )
    fade = F.interpolate(
        torch.randn(count, 1, 7, 7), images.shape[2:], mode="bilinear"
    ) * torch.rand(count, 1, 1, 1)
    return (images * (1.2 + 0.6 * fade)).clamp(0, 1)


def train(pixels: Tensor, labels: Tensor) -> torch.nn.Module:
    model = proofreader.network()
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 4e-3, EPOCHS * -(-len(labels) // BATCH)
    )
    for epoch in range(EPOCHS):
        losses = []
        for batch in torch.randperm(len(labels)).split(BATCH):
            loss = F.cross_entropy(model(jostled(pixels[batch] / 255)), labels[batch])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            losses.append(loss.item())
        print(f"epoch {epoch + 1}: loss {np.mean(losses):.3f}", flush=True)
    return model


if __name__ == "__main__":
    torch.manual_seed(0)
    pixels, labels = made(glyphs.EXAMPLES, by_hand=False)
    np.savez_compressed(
        naming.EXAMPLES, pixels=pixels[:, 0] // 16 * 17, labels=labels.byte()
    )  # 16 greys pack well
    save_file(train(*made(glyphs.LESSONS, by_hand=True)).state_dict(), proofreader.WEIGHTS)
