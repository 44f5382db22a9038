"""Numbers for what the thesis judged by eye: likeness to digits, and tile seams."""

import torch
from torch import Tensor
from torch.nn import functional as F

from apn_core.config import Config
from apn_lab.data.digits import Digits

DIGIT_LIKE = (
    0.75  # about the correlation that 19 of 20 real digits have with their nearest training digit
)
NEIGHBOURS = 5000  # the real digits among which a reconstruction looks for its nearest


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


def drawn_classes(drawings: Tensor, digits: Digits) -> Tensor:
    """The class of each drawing that is like one class's mean image, and more so than like the mean of all."""
    classes = digits.labels.unique()
    means = torch.stack(
        [digits.pixels[digits.labels == label].float().mean(dim=0) for label in classes]
    )
    likeness, which = nearest(drawings, means)
    common = nearest_correlation(drawings, digits.pixels.float().mean(dim=0, keepdim=True))
    return classes[which[(likeness >= DIGIT_LIKE) & (likeness > common)]]


def keeps_digit(reconstructions: Tensor, labels: Tensor, others: Digits) -> Tensor:
    """For each reconstruction, whether the nearest of the first `NEIGHBOURS` other digits has its label."""
    return others.labels[nearest(reconstructions, others.pixels[:NEIGHBOURS])[1]] == labels


def seam_ratio(images: Tensor, config: Config) -> float:
    """The mean step between neighbouring pixels where patches begin or end, over the mean step elsewhere."""
    across, inside = [], []
    for axis, patch, stride, count in zip(
        (2, 3), config.patch, config.step, config.grid, strict=True
    ):
        steps = images.diff(dim=axis).abs().movedim(axis, 0)
        starts = stride * torch.arange(count)
        border = torch.isin(torch.arange(1, len(steps) + 1), torch.cat([starts, starts + patch]))
        across.append(steps[border].flatten())
        inside.append(steps[~border].flatten())
    return (torch.cat(across).mean() / torch.cat(inside).mean()).item()
