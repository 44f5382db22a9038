"""What a run of the thesis is scored by. The original recipe has a probe of its own."""

from collections.abc import Callable

import torch
from torch import Tensor

from apn_core.config import Config, original_config
from apn_core.model import APN
from apn_lab.data.digits import Digits
from apn_lab.measure import looks, measures, plain_probe, scoring
from apn_lab.measure.scoring import Scores
from apn_lab.runs.run import Run, Study
from apn_lab.studies.thesis import readings

PROBE_EPOCHS, PROBE_RATE = 5, 1e-3  # the rate is AdamW's default


def tuned(run: Run) -> Study:
    train, held = run.data.load()
    return Study(train.pixels, held.pixels, scoring.scorer(train, held, run.config.seed))


def drawing_measures(drawings: Tensor, digits: Digits) -> Scores:
    """How near drawings are to single real digits, and to each other. A blur is near: see `looks.drawn_classes`."""
    (likeness, which), count = looks.nearest(drawings, digits.pixels), len(drawings)
    pairs = (looks.unit(drawings) @ looks.unit(drawings).T).fill_diagonal_(0)
    return {
        "drawn_digits": int((likeness >= looks.DIGIT_LIKE).sum()),
        "drawn_kinds": len(digits.labels[which[likeness >= looks.DIGIT_LIKE]].unique()),
        "drawn_likeness": likeness.median().item(),
        "drawn_alike": pairs.sum().item() / max(count * (count - 1), 1),
    }


def probed(seen: Tensor, train: Digits, unseen: Tensor, held: Digits, config: Config) -> float:
    """The accuracy of the original recipe's probe: as wide as a token, and in the network's own batches."""
    settings = {"constant_rate": PROBE_RATE, "width": config.dim, "batch_size": config.batch_size}
    return plain_probe.watched(seen, train, unseen, held, seed=config.seed, epochs=PROBE_EPOCHS, **settings)[1][-1]


def original(run: Run) -> Study:
    """The same measures with the original recipe's probe. The tuned recipe's gets the prefix `scaled_`."""
    (train, held), config = run.data.load(), run.config

    def score(model: APN | None, device: torch.device) -> Scores:
        if model is None:
            seen, unseen = (side.images().flatten(1).to(device) for side in (train, held))
            theirs = probed(seen, train, unseen, held, original_config(dim=32, seed=config.seed))
            scores = scoring.score_pixels(train, held, config.seed, device)
            return scores | {"scaled_pixels_mlp": scores["pixels_mlp"], "pixels_mlp": theirs}
        scores = scoring.score(model, train, held, readings=False)
        for name in ("attention", "top"):
            seen, unseen = (scoring.raw_features(model, name, side.pixels) for side in (train, held))
            scores[f"scaled_{name}_mlp"] = scores[f"{name}_mlp"]
            scores[f"{name}_mlp"] = probed(seen, train, unseen, held, config)
            del seen, unseen
        return scores | drawing_measures(measures.node_images(model), train)

    return Study(train.pixels, held.pixels, score)


STUDIES: dict[str, Callable[[Run], Study]] = {"": tuned, "original": original, "readings": readings.study}
