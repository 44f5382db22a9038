"""One call of `fit`: its folder, its held-out inputs, its training and its result."""

import hashlib
import json
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import pandas as pd
import torch

from apn_lab.data.pixel_file import PixelFile
from apn_lab.fitting import outputs
from apn_lab.inputs.images import pictures
from apn_lab.system import weights
from apn_lab.system.console import Say
from apn_lab.system.files import write_atomically
from apn_lab.system.stored_configs import to_stored
from apn_lab.train.loop import Curves, DivergedError
from apn_lab.train.train import train

HELD_OUT = 0.2


@dataclass(frozen=True)
class Fit:
    """What `fit` made. All of it is in `folder` too."""

    model: Any  # an APN or a Grammar
    folder: Path
    curves: Curves
    errors: dict[str, float] = field(
        default_factory=dict
    )  # on held-out inputs, with controls: errors.csv
    probes: list[dict[str, Any]] = field(
        default_factory=list
    )  # the lines of probes.csv; empty without labels


def divided(rows: pd.DataFrame, what: str = "images") -> tuple[torch.Tensor, torch.Tensor]:
    """The training and held-out rows, shuffled. A random fifth is held out unless the data marks some to score on."""
    if len(rows) < 2:
        raise ValueError(
            f"training needs at least 2 {what}, one of them to hold out, but there are {len(rows)}"
        )
    order = np.random.RandomState(0).permutation(len(rows))
    held, labelled = np.array(rows.split == "held out")[order], np.array(rows.label != "")[order]
    held &= not held.all()
    if not held.any() or (labelled.any() and not labelled[held].any() and sum(~held) > 1):
        held[np.flatnonzero(~held)[: max(1, round(HELD_OUT * sum(~held)))]] = True
    return torch.from_numpy(order[~held]).long(), torch.from_numpy(order[held]).long()


@contextmanager
def claimed(folder: Path, identity: str) -> Iterator[None]:
    """Hold `folder` for this fit alone, unless that would overwrite other work."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / ".fit.lock").acquire(blocking=False)
    except filelock.Timeout:
        raise ValueError(
            f"another fit is writing to {folder}: wait for it, or choose another output"
        ) from None
    with lock:
        marker = folder / pictures.OUTPUT_MARKER
        found = sorted(file for file in folder.iterdir() if pictures.OUTPUTS.fullmatch(file.name))
        taken = [file for file in found if file.suffix != ".partial"]
        earlier = marker.read_text("utf-8", "replace") if marker.is_file() else ""
        unused = taken == [marker] and earlier.startswith(
            '{\n "config"'
        )  # it failed before it stored anything
        if taken and earlier != identity and not unused:
            raise ValueError(
                f"{folder} already has {taken[0].name} from other data or settings: choose another output"
            )
        for partial in set(found) - set(taken):  # from a fit that was killed
            partial.unlink()
        write_atomically(marker, identity)
        yield


@dataclass(frozen=True)
class Job:
    """Where one call of `fit` writes, and how it tells of its progress."""

    place: Path
    is_output: bool  # or else the fit gets a folder of its own in `place`
    say: Say

    @contextmanager
    def trained(
        self, config: Any, seen: Any, held_out: Any, name: str, **digests: str
    ) -> Iterator[tuple[Fit, Any]]:
        """A saved fit and its untrained twin, to be scored. The config and the data's `digests` tell fits apart."""
        identity = json.dumps({"config": to_stored(config), **digests}, indent=1)
        name = f"{re.sub(r'[^A-Za-z0-9_]+', '-', name)[:40]}-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"
        folder = self.place if self.is_output else self.place / name
        what = (
            f"images of {'x'.join(map(str, seen.image_shape))}"
            if isinstance(seen, PixelFile)
            else "inputs"
        )
        checkpoint, last = folder / "checkpoint.safetensors", time.monotonic()

        def progress(done: float) -> None:
            nonlocal last
            if time.monotonic() - last > 15:
                last = time.monotonic()
                self.say(f"  {done:.1f} of {config.epochs} epochs")

        with claimed(folder, identity):
            self.say(
                f"Training on {len(seen)} {what} for {config.epochs} epochs; {len(held_out)} more are held out"
            )
            try:
                model, curves = train(
                    config, seen, held_out, checkpoint=checkpoint, progress=progress
                )
            except (
                DivergedError
            ):  # it can never be finished, and must not stand in the way of other settings
                checkpoint.unlink(missing_ok=True)
                raise
            weights.save(model, folder / "weights.safetensors")
            made = Fit(model, folder, curves)
            yield made, train(replace(config, epochs=0), seen, held_out)[0]
            outputs.write_tables(folder, errors=[made.errors], curves=curves, probes=made.probes)
        model.cpu()
        self.say(f"The results are in {folder}")
