"""Images to sequences of patches, or tiles, and back (section 4.1)."""

import torch
from torch import Tensor
from torch.nn import functional as F

from apn_core.checks import check_shape, instance
from apn_core.config import Config


def patchify(images: Tensor, config: Config) -> Tensor:
    """(batch, channels, height, width) -> (batch, patches, values a patch), in reading order."""
    instance("config", config, Config)
    check_shape("images", images, config.channels, *config.image_size)
    height, width = config.patch
    down, across = config.step
    strips = images.unfold(2, height, down)  # (batch, channels, rows, image width, height)
    windows = strips.unfold(3, width, across)  # (batch, channels, rows, columns, height, width)
    windows = windows.permute(0, 2, 3, 1, 4, 5)  # (batch, rows, columns, channels, height, width)
    return windows.reshape(len(images), config.patches, -1)


def unpatchify(patches: Tensor, config: Config) -> Tensor:
    """The inverse of `patchify`. Where patches overlap, a pixel is the mean of its copies."""
    instance("config", config, Config)
    check_shape("patches", patches, config.patches, config.patch_values)
    if config.stride is None:
        windows = patches.reshape(-1, *config.grid, config.channels, *config.patch)
        windows = windows.permute(0, 3, 1, 4, 2, 5)  # (batch, channels, rows, h, columns, w)
        return windows.reshape(-1, config.channels, *config.image_size)

    def add_up(values: Tensor) -> Tensor:
        return F.fold(values.mT, config.image_size, config.patch, stride=config.step)

    copies = add_up(torch.ones_like(patches[:1]))
    return add_up(patches) / copies
