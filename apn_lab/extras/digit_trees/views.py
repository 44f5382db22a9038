"""Random changes to images that leave what they show as it was."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F


def uniform(random: torch.Generator, like: Tensor, low: float, high: float, *shape: int) -> Tensor:
    """(len(like), *shape) values, drawn on the CPU so that every device sees the same."""
    values = low + (high - low) * torch.rand(len(like), *shape, generator=random)
    return values.to(like.device)


def warp(images: Tensor, strength: float, random: torch.Generator) -> Tensor:
    """Turn, shear, stretch, shift and bend each image, and make its strokes thicker or thinner."""
    if not strength:
        return images

    def within(limit: float, *shape: int) -> Tensor:
        return uniform(random, images, -limit * strength, limit * strength, *shape)

    angle = within(0.3)
    x_scale = (within(0.25) + 0.05).exp()
    shear = within(0.35)
    y_scale = (within(0.15) + 0.05).exp()
    shift = within(0.12, 2, 1)
    turn = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], dim=1)
    stretch = torch.stack([x_scale, shear, torch.zeros_like(shear), y_scale], dim=1)
    linear = turn.view(-1, 2, 2) @ stretch.view(-1, 2, 2)
    affine = torch.cat([linear, shift], dim=2)  # (batch, 2, 3)

    # To bend the image, move each point of a coarse 5x5 grid, and interpolate between them.
    grid = F.affine_grid(affine, [len(images), 1, 5, 5], align_corners=True)  # (batch, 5, 5, 2)
    grid = grid + within(0.12, 5, 5, 2)
    grid = grid.permute(0, 3, 1, 2)
    grid = F.interpolate(grid, images.shape[2:], mode="bilinear", align_corners=True)
    grid = grid.permute(0, 2, 3, 1)  # (batch, height, width, 2)
    moved = F.grid_sample(images, grid, align_corners=True)

    # Strokes thicken where ink is added near ink, and thin where it is taken near the ground.
    thickening = within(1, 1, 1, 1)
    near_ink = F.avg_pool2d(moved, kernel_size=3, stride=1, padding=1)
    change = torch.where(thickening > 0, 1.5 * near_ink, 0.8 * (1 - near_ink))
    return (moved + thickening * change).clamp(0, 1)


def smudge(images: Tensor, chance: float, random: torch.Generator) -> Tensor:
    """Erase a box from some images, and add a short stray stroke to some."""

    def between(low: float, high: float) -> Tensor:
        return uniform(random, images, low, high, 1, 1, 1)

    height, width = images.shape[2:]
    y = torch.arange(height).to(images)[:, None]
    x = torch.arange(width).to(images)

    in_rows = (y / height - between(0.2, 0.8)).abs() < between(0.07, 0.18)
    in_columns = (x / width - between(0.2, 0.8)).abs() < between(0.07, 0.18)
    has_box = between(0, 1) < chance
    images = images * ~(in_rows & in_columns & has_box)

    # Each pixel's place, measured from the middle of the stroke, along it and across it.
    angle = between(0, math.pi)
    down = y - height * between(0.25, 0.75)
    right = x - width * between(0.25, 0.75)
    along = right * angle.cos() + down * angle.sin()
    across = down * angle.cos() - right * angle.sin()

    half_length = width * between(0.07, 0.21)
    past_end = (along.abs() - half_length).relu()
    stroke = (1.6 - torch.hypot(past_end, across)).clamp(0, 1)
    has_stroke = between(0, 1) < chance
    return torch.maximum(images, stroke * has_stroke)
