"""Training an APN on your own images: `apn.fit`, and `make train`."""

import hashlib
import json
import os
import re
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch

from apn_core import weights
from apn_core.base import Network
from apn_core.config import Config
from apn_core.files import write_atomically
from apn_core.model import APN
from apn_core.values import as_path, function
from apn_lab.data.pixel_file import PixelFile
from apn_lab.measure import measures
from apn_lab.own import outputs, pictures
from apn_lab.own.image_sets import Shape, Source
from apn_lab.own.loading import knows_ink
from apn_lab.own.probes import probe_table
from apn_lab.own.sources import open_source
from apn_lab.system.console import say_now
from apn_lab.train.trainer import DivergedError
from apn_lab.train.training import Curves, fingerprint, train

LONGEST_SIDE = 128  # larger pictures are scaled down to this, unless image_size is given
PATCHES_A_SIDE = 8
STEPS, MOST_EPOCHS = 1500, 200  # a small set gets more epochs, until it has had this many updates
HELD_OUT = 0.2
FILES = (
    "weights.safetensors",
    "curves.csv",
    "curves.png",
    "reconstructions.png",
    "features.csv",
    "probes.csv",
    pictures.OUTPUT_MARKER,
    "errors.csv",
    "checkpoint.safetensors",
    "attention_1.npy",
)


@dataclass(frozen=True)
class Fit:
    """What `fit` made. All of it is in `folder` too."""

    model: Network
    folder: Path
    curves: Curves
    errors: dict[str, float]  # on the held-out images: mse, untrained_mse and mean_image_mse
    probes: list[dict[str, Any]]  # the lines of probes.csv; empty without labels


