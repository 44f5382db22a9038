"""What the runs behind the open questions train on and are scored by."""

from collections.abc import Callable

import torch

from apn_core.model import APN
from apn_lab.data.digits import Digits
from apn_lab.measure import likeness, measures, scoring
from apn_lab.measure.scoring import Scores
from apn_lab.runs.run import Run, Study
from apn_lab.studies.questions import compression, images, labels, recall


def probe_study(train: Digits, validation: Digits, seed: int) -> Study:
    """Question 3: the thesis's measures, on other images."""
    return Study(train.pixels, validation.pixels, scoring.scorer(train, validation, seed))


@torch.no_grad()
def seam_scores(model: APN, train: Digits, validation: Digits) -> Scores:
    """Question 4: how much the patches' edges show. Real digits, with none, are the control."""
    real = validation.images(scoring.SAMPLE)
    generated = measures.node_images(model)
    redraw = recall.up_and_down(model)
    return {
        "real_seams": likeness.seam_ratio(real, model.config),
        "generated_seams": likeness.seam_ratio(generated, model.config),
        "redrawn_seams": likeness.seam_ratio(redraw(real), model.config),
        "mse": measures.reconstruction_error(model, validation.pixels),
        "mean_image_mse": measures.mean_image_error(train.pixels, validation.pixels),
    }


def seam_study(run: Run) -> Study:
    """Question 4 alone."""
    train, validation = run.data.load()

    def score(model: APN | None, device: torch.device) -> Scores:
        if model is None:
            return {}
        return seam_scores(model, train, validation)

    return Study(train.pixels, validation.pixels, score)


def digit_study(run: Run, shipped: str = "") -> Study:
    """Questions 1, 2, 4 and 5, of one model trained on digits."""
    train, validation = run.data.load()
    train_clothes, validation_clothes = images.clothes(run.data)
    all_clothes = torch.cat([train_clothes.pixels, validation_clothes.pixels])
    seed = run.config.seed

    def accuracy_on_clothes(model: APN | None, device: torch.device) -> float:
        features = scoring.features_of(model, all_clothes, device)
        return labels.frozen_accuracy(features, train_clothes, validation_clothes, None, seed)

    def score(model: APN | None, device: torch.device) -> Scores:
        scores = labels.scores(model, train, validation, seed, device)
        scores["clothes_mlp"] = accuracy_on_clothes(model, device)
        scores |= compression.scores(model, train.pixels, validation.pixels)
        if model is not None:
            scores |= seam_scores(model, train, validation)
        scores |= recall.scores(model, train.pixels, validation.pixels, seed)
        return scores

    return Study(train.pixels, validation.pixels, score, shipped)


STUDIES: dict[str, Callable[[Run], Study]] = {
    "questions": digit_study,
    "questions-tree": lambda run: digit_study(run, shipped="tree"),
    "seams": seam_study,
    "clothes": lambda run: probe_study(*images.clothes(run.data), run.config.seed),
    "outlines": lambda run: probe_study(*images.outlines(run.data), run.config.seed),
}
