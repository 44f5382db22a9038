"""A faster `Residual.attend` for the original recipe on a CPU, with the same dropout masks. fused.c does the work.

That recipe's eight heads are so narrow that torch spends most of a step on their small matrices.
"""

import ctypes
import functools
import subprocess
import tempfile
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor

from apn_core.layers import CrossAttention, Residual

HEADS = 8
LARGEST = 1 << 16  # values in one image's layer; the kernel keeps a few layers on the stack
plain = Residual.attend


class Tokens(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("image", ctypes.c_int64), ("token", ctypes.c_int64))


class Call(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int64) for name in ("batch", "targets", "sources")),
        *((name, ctypes.c_void_p) for name in ("kept", "factors", "weights", "d_weights")),
    )


@functools.cache
def library(width: int) -> Any:
    """The kernel for heads of `width`, built in about a second. None where no C compiler can build it."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        options = [
            "-O3",
            "-march=native",
            "-shared",
            "-fPIC",
            f"-DWIDTH={width}",
            "-o",
            f"{folder}/fused.so",
        ]
        try:
            subprocess.run(
                ["cc", *options, Path(__file__).with_suffix(".c")], check=True, capture_output=True
            )
            return ctypes.CDLL(f"{folder}/fused.so")
        except (OSError, subprocess.CalledProcessError):
            return None


@functools.cache
def factors(rate: float) -> Tensor:
    """(256, heads): what dropout multiplies each head by, for each set of heads that it keeps."""
    return (torch.arange(256)[:, None] >> torch.arange(HEADS) & 1) / (1 - rate)


def call(name: str, tokens: list[Tensor], *others: Tensor | None) -> None:
    queries, keys = tokens[:2]
    views = (Tokens(x.data_ptr(), x.stride(0) if len(x) > 1 else 0, x.stride(1)) for x in tokens)
    about = Call(
        len(keys),
        queries.shape[1],
        keys.shape[1],
        *(None if x is None else x.data_ptr() for x in others),
    )
    getattr(library(keys.shape[2] // HEADS), name)(about, (Tokens * len(tokens))(*views))


class Attention(torch.autograd.Function):
    """Returns the mixtures and, for cross-attention, (batch, targets, sources, heads) weights."""

    @staticmethod
    def forward(
        ctx: Any, q: Tensor, k: Tensor, v: Tensor, block: Residual
    ) -> tuple[Tensor, Tensor | None]:
        batch, targets, sources = len(k), q.shape[1], k.shape[1]
        shape = (batch, HEADS, targets, sources)
        kept = block.dropout.mask(shape, torch.uint8, q.device) if block.dropout.active else None
        ctx.dropout = kept, factors(block.dropout.p if block.dropout.active else 0.0)
        mixed = v.new_empty(batch, *q.shape[1:])
        weights = (
            v.new_empty(batch, targets, sources, HEADS)
            if isinstance(block, CrossAttention)
            else None
        )
        call("forward", [q, k, v, mixed], *ctx.dropout, weights, None)
        ctx.save_for_backward(q, k, v)
        ctx.set_materialize_grads(False)
        return mixed, weights

    @staticmethod
    def backward(
        ctx: Any, d_mixed: Tensor | None, d_weights: Tensor | None
    ) -> tuple[Tensor | None, ...]:
        q, k, v = ctx.saved_tensors
        d_q, d_k, d_v = (k.new_empty(len(k), *x.shape[1:]) for x in (q, k, v))
        d_mixed = torch.zeros_like(d_q) if d_mixed is None else d_mixed.contiguous()
        d_weights = None if d_weights is None else d_weights.contiguous()
        call("backward", [q, k, v, d_mixed, d_q, d_k, d_v], *ctx.dropout, None, d_weights)
        return d_q.sum_to_size(q.shape), d_k, d_v, None


def attend(
    block: Residual, queries: Tensor, keys: Tensor, values: Tensor, routing: Any
) -> tuple[Tensor, Any]:
    tensors = queries, keys, values
    fits = all(x.is_cpu and x.dtype == torch.float32 and x[0].numel() <= LARGEST for x in tensors)
    if not (fits and block.heads == HEADS and routing is None and library(keys.shape[2] // HEADS)):
        return plain(block, *tensors, routing)
    mixed, weights = Attention.apply(*tensors, block)
    return mixed, None if weights is None else weights.movedim(3, 1)


def attention() -> AbstractContextManager:
    """Models use the kernel for a while, if this process computes on one thread, as a sweep's workers do."""
    return (
        patch.object(Residual, "attend", attend) if torch.get_num_threads() == 1 else nullcontext()
    )
