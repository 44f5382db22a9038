"""New scenes from old: objects that lie apart are cut out, and pasted together at random."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from apn_lab.data.pixel_file import Pixels
from apn_lab.measure import grouping

MOST_PIECES = 20_000


def each_image(pixels: Pixels) -> Iterator[np.ndarray]:
    """One image at a time. They are read in chunks, since they may lie in a file."""
    for chunk in pixels.split(256):
        yield from chunk.cpu().numpy()


def separate_objects(image: np.ndarray, objects: int) -> list[np.ndarray]:
    """Each large blot on a canvas of its own, if the ink falls into just `objects` of them."""
    ink = image.max(axis=0)
    blots = grouping.blots(ink > 0)  # (height, width): the number of each pixel's blot
    shares = np.bincount(blots.ravel(), weights=ink.ravel()) / max(int(ink.sum()), 1)
    large = np.flatnonzero(shares > 0.2 / objects)
    if len(large) == objects and shares[large].sum() > 0.99:
        return [image * (blots == blot) for blot in large]
    return []


def cut_pieces(pixels: Pixels, objects: int) -> Tensor:
    """uint8 (pieces, channels, height, width): the objects of those images where they lie apart."""
    pieces = []
    for image in each_image(pixels):
        pieces += separate_objects(image, objects)
        if len(pieces) >= MOST_PIECES:
            break
    if not pieces:
        raise ValueError(
            f"with objects={objects}, "
            "some training images must show that many separate blots on black"
        )
    return torch.from_numpy(np.stack(pieces))


def shift(pieces: Tensor, random: torch.Generator) -> Tensor:
    """Move each piece at random, by up to a twelfth of the canvas."""
    count, _, height, width = pieces.shape
    reach = min(height, width) // 12
    framed = F.pad(pieces, (reach, reach, reach, reach))
    crops = framed.unfold(2, height, 1).unfold(3, width, 1)  # a crop for every possible move
    down, right = torch.randint(2 * reach + 1, (2, count), generator=random)
    return crops[torch.arange(count), :, down, right]


def smallest_gaps(scenes: Tensor) -> Tensor:
    """(scenes,): the pixels between the centres of the two closest pieces of each scene."""
    ink = scenes.float().sum(dim=2)  # (scenes, objects, height, width)
    _, objects, height, width = ink.shape
    y_sums = ink.sum(dim=3) @ torch.arange(float(height))
    x_sums = ink.sum(dim=2) @ torch.arange(float(width))
    masses = ink.sum(dim=(2, 3)).clamp(min=1)
    centres = torch.stack([y_sums, x_sums], dim=2) / masses[..., None]  # (scenes, objects, 2)
    pairs = combinations(range(objects), 2)
    gaps = [(centres[:, first] - centres[:, second]).norm(dim=1) for first, second in pairs]
    return torch.stack(gaps).amin(dim=0)


def paste(pieces: Tensor, count: int, objects: int, random: torch.Generator) -> Tensor:
    """uint8 (count, objects, channels, height, width): random pieces, which may touch and overlap.

    Twice as many scenes are drawn as are needed. Those in which two pieces lie nearly on top of
    each other are passed over, while there are others.
    """
    picks = torch.randint(len(pieces), (2 * count * objects,), generator=random)
    scenes = shift(pieces[picks], random).unflatten(0, (-1, objects))
    is_crowded = smallest_gaps(scenes) < min(pieces.shape[2:]) / 5
    crowded_last = is_crowded.byte().argsort(stable=True)
    return scenes[crowded_last[:count]]
