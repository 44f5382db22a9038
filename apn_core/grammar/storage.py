"""The chart's table of children, which autograd can follow without copying it.

`write` and `sum_over_cuts` are each one line of tensor code. Left to itself, autograd would make a
new gradient the size of the whole table for every call, and would refuse a write after a read. So
each call is a step with its derivative spelled out. It hands the table on to the next step, and one
table of gradients passes back along that chain.
"""

from typing import Any

from torch import Tensor
from torch.autograd import Function
from torch.autograd.function import once_differentiable

from apn_core.grammar.splits import Shape, Split


class Storage:
    """A table with the axes of splits.py. Write each shape once, before anything reads it."""

    def __init__(self, table: Tensor) -> None:
        self.table = table

    def write(self, shape: Shape, values: Tensor) -> None:
        """Store a shape's rectangles in each role: (roles, members, *places, batch, values)."""
        self.table = Write.apply(self.table, shape, values)

    def sum_over_cuts(self, split: Split, weights: Tensor) -> Tensor:
        """Find Σ_cut weight · first child · second child: (members, *places, batch, values).

        `weights` are (cuts, members, *places, batch, values or 1).
        """
        self.table, total = SumOverCuts.apply(self.table, split, weights)
        return total


class Write(Function):
    """The gradient of what was written is what the later steps have added up in its place."""

    @staticmethod
    def forward(context: Any, table: Tensor, shape: Shape, values: Tensor) -> Tensor:
        context.shape = shape
        table = table.detach()  # the same memory, as a new link of the chain
        shape.view(table).copy_(values)
        return table

    @staticmethod
    @once_differentiable
    def backward(context: Any, table_gradient: Tensor) -> tuple[Tensor, None, Tensor]:
        return table_gradient, None, context.shape.view(table_gradient)


class SumOverCuts(Function):
    """Each factor's gradient is the total's gradient times the other two factors."""

    @staticmethod
    def forward(context: Any, table: Tensor, split: Split, weights: Tensor) -> tuple[Tensor, ...]:
        first, second = split.children(table.detach())  # (cuts, members, *places, batch, values)
        context.split = split
        context.children = (first, second)  # later writes are to other entries
        context.save_for_backward(weights)
        total = (first * second).mul_(weights).sum(0)
        return table.detach(), total

    @staticmethod
    @once_differentiable
    def backward(context: Any, table_gradient: Tensor, total_gradient: Tensor) -> Any:
        first, second = context.children
        (weights,) = context.saved_tensors
        weighted = total_gradient * weights  # (cuts, members, *places, batch, values)
        first_gradient, second_gradient = context.split.children(table_gradient)
        first_gradient.addcmul_(weighted, second)
        second_gradient.addcmul_(weighted, first)

        weights_gradient = None
        if weights.requires_grad:  # only layouts make it so
            weights_gradient = (first * second).mul_(total_gradient)
        return table_gradient, None, weights_gradient
