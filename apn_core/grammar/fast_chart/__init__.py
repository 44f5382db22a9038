"""The sums of chart.py again, but faster for a grid of tiles on a CPU.

A grid has many cuts, and torch passes through memory several times for each. Here one member takes
one image up and straight down again, while its chart is in the cache. The way down skips every
choice that is too unlikely to matter, which in a trained grammar is nearly all of them.

addresses.py says where each rectangle is kept, loops.py has the sums, and passes.py hands them
their arrays. Numba is slow to load, so the last two are imported only when a grid is parsed.
"""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function
from torch.autograd.function import once_differentiable

from apn_core.grammar.chart import Scores
from apn_core.grammar.fast_chart.addresses import addresses
from apn_core.grammar.splits import table_of_splits


def suits(scores: Scores) -> bool:
    """Whether training and scoring should take the fast way."""
    return scores.leaves.is_cpu and scores.leaves.dtype == torch.float32


def tables_of(scores: Scores) -> list[Tensor]:
    """Give the tables that `Passes` takes, for all members. Layouts must not vary by place."""
    assert scores.rules_by_size is not None
    members, _, _, batch, _ = scores.leaves.shape
    root = scores.root.view(members, -1, scores.root.shape[-1]).expand(-1, batch, -1)
    layouts = torch.cat(scores.layouts).exp()[:, :, 0, 0, 0].transpose(0, 1)
    tables = (root, scores.leaves, layouts, scores.rules.transpose(0, 1), scores.rules_by_size)
    return [table.to("cpu", torch.float32) for table in tables]


def by_member(tables: Any) -> list[tuple[Tensor, ...]]:
    return list(zip(*(table.detach() for table in tables), strict=True))


def log_likelihoods(scores: Scores) -> Tensor:
    """Go up, for each member's log probability of each input: (members, batch). No gradient."""
    from apn_core.grammar.fast_chart.passes import Passes

    rows = []
    for tables in by_member(tables_of(scores)):
        passes = Passes(*tables)
        rows.append([passes.up(image) for image in range(passes.batch)])
    return torch.tensor(rows, dtype=torch.float32, device="cpu")


class MeanLogLikelihood(Function):
    """Every image counts alike in a mean. So its gradient is found at once, with no chart kept."""

    @staticmethod
    def forward(context: Any, *tables: Tensor) -> Tensor:
        from apn_core.grammar.fast_chart.passes import BothPasses

        context.gradients = [torch.empty_like(table).contiguous() for table in tables]
        values = []
        for member, own_tables in enumerate(by_member(tables)):
            passes = BothPasses(*own_tables)
            for image in range(passes.batch):
                values.append(passes.up(image))
                passes.down(image)
            for of_all, own in zip(context.gradients, passes.gradients(), strict=True):
                of_all[member] = torch.from_numpy(own).view_as(of_all[member])
        context.count = len(values)
        return tables[0].new_tensor(sum(values) / len(values))

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        return tuple(table * (gradient / context.count) for table in context.gradients)


def mean_log_likelihood(scores: Scores) -> Tensor:
    """Give the mean of `log_likelihoods`, with its gradient."""
    return MeanLogLikelihood.apply(*tables_of(scores))


@torch.no_grad()
def posteriors(scores: Scores) -> tuple[Tensor, list[Tensor]]:
    """Go up and down, on the CPU, for the posteriors of the cuts and of each shape's queries.

    They are (batch, cuts), and (batch, members, *places, queries) for each shape. Each member
    counts by its share of the input's probability.
    """
    from apn_core.grammar.fast_chart.loops import NEGLIGIBLE
    from apn_core.grammar.fast_chart.passes import BothPasses

    tables = tables_of(scores)
    root, leaves, *_ = tables
    members, rows, columns, batch, _ = leaves.shape
    grid = addresses(rows, columns)
    shares = log_likelihoods(scores).softmax(0) if members > 1 else root.new_ones(1, batch)

    cuts = root.new_zeros(batch, len(grid.cuts))
    of_tiles = root.new_zeros(batch, members, rows * columns, leaves.shape[-1])
    of_parts = root.new_zeros(batch, members, len(grid.boxes), root.shape[-1])
    for member, own_tables in enumerate(by_member(tables)):
        images = (shares[member] >= NEGLIGIBLE).nonzero()[:, 0].tolist()
        if not images:
            continue
        passes = BothPasses(*own_tables)
        for image in images:
            passes.up(image)
            passes.down(image)
            share = shares[member, image]
            cuts[image] += share * torch.from_numpy(passes.cut_posteriors)
            of_parts[image, member] = share * torch.from_numpy(passes.inner_posteriors())
        by_image = torch.from_numpy(passes.leaf_posteriors()).transpose(0, 1)
        of_tiles[:, member] = shares[member, :, None, None] * by_image

    by_shape = [of_parts[:, :, start:end] for start, end in pairwise(grid.rectangle_starts[1:])]
    shapes = zip([of_tiles, *by_shape], table_of_splits(rows, columns), strict=True)
    return cuts, [table.unflatten(2, shape.places) for table, shape in shapes]
