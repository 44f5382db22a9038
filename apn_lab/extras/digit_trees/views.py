"""Random changes to images that leave what they show as it was, and scenes pasted together from pieces."""

import math
from itertools import combinations

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from apn_lab.data.pixel_file import Pixels
from apn_lab.measure import grouping

MOST_PIECES = 20_000


def uniform(random: torch.Generator, like: Tensor, low: float, high: float, *shape: int) -> Tensor:
    """(len(like), *shape) values, drawn on the CPU so that every device sees the same."""
    return (low + (high - low) * torch.rand(len(like), *shape, generator=random)).to(like.device)


def warped(images: Tensor, strength: float, random: torch.Generator) -> Tensor:
    """Turned, sheared, stretched, shifted and bent, with thicker or thinner strokes."""
    if not strength:
        return images

    def within(limit: float, *shape: int) -> Tensor:
        return uniform(random, images, -limit * strength, limit * strength, *shape)

    angle = within(0.3)
    turn = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], dim=1)
    stretch = torch.stack(
        [(within(0.25) + 0.05).exp(), within(0.35), 0 * angle, (within(0.15) + 0.05).exp()], dim=1
    )
    affine = torch.cat([turn.view(-1, 2, 2) @ stretch.view(-1, 2, 2), within(0.12, 2, 1)], dim=2)
    coarse = F.affine_grid(affine, [len(images), 1, 5, 5], align_corners=True) + within(
        0.12, 5, 5, 2
    )
    grid = F.interpolate(
        coarse.permute(0, 3, 1, 2), images.shape[2:], mode="bilinear", align_corners=True
    )
    moved = F.grid_sample(images, grid.permute(0, 2, 3, 1), align_corners=True)
    weight, blurred = within(1, 1, 1, 1), F.avg_pool2d(moved, 3, 1, 1)
    return (moved + weight * torch.where(weight > 0, 1.5 * blurred, 0.8 * (1 - blurred))).clamp(
        0, 1
    )


def smudged(images: Tensor, chance: float, random: torch.Generator) -> Tensor:
    """Some with a box erased, and some with a short stray stroke."""

    def between(low: float, high: float) -> Tensor:
        return uniform(random, images, low, high, 1, 1, 1)

    height, width = images.shape[2:]
    y, x = torch.arange(height).to(images)[:, None], torch.arange(width).to(images)
    in_rows = (y / height - between(0.2, 0.8)).abs() < between(0.07, 0.18)
    in_columns = (x / width - between(0.2, 0.8)).abs() < between(0.07, 0.18)
    images = images * ~(in_rows & in_columns & (between(0, 1) < chance))
    angle, down, right = (
        between(0, math.pi),
        y - height * between(0.25, 0.75),
        x - width * between(0.25, 0.75),
    )
    along, across = (
        right * angle.cos() + down * angle.sin(),
        down * angle.cos() - right * angle.sin(),
    )
    stroke = (1.6 - torch.hypot((along.abs() - width * between(0.07, 0.21)).relu(), across)).clamp(
        0, 1
    )
    return torch.maximum(images, stroke * (between(0, 1) < chance))


def cut_pieces(pixels: Pixels, objects: int) -> Tensor:
    """Single objects, each on a canvas of its own, from those images whose ink falls into just `objects` blots."""
    pieces = []
    for image in (image for chunk in pixels.split(256) for image in chunk.cpu().numpy()):
        ink = image.max(axis=0)
        blots = grouping.blots(ink > 0)
        shares = np.bincount(blots.ravel(), ink.ravel()) / max(int(ink.sum()), 1)
        large = np.flatnonzero(shares > 0.2 / objects)
        if len(large) == objects and shares[large].sum() > 0.99:
            pieces += [image * (blots == blot) for blot in large]
        if len(pieces) >= MOST_PIECES:
            break
    if not pieces:
        raise ValueError(
            f"with objects={objects}, some training images must show that many separate blots on black"
        )
    return torch.from_numpy(np.stack(pieces))


def pasted(pieces: Tensor, count: int, objects: int, random: torch.Generator) -> Tensor:
    """uint8 (count, objects, channels, height, width): random pieces, shifted a little, that may touch and overlap.

    Sets in which two pieces lie nearly on top of each other are passed over, while there are others.
    """
    tries, (height, width) = 2 * count * objects, pieces.shape[2:]
    reach = min(height, width) // 12
    framed = F.pad(pieces[torch.randint(len(pieces), (tries,), generator=random)], (reach,) * 4)
    down, right = torch.randint(2 * reach + 1, (2, tries), generator=random)
    moved = framed.unfold(2, height, 1).unfold(3, width, 1)[torch.arange(tries), :, down, right]
    sets = moved.unflatten(0, (-1, objects))
    ink = sets.float().sum(dim=2)
    sums = [
        ink.sum(dim=3) @ torch.arange(float(height)),
        ink.sum(dim=2) @ torch.arange(float(width)),
    ]
    centres = torch.stack(sums, dim=2) / ink.sum(dim=(2, 3)).clamp(min=1)[..., None]
    gaps = torch.stack(
        [(centres[:, a] - centres[:, b]).norm(dim=1) for a, b in combinations(range(objects), 2)]
    )
    return sets[(gaps.amin(dim=0) < min(height, width) / 5).byte().argsort(stable=True)[:count]]
