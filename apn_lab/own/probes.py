"""Probes on your own labels, beside an untrained network and raw pixels."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from apn_core.model import APN
from apn_lab.data.digits import Digits, as_images
from apn_lab.data.pixel_file import PixelFile
from apn_lab.measure import probe, scoring

MOST_VALUES = 200_000_000  # features held in memory at once; beyond this the probes use a random part of the images
LEAST_STEPS = 200


def probe_table(
    model: APN,
    twin: APN,
    seen: PixelFile,
    held_out: PixelFile,
    labels: Sequence[str],
    say: Callable[[str], None],
) -> list[dict[str, Any]]:
    """Accuracy in per cent on the held-out images, a line for each kind of feature. Empty if labels are too few."""
    first = as_images(seen[:1]).to(model.embedding.device)
    width = max(first.numel(), sum(values.numel() for values in scoring.representations(model, first).values()))
    share = min(1, MOST_VALUES / (width * len(labels)))
    numbers = {name: number for number, name in enumerate(sorted(set(labels) - {""}))}

    def labelled(pixels: PixelFile) -> Digits | None:
        places = [place for place, row in enumerate(pixels.rows.tolist()) if labels[row]]
        chosen = torch.tensor(places[: math.ceil(share * len(pixels))], dtype=torch.long)
        classes = torch.tensor([numbers[labels[row]] for row in pixels.rows[chosen].tolist()])
        return Digits(pixels[chosen], classes) if places else None

    train, validation = labelled(seen), labelled(held_out)
    if not train or not validation or len(train.labels.unique()) < 2:
        say("No probes: they need labels of two or more classes, and a labelled image among those held out")
        return []
    say(f"Probing {len(numbers)} classes")
    epochs = max(probe.EPOCHS, LEAST_STEPS // max(1, len(train) // probe.BATCH_SIZE))
    everything, seed = torch.cat([train.pixels, validation.pixels]), model.config.seed

    def line(name: str, features: Tensor) -> dict[str, Any]:
        scores = scoring.held_out_scores(features, train, {"": validation}, seed, epochs, match_on_training=True)
        return {"features": name, **{method.lstrip("_"): score for method, score in scores.items()}}

    lines = [
        line(f"{name}, {state}", features)
        for state, network in (("trained", model), ("untrained", twin))
        for name, features in scoring.model_features(network, everything).items()
    ]
    lines.append(line("raw pixels", scoring.scaled(everything.flatten(1), first.device)))
    commonest = 100 * int((validation.labels == train.labels.mode().values).sum()) / len(validation)
    lines.append({"features": "none: the commonest class", **dict.fromkeys(("mlp", "linear", "kmeans"), commonest)})
    return [line | {"training_images": len(train), "held_out_images": len(validation)} for line in lines]
