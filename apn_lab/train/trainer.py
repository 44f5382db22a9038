"""A model with its optimiser (section 4.6)."""

import math
from collections.abc import Callable
from contextlib import nullcontext

import torch
from torch import Tensor, nn

from apn_core.base import Network, Parse
from apn_core.config import Config
from apn_core.losses import training_losses
from apn_core.model import APN
from apn_lab.data.digits import as_images
from apn_lab.data.pixel_file import Pixels

CHECK_EVERY = 25  # steps between looks at the loss, each of which makes a GPU wait

ExtraLoss = Callable[[Parse, Tensor], Tensor]  # from a parse and its images to one number


class DivergedError(ArithmeticError):
    """The loss became NaN or infinite."""


class Trainer:
    def __init__(self, config: Config | Network, device: torch.device, extra_loss: ExtraLoss | None = None) -> None:
        self.model = model = (APN(config) if isinstance(config, Config) else config).to(device)
        self.extra_loss, self.bfloat16 = extra_loss, False
        self.state: nn.Module = model  # what a checkpoint holds, beside the optimiser
        self.optimiser = torch.optim.AdamW(
            model.parameters(), model.config.learning_rate, weight_decay=model.config.weight_decay, fused=True
        )

    def extra(self, parse: Parse, images: Tensor) -> dict[str, Tensor]:
        if self.extra_loss is None:
            return {}
        term = self.extra_loss(parse, images)
        if not isinstance(term, Tensor) or term.numel() != 1:
            raise ValueError(f"extra_loss must return a tensor of one number, not {getattr(term, 'shape', term)!r}")
        return {"extra": term.reshape(())}

    def minimise(self, terms: dict[str, Tensor]) -> dict[str, Tensor]:
        """One update. Returns the loss terms from before it."""
        self.state.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        torch.nn.utils.clip_grad_norm_(self.state.parameters(), self.model.config.gradient_clip)
        self.optimiser.step()
        return {name: term.detach() for name, term in terms.items()}

    def update(self, pixels: Pixels, batch: Tensor, shuffle: torch.Generator) -> dict[str, Tensor]:
        """`step` on the images numbered in `batch`."""
        return self.step(as_images(pixels[batch]).to(self.model.embedding))

    def step(self, images: Tensor) -> dict[str, Tensor]:
        with torch.autocast(images.device.type, torch.bfloat16) if self.bfloat16 else nullcontext():
            parse = self.model(images)
            terms = training_losses(parse, images, self.model.config) | self.extra(parse, images)
        return self.minimise(terms)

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
