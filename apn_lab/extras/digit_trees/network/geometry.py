"""Where ink lies, as six moments: the sums of ink times 1, y, x, y², yx and x².

Moments add up, so a node's are the sum of its children's. They describe an ellipse.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from apn_core.config import Config

UNIT = 4  # pixels in a unit of length
THINNEST = 0.06  # the variance across a line that is one pixel wide
SLACK = 0.15  # variance added to an ellipse that children are matched against


class Ellipse(NamedTuple):
    """The centre of some ink, the three entries of its covariance, and their determinant."""

    y: Tensor
    x: Tensor
    yy: Tensor
    yx: Tensor
    xx: Tensor
    determinant: Tensor


def pixel_moments(config: Config) -> Tensor:
    """(tiles, values a tile, 6): what a value of brightness 1 adds to its tile's moments."""
    axes = [(torch.arange(side) - (side - 1) / 2) / UNIT for side in config.image_size]
    y, x = torch.meshgrid(*axes, indexing="ij")
    terms = torch.stack([torch.ones_like(y), y, x, y * y, y * x, x * x])  # (6, height, width)
    terms = terms / (UNIT**2 * config.channels)

    height, width = config.patch
    tiles = terms.unfold(1, height, height).unfold(2, width, width)  # (6, rows, columns, *patch)
    tiles = tiles.flatten(3).flatten(1, 2)  # (6, tiles, pixels a tile)
    tiles = tiles.repeat(1, 1, config.channels)  # (6, tiles, values a tile)
    return tiles.permute(1, 2, 0).contiguous()


def mass(moments: Tensor) -> Tensor:
    """How much ink there is."""
    return moments[..., 0]


def per_mass(moments: Tensor) -> Tensor:
    """The moments as means over the ink, in place of sums."""
    return moments / (moments[..., :1] + 1e-3)


def centre(moments: Tensor) -> Tensor:
    """(..., 2): the mean y and x of the ink."""
    return per_mass(moments)[..., 1:3]


def ellipse(moments: Tensor, least: float = THINNEST) -> Ellipse:
    """The ellipse of the ink, with `least` added to each variance."""
    _, y, x, mean_yy, mean_yx, mean_xx = per_mass(moments).unbind(dim=-1)
    yy = mean_yy - y * y + least
    yx = mean_yx - y * x
    xx = mean_xx - x * x + least
    determinant = (yy * xx - yx * yx).clamp(min=1e-3)
    return Ellipse(y, x, yy, yx, xx, determinant)


def likelihood(parents: Tensor, children: Tensor) -> Tensor:
    """(batch, parents, children): how well each child's ink fits each parent's ellipse.

    This is the ink's mean log density under the parent's Gaussian, less a constant. It is linear
    in the child's moments, so it is one more product of queries and keys.
    """
    y, x, yy, yx, xx, determinant = ellipse(parents, SLACK)
    inverse_yy = xx / determinant
    inverse_yx = -yx / determinant
    inverse_xx = yy / determinant

    # The log density at a point is a polynomial in its y and x. These are its coefficients.
    linear_y = inverse_yy * y + inverse_yx * x
    linear_x = inverse_yx * y + inverse_xx * x
    constant = -(determinant.log() + linear_y * y + linear_x * x) / 2
    coefficients = [constant, linear_y, linear_x, -inverse_yy / 2, -inverse_yx, -inverse_xx / 2]
    return torch.stack(coefficients, dim=-1) @ per_mass(children).mT


def pose(moments: Tensor) -> Tensor:
    """Six numbers of about unit size for the network to read: ink, y, x, height, slant, width."""
    y, x, yy, yx, xx, _ = ellipse(moments)
    ink = mass(moments).log1p()
    height = yy.sqrt()
    slant = yx / (yy * xx).sqrt()
    width = xx.sqrt()
    return torch.stack([ink, y / 2, x / 2, height, slant, width], dim=-1)
