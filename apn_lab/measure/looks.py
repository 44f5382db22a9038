"""Numbers for what the thesis judged by eye: likeness to digits, locality and tile seams."""

import torch
from torch import Tensor
from torch.nn import functional as F

from apn_core.config import Config
from apn_lab.data.digits import Digits

DIGIT_LIKE = 0.75  # about the correlation that 19 of 20 real digits have with their nearest training digit


def unit(images: Tensor) -> Tensor:
    """Rows whose products are correlations. A blank image gets zeros."""
    flat = images.flatten(1).float()
    return F.normalize(flat - flat.mean(dim=1, keepdim=True), dim=1, eps=1e-3)


def nearest(images: Tensor, references: Tensor) -> tuple[Tensor, Tensor]:
    """For each image, its highest correlation with any of `references`, and which one that is."""
    known = unit(references).T
    best = [(unit(chunk) @ known).max(dim=1) for chunk in images.split(512)]
    return torch.cat([found.values for found in best]), torch.cat([found.indices for found in best])


def nearest_correlation(images: Tensor, references: Tensor) -> Tensor:
    return nearest(images, references)[0]


def drawing_measures(drawings: Tensor, digits: Digits) -> dict[str, float]:
    """How many drawings look like a real digit, of how many classes, and their mean correlation with each other."""
    (likeness, which), count = nearest(drawings, digits.pixels), len(drawings)
    pairs = (unit(drawings) @ unit(drawings).T).fill_diagonal_(0)
    return {
        "drawn_digits": int((likeness >= DIGIT_LIKE).sum()),
        "drawn_kinds": len(digits.labels[which[likeness >= DIGIT_LIKE]].unique()),
        "drawn_likeness": likeness.median().item(),
        "drawn_alike": pairs.sum().item() / max(count * (count - 1), 1),
    }


def locality(images: Tensor, config: Config, tiles: int = 3) -> Tensor:
    """For each image, the largest share of its squared difference from their mean that one window of tiles holds."""
    squares = (images - images.mean(dim=0)).square().sum(dim=1, keepdim=True)
    by_tile = F.avg_pool2d(squares, config.step)
    window = [min(tiles, side) for side in by_tile.shape[2:]]
    in_windows = F.avg_pool2d(by_tile, window, stride=1, divisor_override=1)
    return in_windows.flatten(1).amax(dim=1) / by_tile.flatten(1).sum(dim=1).clamp(min=1e-12)


def seam_ratio(images: Tensor, config: Config) -> float:
    """The mean step between neighbouring pixels where patches begin or end, over the mean step elsewhere."""
    across, inside = [], []
    for axis, patch, stride, count in zip((2, 3), config.patch, config.step, config.grid, strict=True):
        steps = images.diff(dim=axis).abs().movedim(axis, 0)
        starts = stride * torch.arange(count)
        border = torch.isin(torch.arange(1, len(steps) + 1), torch.cat([starts, starts + patch]))
        across.append(steps[border].flatten())
        inside.append(steps[~border].flatten())
    return (torch.cat(across).mean() / torch.cat(inside).mean()).item()
