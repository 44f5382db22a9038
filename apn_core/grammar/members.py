"""A layer for grammars that run side by side."""

import torch
from torch import Tensor, nn


class Linear(nn.Module):
    """An `nn.Linear` for each member, on (members, rows, inputs)."""

    def __init__(self, members: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(
            torch.empty(members, inputs, outputs).uniform_(-1, 1) / inputs**0.5
        )
        self.bias = nn.Parameter(torch.empty(members, 1, outputs).uniform_(-1, 1) / inputs**0.5)

    def forward(self, rows: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, rows, self.weight)
