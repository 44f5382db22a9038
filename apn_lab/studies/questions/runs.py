"""The runs behind the open questions."""

from dataclasses import replace

import apn_core as apn
from apn_core.config import Config
from apn_lab.data.digits import Data
from apn_lab.runs.run import SEEDS, Run, with_controls

NEED_CLOTHES = ("questions", "questions-tree", "clothes")  # the studies that read Fashion-MNIST
SMALL = Config(dim=32)  # a row of Table 6.1, so its seed 0 is the shipped model "small"
COLOUR = replace(
    SMALL, image_size=(64, 64), channels=3, patch=(8, 8), pixel_mean=0.21, pixel_std=0.22, ink=False
)
SHAPES = [(dim, layers) for layers in ((8, 4), (28, 10), (40, 28)) for dim in (32, 64, 128)]


def seeded(config: Config, study: str = "", data: Data | None = None) -> list[Run]:
    """Three seeds, or one of a model that takes most of an hour."""
    seeds = SEEDS if config.dim <= 128 else SEEDS[:1]
    return [Run(replace(config, seed=seed), data or Data(), study=study) for seed in seeds]


BASE = seeded(SMALL, "questions")
TREE = [
    Run(apn.tree_config(), study="questions-tree"),
    *seeded(apn.tree_config(), "questions")[1:],
]  # seed 0 is shipped
OVERLAPPING = seeded(replace(SMALL, patch=(8, 8), stride=(4, 4)), "seams")
CLOTHES = seeded(replace(SMALL, pixel_mean=0.286, pixel_std=0.353, ink=False), "clothes")
OUTLINES = seeded(COLOUR, "outlines", Data(20_000, 4_000))
CAPACITY = [
    seeded(Config(dim, layers)) for dim, layers in [*SHAPES, (256, (28, 10)), (32, (40, 28, 10))]
]


def runs() -> list[Run]:
    """Every run and control."""
    controlled = [run for seeds in [BASE, CLOTHES, OUTLINES, *CAPACITY] for run in seeds]
    return [*with_controls(controlled), *TREE, *OVERLAPPING]
