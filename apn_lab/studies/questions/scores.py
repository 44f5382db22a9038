"""What the runs behind the open questions train on and are scored by."""

from collections.abc import Callable
from functools import partial

import torch

from apn_core.model import APN
from apn_lab.data.digits import Digits
from apn_lab.measure import likeness, measures, scoring
from apn_lab.measure.scoring import Scores
from apn_lab.runs.run import Run, Study
from apn_lab.studies.questions import compression, images, labels, recall


def probed(train: Digits, held: Digits, seed: int) -> Study:
    """Question 3: the thesis's measures, on other images."""
    return Study(train.pixels, held.pixels, scoring.scorer(train, held, seed))


@torch.no_grad()
def seam_scores(model: APN, train: Digits, held: Digits) -> Scores:
    """Question 4. Real digits are the control: they have no seams."""
    real = held.images(scoring.SAMPLE)
    kinds = {
        "real": real,
        "generated": measures.node_images(model),
        "redrawn": recall.through(model)(real),
    }
    return {
        f"{name}_seams": likeness.seam_ratio(some, model.config) for name, some in kinds.items()
    } | {
        "mse": measures.reconstruction_error(model, held.pixels),
        "mean_image_mse": measures.mean_image_error(train.pixels, held.pixels),
    }


def seams(run: Run) -> Study:
    train, held = run.data.load()
    return Study(
        train.pixels, held.pixels, lambda model, _: seam_scores(model, train, held) if model else {}
    )


def questions(run: Run, shipped: str = "") -> Study:
    """Questions 1, 2, 4 and 5, of one model trained on digits."""
    (train, held), clothes, seed = run.data.load(), images.clothes(run.data), run.config.seed
    wardrobe = torch.cat([side.pixels for side in clothes])

    def score(model: APN | None, device: torch.device) -> Scores:
        return {
            **labels.scores(model, (train, held), seed, device),
            "clothes_mlp": labels.frozen(
                scoring.features_of(model, wardrobe, device), *clothes, None, seed
            ),
            **compression.scores(model, train.pixels, held.pixels),
            **(seam_scores(model, train, held) if model else {}),
            **recall.scores(model, train.pixels, held.pixels, seed),
        }

    return Study(train.pixels, held.pixels, score, shipped)


STUDIES: dict[str, Callable[[Run], Study]] = {
    "questions": questions,
    "questions-tree": partial(questions, shipped="tree"),
    "seams": seams,
    "clothes": lambda run: probed(*images.clothes(run.data), run.config.seed),
    "outlines": lambda run: probed(*images.outlines(run.data), run.config.seed),
}
