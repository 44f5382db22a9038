"""The candidates for the original recipe, at dim 32 and seed 0. docs/original.md says how the choice was made."""

from dataclasses import replace
from typing import Any

from apn_core.config import Config, original_config
from apn_lab.runs.run import Run

CHOSEN, CHOSEN_PROBE = "the original recipe", "fast"  # the probe is one of `studies.PROBES`
STANDARDISED: dict[str, Any] = {"pixel_mean": Config.pixel_mean, "pixel_std": Config.pixel_std}
TUTORIAL: dict[str, Any] = {"batch_size": 128, "epochs": 10}
ON_TUTORIAL: dict[str, dict[str, Any]] = {
    "standardised pixels": STANDARDISED,
    "constraints on the mean of heads": {"by_head": False},
    "queries not scaled": {"scale_queries": False},
    "separate weights": {"shared_weights": False},
    "four heads": {"heads": 4},
    "no dropout": {"dropout": 0.0},
    "pre-norm": {"post_norm": False},
}
CANDIDATES: dict[str, dict[str, Any]] = {
    CHOSEN: {},
    "batch 64": {"batch_size": 64},
    "batch 64, 6 epochs": {"batch_size": 64, "epochs": 6},
    "sparsity at weight 1": {"batch_size": 64, "sparsity_weight": 1.0},
    "standardised pixels": STANDARDISED,
    "one head": {"heads": 1},
    "leaky": {"leaky": True},
    "leaky middle": {"leaky_middle": True},
    "batch 128": {"batch_size": 128},
    "batch 128, standardised pixels": {"batch_size": 128} | STANDARDISED,
    "tutorial's schedule": TUTORIAL,
    **{f"tutorial's schedule, {name}": TUTORIAL | changes for name, changes in ON_TUTORIAL.items()},
}


def run(name: str, layers: tuple[int, ...], constraints: str) -> Run:
    config = original_config(dim=32, layers=layers, constraints=constraints, **CANDIDATES[name])
    if constraints in ("none", "symmetry"):  # candidates that differ only in an unused weight share the run
        config = replace(config, sparsity_weight=Config.sparsity_weight)
    return Run(config, study="search")


def runs() -> list[Run]:
    cells = [(layers, name) for name in ("none", "symmetry", "sparsity", "all") for layers in ((28, 10), (40, 28))]
    return list(dict.fromkeys(run(name, *cell) for name in CANDIDATES for cell in cells))
