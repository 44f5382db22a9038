"""Stand-ins for `nn.Linear` that are faster on one core of AMD's processors, where torch's libraries are slow."""

import ctypes
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from apn_lab.speed import kernel

# For each type of the input: the kernel, and the number that widths must be multiples of.
KERNELS = {torch.float32: ("linear", kernel.LANES), torch.bfloat16: ("linear_bfloat16", 64)}


def _call(name: str, *arguments: int | Tensor) -> None:
    values = (ctypes.c_void_p(x.data_ptr()) if isinstance(x, Tensor) else ctypes.c_int64(x) for x in arguments)
    getattr(kernel.library(), name)(*values)


class KernelAffine(torch.autograd.Function):
    """x Wᵀ + b in the type of x, which must be contiguous, with float32 parameters."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        outputs, inputs = weight.shape
        ctx.sizes, y = (x.numel() // inputs, inputs, outputs), x.new_empty(*x.shape[:-1], outputs)
        _call(KERNELS[x.dtype][0], *ctx.sizes, x, weight, bias, y)
        return y

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_y: Tensor) -> tuple[Tensor, ...]:
        x, weight = ctx.saved_tensors
        gradients = torch.empty_like(x), torch.empty_like(weight), weight.new_empty(len(weight))
        _call(f"{KERNELS[x.dtype][0]}_backward", *ctx.sizes, x, weight, d_y.contiguous(), *gradients)
        return gradients


class KernelLinear(nn.Linear):
    """For AVX-512. Whatever the kernels cannot take goes to torch."""

    def forward(self, x: Tensor) -> Tensor:
        dtype, weight = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else x.dtype, self.weight
        name, multiple = KERNELS.get(dtype, ("none", 1))
        fits = (
            hasattr(kernel.library(), name)
            and self.bias is not None
            and (x.is_cpu and weight.is_cpu and weight.dtype == torch.float32 and weight.is_contiguous())
            and x.shape[-1] == weight.shape[1]
            and not (weight.shape[0] % multiple or weight.shape[1] % multiple)
        )
        return KernelAffine.apply(x.to(dtype).contiguous(), weight, self.bias) if fits else super().forward(x)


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
