"""The runs behind the open questions."""

from dataclasses import replace
from itertools import product

import apn_core as apn
from apn_core.config import Config
from apn_lab.data.digits import Data
from apn_lab.runs.run import SEEDS, Run, with_controls

NEED_CLOTHES = ("questions", "questions-tree", "clothes")  # the studies that read Fashion-MNIST
SMALL = Config(dim=32)  # a row of Table 6.1, so its seed 0 is the shipped model "small"
COLOUR = replace(
    SMALL,
    image_size=(64, 64),
    channels=3,
    patch=(8, 8),
    pixel_mean=0.21,
    pixel_std=0.22,
    ink=False,
)


def seed_runs(config: Config, study: str = "", data: Data | None = None) -> list[Run]:
    """Three seeds, or one of a model that takes most of an hour."""
    seeds = SEEDS if config.dim <= 128 else SEEDS[:1]
    return [Run(replace(config, seed=seed), data or Data(), study=study) for seed in seeds]


def tree_runs() -> list[Run]:
    """Three seeds of the digit tree. Seed 0 is the shipped model, so it needs no training."""
    shipped, *others = seed_runs(apn.tree_config(), "questions")
    return [replace(shipped, study="questions-tree"), *others]


def capacity_configs() -> list[Config]:
    """Each size of layers at each dim, then one wider network and one deeper."""
    grid = product([(8, 4), (28, 10), (40, 28)], [32, 64, 128])
    configs = [Config(dim=dim, layers=layers) for layers, dim in grid]
    return [*configs, Config(dim=256, layers=(28, 10)), Config(dim=32, layers=(40, 28, 10))]


BASE = seed_runs(SMALL, "questions")
TREE = tree_runs()
OVERLAPPING = seed_runs(replace(SMALL, patch=(8, 8), stride=(4, 4)), "seams")
CLOTHES = seed_runs(replace(SMALL, pixel_mean=0.286, pixel_std=0.353, ink=False), "clothes")
OUTLINES = seed_runs(COLOUR, "outlines", Data(20_000, 4_000))
CAPACITY = [seed_runs(config) for config in capacity_configs()]


def runs() -> list[Run]:
    """Every run and control."""
    controlled = [*BASE, *CLOTHES, *OUTLINES]
    for seeds in CAPACITY:
        controlled += seeds
    return [*with_controls(controlled), *TREE, *OVERLAPPING]
