"""Choosing the hardware, and describing it."""

import functools
import os
import platform
import re
import warnings
from pathlib import Path

import joblib
import torch

from apn_core.config import Config
from apn_core.grammar.config import GrammarConfig

ONE_THREAD = {
    f"{library}_THREADS": "1"
    for library in ("OMP_NUM", "MKL_NUM", "OPENBLAS_NUM", "VECLIB_MAXIMUM")
}
MOST_ON_A_GPU = 8  # workers, unless more are asked for
WORKER_BYTES = 4 << 30  # of a GPU's memory. Runs of the widest network took 2.7 GB each


@functools.cache
def fault(device: str) -> str:
    """Why a GPU cannot compute, as when torch was built for newer ones, or "" if it can."""
    try:
        (torch.ones(2, 2, device=device) @ torch.ones(2, 2, device=device)).sum().item()
    except (AssertionError, RuntimeError) as error:
        return f"{device} is there, but this build of torch cannot use it ({str(error).strip().splitlines()[0]})"
    return ""


def best_device() -> torch.device:
    """`APN_DEVICE` if it is set, else the first that works of CUDA, Apple's MPS and the CPU."""
    present = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    chosen = os.environ.get("APN_DEVICE") or next(kind for kind, there in present.items() if there)
    kind, _, index = chosen.partition(":")
    count = torch.cuda.device_count() if kind == "cuda" else 1
    if not present.get(kind) or index not in ("", *map(str, range(count))):
        offered = ", ".join(kind for kind, there in present.items() if there)
        raise ValueError(f"APN_DEVICE is {chosen!r}, which this machine lacks; it has {offered}")
    if why := fault(chosen):
        if os.environ.get("APN_DEVICE"):
            raise ValueError(why)
        warnings.warn(
            f"{why}, so the CPU is used; docs/install.md names other builds", stacklevel=2
        )
    return torch.device("cpu" if why else chosen)


def precision(config: Config | GrammarConfig, device: torch.device) -> str:
    """`APN_PRECISION`, else bfloat16 for wide models on a CPU with instructions for it, else float32.

    A fitted recipe's layer is post-norm. The kernel in train/fused.c makes that as fast in float32.
    """
    chosen = os.environ.get("APN_PRECISION") or "auto"
    if chosen not in ("auto", "float32", "bfloat16"):
        raise ValueError(f"APN_PRECISION must be auto, float32 or bfloat16, not {chosen!r}")
    if not isinstance(config, Config) or config.network != "thesis":  # the others need every bit
        return "float32"
    native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    pays = native and torch.backends.cpu.get_cpu_capability() == "AVX512" and device.type == "cpu"
    automatic = "bfloat16" if pays and config.dim >= 64 and not config.post_norm else "float32"
    return automatic if chosen == "auto" else chosen


def tune_process() -> None:
    """Settings for a process that does nothing but train."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # sharp attention underflows, and denormal arithmetic is slow


def cores() -> int:
    """The physical cores that this process may use, within any container's limit."""
    return joblib.cpu_count(only_physical_cores=True)


def worker_devices(workers: int | None = None) -> list[str]:
    """One device name a worker: by default one worker for each core, as far as any GPUs have room.

    One worker leaves a GPU mostly idle, since these networks are small.
    """
    device = best_device()
    if device.type == "cuda":
        indices = range(torch.cuda.device_count()) if device.index is None else [device.index]
        gpus = [f"cuda:{index}" for index in indices if not fault(f"cuda:{index}")]
        room = min(torch.cuda.mem_get_info(gpu)[0] for gpu in gpus) // WORKER_BYTES
        names = gpus * max(1, min(cores() // len(gpus), room, MOST_ON_A_GPU))
    else:
        names = [str(device)] * (cores() if device.type == "cpu" else 1)
    return [names[worker % len(names)] for worker in range(workers or len(names))]


def describe(device: torch.device) -> str:
    """The name of the processor or GPU, for a record."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    listing = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", listing.read_text() if listing.exists() else "")
    name = named[1].strip() if named else platform.processor() or platform.machine()
    return f"{name} ({'MPS' if device.type == 'mps' else torch.backends.cpu.get_cpu_capability()})"
