"""The images and the scores of the runs behind the open questions."""

import torch

from apn_core.lab import looks, measures
from apn_core.lab.data import Digits
from apn_core.lab.questions import compression, datasets, labels, recall
from apn_core.lab.runs import Run
from apn_core.lab.scoring import SAMPLE, Scores
from apn_core.lab.studies import Study, probed
from apn_core.model import APN


@torch.no_grad()
def seam_scores(model: APN, train: Digits, validation: Digits) -> Scores:
    """Question 4. Real digits are the control: they have no seams."""
    real = validation.images(SAMPLE)
    images = {"real": real, "generated": measures.node_images(model), "redrawn": recall.through(model)(real)}
    return {f"{name}_seams": looks.seam_ratio(some, model.config) for name, some in images.items()} | {
        "mse": measures.reconstruction_error(model, validation.pixels),
        "mean_image_mse": measures.mean_image_error(train.pixels, validation.pixels),
    }


def seams(run: Run) -> Study:
    train, validation = run.data.load()
    return Study(
        train.pixels, validation.pixels, lambda model, _: seam_scores(model, train, validation) if model else {}
    )


def questions(run: Run) -> Study:
    """Questions 1, 2, 4 and 5, of one model trained on digits."""
    (train, validation), other, seed = run.data.load(), datasets.clothes(run.data), run.config.seed

    def score(model: APN | None, device: torch.device) -> Scores:
        return {
            **labels.scores(model, (train, validation), seed, device),
            "clothes_mlp": labels.frozen(labels.features_of(model, other, device), *other, None, seed),
            **compression.scores(model, train.pixels, validation.pixels),
            **(seam_scores(model, train, validation) if model else {}),
            **recall.scores(model, train.pixels, validation.pixels, seed),
        }

    return Study(train.pixels, validation.pixels, score)


def clothes(run: Run) -> Study:
    return probed(*datasets.clothes(run.data), run.config.seed)


def outlines(run: Run) -> Study:
    return probed(*datasets.outlines(run.data), run.config.seed)
