"""The runs behind the open questions."""

from dataclasses import replace

from apn_core.config import Config, tree_config
from apn_lab.data.digits import Data
from apn_lab.runs.run import SEEDS, Run, with_controls

BASE = Config(dim=32)  # a row of Table 6.1, so its seed 0 is the shipped model "small"
NEED_CLOTHES = ("questions", "questions-tree", "clothes")  # the studies that read Fashion-MNIST
OUTLINE_DATA = Data(20_000, 4_000)
DIMS, SIZES = (32, 64, 128), ((8, 4), (28, 10), (40, 28))


def seeded(config: Config, study: str = "", data: Data | None = None) -> list[Run]:
    """Three seeds, or one of a model that takes most of an hour."""
    seeds = SEEDS if config.dim <= max(DIMS) else SEEDS[:1]
    return [Run(replace(config, seed=seed), data or Data(), study=study) for seed in seeds]


def base() -> list[Run]:
    return seeded(BASE, "questions")


def tree() -> list[Run]:
    """The tree on the same questions. Its seed 0 is the shipped one, and need not be trained."""
    return [Run(tree_config(), study="questions-tree"), *seeded(tree_config(), "questions")[1:]]


def overlapping() -> list[Run]:
    """Patches twice as wide, which begin where the usual ones do."""
    return seeded(replace(BASE, patch=(8, 8), stride=(4, 4)), "seams")


def other_data() -> dict[str, list[Run]]:
    colour = replace(BASE, image_size=(64, 64), channels=3, patch=(8, 8), pixel_mean=0.21, pixel_std=0.22)
    return {
        "Fashion-MNIST": seeded(replace(BASE, pixel_mean=0.286, pixel_std=0.353), "clothes"),
        "outlines": seeded(colour, "outlines", OUTLINE_DATA),
    }


def capacity() -> list[list[Run]]:
    """Each dim with each size of attention, some of them rows of the grid, then dim 256 and three layers."""
    shapes = [(dim, layers) for layers in SIZES for dim in DIMS] + [(256, (28, 10)), (32, (40, 28, 10))]
    return [seeded(Config(dim=dim, layers=layers)) for dim, layers in shapes]


def runs() -> list[Run]:
    """Every run and control."""
    controlled = [run for seeds in [base(), *other_data().values(), *capacity()] for run in seeds]
    return [*with_controls(controlled), *tree(), *overlapping()]
