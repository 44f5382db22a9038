"""What makes training fast without changing what it computes. docs/speed.md has the measurements."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from apn_core.base import Network
from apn_core.config import Config
from apn_core.layers import CrossAttention, SelfAttention, attend
from apn_lab.speed import kernel, linear
from apn_lab.system import devices

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


def tuned(model: Network) -> Network:
    """Switch `model` to the faster routines, but for parts that its user has replaced.

    They are single-threaded, so with more threads it stays as it is.
    """
    if torch.get_num_threads() > 1:
        return model
    avx2, without = torch.backends.cpu.get_cpu_capability() == "AVX2", os.environ.get("APN_WITHOUT_KERNEL") == "1"
    stand_in = linear.NumpyLinear if avx2 and model.config.dim >= 64 else nn.Linear
    for module in model.modules():
        if isinstance(module, SelfAttention | CrossAttention) and module.attend is attend:
            module.attend = attend if without else kernel.attend
        elif type(module) is nn.Linear:
            module.__class__ = stand_in
        elif type(module) is nn.Dropout:
            module.__class__ = kernel.BankDropout
    return model


@contextmanager
def tuning(model: Network) -> Iterator[None]:
    """`tuned` for a while, so that a user gets back the model that they gave."""
    before = [(module, type(module), vars(module).get("attend")) for module in model.modules()]
    tuned(model)
    try:
        yield
    finally:
        for module, kind, routine in before:
            module.__class__ = kind
            if routine is attend:
                vars(module)["attend"] = attend


def precision(config: Config, device: torch.device) -> str:
    """`APN_PRECISION`, else bfloat16 for wide models on a CPU with instructions for it, else float32."""
    chosen = os.environ.get("APN_PRECISION") or "auto"
    if chosen not in ("auto", "float32", "bfloat16"):
        raise ValueError(f"APN_PRECISION must be auto, float32 or bfloat16, not {chosen!r}")
    if config.tree:  # its geometry subtracts nearly equal moments
        return "float32"
    if chosen != "auto":
        return chosen
    return "bfloat16" if device.type == "cpu" and devices.has_bfloat16() and config.dim >= 64 else "float32"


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
