"""A user's images in a sweep. They are read, divided and probed as `fit` does it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from apn_core.config import Config
from apn_core.model import APN
from apn_lab.data.digits import Digits
from apn_lab.fitting import outputs
from apn_lab.fitting.images import choose_config, image_settings, suited_to_pixels
from apn_lab.fitting.job import divided
from apn_lab.inputs.images import sources
from apn_lab.measure import measures, scoring
from apn_lab.runs import own_data
from apn_lab.runs.own_data import NO_LABEL, OwnData
from apn_lab.runs.run import Run, Study


def labelled(images: Digits) -> Digits:
    return images.subset(images.labels != NO_LABEL)


def prepare(config: Config, data: Any) -> tuple[Config, OwnData]:
    """Read `data`. Returns it, after the config with what it left open chosen to suit the data."""
    settings = image_settings(config)
    with sources.opened(data, None, None, splits=True) as source:
        rows = source.listing.rows
        config = choose_config(source.shape, settings)
        training_rows, held_out_rows = divided(rows)
        batches = list(source.read((config.channels, *config.image_size)))
    pixels = torch.from_numpy(np.concatenate(batches))  # (images, channels, height, width)
    classes, _ = rows.label.mask(rows.label == "").factorize(sort=True)  # NO_LABEL where masked
    everything = Digits(pixels, torch.tensor(classes))
    train = everything.subset(training_rows)
    held = everything.subset(held_out_rows)

    if len(labelled(train).labels.unique()) < 2 or not len(labelled(held)):
        raise ValueError(
            "a run is scored by probes, which need labels of two or more classes, and a labelled "
            "image among those held out. Give label= to apn.read_images, or train with apn.fit"
        )
    return suited_to_pixels(config, train.pixels, settings), OwnData.holding(train, held)


def own_study(run: Run) -> Study:
    """Train on all the training images, and probe those that have a label."""
    train, held = run.data.load()
    seen = labelled(train)
    unseen = labelled(held)
    epochs = outputs.probe_epochs(len(seen))

    def score(model: APN | None, device: torch.device) -> scoring.Scores:
        pixels = torch.cat([seen.pixels, unseen.pixels])
        scores = {"mean_image_mse": measures.mean_image_error(train.pixels, held.pixels)}
        if model is None:
            features = {"pixels": scoring.scaled(pixels.flatten(1), device)}
        else:
            features = scoring.model_features(model, pixels)
            scores["mse"] = measures.reconstruction_error(model, held.pixels)
            if model.config.network == "thesis":
                scores |= measures.attention_measures(model, held.pixels[: scoring.SAMPLE])
        for name, values in features.items():
            scores |= scoring.held_out_scores(
                values, seen, {name: unseen}, run.config.seed, epochs, match_on_training=True
            )
        return scores

    return Study(train.pixels, held.pixels, score)


STUDIES: dict[str, Callable[[Run], Study]] = {own_data.STUDY: own_study}
