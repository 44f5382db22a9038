"""Checkpoints: weights, optimiser and random state in one checksummed safetensors file."""

import hashlib
import json
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from apn_core.files import write_atomically
from apn_core.weights import read_safetensors


def _checksum(tensors: dict[str, Tensor], notes: str) -> str:
    digest = hashlib.sha256(notes.encode())
    for name in sorted(tensors):
        digest.update(name.encode() + tensors[name].numpy().tobytes())
    return digest.hexdigest()


def write(
    path: Path, model: nn.Module, optimiser: torch.optim.Optimizer, shuffle: torch.Generator, notes: dict
) -> None:
    """Save the state of training, with any JSON `notes`."""
    tensors = {f"model/{name}": tensor for name, tensor in model.state_dict().items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{index}/{name}": tensor for name, tensor in state.items()}
    tensors = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()} | {"shuffle": shuffle.get_state()}
    text = json.dumps(notes)
    write_atomically(path, safetensors.torch.save(tensors, {"notes": text, "sha256": _checksum(tensors, text)}))


def read(path: Path) -> tuple[dict[str, Tensor], dict]:
    """A checkpoint's tensors and notes. Damage raises `ValueError`."""
    tensors, metadata = read_safetensors(path)
    if metadata.get("sha256") != _checksum(tensors, metadata.get("notes", "")):
        raise ValueError(f"{path} does not match its checksum")
    return tensors, json.loads(metadata["notes"])


def restore(
    tensors: dict[str, Tensor], model: nn.Module, optimiser: torch.optim.Optimizer, shuffle: torch.Generator
) -> None:
    weights: dict[str, Tensor] = {}
    moments: dict[int, dict[str, Tensor]] = {}
    for name, tensor in tensors.items():
        match name.split("/"):
            case ["model", parameter]:
                weights[parameter] = tensor
            case ["optimiser", index, moment]:
                moments.setdefault(int(index), {})[moment] = tensor
    model.load_state_dict(weights)
    optimiser.load_state_dict({**optimiser.state_dict(), "state": moments})
    shuffle.set_state(tensors["shuffle"])