def choose_config(shape: Shape, settings: dict[str, Any]) -> Config:
    """`settings`, and for each field that they leave open, what suits pictures of this shape."""
    channels, *sides = shape
    shrink = min(1, LONGEST_SIDE / max(sides))
    chosen: dict[str, Any] = {"channels": channels, "image_size": [max(1, round(side * shrink)) for side in sides]}
    chosen |= settings
    if "patch" not in settings:
        size = Config(image_size=chosen["image_size"], patch=(1, 1)).image_size
        stride = [-(-side // PATCHES_A_SIDE) for side in size]
        if settings.get("tree"):  # its patches cannot overlap, so the picture is scaled to whole ones
            chosen["image_size"] = settings.get(
                "image_size", [side - side % n for side, n in zip(size, stride, strict=True)]
            )
            return Config.from_dict({"layers": (28, 10), "patch": stride} | chosen)
        # Where the stride does not divide a side, the patches overlap by the remainder and so cover it exactly.
        chosen = {
            "stride": stride,
            "patch": [step + side % step for side, step in zip(size, stride, strict=True)],
        } | chosen
    return Config.from_dict({"layers": (28, 10)} | chosen)


def decode(source: Source, config: Config, file: IO[bytes]) -> tuple[PixelFile, list[str], list[str]]:
    """Write every picture to `file` at the model's size. Returns them with their names and labels."""
    names, labels = [], []
    for name, label, picture in source.items(4 * max(config.image_size)):
        file.write(pictures.fitted(picture, config.channels, config.image_size).tobytes())
        names.append(name)
        labels.append(label)
    if len(names) < 2:
        raise ValueError(f"training needs at least 2 images, one of them to hold out, but there are {len(names)}")
    return PixelFile(file, (config.channels, *config.image_size), torch.arange(len(names))), names, labels


def measured(config: Config, pixels: PixelFile, settings: dict[str, Any]) -> Config:
    """`config` with the pixels' own mean and deviation, and enough epochs for their number."""
    counts = sum(np.bincount(chunk.numpy().ravel(), minlength=256) for chunk in pixels.split(measures.BATCH))
    if np.count_nonzero(counts) < 2:
        raise ValueError("the training images are blank: every pixel has the same value")
    levels = np.arange(256) / 255
    mean = np.average(levels, weights=counts)
    steps = -(-len(pixels) // config.batch_size)
    found: dict[str, Any] = {
        "pixel_mean": mean,
        "pixel_std": np.average((levels - mean) ** 2, weights=counts) ** 0.5,
        "epochs": min(MOST_EPOCHS, max(config.epochs, STEPS // steps)),
    }
    return replace(config, **{name: value for name, value in found.items() if name not in settings})


def claim(folder: Path, identity: dict[str, Any]) -> None:
    """Mark `folder` as this fit's, unless that would overwrite other work."""
    marker, content = folder / pictures.OUTPUT_MARKER, (json.dumps(identity, indent=1) + "\n").encode()
    found = sorted(file for file in folder.glob("*") if pictures.OUTPUTS.fullmatch(file.name))
    taken = [file for file in found if file.suffix != ".partial"]
    claimed = marker.read_bytes() if marker.is_file() else b""
    unused = taken == [marker] and claimed.startswith(b'{\n "config"')  # a fit that failed before it stored anything
    if taken and claimed != content and not unused:
        raise ValueError(f"{folder} already has {taken[0].name} from other images or settings: choose another output")
    for partial in set(found) - set(taken):  # from a fit that was killed
        partial.unlink(missing_ok=True)
    write_atomically(marker, content)


def reporter(epochs: int, say: Callable[[str], None]) -> Callable[[float], None]:
    last = time.monotonic()

    def report(done: float) -> None:
        nonlocal last
        if time.monotonic() - last > 15:
            last = time.monotonic()
            say(f"  {done:.1f} of {epochs} epochs")

    return report


def fit(
    data: Any,
    config: Config | None = None,
    *,
    output: str | os.PathLike[str] | None = None,
    runs: str | os.PathLike[str] = "apn-runs",
    say: Callable[[str], None] = say_now,
    label: Any = None,
    scale: Any = None,
    **settings: Any,
) -> Fit:
    """Train an APN on whatever `read_images` takes, with its `label` and `scale`, or gives.

    `settings` are fields of `Config`. They, and the fields that `config` changes, are used as given; size, colour,
    patches, pixel statistics and epochs otherwise follow from the data. Results go to `output`, or to a folder of
    their own in `runs`. The same call again resumes. docs/your_images.md describes the inputs and the files.
    """
    if config is not None and not isinstance(config, Config):
        raise ValueError(f"config must be a Config, not {type(config).__name__}; a folder for results goes in output=")
    function("say", say)
    place = as_path("runs", runs) if output in (None, "") else as_path("output", output)
    if config:  # a shipped recipe's pixel statistics are MNIST's, and give way to these images' own
        kept = {
            name: value for name, value in config.changes().items() if "pixel_" not in name or not knows_ink(config)
        }
        settings = kept | {"layers": config.layers} | settings
    # Settings that are wrong for any images are named before the images are read.
    Config.from_dict({name: value for name, value in settings.items() if name not in ("image_size", "patch", "stride")})
    source = open_source(data, label, scale)
    config = choose_config(source.shape, settings)
    if place.exists() and not place.is_dir():
        raise ValueError(f"output must be a folder, but {place} is a file")
    place.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryFile(dir=place) as file:  # not in the system's temporary folder, which may be memory
        pixels, names, labels = decode(source, config, file)
        say(source.summary(labels))
        order = torch.from_numpy(np.random.RandomState(0).permutation(len(pixels))).long()
        count = max(1, round(HELD_OUT * len(pixels)))
        seen, held_out = pixels.subset(order[count:]), pixels.subset(order[:count])
        config = measured(config, seen, settings)

        listing = hashlib.sha256(json.dumps([names, labels]).encode()).hexdigest()
        identity = {"config": config.to_dict(), "images": fingerprint(pixels), "names": listing}
        digest = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:8]
        folder = place if output else place / f"{re.sub(r'[^A-Za-z0-9_]+', '-', source.name)[:40]}-{digest}"
        claim(folder, identity)

        size = "x".join(map(str, pixels.image_shape))
        say(f"Training on {len(seen)} images of {size} for {config.epochs} epochs; {count} more are held out")
        checkpoint, progress = folder / "checkpoint.safetensors", reporter(config.epochs, say)
        try:
            model, curves = train(config, seen, held_out, checkpoint=checkpoint, progress=progress)
        except DivergedError:  # it can never be finished, and must not stand in the way of other settings
            checkpoint.unlink(missing_ok=True)
            (folder / pictures.OUTPUT_MARKER).unlink()
            raise
        weights.save(model, folder / "weights.safetensors")

        twin = APN(config).to(model.embedding.device).eval()
        errors = {
            "mse": measures.reconstruction_error(model, held_out),
            "untrained_mse": measures.reconstruction_error(twin, held_out),
            "mean_image_mse": measures.mean_image_error(seen, held_out),
        }
        say(f"Held-out MSE {errors['mse']:.3g}; the mean image has {errors['mean_image_mse']:.3g}")
        outputs.write_table(folder / "errors.csv", [errors])
        outputs.write_curves(folder, curves, errors["mean_image_mse"])
        outputs.write_reconstructions(folder, model, held_out[:12])
        outputs.write_features(folder, model, pixels, names, labels, set(held_out.rows.tolist()))
        probes = probe_table(model, twin, seen, held_out, labels, say)
        if probes:
            outputs.write_table(folder / "probes.csv", probes)
    say(f"The results are in {folder}")
    return Fit(model.cpu(), folder, curves, errors, probes)
