"""What a run of the thesis is scored by. Each recipe that was fitted to the thesis has a probe of its own."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import fmean

import torch
from torch import Tensor

from apn_core.config import Config
from apn_core.model import APN
from apn_lab.data.digits import Digits
from apn_lab.measure import likeness, measures, plain_probe, scoring
from apn_lab.measure.probe import fit_probe, probe_accuracy
from apn_lab.measure.scoring import Scores
from apn_lab.runs.run import Run, Study
from apn_lab.studies.thesis import readings
from apn_lab.train import fused

PROBE_EPOCHS, PROBE_RATE = 5, 1e-3  # the rate is AdamW's default
PIXEL_PROBE_WIDTH = 32


def tuned(run: Run) -> Study:
    train, held = run.data.load()
    return Study(train.pixels, held.pixels, scoring.scorer(train, held, run.config.seed))


def drawing_measures(drawings: Tensor, digits: Digits) -> Scores:
    """How near drawings are to single real digits, and to each other. A blur is near: see `likeness.drawn_classes`."""
    (nearness, which), count = likeness.nearest(drawings, digits.pixels), len(drawings)
    pairs = (likeness.unit(drawings) @ likeness.unit(drawings).T).fill_diagonal_(0)
    return {
        "drawn_digits": int((nearness >= likeness.DIGIT_LIKE).sum()),
        "drawn_kinds": len(digits.labels[which[nearness >= likeness.DIGIT_LIKE]].unique()),
        "drawn_likeness": nearness.median().item(),
        "drawn_alike": pairs.sum().item() / max(count * (count - 1), 1),
    }


def features(model: APN | None, name: str, digits: Digits, device: torch.device) -> Tensor:
    return (
        scoring.raw_features(model, name, digits.pixels)
        if model
        else digits.images().flatten(1).to(device)
    )


def original(
    model: APN | None, train: Digits, held: Digits, config: Config, device: torch.device
) -> Scores:
    """The original recipe's probe is scored once, at its end."""
    scores, settings = {}, plain_probe.like_network(config)
    settings.update(epochs=PROBE_EPOCHS, constant_rate=PROBE_RATE)
    for name in ("attention", "top") if model else ("pixels",):
        probe = fit_probe(features(model, name, train, device), train.labels, **settings)
        scores[f"{name}_mlp"] = probe_accuracy(
            probe, features(model, name, held, device), held.labels
        )
    return scores


def second(
    model: APN | None, train: Digits, held: Digits, config: Config, device: torch.device
) -> Scores:
    """The second recipe's probe is the readings' with dropout on. Its score is a mean over its late epochs."""
    if model:
        scores, names = readings.pictures(model, train, held), readings.probed_features(config)
        histories = {
            name: readings.by_epoch(model, name, train, held, dropout=True) for name in names
        }
    else:
        scores, (seen, unseen) = (
            {},
            (features(None, "pixels", side, device) for side in (train, held)),
        )
        histories = {
            "pixels": plain_probe.watched(
                seen, train, unseen, held, **plain_probe.like_network(config)
            )[1]
        }
    for name, history in histories.items():
        scores[f"{name}_mlp"] = fmean(history[plain_probe.EARLY_EPOCHS :])
        scores |= readings.epoch_scores("dropout", name, history)
    return scores


def fitted(own_scores: Callable[..., Scores], run: Run) -> Study:
    """The tuned recipe's measures with a fitted recipe's `own_scores`. The tuned probe gets the prefix `scaled_`."""
    train, held = run.data.load()
    config = replace(run.config, dim=PIXEL_PROBE_WIDTH) if run.pixels else run.config

    def score(model: APN | None, device: torch.device) -> Scores:
        with fused.attention():
            if model:
                scores = scoring.score(model, train, held, readings=False)
                scores |= drawing_measures(measures.node_images(model), train)
            else:
                scores = scoring.score_pixels(train, held, config.seed, device)
            for name in ("attention", "top") if model else ("pixels",):
                scores[f"scaled_{name}_mlp"] = scores.pop(f"{name}_mlp")
            return scores | own_scores(model, train, held, config, device)

    return Study(train.pixels, held.pixels, score)


STUDIES: dict[str, Callable[[Run], Study]] = {
    "": tuned,
    "original": partial(fitted, original),
    "second": partial(fitted, second),
    "readings": readings.study,
}
