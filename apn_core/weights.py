"""Weights files: safetensors, with the config in their metadata. Nothing is unpickled."""

import json
import os
from pathlib import Path

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from apn_core.base import Network, in_mode, seeded
from apn_core.config import Config
from apn_core.files import write_atomically
from apn_core.layers import Routing
from apn_core.model import APN
from apn_core.values import as_path

WEIGHTS_FORMAT = 1
CUSTOM_FORMAT = 2  # adds "custom", which a reader of format 1 would overlook
SUFFIX = ".safetensors"
SHIPPED = (Path(__file__).with_name("shipped"), Path(__file__).parents[1] / "results" / "weights")  # wheel, checkout
ALIASES = {"tuned": "thesis"}


@torch.no_grad()
def behaviour(model: Network) -> list[float]:
    """A few numbers that sum up what `model` computes, so that a file can tell its own network from another."""
    with seeded(0, model.embedding.device), in_mode(model, training=False):
        parse = model((2 * torch.rand(2, model.config.channels, *model.config.image_size) - 1).relu())
        outputs = [parse.reconstruction, parse.top, *parse.attention, *parse.attention_down, model.generate()]
    with seeded(0):  # each output along four random directions
        flat = [output.cpu().float().flatten() for output in outputs]
        return [float(x @ torch.randn(len(x)) / (x.norm() + 1e-6)) for x in flat for _ in range(4)]


def agree(first: list[float], second: list[float]) -> bool:
    return len(first) == len(second) and not any(abs(a - b) > 1e-3 for a, b in zip(first, second, strict=True))


def name_of(part: object) -> str:
    return getattr(part, "__qualname__", type(part).__qualname__)


def custom_parts(model: Network) -> list[str]:
    """In words, whatever `APN(model.config)` lacks to be this network. A change is found by its name or its effect."""
    plain = APN(model.config).to(model.embedding)
    parts = [] if model.routing is None else [f"the routing {name_of(model.routing)}"]
    methods = ("forward", *Network.__abstractmethods__)
    if any(getattr(type(model), name) is not getattr(type(plain), name) for name in methods):
        parts.append(f"the class {name_of(type(model))}")
    if parts:
        return parts
    shapes = [{name: tensor.shape for name, tensor in one.state_dict().items()} for one in (model, plain)]
    if shapes[0] == shapes[1]:
        plain.load_state_dict(model.state_dict())
        if agree(behaviour(model), behaviour(plain)):
            return []
    return [f"changed parts of {name_of(type(model))}"]


def to_bytes(model: Network) -> bytes:
    tensors = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in model.state_dict().items()}
    header = {"format": WEIGHTS_FORMAT, "config": model.config.to_dict()}
    if parts := custom_parts(model):
        header |= {"format": CUSTOM_FORMAT, "custom": {"parts": parts, "behaviour": behaviour(model)}}
    return safetensors.torch.save(tensors, {"apn": json.dumps(header)})  # one entry: several have no fixed order


def save(model: Network, path: str | os.PathLike[str]) -> None:
    """Write a file that `load` opens. It holds no code, only the names of any custom parts."""
    if not isinstance(model, Network):
        raise ValueError(f"save takes a model and a path, not {type(model).__name__} and {type(path).__name__}")
    write_atomically(as_path("path", path), to_bytes(model))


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


def find(name: str | os.PathLike[str]) -> Path:
    if not isinstance(name, str | os.PathLike):
        raise ValueError(f"load takes a name or a path, not {type(name).__name__}")
    shipped = {path.stem: path for path in sorted(SHIPPED[not SHIPPED[0].is_dir()].glob("*" + SUFFIX))}
    shipped |= {alias: shipped[known] for alias, known in ALIASES.items() if known in shipped}
    path = shipped[name] if isinstance(name, str) and name in shipped else as_path("a model", name)
    if not path.is_file():
        raise ValueError(f"{os.fspath(name)!r} is neither a file nor one of the shipped models {list(shipped)}")
    return path


def load(
    name: str | os.PathLike[str], *, routing: Routing | None = None, into: Network | None = None, check: bool = True
) -> Network:
    """A shipped model by name, such as "original", or a weights file by path. In eval mode, on the CPU.

    Weights with custom parts need them again: their `routing`, or a model built like the saved one to load them `into`.
    The result must then compute what the saved model did, unless `check` is False.
    """
    if into is not None and (routing is not None or not isinstance(into, Network)):
        raise ValueError("into must be a model, which brings its own routing")
    tensors, metadata = read_safetensors(path := find(name))
    try:
        header = json.loads(metadata["apn"])
        version, config = header["format"], header["config"]
        parts = " and ".join(header["custom"]["parts"]) if version == CUSTOM_FORMAT else ""
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} does not hold an APN: its metadata has no APN config") from error
    if version not in (WEIGHTS_FORMAT, CUSTOM_FORMAT):
        raise ValueError(f"{path} has weights format {version}; this apn_core reads formats up to {CUSTOM_FORMAT}")
    if parts and routing is None and into is None:
        raise ValueError(f"{path} needs {parts}: pass routing=your_function, or into=a model built like the saved one")
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise ValueError(f"{path} holds NaN or infinite weights")
    before = None if into is None else {key: tensor.clone() for key, tensor in into.state_dict().items()}
    try:
        model = APN(Config.from_dict(config), routing) if into is None else into
        if model.config != Config.from_dict(config):
            raise ValueError(f"its config has {Config.from_dict(config).changes()}")
        model.load_state_dict(tensors)
        if parts and check and not agree(behaviour(model), header["custom"]["behaviour"]):
            raise ValueError("they compute something else. Pass check=False if you mean that")
    except (KeyError, RuntimeError, TypeError, ValueError) as error:
        if into is not None and before:
            into.load_state_dict(before)
        given = "its own config" if routing is None and into is None else "the parts that were given"
        raise ValueError(f"{path}{parts and f', which needs {parts},'} does not match {given}: {error}") from error
    return model.eval()
