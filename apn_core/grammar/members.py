"""A layer for members: grammars that run side by side, each with its own weights."""

import torch
from torch import Tensor, nn


class Linear(nn.Module):
    """An `nn.Linear` for each member, all applied in one batched matrix product."""

    def __init__(self, members: int, inputs: int, outputs: int) -> None:
        super().__init__()
        weight = torch.empty(members, inputs, outputs).uniform_(-1, 1)
        bias = torch.empty(members, 1, outputs).uniform_(-1, 1)
        self.weight = nn.Parameter(weight / inputs**0.5)  # the range that `nn.Linear` starts in
        self.bias = nn.Parameter(bias / inputs**0.5)

    def forward(self, rows: Tensor) -> Tensor:
        """Map (members, rows, inputs) to (members, rows, outputs)."""
        return torch.baddbmm(self.bias, rows, self.weight)
