"""The training loop (section 4.6). It is handed pixels and never labels."""

import hashlib
import math
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

from apn_core.config import Config
from apn_core.lab import checkpoints, fast
from apn_core.lab.data import as_images
from apn_core.lab.devices import best_device
from apn_core.lab.measures import reconstruction_error
from apn_core.lab.pixel_file import PixelFile, Pixels
from apn_core.losses import training_losses
from apn_core.model import APN

CHECK_EVERY = 25  # steps between looks at the loss, each of which makes a GPU wait
CURVE_IMAGES = 1000  # validation images behind each point of the curve

Curves = list[dict[str, float]]


class DivergedError(ArithmeticError):
    """The loss became NaN or infinite."""


class Trainer:
    """A model with its optimiser."""

    def __init__(self, config: Config, device: torch.device) -> None:
        self.model = fast.tuned(APN(config).to(device))
        self.state: nn.Module = self.model  # what a checkpoint holds, beside the optimiser
        self.parameters = list(self.model.parameters())
        self.optimiser = torch.optim.AdamW(
            self.parameters, config.learning_rate, weight_decay=config.weight_decay, fused=True
        )
        self.bfloat16 = fast.precision(config, device) == "bfloat16"

    def step(self, images: Tensor) -> dict[str, Tensor]:
        """One update. Returns the loss terms from before it."""
        config = self.model.config
        with torch.autocast(images.device.type, torch.bfloat16, enabled=self.bfloat16):
            terms = training_losses(self.model.parse(images), images, config)
        self.optimiser.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        torch.nn.utils.clip_grad_norm_(self.parameters, config.gradient_clip)
        self.optimiser.step()
        return {name: term.detach() for name, term in terms.items()}

    def update(self, pixels: Pixels, batch: Tensor, shuffle: torch.Generator) -> dict[str, Tensor]:
        """`step` on the images numbered in `batch`."""
        return self.step(as_images(pixels[batch]))

    def epoch(self, pixels: Pixels, shuffle: torch.Generator, progress: Callable[[float], None]) -> dict[str, float]:
        """One pass over `pixels` in a random order. Returns the mean of each loss term."""
        batches = torch.randperm(len(pixels), generator=shuffle).to(pixels.device).split(self.model.config.batch_size)
        sums: dict[str, Tensor] = {}
        for step, batch in enumerate(batches, start=1):
            for name, term in self.update(pixels, batch, shuffle).items():
                sums[name] = sums.get(name, 0) + term * len(batch)
            if step % CHECK_EVERY == 0 or step == len(batches):
                if broken := [name for name, total in sums.items() if not math.isfinite(total)]:
                    raise DivergedError(f"the {broken[0]} loss became NaN or infinite by step {step}")
                progress(step / len(batches))
        return {name: total.item() / len(pixels) for name, total in sums.items()}


def fingerprint(pixels: Pixels) -> str:
    digest = hashlib.sha256()
    for chunk in pixels.split(256):
        digest.update(chunk.cpu().contiguous().numpy().data)
    return digest.hexdigest()


def train(
    config: Config,
    pixels: Pixels,
    validation: Pixels,
    device: torch.device | None = None,
    checkpoint: Path | None = None,
    progress: Callable[[float], None] = lambda epochs: None,
) -> tuple[APN, Curves]:
    """Train on uint8 (images, channels, height, width) `pixels`. Returns the model and one row an epoch.

    `validation` only draws a curve. With a `checkpoint` path, the state is saved there after each
    epoch and taken up again by the next call. `progress` hears how many epochs are done.
    """
    shape = (config.channels, *config.image_size)
    for name, given in (("pixels", pixels), ("validation", validation)):
        is_bytes = isinstance(given, Tensor | PixelFile) and given.dtype == torch.uint8
        if not is_bytes or given.shape[1:] != shape or not len(given):
            raise ValueError(f"{name} must be a uint8 tensor of one or more images of shape {shape}")
    device = device or best_device()
    trainer, shuffle = _trainer(config, device, pixels), torch.Generator().manual_seed(config.seed)
    images = fingerprint(pixels) if checkpoint else ""
    curves = _resume(checkpoint, trainer, shuffle, images) if checkpoint and checkpoint.exists() else []
    pixels = pixels.to(device)
    progress(len(curves))
    while len(curves) < config.epochs:
        started = time.perf_counter()
        try:
            row = trainer.epoch(pixels, shuffle, lambda share: progress(len(curves) + share))
            row["validation_mse"] = reconstruction_error(trainer.model, validation[:CURVE_IMAGES])
            if not math.isfinite(row["validation_mse"]):
                raise DivergedError("the validation loss became NaN or infinite at the end")
        except DivergedError as error:
            raise DivergedError(f"{error} of epoch {len(curves) + 1}; try a lower learning_rate") from None
        curves.append({"epoch": len(curves) + 1, **row, "seconds": time.perf_counter() - started})
        if checkpoint:
            notes = {"config": config.to_dict(), "images": images, "curves": curves}
            checkpoints.write(checkpoint, trainer.state, trainer.optimiser, shuffle, notes)
    return trainer.model.eval(), curves


def _trainer(config: Config, device: torch.device, pixels: Pixels) -> Trainer:
    if not config.tree:
        return Trainer(config, device)
    from apn_core.lab.trees.training import TreeTrainer

    return TreeTrainer(config, device, pixels)


def _resume(checkpoint: Path, trainer: Trainer, shuffle: torch.Generator, images: str) -> Curves:
    try:
        tensors, notes = checkpoints.read(checkpoint)
    except ValueError as error:
        warnings.warn(f"damaged checkpoint, so the run starts again: {error}", stacklevel=3)
        return []
    if Config.from_dict(notes["config"]) != trainer.model.config or notes["images"] != images:
        raise ValueError(f"{checkpoint} was written under another config or for other images: choose another path")
    checkpoints.restore(tensors, trainer.state, trainer.optimiser, shuffle)
    return notes["curves"]
