"""The training loop. It is handed pixels and never labels."""

import hashlib
import math
import os
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from apn_core import weights
from apn_core.base import Network, seeded
from apn_core.config import Config
from apn_core.model import APN
from apn_core.tree.model import TreeAPN
from apn_core.values import as_path, function
from apn_lab.data.digits import Digits
from apn_lab.data.pixel_file import PixelFile, Pixels
from apn_lab.measure.measures import reconstruction_error
from apn_lab.speed import fast
from apn_lab.system.devices import best_device
from apn_lab.train import checkpoints
from apn_lab.train.trainer import DivergedError, ExtraLoss, Trainer
from apn_lab.train.tree_training import TreeTrainer

CURVE_IMAGES = 1000  # validation images behind each point of the curve

Curves = list[dict[str, float]]


def fingerprint(pixels: Pixels) -> str:
    digest = hashlib.sha256()
    for chunk in pixels.split(256):
        digest.update(chunk.cpu().contiguous().numpy().data)
    return digest.hexdigest()


def pixels_of(name: str, given: Pixels | Digits, config: Config) -> Pixels:
    pixels, shape = given.pixels if isinstance(given, Digits) else given, (config.channels, *config.image_size)
    is_bytes = isinstance(pixels, Tensor | PixelFile) and pixels.dtype == torch.uint8
    if not is_bytes or pixels.shape[1:] != shape or not len(pixels):
        raise ValueError(f"{name} must be a uint8 tensor of one or more images of shape {shape}, or a split of Data")
    return pixels


def train(
    config: Config | Network,
    pixels: Pixels | Digits,
    validation: Pixels | Digits,
    device: torch.device | str | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Callable[[float], None] = lambda epochs: None,
    *,
    extra_loss: ExtraLoss | None = None,
) -> tuple[Network, Curves]:
    """Train a new model of a config, or a given model in place. Returns the model and one row an epoch.

    `pixels` are uint8 (images, channels, height, width), and `validation` only draws a curve.
    `extra_loss(parse, images)` is added to the config's losses. With a `checkpoint` path, the state is saved there
    after each epoch and taken up again by the next call. `progress` hears how many epochs are done.
    """
    if not isinstance(config, Config | Network):
        raise ValueError(f"train takes a Config or a model, such as MyAPN(config), not {config!r:.200}")
    function("extra_loss", print if extra_loss is None else extra_loss)
    function("progress", progress)
    try:
        device = torch.empty(0, device=device or best_device()).device
    except (AssertionError, RuntimeError, TypeError) as error:
        raise ValueError(f"device must be one that this machine has, not {device!r:.40}: {error}") from None
    model, recipe = (APN(config), config) if isinstance(config, Config) else (config, config.config)
    pixels, validation = pixels_of("pixels", pixels, recipe), pixels_of("validation", validation, recipe)
    path = None if checkpoint in (None, "") else as_path("checkpoint", checkpoint)
    own = [] if isinstance(config, Config) else weights.custom_parts(model)
    own += [f"the loss {weights.name_of(extra_loss)}"] if extra_loss else []
    notes = {"config": recipe.to_dict(), "images": fingerprint(pixels) if path else "", "custom": own}
    pixels, shuffle = pixels.to(device), torch.Generator().manual_seed(recipe.seed)
    model.to(device)
    trainer = (
        TreeTrainer(model, pixels, extra_loss) if isinstance(model, TreeAPN) else Trainer(model, device, extra_loss)
    )
    trainer.bfloat16 = fast.precision(recipe, device) == "bfloat16" and not own  # a user's code gets float32
    with fast.tuning(model):
        curves = _resume(path, trainer, shuffle, notes) if path and path.exists() else []
        progress(len(curves))
        while len(curves) < recipe.epochs:
            started = time.perf_counter()
            try:
                with seeded(1000 * recipe.seed + len(curves), device):  # so dropout draws the same after a resume
                    model.train()
                    row = trainer.epoch(pixels, shuffle, lambda share: progress(len(curves) + share))
                    row["validation_mse"] = reconstruction_error(model.eval(), validation[:CURVE_IMAGES])
                if not math.isfinite(row["validation_mse"]):
                    raise DivergedError("the validation loss became NaN or infinite at the end")
            except DivergedError as error:
                raise DivergedError(f"{error} of epoch {len(curves) + 1}; try a lower learning_rate") from None
            curves.append({"epoch": len(curves) + 1, **row, "seconds": time.perf_counter() - started})
            if path:
                checkpoints.write(path, trainer.state, trainer.optimiser, shuffle, notes | {"curves": curves})
    return model.eval(), curves


def _resume(checkpoint: Path, trainer: Trainer, shuffle: torch.Generator, wanted: dict[str, Any]) -> Curves:
    try:
        tensors, notes = checkpoints.read(checkpoint)
    except ValueError as error:
        warnings.warn(f"damaged checkpoint, so the run starts again: {error}", stacklevel=3)
        return []
    found = Config.from_dict(notes["config"]), notes["images"], notes.get("custom", [])
    if found != (trainer.model.config, wanted["images"], wanted["custom"]):
        raise ValueError(
            f"{checkpoint} was written under another config, with other custom parts or for other images: "
            "choose another path"
        )
    checkpoints.restore(tensors, trainer.state, trainer.optimiser, shuffle)
    return notes["curves"]
