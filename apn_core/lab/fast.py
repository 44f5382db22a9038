"""What makes training fast without changing what it computes. docs/speed.md has the measurements."""

import ctypes
import os
import platform
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from apn_core.config import Config
from apn_core.lab import kernel
from apn_core.layers import CrossAttention, SelfAttention
from apn_core.model import APN

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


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
    """torch's MKL multiplies more slowly on AMD's AVX2 processors than NumPy's OpenBLAS does."""

    def forward(self, x: Tensor) -> Tensor:
        if len(x) == 1 or not x.is_cpu or torch.is_autocast_enabled("cpu"):
            return super().forward(x)
        return NumpyAffine.apply(x.flatten(0, -2), self.weight, self.bias).unflatten(0, x.shape[:-1])


def tuned(model: APN) -> APN:
    """Switch `model` to the faster routines. They are single-threaded, so with more threads it stays as it is."""
    if torch.get_num_threads() > 1:
        return model
    through_numpy = model.config.dim >= 64 and torch.backends.cpu.get_cpu_capability() == "AVX2"
    for module in model.modules():
        if isinstance(module, SelfAttention | CrossAttention):
            module.attend = kernel.attend
        elif through_numpy and type(module) is nn.Linear:
            module.__class__ = NumpyLinear
    return model


def precision(config: Config, device: torch.device) -> str:
    """`APN_PRECISION`, else bfloat16 for wide models on a CPU with instructions for it, else float32."""
    chosen = os.environ.get("APN_PRECISION") or "auto"
    if chosen not in ("auto", "float32", "bfloat16"):
        raise ValueError(f"APN_PRECISION must be auto, float32 or bfloat16, not {chosen!r}")
    if chosen != "auto":
        return chosen
    native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    return "bfloat16" if device.type == "cpu" and native and config.dim >= 64 else "float32"


def tune_process() -> None:
    """Settings for a process that does nothing but train."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # sharp attention underflows, and denormal arithmetic is slow
    if platform.libc_ver()[0] == "glibc":
        # Keep freed activations for the next step, not hand them to the system and fault them in again.
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 256 << 20)
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)


def release_memory() -> None:
    """Give back what `tune_process` has kept, before a stage that needs much more."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
