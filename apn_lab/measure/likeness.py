"""Numbers for what the thesis judged by eye: likeness to digits, and tile seams."""

import torch
from torch import Tensor
from torch.nn import functional as F

from apn_core.config import Config
from apn_lab.data.digits import Digits

# About the correlation that 19 of 20 real digits have with their nearest training digit.
DIGIT_LIKE = 0.75
NEIGHBOURS = 5000  # the real digits among which a reconstruction looks for its nearest


def unit_rows(images: Tensor) -> Tensor:
    """A row for each image, such that the product of two rows is their images' correlation.

    A blank image gets zeros.
    """
    rows = images.flatten(1).float()
    centred = rows - rows.mean(dim=1, keepdim=True)
    return F.normalize(centred, dim=1, eps=1e-3)


def nearest(images: Tensor, references: Tensor) -> tuple[Tensor, Tensor]:
    """For each image, its highest correlation with any of `references`, and which one that is."""
    reference_columns = unit_rows(references).T  # (pixels, references)
    correlations = []
    indices = []
    for chunk in images.split(512):
        best = (unit_rows(chunk) @ reference_columns).max(dim=1)
        correlations.append(best.values)
        indices.append(best.indices)
    return torch.cat(correlations), torch.cat(indices)


def nearest_correlation(images: Tensor, references: Tensor) -> Tensor:
    """For each image, its highest correlation with any of `references`."""
    correlations, _ = nearest(images, references)
    return correlations


def drawn_classes(drawings: Tensor, digits: Digits) -> Tensor:
    """The class of each drawing that shows a digit. Other drawings are left out.

    A drawing shows a digit if it is like the mean image of one class, and more so than it is like
    the mean of all digits.
    """
    classes = digits.labels.unique()
    class_means = [digits.pixels[digits.labels == label].float().mean(dim=0) for label in classes]
    overall_mean = digits.pixels.float().mean(dim=0, keepdim=True)

    like_class, nearest_class = nearest(drawings, torch.stack(class_means))
    like_overall = nearest_correlation(drawings, overall_mean)
    shows_digit = (like_class >= DIGIT_LIKE) & (like_class > like_overall)
    return classes[nearest_class[shows_digit]]


def keeps_digit(reconstructions: Tensor, labels: Tensor, others: Digits) -> Tensor:
    """For each reconstruction, whether the nearest of `NEIGHBOURS` other digits has its label."""
    _, neighbours = nearest(reconstructions, others.pixels[:NEIGHBOURS])
    return others.labels[neighbours] == labels


def seam_ratio(images: Tensor, config: Config) -> float:
    """The mean step between neighbouring pixels at tile borders, over the mean step elsewhere."""
    across_borders = []
    inside_tiles = []
    for axis in (0, 1):  # down the image, then across it
        image_axis = 2 + axis
        steps = images.diff(dim=image_axis).abs()
        steps = steps.movedim(image_axis, 0)  # steps[i] leads into row or column i + 1

        starts = config.step[axis] * torch.arange(config.grid[axis])
        borders = torch.cat([starts, starts + config.patch[axis]])
        at_border = torch.isin(torch.arange(1, len(steps) + 1), borders)
        across_borders.append(steps[at_border].flatten())
        inside_tiles.append(steps[~at_border].flatten())
    return (torch.cat(across_borders).mean() / torch.cat(inside_tiles).mean()).item()
