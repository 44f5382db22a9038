"""Fitting an APN to a user's images."""

import hashlib
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from apn_core.config import FROM_DATA, Config, original_config
from apn_lab.data.pixel_file import PixelFile
from apn_lab.fitting import outputs
from apn_lab.fitting.job import Fit, Job, divided
from apn_lab.inputs.images import pictures, sources
from apn_lab.measure import measures
from apn_lab.system.stored_configs import config_class
from apn_lab.train.loop import enough_memory, fingerprint

LONGEST_SIDE = 128  # larger pictures are scaled down to this, unless image_size is given
PATCHES_A_SIDE = 8
STEPS, MOST_EPOCHS = 1500, 200  # a small set gets more epochs, until it has had this many updates


def image_settings(config: Config) -> dict[str, Any]:
    """The fields that the caller chose, which `fit` leaves as they are."""
    given = config.given() | {"layers": config.layers}
    # A recipe or a copied config spells out MNIST's pixel scale, which the caller never chose.
    scale = (config.pixel_mean, config.pixel_std)
    original = original_config()
    is_of_recipe = config.post_norm and scale == (original.pixel_mean, original.pixel_std)
    is_copy = config.post_norm or given.keys() >= set(FROM_DATA)
    if is_of_recipe or (is_copy and scale == (Config.pixel_mean, Config.pixel_std)):
        given.pop("pixel_mean", None)
        given.pop("pixel_std", None)
    return given


def choose_config(shape: pictures.Shape, settings: dict[str, Any]) -> Config:
    """`settings`, and for each field that they leave open, what suits pictures of this shape."""
    channels, *size = pictures.within(shape, LONGEST_SIDE)
    chosen: dict[str, Any] = {
        "layers": (28, 10),
        "channels": channels,
        "image_size": size,
        "ink": False,
    }
    if "patch" not in settings:
        sides = np.array(
            Config(image_size=settings.get("image_size", size), patch=(1, 1)).image_size
        )
        steps = -(-sides // PATCHES_A_SIDE)
        if (
            config_class(settings).network == "tree"
        ):  # its patches cannot overlap, so the picture is scaled to whole ones
            chosen |= {"patch": steps.tolist(), "image_size": (sides - sides % steps).tolist()}
        else:  # where a step does not divide a side, the patches overlap by the remainder and so cover it exactly
            chosen |= {"stride": steps.tolist(), "patch": (steps + sides % steps).tolist()}
    return config_class(settings).from_dict(chosen | settings)


def measured(config: Config, pixels: PixelFile) -> dict[str, Any]:
    """The pixels' own mean and deviation, and enough epochs for their number."""
    counts = sum(
        np.bincount(chunk.numpy().ravel(), minlength=256) for chunk in pixels.split(measures.BATCH)
    )
    if np.count_nonzero(counts) < 2:
        raise ValueError("the training images are blank: every pixel has the same value")
    levels = np.arange(256) / 255
    mean, steps = np.average(levels, weights=counts), -(-len(pixels) // config.batch_size)
    deviation = np.average((levels - mean) ** 2, weights=counts) ** 0.5
    return {
        "pixel_mean": mean,
        "pixel_std": deviation,
        "epochs": min(MOST_EPOCHS, max(config.epochs, STEPS // steps)),
    }


def fit_images(data: Any, label: Any, scale: Any, settings: dict[str, Any], job: Job) -> Fit:
    # Settings that are wrong for any images are named before the images are read.
    config_class(settings).from_dict(
        {
            name: value
            for name, value in settings.items()
            if name not in ("image_size", "patch", "stride")
        }
    )
    with ExitStack() as stack:
        with sources.opened(data, label, scale, splits=True) as source:
            config, rows = choose_config(source.shape, settings), source.listing.rows
            shape, parts = (config.channels, *config.image_size), divided(rows)
            job.place.mkdir(parents=True, exist_ok=True)
            file = stack.enter_context(
                tempfile.TemporaryFile(dir=job.place)
            )  # the system's folder may be memory
            file.writelines(batch.tobytes() for batch in source.read(shape))
        job.say(source.summary())
        stack.enter_context(enough_memory())
        pixels, seen, held_out = (
            PixelFile(file, shape, it) for it in (torch.arange(len(rows)), *parts)
        )
        rows["split"] = np.where(rows.index.isin(held_out.rows.numpy()), "held out", "training")
        config = replace(
            config,
            **{name: it for name, it in measured(config, seen).items() if name not in settings},
        )

        names = hashlib.sha256(rows.to_csv().encode(errors="backslashreplace")).hexdigest()
        training = job.trained(
            config, seen, held_out, source.name, images=fingerprint(pixels), names=names
        )
        made, twin = stack.enter_context(training)
        mse, control = (
            measures.reconstruction_error(made.model, held_out),
            measures.mean_image_error(seen, held_out),
        )
        made.errors.update(
            mse=mse,
            untrained_mse=measures.reconstruction_error(twin, held_out),
            mean_image_mse=control,
        )
        job.say(f"Held-out MSE {mse:.3g}; the mean image has {control:.3g}")
        made.probes.extend(
            outputs.probe_table(made.model, twin, seen, held_out, rows.label, job.say)
        )
        outputs.write_curves(made.folder, made.curves, "mse", control)
        outputs.write_reconstructions(made.folder, made.model, held_out[:12])
        outputs.write_features(made.folder, made.model, pixels, rows)
    return made
