"""Where ink lies, as six moments: the sums of ink times 1, y, x, y², yx and x².

Moments add up, so a node's are the sum of its children's. They describe an ellipse.
"""

import torch
from torch import Tensor

from apn_core.config import Config

UNIT = 4  # pixels in a unit of length
THINNEST = 0.06  # the variance across a line that is one pixel wide
SLACK = 0.15  # variance added to an ellipse that children are matched against


def pixel_moments(config: Config) -> Tensor:
    """(tiles, values a tile, 6): what each value adds to its tile's moments, for each unit of brightness."""
    y, x = torch.meshgrid(
        *((torch.arange(side) - (side - 1) / 2) / UNIT for side in config.image_size), indexing="ij"
    )
    terms = torch.stack([torch.ones_like(y), y, x, y * y, y * x, x * x]) / (
        UNIT**2 * config.channels
    )
    tiles = terms.unfold(1, config.patch[0], config.patch[0]).unfold(
        2, config.patch[1], config.patch[1]
    )
    return (
        tiles.flatten(3).flatten(1, 2).repeat(1, 1, config.channels).permute(1, 2, 0).contiguous()
    )


def per_mass(moments: Tensor) -> Tensor:
    return moments / (moments[..., :1] + 1e-3)


def ellipse(moments: Tensor, least: float = THINNEST) -> tuple[Tensor, ...]:
    """The centre (y, x), the covariance (yy, yx, xx) with `least` added to each variance, and its determinant."""
    _, y, x, yy, yx, xx = per_mass(moments).unbind(dim=-1)
    yy, yx, xx = yy - y * y + least, yx - y * x, xx - x * x + least
    return y, x, yy, yx, xx, (yy * xx - yx * yx).clamp(min=1e-3)


def likelihood(parents: Tensor, children: Tensor) -> Tensor:
    """(batch, parents, children): the mean log density of a child's ink under a parent's Gaussian, less a constant.

    It is linear in the child's moments, so it is one more product of queries and keys.
    """
    y, x, yy, yx, xx, determinant = ellipse(parents, SLACK)
    a, b, c = xx / determinant, -yx / determinant, yy / determinant
    u, v = a * y + b * x, b * y + c * x
    queries = torch.stack(
        [-(determinant.log() + u * y + v * x) / 2, u, v, -a / 2, -b, -c / 2], dim=-1
    )
    return queries @ per_mass(children).mT


def pose(moments: Tensor) -> Tensor:
    """Six numbers of about unit size for the network to read: mass, place, height, slant and width."""
    y, x, yy, yx, xx, _ = ellipse(moments)
    return torch.stack(
        [moments[..., 0].log1p(), y / 2, x / 2, yy.sqrt(), yx / (yy * xx).sqrt(), xx.sqrt()], dim=-1
    )
