"""Muon (Jordan et al., 2024): momentum made nearly orthogonal, for weight matrices.

`torch.optim.Muon` would train other weights: it rounds each update to bfloat16, and refuses a convolution's kernel.
"""

import torch
from torch import Tensor

MOMENTUM = 0.9
QUINTIC = (3.4445, -4.775, 2.0315)  # Jordan's coefficients


def orthogonalised(matrix: Tensor) -> Tensor:
    """`matrix` with its singular values moved near 1, by Newton-Schulz steps."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-9)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(
            gram.addmm(gram, gram, beta=QUINTIC[1], alpha=QUINTIC[2]), matrix, beta=QUINTIC[0]
        )
    return matrix


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: list[Tensor], rate: float, weight_decay: float) -> None:
        super().__init__([{"params": matrices}], {"lr": rate, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for matrix in group["params"]:
            if matrix.grad is not None:
                momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
                ahead = matrix.grad.lerp(
                    momentum.lerp_(matrix.grad, 1 - MOMENTUM), MOMENTUM
                ).flatten(1)
                update, size = (
                    orthogonalised(ahead).reshape(matrix.shape),
                    max(1, len(ahead) / ahead.shape[1]) ** 0.5,
                )
                matrix.mul_(1 - group["lr"] * group["weight_decay"]).sub_(
                    update, alpha=group["lr"] * size
                )
