"""Muon (Jordan et al., 2024): momentum made nearly orthogonal, for weight matrices.

`torch.optim.Muon` would train other weights: it rounds each update to bfloat16, and refuses a
convolution's kernel.
"""

import torch
from torch import Tensor

MOMENTUM = 0.9
QUINTIC = (3.4445, -4.775, 2.0315)  # Jordan's coefficients


def orthogonalise(matrix: Tensor) -> Tensor:
    """Move the singular values of `matrix` near 1, by Newton-Schulz steps.

    A step takes X to aX + (bG + cG²)X, where G = XXᵀ.
    """
    rows, columns = matrix.shape
    if rows > columns:  # the transpose has the smaller G
        return orthogonalise(matrix.T).T
    a, b, c = QUINTIC
    matrix = matrix / (matrix.norm() + 1e-9)
    for _ in range(4):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=b, alpha=c)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=a)
    return matrix


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: list[Tensor], rate: float, weight_decay: float) -> None:
        super().__init__([{"params": matrices}], {"lr": rate, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        rate = group["lr"]
        for matrix in group["params"]:
            if matrix.grad is None:
                continue
            momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
            momentum.lerp_(matrix.grad, 1 - MOMENTUM)
            look_ahead = matrix.grad.lerp(momentum, MOMENTUM).flatten(1)  # Nesterov's
            update = orthogonalise(look_ahead).reshape(matrix.shape)
            rows, columns = look_ahead.shape
            scale = max(1, rows / columns) ** 0.5  # a tall matrix's rows come out shorter than 1
            matrix.mul_(1 - rate * group["weight_decay"])
            matrix.sub_(update, alpha=rate * scale)
