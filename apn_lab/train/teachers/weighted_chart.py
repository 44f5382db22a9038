"""The sum over all trees, in which each tree is weighted by a factor for each of its spans.

`by_chart` says what it is. `by_loops` gives the same several times faster on a CPU.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from apn_core.grammar import chart, fast_parse
from apn_core.grammar.chart import Scores


def weighted(scores: Scores, bonuses: Tensor) -> Scores:
    """The scores with each span's log factor, (batch, first, last), as its layout."""
    layouts = []
    for offset in range(1, bonuses.shape[-1]):
        by_start = bonuses.diagonal(offset, 1, 2).T  # (starts, batch)
        layout = by_start[None, None, None, :, :, None]  # the same for each cut, member and query
        layouts.append(layout + scores.layouts[offset - 1] if scores.layouts else layout)
    return scores._replace(layouts=tuple(layouts))


def by_chart(scores: Scores, bonuses: Tensor) -> Tensor:
    """The log of the weighted sum, as a mean over inputs and members."""
    return chart.log_likelihoods(weighted(scores, bonuses)).mean()


@torch.no_grad()
def run_loops(scores: Scores, bonuses: Tensor) -> tuple[Tensor, Scores]:
    """The log of each weighted sum, (batch, members), and the gradients of their total."""
    from apn_core.grammar.fast_rows import BLOCK  # only now, as Numba is slow to load
    from apn_core.vectors import LANES
    from apn_lab.train.teachers.gradient_loops import differentiate

    members, _, length, batch, leaves = scores.leaves.shape
    inner = scores.rules.shape[2]
    log_emissions = scores.leaves[:, 0].permute(2, 0, 1, 3)  # (batch, members, tokens, leaves)
    scales = log_emissions.amax(-1, keepdim=True)
    emissions = fast_parse.padded((log_emissions - scales).exp(), BLOCK)
    root = fast_parse.padded(scores.root[:, :inner].clone(), BLOCK)
    rules = fast_parse.packed_rules(scores.rules, BLOCK)
    factors = bonuses.exp().contiguous()

    roles = rules[0].shape[-1]  # twice the padded number of inner queries
    widest = max(emissions.shape[-1], roles // 2)
    sizes = (widest, widest, roles, roles)
    log_sums = torch.empty(batch, members, dtype=torch.float64)
    by_root = torch.zeros_like(root)
    by_leaf_rules = torch.zeros(rules[0].shape)  # (members, leaves, roles)
    by_inner_rules = torch.zeros(rules[1].shape)  # (members, inner, roles)
    by_leaves = torch.empty_like(emissions)
    differentiate(
        emissions.numpy(),
        root.numpy(),
        rules,
        factors.numpy(),
        tuple(fast_parse.room(length, length, size) for size in sizes),
        np.zeros((length, length), np.int64),
        np.empty(length + LANES, np.float32),
        log_sums.numpy(),
        by_root.numpy(),
        (by_leaf_rules.numpy(), by_inner_rules.numpy()),
        by_leaves.numpy(),
    )

    by_child = torch.cat([by_inner_rules[:, :inner], by_leaf_rules[:, :leaves]], 1)
    gradients = Scores(
        root=functional.pad(by_root[:, :inner], (0, leaves)),
        rules=by_child.unflatten(2, (2, -1))[..., :inner].permute(2, 0, 3, 1),
        leaves=by_leaves[..., :leaves].permute(1, 2, 0, 3)[:, None],
    )
    return log_sums.float() + scales.sum((2, 3)), gradients


def by_loops(scores: Scores, bonuses: Tensor) -> Tensor:
    """`by_chart`, with the same value and gradient."""
    log_sums, gradients = run_loops(scores, bonuses)
    # Autograd goes on from there, by way of a term that has those gradients and is worth 0.
    pairs = zip(scores[:3], gradients[:3], strict=True)
    linear = torch.stack([(score * gradient).sum() for score, gradient in pairs]).sum()
    return log_sums.mean() + (linear - linear.detach()) / log_sums.numel()


def log_weighted_sum(scores: Scores, bonuses: Tensor) -> Tensor:
    """What training raises. `bonuses` are (batch, first, last), on the CPU."""
    if fast_parse.suits(scores) and bonuses.shape[-1] > 1:
        return by_loops(scores, bonuses)
    return by_chart(scores, bonuses.to(scores.leaves))
