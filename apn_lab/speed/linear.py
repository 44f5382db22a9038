"""A stand-in for `nn.Linear` that is faster on one core of AMD's processors, where torch's libraries are slow."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable


class NumpyAffine(torch.autograd.Function):
    """x Wᵀ + b through NumPy's BLAS, on (rows, inputs) x."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return torch.from_numpy(x.detach().numpy() @ weight.detach().numpy().T).add_(bias)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x, weight, d = (tensor.detach().numpy() for tensor in (*ctx.saved_tensors, d_y))
        return torch.from_numpy(d @ weight), torch.from_numpy(d.T @ x), d_y.sum(dim=0)


class NumpyLinear(nn.Linear):
    """For AVX2, where NumPy's OpenBLAS is faster than torch's MKL."""

    def forward(self, x: Tensor) -> Tensor:
        if len(x) == 1 or x.ndim < 2 or self.bias is None or not x.is_cpu or torch.is_autocast_enabled("cpu"):
            return super().forward(x)
        return NumpyAffine.apply(x.flatten(0, -2), self.weight, self.bias).unflatten(0, x.shape[:-1])
