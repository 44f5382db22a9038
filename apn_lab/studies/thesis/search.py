"""The candidates for the original recipe, at dim 32 and seed 0. docs/original.md says how the choice was made."""

from dataclasses import replace
from typing import Any

from apn_core.config import Config, original_config
from apn_lab.runs.run import Run

CANDIDATES: dict[str, dict[str, Any]] = {
    "the original recipe": {},
    "batch 64": {"batch_size": 64},
    "batch 64, 6 epochs": {"batch_size": 64, "epochs": 6},
    "batch 128, 10 epochs": {"batch_size": 128, "epochs": 10},  # the tutorial's own
    "sparsity at weight 1": {"batch_size": 64, "sparsity_weight": 1.0},
    "standardised pixels": {"pixel_mean": Config.pixel_mean, "pixel_std": Config.pixel_std},
    "one head": {"heads": 1},
    "queries not scaled": {"scale_queries": False},
    "separate weights down": {"shared_weights": False},
    "leaky": {"leaky": True},
    "leaky middle": {"leaky_middle": True},
}


def run(name: str, layers: tuple[int, ...], constraints: str) -> Run:
    config = original_config(dim=32, layers=layers, constraints=constraints, **CANDIDATES[name])
    if constraints in ("none", "symmetry"):  # candidates that differ only in an unused weight share the run
        config = replace(config, sparsity_weight=Config.sparsity_weight)
    return Run(config, study="search")


def runs() -> list[Run]:
    cells = [(layers, name) for name in ("none", "symmetry", "sparsity", "all") for layers in ((28, 10), (40, 28))]
    return list(dict.fromkeys(run(name, *cell) for name in CANDIDATES for cell in cells))
