"""One call of `fit`: its folder, its held-out inputs, its training and its result."""

import hashlib
import json
import re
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
from apn_lab.runs.variant import Variant
from apn_lab.system import weights
from apn_lab.system.console import Say
from apn_lab.system.files import write_atomically
from apn_lab.system.stored_configs import to_stored
from apn_lab.train.loop import Curves, DivergedError
from apn_lab.train.train import train

HELD_OUT = 0.2  # the share of the inputs, where the data names none


@dataclass(frozen=True)
class Fit:
    """What `fit` made. All of it is in `folder` too."""

    model: Any  # an APN or a Grammar
    folder: Path
    curves: Curves
    # On the held-out inputs, with controls: errors.csv.
    errors: dict[str, float] = field(default_factory=dict)
    # The lines of probes.csv. Without labels there are none.
    probes: list[dict[str, Any]] = field(default_factory=list)


def divided(rows: pd.DataFrame, what: str = "images") -> tuple[torch.Tensor, torch.Tensor]:
    """The numbers of the training rows and of the held-out rows, shuffled.

    A random fifth is held out, unless the data marks some rows that can be scored.
    """
    if len(rows) < 2:
        raise ValueError(
            f"training needs at least 2 {what}, one of them to hold out, but there are {len(rows)}"
        )
    order = np.random.RandomState(0).permutation(len(rows))
    is_held = np.array(rows.split == "held out")[order]
    has_label = np.array(rows.label != "")[order]
    if is_held.all():  # such as a lone file called test, which is then all that there is to learn
        is_held[:] = False

    free = np.flatnonzero(~is_held)
    # The probes are scored on held-out labels, which a competition's test set lacks.
    lacks_labels = has_label.any() and not has_label[is_held].any()
    if not is_held.any() or (lacks_labels and len(free) > 1):
        count = max(1, round(HELD_OUT * len(free)))
        is_held[free[:count]] = True
    return torch.from_numpy(order[~is_held]).long(), torch.from_numpy(order[is_held]).long()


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
        files = sorted(file for file in folder.iterdir() if pictures.OUTPUTS.fullmatch(file.name))
        whole_files = [file for file in files if file.suffix != ".partial"]
        marker = folder / pictures.OUTPUT_MARKER
        earlier = marker.read_text("utf-8", "replace") if marker.is_file() else ""
        # A fit that failed before it stored anything leaves only its marker.
        is_abandoned = whole_files == [marker] and earlier.startswith('{\n "config"')
        if whole_files and earlier != identity and not is_abandoned:
            raise ValueError(
                f"{folder} already has {whole_files[0].name} from other data or settings: "
                "choose another output"
            )
        for partial_file in set(files) - set(whole_files):  # from a fit that was killed
            partial_file.unlink()
        write_atomically(marker, identity)
        yield


@dataclass(frozen=True)
class Job:
    """Where one call of `fit` writes, how it tells of its progress, and the user's own code."""

    place: Path
    is_output: bool  # or else the fit gets a folder of its own in `place`
    say: Say
    variant: Variant = Variant()

    def folder(self, name: str, identity: str) -> Path:
        """Where the results go, for data of this name."""
        if self.is_output:
            return self.place
        safe_name = re.sub(r"[^A-Za-z0-9_]+", "-", name)[:40]
        digest = hashlib.sha256(identity.encode()).hexdigest()[:8]
        return self.place / f"{safe_name}-{digest}"

    @contextmanager
    def trained(
        self, config: Any, training: Any, held_out: Any, name: str, **digests: str
    ) -> Iterator[tuple[Fit, Any]]:
        """Train and save a model, and give it with its untrained twin to be scored.

        The tables are written when the block ends. The config, the variant and the data's `digests`
        tell one fit from another.
        """
        about = {"config": to_stored(config), **digests}
        if self.variant:
            about["variant"] = self.variant.to_dict()
        identity = json.dumps(about, indent=1)
        folder = self.folder(name, identity)
        checkpoint = folder / "checkpoint.safetensors"
        what = "inputs"
        if isinstance(training, PixelFile):
            what = "images of " + "x".join(str(side) for side in training.image_shape)

        with claimed(folder, identity):
            self.say(
                f"Training on {len(training)} {what} for {config.epochs} epochs; "
                f"{len(held_out)} more are held out"
            )
            model, extra_loss = self.variant.build(config)
            try:
                model, curves = train(
                    model,
                    training,
                    held_out,
                    checkpoint=checkpoint,
                    extra_loss=extra_loss,
                    say=self.say,
                )
            except DivergedError:
                # It can never be finished, and must not stand in the way of other settings.
                checkpoint.unlink(missing_ok=True)
                raise
            weights.save(model, folder / "weights.safetensors")
            result = Fit(model, folder, curves)
            untrained = self.variant.network(replace(config, epochs=0))
            twin, _ = train(untrained, training, held_out)
            yield result, twin
            outputs.write_tables(
                folder, errors=[result.errors], curves=curves, probes=result.probes
            )
        model.cpu()
        self.say(f"The results are in {folder}")
