"""Images to sequences of patches and back (section 4.1)."""

import torch
from torch import Tensor
from torch.nn import functional as F

from apn_core.checks import check_shape, instance
from apn_core.config import Config


def patchify(images: Tensor, config: Config) -> Tensor:
    """(batch, channels, height, width) -> (batch, patches, values a patch), in reading order."""
    check_shape("images", images, instance("config", config, Config).channels, *config.image_size)
    (height, width), (down, across) = config.patch, config.step
    windows = images.unfold(2, height, down).unfold(
        3, width, across
    )  # (batch, channels, rows, columns, h, w)
    return windows.permute(0, 2, 3, 1, 4, 5).reshape(len(images), config.patches, -1)


def unpatchify(patches: Tensor, config: Config) -> Tensor:
    """The inverse of `patchify`. Where patches overlap, a pixel is the mean of its copies."""
    check_shape("patches", patches, instance("config", config, Config).patches, config.patch_values)
    if config.stride is None:
        windows = patches.reshape(-1, *config.grid, config.channels, *config.patch)
        return windows.permute(0, 3, 1, 4, 2, 5).reshape(-1, config.channels, *config.image_size)

    def add_up(values: Tensor) -> Tensor:
        return F.fold(values.mT, config.image_size, config.patch, stride=config.step)

    return add_up(patches) / add_up(torch.ones_like(patches[:1]))
