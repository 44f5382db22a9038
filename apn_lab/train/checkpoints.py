"""Checkpoints: weights, optimisers and random state in one checksummed safetensors file."""

import json
import warnings
from pathlib import Path
from typing import NamedTuple

import safetensors.torch
import torch
from torch import Tensor, nn

from apn_lab.system.files import write_atomically
from apn_lab.system.weights import digest, read_safetensors


class State(NamedTuple):
    """All that changes during training."""

    objective: nn.Module
    optimisers: list[torch.optim.Optimizer]
    random: torch.Generator


def write(path: Path, state: State, notes: dict) -> None:
    """Save the state of training, with any JSON `notes`."""
    tensors = {"random": state.random.get_state(), **state.objective.state_dict()}
    for number, optimiser in enumerate(state.optimisers):
        for parameter, moments in optimiser.state_dict()["state"].items():
            for name, tensor in moments.items():
                tensors[f"{number}/{parameter}/{name}"] = tensor
    tensors = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    text = json.dumps(notes)
    metadata = {"notes": text, "digest": digest(tensors, text)}
    write_atomically(path, safetensors.torch.save(tensors, metadata))


def read(path: Path) -> tuple[dict[str, Tensor], dict]:
    """A checkpoint's tensors and notes. Damage raises `ValueError`."""
    tensors, metadata = read_safetensors(path)
    if metadata.get("digest") != digest(tensors, metadata.get("notes", "")):
        raise ValueError(f"{path} does not match its checksum, or another release wrote it")
    return tensors, json.loads(metadata["notes"])


def restore(state: State, tensors: dict[str, Tensor]) -> None:
    """The inverse of what `write` does to the state."""
    state.random.set_state(tensors.pop("random"))
    parameters = {name: tensors.pop(name) for name in state.objective.state_dict()}
    state.objective.load_state_dict(parameters)
    # What is left belongs to the optimisers.
    saved = [optimiser.state_dict() for optimiser in state.optimisers]
    for key, tensor in tensors.items():
        number, parameter, name = key.split("/")
        moments = saved[int(number)]["state"].setdefault(int(parameter), {})
        moments[name] = tensor
    for optimiser, its_state in zip(state.optimisers, saved, strict=True):
        optimiser.load_state_dict(its_state)


def resume(path: Path, state: State, about: dict) -> list[dict[str, float]]:
    """Restore `state` from a checkpoint that is `about` the same run. Returns its curves."""
    if not path.exists():
        return []
    try:
        tensors, notes = read(path)
    except ValueError as error:
        warnings.warn(f"damaged checkpoint, so the run starts again: {error}", stacklevel=4)
        return []
    curves = notes.pop("curves")
    if json.dumps(notes) != json.dumps(about):
        raise ValueError(
            f"{path} was written under another config, with other custom parts "
            "or for other images or tokens: choose another path"
        )
    restore(state, tensors)
    return curves
