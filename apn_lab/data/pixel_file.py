"""Images that stay on disk, and are read a batch at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import IO, ClassVar

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class PixelFile:
    """As much of a uint8 (images, channels, height, width) tensor as training and measuring need."""

    file: IO[bytes]  # the raw bytes of one image after another
    image_shape: tuple[int, int, int]
    rows: Tensor  # which of the file's images these are
    device: torch.device = torch.device("cpu")
    dtype: ClassVar[torch.dtype] = torch.uint8

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Tensor | slice) -> Tensor:
        size, content = math.prod(self.image_shape), bytearray()
        for row in self.rows[chosen.cpu() if isinstance(chosen, Tensor) else chosen].tolist():
            self.file.seek(row * size)
            content += self.file.read(size)
        return (
            torch.frombuffer(content, dtype=torch.uint8).view(-1, *self.image_shape).to(self.device)
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), *self.image_shape

    def numel(self) -> int:
        return math.prod(self.shape)

    def split(self, size: int) -> Iterator[Tensor]:
        return (self[start : start + size] for start in range(0, len(self), size))

    def to(self, device: torch.device) -> "PixelFile":
        """The same images, with each batch delivered on `device`."""
        return replace(self, device=device)


Pixels = Tensor | PixelFile
