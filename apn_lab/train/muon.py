"""Muon (Jordan et al., 2024): momentum made nearly orthogonal, for weight matrices.

`torch.optim.Muon` works in bfloat16, which on a CPU without such instructions costs as much as the rest of a step.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

MOMENTUM = 0.9
QUINTIC = (3.4445, -4.775, 2.0315)  # Jordan's coefficients


def orthogonalised(matrix: Tensor) -> Tensor:
    """`matrix` with its singular values moved near 1, by Newton-Schulz steps."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-9)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=QUINTIC[1], alpha=QUINTIC[2]), matrix, beta=QUINTIC[0])
    return matrix


class Muon(nn.Module):
    """A module, so that its momentum goes into a checkpoint with the weights."""

    def __init__(self, matrices: Iterable[Tensor], weight_decay: float) -> None:
        super().__init__()
        self.matrices, self.weight_decay = list(matrices), weight_decay
        for number, matrix in enumerate(self.matrices):
            self.register_buffer(f"momentum{number}", torch.zeros_like(matrix))

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for matrix, momentum in zip(self.matrices, self.buffers(), strict=True):
            if matrix.grad is not None:
                ahead = matrix.grad.lerp(momentum.lerp_(matrix.grad, 1 - MOMENTUM), MOMENTUM).flatten(1)
                update, size = orthogonalised(ahead).reshape(matrix.shape), max(1, len(ahead) / ahead.shape[1]) ** 0.5
                matrix.mul_(1 - rate * self.weight_decay).sub_(update, alpha=rate * size)
