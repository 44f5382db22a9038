"""Line drawings drawn again from their found pieces: by another hand, and with another pen."""

from collections.abc import Sequence

import torch
from torch import Tensor

from apn_core.config import Config
from apn_core.tree.options import Tree

PENS = (0.018, 0.065)  # the range of widths, as shares of the side
PEN = 0.028  # the width with no warp
STRAY = ((0.015, 0.09), (0.008, 0.04), (0.015, 0.06))  # for strokes, parts and components: a shift, and a stretch


def moved(points: Tensor, groups: Tensor, shift: float, stretch: float, random: torch.Generator) -> Tensor:
    """Points x + iy, with each group shifted, turned and stretched about its own centre."""
    count = int(groups.max()) + 1
    centres = points.new_zeros(count).index_add_(0, groups, points) / groups.bincount().clamp(min=1)
    by, turn, squeeze = torch.randn(3, count, dtype=points.dtype, generator=random)[:, groups]
    offsets = points - centres[groups]
    return points + shift * by + stretch * (turn * offsets + squeeze * offsets.conj())


def redrawn(
    drawings: Sequence[tuple[Tensor, Tensor]], config: Config, random: torch.Generator
) -> tuple[Tensor, list[Tensor]]:
    """Images of what `pieces.found` gave, and for each level the (batch, tiles, pieces) ink of each piece."""
    options, (height, width), count = Tree.of(config.tree), config.image_size, len(drawings)
    image = torch.arange(count).repeat_interleave(torch.tensor([len(points) for points, _ in drawings]))
    points = torch.view_as_complex(torch.cat([points for points, _ in drawings]))
    labels = torch.cat([labels for _, labels in drawings], dim=1).long()
    sizes = (labels.amax(dim=1) + 1).tolist()
    strayed, care = points, 1.5 * torch.rand(count, generator=random)[image]  # some hands are steady, and some not
    for level, size, (shift, stretch) in zip(labels, sizes, STRAY, strict=True):
        strayed = moved(strayed, image * size + level, shift, stretch, random)
    points = points + options.stray * care * (strayed - points)
    heights, directions, phases = torch.randn(3, count, 3, dtype=points.dtype, generator=random)[:, image]
    waves = (heights * (5 * (points[:, None] * directions).real + phases.angle()).sin()).sum(dim=1)
    points = points + options.warp * care * (moved(points, image, 0.02, 0.07, random) - points + 0.025 * waves)

    pens = PENS[0] * (PENS[1] / PENS[0]) ** torch.rand(count, generator=random) ** 1.3
    pressure = torch.randn(count * sizes[0], generator=random)[image * sizes[0] + labels[0]] + waves.real
    pens = (pens[image] * (0.12 * care * pressure).exp()).clamp(*PENS)
    radius = (PEN + min(options.warp, 1) * (pens - PEN))[:, None, None] * min(height, width) / 2
    y, x = (points.real * height - 0.5)[:, None, None], (points.imag * width - 0.5)[:, None, None]
    steps = torch.arange(-int(radius.max() + 0.5), int(radius.max() + 0.5) + 2)
    rows, columns = (y.floor() + steps[:, None]).clamp(0, height - 1), (x.floor() + steps).clamp(0, width - 1)
    depth = radius + 0.5 - torch.hypot(rows - y, columns - x)
    point, row, column = (depth > 0).nonzero().T
    pixel = (image[point] * height + rows[point, row, 0].long()) * width + columns[point, 0, column].long()
    depth, deepest = depth[point, row, column], torch.zeros(count * height * width)
    owned = depth == deepest.scatter_reduce_(0, pixel, depth, "amax")[pixel]  # a pixel goes to its nearest points
    point, pixel, ink = point[owned], pixel[owned], depth[owned].clamp(max=1)
    tile = pixel // width // config.patch[0] * config.grid[1] + pixel % width // config.patch[1]
    levels = [
        torch.bincount(tile * size + level[point], ink, count * config.patches * size).view(count, -1, size)
        for level, size in zip(labels, sizes, strict=True)
    ]
    return deepest.clamp(max=1).view(count, 1, height, width), levels
