"""A search among readings with one head, any of which may replace the original recipe.

`make readings` trains the runs that have no record. This rule picks the winner:

1. Each reading is trained at 32/40x28, with seed 0 and no constraint. That shows 8 of the thesis's
   observations: two cells, four of pictures and two of attention. The reading that agrees with
   most of them leads. A tie goes to the smaller mean distance from the two cells.
2. The leader's two constraints each get the weight that reproduces most of their cells at dim 32.
   A tie goes to the smaller mean distance. The reading is then frozen.
3. It runs seed 0 of all 30 cells, and the other two seeds only if it can still win. That means
   that seed 0 reproduces at least as many cells as the original recipe's worst single seed, 10.
4. It wins if, with three seeds, it reproduces at least as many cells as the original recipe, and
   agrees with more of all 37 observations: 30 cells, four of pictures and three of attention.

`LEADER`, `FROZEN` and `SEEDS` hold the outcome of the first three steps.
"""

from dataclasses import replace
from itertools import product
from typing import Any

from apn_core.config import Config
from apn_lab.runs.run import Run, with_controls
from apn_lab.studies.thesis.readings import CONSTRAINTS, DIMS, LAYERS, SMALLER

Settings = dict[str, Any]

STUDY = "heads"  # its entry in `scores.STUDIES`

LEADER = "1 head, leak in the middle, feed-forward 16x, 6 epochs"
FROZEN = {"sparsity": 0.001, "symmetry": 1.0}  # the weights of the leader's constraints
SEEDS = (0,)  # that seed missed the rule's mark for running the others

# PyTorch's own start, on standardised pixels, with nothing scaled by √dim.
ONE_HEAD: Settings = {"dim": 32, "post_norm": True, "heads": 1, "start": "torch"}
MIDDLE: Settings = {"leaky_middle": True}
DROPOUT: Settings = {"dropout": 0.1}
RAW_PIXELS: Settings = {"pixel_mean": 0.0, "pixel_std": 1.0}
XAVIER: Settings = {"start": "tutorial", "scale_queries": True} | RAW_PIXELS

# Each family's settings beyond `ONE_HEAD`, and the numbers of epochs that it is trained for.
FAMILIES: dict[str, tuple[Settings, tuple[int, ...]]] = {
    "1 head, leak in the middle": (MIDDLE, (1, 3, 6, 10)),
    "1 head, leak in the middle, dropout": (MIDDLE | DROPOUT, (3, 6, 10)),
    "1 head, leak in the middle, raw pixels": (MIDDLE | RAW_PIXELS, (1, 3, 6)),
    "1 head, leak in the middle, Xavier": (MIDDLE | XAVIER, (3, 10)),
    "1 head, leak in the middle, 3 layers": (MIDDLE | {"depth": 3}, (6,)),
    "1 head, leak in the middle, feed-forward 16x": (MIDDLE | {"expansion": 16}, (6,)),
    "2 heads, leak in the middle": (MIDDLE | {"heads": 2}, (6,)),
    "4 heads, leak in the middle": (MIDDLE | {"heads": 4}, (6,)),
    "1 head, no leak": ({}, (10, 15, 30, 50)),
    "1 head, no leak, dropout": (DROPOUT, (7, 15, 50)),
    "1 head, no leak, raw pixels": (RAW_PIXELS, (15,)),
    "1 head, no leak, Xavier": (XAVIER, (15,)),
    "1 head, no leak, 3 layers": ({"depth": 3}, (15,)),
    "1 head, no leak, feed-forward 16x": ({"expansion": 16}, (15,)),
    "2 heads, no leak": ({"heads": 2}, (15,)),
    "4 heads, no leak": ({"heads": 4}, (15,)),
}

# The weights to try. The thesis does not say whether a loss is a mean or a sum.
WEIGHTS = {"sparsity": (0.001, 0.01, 0.1), "symmetry": (1.0, 10.0, 100.0)}


def readings() -> dict[str, Config]:
    """Step 1: each reading at 32/40x28 with no constraint, by its name."""
    configs = {}
    for family, (settings, lengths) in FAMILIES.items():
        for epochs in lengths:
            length = "1 epoch" if epochs == 1 else f"{epochs} epochs"
            configs[f"{family}, {length}"] = Config(epochs=epochs, **ONE_HEAD | settings)
    return configs


def leader(constraints: str, weights: dict[str, float], **changes: Any) -> Config:
    """The leading reading under these constraints, with those of `weights` that they use."""
    for loss, weight in weights.items():
        if constraints in (loss, "all"):
            changes[f"{loss}_weight"] = weight
    return replace(readings()[LEADER], constraints=constraints, **changes)


def runs_by_reading() -> dict[str, list[Run]]:
    """Steps 1 and 2: the runs behind each line of the table of readings."""
    configs = {name: [config] for name, config in readings().items()}
    configs[LEADER].append(leader("none", {}, layers=SMALLER))
    for loss, weights in WEIGHTS.items():
        for weight in weights:
            both_sizes = [leader(loss, {loss: weight}, layers=layers) for layers in LAYERS]
            configs[f"{LEADER}, {loss} × {weight:g}"] = both_sizes
    return {name: [Run(config, study=STUDY) for config in line] for name, line in configs.items()}


def wider_runs(reading: str) -> list[Run]:
    """Step 3: all 24 rows of a frozen reading, scored as the original recipe's are."""
    if reading != LEADER:
        return []
    planned = []
    for seed, dim, layers, constraints in product(SEEDS, DIMS, LAYERS, CONSTRAINTS):
        config = leader(constraints, FROZEN, dim=dim, layers=layers, seed=seed)
        planned.append(Run(config, study="original"))
    return planned


def runs() -> list[Run]:
    """Every run of the search."""
    at_dim_32 = [run for line in runs_by_reading().values() for run in line]
    return at_dim_32 + with_controls(wider_runs(LEADER))
