"""Images that stay on disk, and are read a batch at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import IO, ClassVar

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class PixelFile:
    """Stands in for a uint8 (images, channels, height, width) tensor in training and measuring."""

    file: IO[bytes]  # the raw bytes of one image after another
    image_shape: tuple[int, int, int]
    rows: Tensor  # which of the file's images these are
    device: torch.device = torch.device("cpu")
    dtype: ClassVar[torch.dtype] = torch.uint8

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Tensor | slice) -> Tensor:
        if isinstance(chosen, Tensor):
            chosen = chosen.cpu()
        size = math.prod(self.image_shape)  # bytes an image
        content = bytearray()
        for row in self.rows[chosen].tolist():
            self.file.seek(row * size)
            content += self.file.read(size)
        pixels = torch.frombuffer(content, dtype=torch.uint8)
        pixels = pixels.view(-1, *self.image_shape)  # (images, channels, height, width)
        return pixels.to(self.device)

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), *self.image_shape

    def numel(self) -> int:
        return math.prod(self.shape)

    def split(self, size: int) -> Iterator[Tensor]:
        return (self[start : start + size] for start in range(0, len(self), size))

    def to(self, device: torch.device) -> "PixelFile":
        """Give the same images, with each batch delivered on `device`."""
        return replace(self, device=device)


Pixels = Tensor | PixelFile
