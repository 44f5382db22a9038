"""Learned Gaussians, whose log densities for many values are one matrix product."""

import math

import torch
from torch import Tensor, nn


def moments(values: Tensor) -> Tensor:
    """Join x², x and 1, in which a log density is linear: (..., axes) to (..., 2 × axes + 1)."""
    ones = torch.ones_like(values[..., :1])
    return torch.cat([values.square(), values, ones], -1)


class Gaussians(nn.Module):
    """One Gaussian with independent axes for each member and query.

    `means` is (members, queries, axes). No deviation can get smaller than `floor`.
    """

    def __init__(self, means: Tensor, deviation: float, floor: float) -> None:
        super().__init__()
        self.means = nn.Parameter(means)
        self.spreads = nn.Parameter(torch.full_like(means, math.log(deviation)))
        self.floor = floor

    def deviations(self) -> Tensor:
        return self.spreads.exp() + self.floor

    def weights(self) -> Tensor:
        """Make the matrix for which `moments(x) @ weights()` is each Gaussian's log density at x.

        log N(x; μ, σ) = -x² / 2σ² + xμ / σ² - (μ² / 2σ² + log σ√(2π)), summed over the axes.
        """
        deviations = self.deviations()  # (members, queries, axes)
        quadratic = -0.5 / deviations**2
        linear = self.means / deviations**2
        log_normaliser = (deviations * math.sqrt(2 * math.pi)).log()
        by_axis = (self.means / deviations).square() / 2 + log_normaliser
        constant = -by_axis.sum(2, keepdim=True)
        return torch.cat([quadratic, linear, constant], 2).mT  # (members, 2 × axes + 1, queries)

    def sample(self, member: int, query: int, random: torch.Generator) -> Tensor:
        """Draw from one Gaussian, on the CPU, at half its deviation, which draws more neatly."""
        mean = self.means[member, query].cpu()
        deviation = self.deviations()[member, query].cpu()
        noise = torch.randn(len(mean), generator=random) / 2
        return mean + deviation * noise
