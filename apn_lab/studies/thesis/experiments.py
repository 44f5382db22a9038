"""The experiments beside the grid. Each changes a row of Table 6.1, and is compared with it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from apn_lab.data.digits import Data
from apn_lab.runs.run import SEEDS, Run

Size = tuple[int, tuple[int, ...]]  # dim and layers

# The images for one-pixel tiles, whose self-attention has 256 times the entries of 4x4 tiles'.
SUBSET = Data(6000, 2000)

# For each reading, the constraints of the row that it is compared with, and what it changes.
READINGS: dict[str, tuple[str, dict[str, Any]]] = {
    "leaky down pass": ("none", {"leaky": True}),
    "leaky down pass, with symmetry": ("symmetry", {"leaky": True}),
    "literal L1": ("sparsity", {"sparsity": "literal"}),
    "normalised symmetry": ("symmetry", {"symmetry": "normalised"}),
    "separate weights": ("none", {"shared_weights": False}),
    "one head": ("none", {"heads": 1}),
    "tutorial start": ("none", {"start": "tutorial"}),
    "tutorial start, leaky": ("none", {"start": "tutorial", "leaky": True}),
    "tutorial start, leaky, with symmetry": ("symmetry", {"start": "tutorial", "leaky": True}),
}
PATCHES = {"2x2": (2, 2), "7x7": (7, 7), "14x14": (14, 14), "rows": (1, 28), "columns": (28, 1)}
LOSS_WEIGHTS = {"sparsity": (0.1, 10.0), "symmetry": (100.0,)}


@dataclass(frozen=True)
class Arm:
    """One setting of an experiment, and the setting that it is compared with, seed by seed."""

    experiment: str
    name: str
    run: Run
    baseline: Run
    seeds: tuple[int, ...] = SEEDS

    @property
    def runs(self) -> list[Run]:
        return [self.run.changed(seed=seed) for seed in self.seeds]

    @property
    def baselines(self) -> list[Run]:
        return [self.baseline.changed(seed=seed) for seed in self.seeds]

    @property
    def twins(self) -> list[Run]:
        """The untrained controls. Probes read only the up pass, so the down pass is left out."""
        usual_down_pass = {"leaky": self.baseline.config.leaky, "shared_weights": True}
        return [run.changed(**usual_down_pass).twin for run in self.runs]


def arms(row: Run, sizes: Iterable[Size]) -> list[Arm]:
    """Every experiment, on the data and for the epochs of `row`. `sizes` has the smallest first."""
    rows = [row.changed(dim=dim, layers=layers, constraints="none") for dim, layers in sizes]
    small = rows[0]
    large = rows[-1]
    planned = []

    def add(experiment: str, name: str, baseline: Run, **changes: Any) -> None:
        # Wider networks cost more, so they get one seed.
        seeds = SEEDS if baseline.config.dim == small.config.dim else SEEDS[:1]
        planned.append(Arm(experiment, name, baseline.changed(**changes), baseline, seeds))

    for name, (constraints, changes) in READINGS.items():
        baselines = rows if name == "leaky down pass" else rows[:2]
        for baseline in baselines:
            add("readings", name, baseline.changed(constraints=constraints), **changes)

    for loss, weights in LOSS_WEIGHTS.items():
        baseline = small.changed(constraints=loss)
        for weight in weights:
            add("weights", f"{loss} × {weight:g}", baseline, **{f"{loss}_weight": weight})

    subset = Data(min(SUBSET.train, row.data.train), min(SUBSET.validation, row.data.validation))
    add("inputs", "1x1", replace(small, data=subset), patch=1)
    for name, patch in PATCHES.items():
        add("inputs", name, small, patch=patch)
    add("inputs", "row-column positions", small, positions="row-column")

    for baseline, constraints in product((small, large), ("none", "all")):
        baseline = baseline.changed(constraints=constraints)
        add("epochs", "doubled", baseline, epochs=2 * row.config.epochs)
    return planned
