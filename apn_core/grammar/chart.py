"""The chart: up sums over all binary trees of a batch of inputs, and down is its gradient, written by hand."""

from typing import Any

import torch
from torch import Tensor


class Chart:
    """The inside pass, in probabilities with one log scale for each span. Making a chart runs it.

    root: (..., queries) probabilities, inner queries first. rules: (2, ..., inner, queries), of each left and right
    child. leaves: (..., tokens, batch, leaves) log scores. layout: nothing, or for each width from 2 a log factor
    (splits, ..., starts, batch, inner). The dots are an axis of grammars that run side by side, or nothing.
    """

    def __init__(self, root: Tensor, rules: Tensor, leaves: Tensor, *layout: Tensor) -> None:
        (*members, n, batch, _), inner = leaves.shape, rules.shape[-2]
        self.root, self.rules, self.n, self.laid_out = root, rules, n, bool(layout)
        self.kinds = [slice(inner, None)] + [slice(inner)] * (
            n - 1
        )  # the queries that fit each width
        self.sides = leaves.new_empty(
            2, n, *members, n, batch, inner
        )  # each span as each parent's child
        scales = leaves.new_empty(2, n, *members, n, batch, 1)
        self.inside: list[
            Tensor
        ] = []  # for each width, (..., starts, batch, queries), with a largest value of 1
        self.weights: list[
            tuple[Tensor, Tensor]
        ] = []  # for each width from 2: of the splits, and their divisor
        for width, kind in enumerate(self.kinds, start=1):
            if width == 1:
                scale = leaves.amax(-1, keepdim=True)
                inside = (leaves - scale).exp_()
            else:
                weight = torch.add(*self.children(scales, width))
                weight = weight + layout[width - 2] if layout else weight
                scale = weight.amax((0, -1), keepdim=True)[0]
                weight.sub_(scale).clamp_(
                    min=-80
                ).exp_()  # exp is ten times slower where it underflows
                inside = torch.mul(*self.children(self.sides, width)).mul_(weight).sum(0)
                peak = inside.amax(-1, keepdim=True)
                inside, scale = inside.div_(peak), scale + peak.log()
                self.weights.append((weight, peak))
            self.inside.append(inside)
            if width < n:
                for rule, side in zip(
                    rules[..., kind].mT, self.spans(self.sides, width), strict=True
                ):
                    torch.matmul(inside.flatten(-3, -2), rule, out=side)
                for kept in self.spans(scales, width):
                    kept.copy_(scale.flatten(-3, -2))
        self.total = (inside * root[..., None, None, kind]).sum(-1, keepdim=True)
        self.log_likelihood = (self.total.log() + scale)[..., 0, :, 0]

    def spans(self, table: Tensor, width: int) -> tuple[Tensor, Tensor]:
        """The spans of one width as left and as right children: (..., starts × batch, inner)."""
        left, right = table[0, width - 1], table[1, self.n - width]
        return left[..., : self.n - width + 1, :, :].flatten(-3, -2), right[
            ..., width - 1 :, :, :
        ].flatten(-3, -2)

    def children(self, table: Tensor, width: int) -> tuple[Tensor, Tensor]:
        """Both children at every split of one width. Left ones are kept by their start and right ones by their end."""
        starts = self.n - width + 1
        return table[0, : width - 1, ..., :starts, :, :], table[1, starts:, ..., width - 1 :, :, :]

    def down(self, seed: Tensor, learn: bool) -> tuple[list[Tensor], tuple[Tensor, ...]]:
        """The outside pass: each width's posteriors times `seed`, and to `learn`, the gradient of each argument."""
        sides, root = torch.zeros_like(self.sides), torch.zeros_like(self.root)
        rules = torch.zeros_like(self.rules) if learn else self.rules
        seed = seed[..., None, :, None] / self.total
        root[..., self.kinds[-1]] = (seed * self.inside[-1]).sum((-3, -2))
        outside = seed * self.root[..., None, None, self.kinds[-1]]
        posteriors, layout = list[Tensor](), list[Tensor]()
        for width in range(self.n, 0, -1):
            inside, kind = self.inside[width - 1], self.kinds[width - 1]
            if width < self.n:
                (left, right), (to_left, to_right) = self.spans(sides, width), self.rules[..., kind]
                outside = (left @ to_left).add_(right @ to_right).view_as(inside)
                for rule, side in (
                    zip(rules[..., kind], (left, right), strict=True) if learn else ()
                ):
                    rule += side.mT @ inside.flatten(-3, -2)
            if width == 1 or not learn:
                posteriors.insert(0, outside * inside)
            if width > 1:
                weight, peak = self.weights[width - 2]
                share, (left, right) = outside.div_(peak) * weight, self.children(self.sides, width)
                for side, sibling in zip(self.children(sides, width), (right, left), strict=True):
                    side.addcmul_(share, sibling)
                if learn and self.laid_out:
                    layout.insert(0, share.mul_(left).mul_(right))
        return posteriors, (root, rules, posteriors[0], *layout)


class Up(torch.autograd.Function):
    """A chart's log-likelihoods, with its down pass as their gradient. Autograd would copy the chart at each slice."""

    @staticmethod
    def forward(context: Any, *scores: Tensor) -> Tensor:
        context.chart = Chart(*scores)
        return context.chart.log_likelihood.clone()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, seed: Tensor) -> tuple[Tensor, ...]:
        return context.chart.down(seed, learn=True)[1]
