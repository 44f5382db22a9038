"""Weights files: safetensors, with the config in their metadata. Nothing is unpickled."""

import json
import os
from pathlib import Path

import safetensors
import safetensors.torch
from torch import Tensor

from apn_core.config import Config
from apn_core.lab import paths
from apn_core.lab.files import write_atomically
from apn_core.model import APN

WEIGHTS_FORMAT = 1
SUFFIX = ".safetensors"


def to_bytes(model: APN) -> bytes:
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in model.state_dict().items()}
    # One entry, because safetensors writes several in no fixed order.
    metadata = {"apn": json.dumps({"format": WEIGHTS_FORMAT, "config": model.config.to_dict()})}
    return safetensors.torch.save(tensors, metadata)


def save(model: APN, path: str | os.PathLike[str]) -> None:
    """Write a file that `load` opens."""
    write_atomically(Path(path), to_bytes(model))


def read_safetensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    """A file's tensors and metadata, or a `ValueError` that names it."""
    with path.open("rb") as file:  # `safe_open` opens the path twice, and mixes two files if it is replaced in between
        content = file.read(9)  # the header's length and first character
        if content[8:] == b"{":  # else it is refused below, however large the rest
            file.seek(0)
            content = file.read()
    try:
        tensors = safetensors.torch.load(content)
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} is truncated or is not a safetensors file ({error})") from error
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    return {name: tensor.clone() for name, tensor in tensors.items()}, header.get("__metadata__") or {}


def load(name: str | os.PathLike[str]) -> APN:
    """A shipped model by name, such as "thesis", or a weights file by path. In eval mode, on the CPU."""
    if not isinstance(name, str | os.PathLike):
        raise ValueError(f"load takes a name or a path, not {type(name).__name__}")
    folder = paths.PACKAGED_WEIGHTS if paths.PACKAGED_WEIGHTS.is_dir() else paths.RESULTS / "weights"
    shipped = {path.stem: path for path in sorted(folder.glob("*" + SUFFIX))}
    path = shipped[name] if isinstance(name, str) and name in shipped else Path(name).expanduser()
    if not path.is_file():
        raise ValueError(f"{os.fspath(name)!r} is neither a file nor one of the shipped models {list(shipped)}")
    tensors, metadata = read_safetensors(path)
    try:
        header = json.loads(metadata["apn"])
        version, config = header["format"], header["config"]
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} does not hold an APN: its metadata has no APN config") from error
    if version != WEIGHTS_FORMAT:
        raise ValueError(f"{path} has weights format {version}; this apn_core reads format {WEIGHTS_FORMAT}")
    try:
        model = APN(Config.from_dict(config))
        model.load_state_dict(tensors)
    except (RuntimeError, TypeError, ValueError) as error:
        raise ValueError(f"{path} does not match its own config: {error}") from error
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise ValueError(f"{path} holds NaN or infinite weights")
    return model.eval()
