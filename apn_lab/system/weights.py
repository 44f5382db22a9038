"""Weights files: safetensors, with the config in their metadata. Nothing is unpickled."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from apn_core.config import Config
from apn_core.grammar.config import GrammarConfig
from apn_core.grammar.model import Grammar
from apn_core.model import APN
from apn_core.parse import Routing
from apn_lab.system.files import as_path, write_atomically
from apn_lab.system.paths import RESULTS
from apn_lab.system.stored_configs import from_stored, to_stored

WEIGHTS_FORMAT = 1
CUSTOM_FORMAT = 2  # adds "custom", which a reader of format 1 would overlook
SUFFIX = ".safetensors"
SHIPPED = RESULTS / "weights"
PREFIX = "layers."  # of the names in a model's state dict. A file leaves it out
ALSO_CALLED = {"kanji": "pen"}  # pictures of kanji are traced, and parsed as pen strokes

Model = APN | Grammar


class LaterFormatError(ValueError):
    """A later release wrote the file, so it is not damaged and must be left alone."""


def new(config: Config | GrammarConfig, routing: Routing | None = None) -> Model:
    """The untrained model of a config."""
    if isinstance(config, Config):
        return APN(config, routing)
    if routing is not None:
        raise ValueError("a grammar has no routing to replace")
    return Grammar(config)


def digest(tensors: Mapping[str, Tensor], text: str = "") -> str:
    """The SHA-256 of `text`, and of each tensor's name, type, shape and bytes."""
    total = hashlib.sha256(text.encode())
    for name, tensor in sorted(tensors.items()):
        total.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        total.update(
            tensor.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy().tobytes()
        )
    return total.hexdigest()


def name_of(part: object) -> str:
    return getattr(part, "__qualname__", type(part).__qualname__)


def custom_parts(model: Model) -> list[str]:
    """In words, the routing and the classes that `model` has and a new one of its config lacks."""
    plain = {place: type(module) for place, module in new(model.config).named_modules()}
    classes = {
        name_of(type(part))
        for place, part in model.named_modules()
        if type(part) is not plain.get(place)
    }
    routing = (
        []
        if isinstance(model, Grammar) or model.routing is None
        else [f"the routing {name_of(model.routing)}"]
    )
    return routing + [f"the class {name}" for name in sorted(classes)]


def to_bytes(model: Model) -> bytes:
    state = model.state_dict()
    tensors = {name.removeprefix(PREFIX): x.cpu().contiguous().clone() for name, x in state.items()}
    if twice := [name for name in state if PREFIX + name in state]:
        raise ValueError(
            f"the model and its layers both have {twice[0]}: to replace a part, set it on model.layers"
        )
    header = {"format": WEIGHTS_FORMAT, "config": to_stored(model.config)}
    if parts := custom_parts(model):
        header |= {"format": CUSTOM_FORMAT, "custom": {"parts": parts}}
    header["sha256"] = digest(tensors, json.dumps(header))
    return safetensors.torch.save(
        tensors, {"apn": json.dumps(header)}
    )  # one entry: several have no fixed order


def save(model: Model, path: str | os.PathLike[str]) -> None:
    """Write a file that `load` opens. It holds no code, only the names of any custom parts."""
    if not isinstance(model, Model):
        raise ValueError(f"model must be of type APN or Grammar, not {type(model).__name__}")
    write_atomically(as_path("path", path), to_bytes(model))


def read_safetensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    """A file's tensors and metadata, or a `ValueError` that names it."""
    with path.open(
        "rb"
    ) as file:  # `safe_open` opens the path twice, and mixes two files if it is replaced in between
        content = file.read(9)  # the header's length and first character
        if content[8:] == b"{":  # else it is refused below, however large the rest
            file.seek(0)
            content = file.read()
    try:
        tensors = safetensors.torch.load(content)
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} is truncated or is not a safetensors file ({error})") from error
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    return {name: tensor.clone() for name, tensor in tensors.items()}, header.get(
        "__metadata__"
    ) or {}


def shipped_files() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob("*" + SUFFIX))}


def find(name: str | os.PathLike[str]) -> Path:
    shipped = shipped_files()
    known = shipped.get(ALSO_CALLED.get(name, name)) if isinstance(name, str) else None
    path = known or as_path("a model", name)
    if not path.is_file():
        raise ValueError(
            f"{os.fspath(name)!r} is neither a file nor one of the shipped models {[*shipped, *ALSO_CALLED]}"
        )
    return path


def read(path: Path) -> tuple[dict[str, Tensor], Config | GrammarConfig, list[str]]:
    """The tensors, the config and the custom parts in a sound weights file."""
    tensors, metadata = read_safetensors(path)
    try:
        header = json.loads(metadata["apn"])
        version, settings, stored = (
            header["format"],
            dict(header["config"]),
            header.pop("sha256", None),
        )
        parts = header["custom"]["parts"] if version == CUSTOM_FORMAT else []
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} does not hold an APN: its metadata has no APN config") from error
    if version not in (WEIGHTS_FORMAT, CUSTOM_FORMAT):
        raise LaterFormatError(
            f"{path} has weights format {version}; this apn_core reads up to {CUSTOM_FORMAT}"
        )
    if stored is not None and stored != digest(tensors, json.dumps(header)):
        raise ValueError(
            f"{path} is damaged: its content does not match the digest that was saved with it"
        )
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise ValueError(f"{path} holds NaN or infinite weights")
    try:
        return tensors, from_stored(settings), parts
    except ValueError as error:
        raise ValueError(f"{path} has a bad config: {error}") from error


def fixed_shapes(tensors: Mapping[str, Tensor]) -> dict[str, torch.Size]:
    """The sizes that a config decides: all but the rows of a vocabulary, which can grow."""
    shapes = {}
    for name, tensor in tensors.items():
        is_vocabulary = name == "tokens.spellings"
        shapes[name.removeprefix(PREFIX)] = tensor.shape[1:] if is_vocabulary else tensor.shape
    return shapes


def load(
    name: str | os.PathLike[str], *, routing: Routing | None = None, into: Model | None = None
) -> Any:
    """An APN or a grammar: a shipped one by name, such as "original", or a file by path. In eval mode, on the CPU.

    Weights with custom parts need them again: their `routing`, or a model built like the saved one to load them `into`.
    """
    if into is not None and (routing is not None or not isinstance(into, Model)):
        raise ValueError("into must be a model, which brings its own routing")
    tensors, config, parts = read(path := find(name))
    model = new(config, routing) if into is None else into
    # A part may come back under another name. Some files say only "changed parts", which any `into` may supply.
    kinds = (
        {part.split()[1] for part in custom_parts(model)} if parts else set()
    )  # "routing" or "class"
    if any(
        into is None if part.startswith("changed") else part.split()[1] not in kinds
        for part in parts
    ):
        raise ValueError(
            f"{path} needs {' and '.join(parts)}: pass routing=your_function, or into=a model like it"
        )
    state = model.state_dict()
    if model.config != config or fixed_shapes(state) != fixed_shapes(tensors):
        given = (
            "its own config" if routing is None and into is None else "the parts that were given"
        )
        raise ValueError(
            f"{path} does not match {given}: it has {config.changes()} and {parts or 'no custom parts'}"
        )
    model.load_state_dict({name: tensors[name.removeprefix(PREFIX)] for name in state})
    return model.eval()


def of_images(model: APN | str | os.PathLike[str]) -> APN:
    """An APN as it is, or by its name or path."""
    if not isinstance(found := model if isinstance(model, Model) else load(model), APN):
        raise ValueError('this needs a model of images, such as "tree", and not a grammar')
    return found
