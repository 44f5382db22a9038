"""Builds and calls the C++ kernel in native/, which is a faster `attend` for one CPU core."""

import ctypes
import functools
import hashlib
import os
import platform
import subprocess
import tempfile
import warnings
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from apn_core import layers
from apn_core.files import write_atomically
from apn_lab.system import paths

SOURCES = sorted(Path(__file__).with_name("native").glob("*.[ch]*"))
LANES = 8
BANK = 1 << 23
TYPES = (torch.float32, torch.bfloat16)
INSTRUCTIONS = {"AVX2": ["-mavx2", "-mfma"], "AVX512": ["-mavx2", "-mfma", "-mavx512f", "-mavx512vl"]}


class Tokens(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), *((name, ctypes.c_int64) for name in ("image", "token", "bfloat16")))


class Sizes(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_int64) for name in ("batch", "heads", "targets", "sources", "padded", "width"))


@functools.cache
def library() -> Any:
    """The compiled kernel, from the cache or built in a few seconds. None where there is no compiler."""
    command = [os.environ.get("CXX") or "c++", "-O2", "-std=c++17", "-ffp-contract=fast", "-shared", "-fPIC"]
    command += INSTRUCTIONS.get(torch.backends.cpu.get_cpu_capability(), [])
    digest = hashlib.sha256(repr([command, platform.machine(), *map(Path.read_bytes, SOURCES)]).encode()).hexdigest()
    command += [str(source) for source in SOURCES if source.suffix == ".cpp"]
    built = paths.cache() / "kernels" / f"native-{digest[:16]}.so"
    if not built.exists():
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder) / built.name
            try:
                subprocess.run([*command, "-o", str(output)], check=True, capture_output=True)
            except (OSError, subprocess.CalledProcessError) as error:
                warnings.warn(f"no working C++ compiler, so training runs in plain torch: {error}", stacklevel=2)
                return None
            write_atomically(built, output.read_bytes())
    try:
        return ctypes.CDLL(str(built))
    except OSError as error:
        warnings.warn(f"training runs in plain torch; delete {built} to build it again: {error}", stacklevel=2)
        return None


def _tokens(*tensors: Tensor) -> ctypes.Array:
    views = ((x.data_ptr(), x.stride(0) if len(x) > 1 else 0, x.stride(1), x.dtype == torch.bfloat16) for x in tensors)
    return (Tokens * len(tensors))(*(Tokens(*view) for view in views))


def _address(tensor: Tensor | None) -> ctypes.c_void_p:
    return ctypes.c_void_p(None if tensor is None else tensor.data_ptr())


@functools.lru_cache(maxsize=8)
def _bank(rate: float, dtype: torch.dtype, size: int) -> Tensor:
    kept = torch.rand(size, generator=torch.Generator().manual_seed(0)) >= rate
    return (kept / (1 - rate)).to(dtype)


class BankDropout(nn.Dropout):
    """Dropout whose masks are slices, from a random start, of one long mask. Drawing each would take half of a step."""

    def masks(self, like: Tensor) -> Tensor:
        bank = _bank(self.p, like.dtype, max(BANK, 1 << (like.numel() + BANK // 2).bit_length()))
        start = int(torch.randint(BANK // 2, ()))
        return bank[start : start + like.numel()].view(like.shape)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.masks(x) if self.training and self.p and x.is_cpu else super().forward(x)


class Attention(torch.autograd.Function):
    """Returns the mixtures, and float32 weights with their rows padded to a multiple of LANES."""

    @staticmethod
    def forward(
        ctx: Any, q: Tensor, k: Tensor, v: Tensor, heads: int, dropout: BankDropout | None
    ) -> tuple[Tensor, Tensor]:
        (batch, sources, dim), targets = k.shape, q.shape[1]
        padded = sources + -sources % LANES
        ctx.sizes = Sizes(batch, heads, targets, sources, padded, dim // heads)
        mixed = v.new_empty(batch, targets, dim)
        weights = q.new_empty(batch, heads, targets, padded, dtype=torch.float32)
        ctx.masks = dropout.masks(weights) if dropout else None
        library().attention(ctx.sizes, _tokens(q, k, v, mixed), _address(weights), _address(ctx.masks))
        ctx.save_for_backward(q, k, v, weights)
        ctx.set_materialize_grads(False)
        return mixed, weights

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_mixed: Tensor | None, d_weights: Tensor | None) -> tuple[Tensor | None, ...]:
        q, k, v, weights = ctx.saved_tensors
        d_q, d_k, d_v = q.new_empty(len(k), *q.shape[1:]), k.new_empty(k.shape), v.new_empty(v.shape)
        d_mixed = torch.zeros_like(d_q) if d_mixed is None else d_mixed.contiguous()
        d_weights = None if d_weights is None else d_weights.contiguous()
        tensors = _tokens(q, k, v, d_mixed, d_q, d_k, d_v)
        library().attention_backward(ctx.sizes, tensors, *map(_address, (weights, ctx.masks, d_weights)))
        return d_q.sum_to_size(q.shape), d_k, d_v, None, None


def attend(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    heads: int,
    dropout: nn.Dropout | None = None,
    routing: layers.Routing | None = None,
) -> tuple[Tensor, Tensor]:
    """`apn_core.layers.attend`, through the kernel whenever it can take these tensors."""
    tensors, width = (queries, keys, values), keys.shape[-1] / heads
    fits = (
        all(x.is_cpu and x.dtype in TYPES and x.ndim == 3 and x.stride(2) == 1 for x in tensors)
        and keys.shape == values.shape
        and len(queries) in (1, len(keys))
        and queries.shape[2] == keys.shape[2]
        and (width % LANES == 0 or (width == LANES / 2 and all(x.dtype == torch.float32 for x in tensors)))
        and routing is None
        and isinstance(dropout, BankDropout | None)
    )
    if not fits or library() is None:
        return layers.attend(queries, keys, values, heads, dropout, routing)
    mixed, weights = Attention.apply(queries, keys, values, heads, dropout)
    return mixed, weights[..., : keys.shape[1]]
