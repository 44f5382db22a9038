"""Writes what `apn.parse_tree` learns from labels: the examples that name a root, and the proofreader's weights.

`python -m scripts.teach_reader` needs the fonts of `glyphs.PACKAGES`. Real digits are from MNIST's training split.
"""

import itertools
from collections.abc import Callable

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional as F

import apn_core as apn
from apn_lab.own.writing import naming, proofreader
from apn_lab.own.writing.forms import digit_frame
from apn_lab.own.writing.proofreader import KANJI, MISCUT, SIGN
from scripts import glyphs

EPOCHS, BATCH = 8, 128
Example = tuple[np.ndarray, int]


class Glyphs:
    """Each method makes one example of a kind."""

    def __init__(self) -> None:
        self.digits, self.random = apn.Data().load()[0], np.random.RandomState(0)

    def pick(self, choices: str | list[str]) -> str:
        return choices[self.random.randint(len(choices))]

    def real(self) -> Example:
        index = self.random.randint(len(self.digits))
        return glyphs.enlarged(self.digits.pixels[index, 0].numpy()), int(self.digits.labels[index])

    def drawn(self) -> Example:
        digit = self.random.randint(10)
        return glyphs.drawn(self.pick(glyphs.STYLES[digit].split(";")), self.random), digit

    def typed(self) -> Example:
        digit = self.random.randint(10)
        return glyphs.typed(str(digit), self.pick(glyphs.LATIN.split())), digit

    def sign(self) -> Example:
        text = self.pick(glyphs.LETTERS + list(glyphs.SIGNS))
        return glyphs.typed(text, self.pick(glyphs.LATIN.split())), SIGN

    def word(self) -> Example:
        text = "".join(self.pick("abcdefghiklmnoprstuy") for _ in range(self.random.randint(2, 5)))
        return glyphs.typed(text, self.pick(glyphs.LATIN.split())), SIGN

    def smudge(self) -> Example:
        return glyphs.smudge(self.random), SIGN

    def digit(self, but: tuple[int, ...] = ()) -> np.ndarray:
        ink, label = self.real() if self.random.rand() < 0.6 else self.drawn()
        return self.digit(but) if label in but else ink

    def sideways(self) -> Example:
        return np.rot90(self.digit(but=(0,)), self.random.choice([1, 3])), SIGN

    def pair(self) -> Example:
        return glyphs.side_by_side(self.digit(), self.digit(), self.random), MISCUT

    def fragment(self) -> Example:
        return glyphs.fragment(self.digit(but=(1, 4, 7, 9)), self.random), MISCUT  # theirs can be a whole 1

    def kanji(self) -> Example:
        text = self.pick(glyphs.KANJI if self.random.rand() < 0.65 else glyphs.SIMPLE_KANJI)
        return glyphs.typed(text, self.pick(glyphs.JAPANESE.split())), KANJI


def made(counts: dict[Callable[[], Example], int], random: np.random.RandomState | None) -> tuple[Tensor, Tensor]:
    """Bytes in MNIST's form, and labels. With `random`, each glyph is written again by another hand."""
    images, labels = [], []
    for make, count in counts.items():
        legible = (example for example in iter(make, None) if (example[0] > 0.5).sum() > 30)
        for ink, label in itertools.islice(legible, count):
            images.append(np.uint8(255 * digit_frame(glyphs.by_hand(ink, random) if random else ink)[0]))
            labels.append(label)
    return torch.tensor(np.stack(images))[:, None], torch.tensor(labels)


def jostled(images: Tensor) -> Tensor:
    """Turned, slanted and stretched, with a pen that fades here and there."""
    count = len(images)
    turn = torch.randn(count, 1, 1) * 0.1 * torch.tensor([[0, 1, 0], [-1, 0, 0]])
    spread = torch.tensor([[0.12, 0.12, 0.03], [0.04, 0.05, 0.03]])
    warp = torch.eye(2, 3) + turn + torch.randn(count, 2, 3) * spread
    images = F.grid_sample(images, F.affine_grid(warp, list(images.shape), False), align_corners=False)
    fade = F.interpolate(torch.randn(count, 1, 7, 7), images.shape[2:], mode="bilinear") * torch.rand(count, 1, 1, 1)
    return (images * (1.2 + 0.6 * fade)).clamp(0, 1)


def train(pixels: Tensor, labels: Tensor) -> torch.nn.Module:
    model = proofreader.network()
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, EPOCHS * -(-len(labels) // BATCH))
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


def lessons(make: Glyphs) -> tuple[Tensor, Tensor]:
    counts = {make.real: 70_000, make.drawn: 30_000, make.typed: 12_000, make.sign: 32_000, make.word: 3_000}
    counts |= {make.smudge: 4_000, make.sideways: 4_000, make.pair: 14_000, make.fragment: 6_000, make.kanji: 9_000}
    return made(counts, make.random)


if __name__ == "__main__":
    torch.manual_seed(0)
    make = Glyphs()
    pixels, labels = made({make.real: 1_000, make.drawn: 1_400}, None)
    np.savez_compressed(naming.EXAMPLES, pixels=pixels[:, 0] // 16 * 17, labels=labels.byte())  # 16 greys pack well
    save_file(train(*lessons(Glyphs())).state_dict(), proofreader.WEIGHTS)
