"""Profiles: which runs the notebooks use, and where their results go."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from apn_core.config import Config
from apn_core.lab import paths
from apn_core.lab.data import Data
from apn_core.lab.experiments import SEEDS, Arm, arms
from apn_core.lab.questions import plan as questions
from apn_core.lab.runs import Run
from apn_core.lab.store import Store
from apn_core.lab.trees import plan as trees

NAMES = ("full", "quick")
SIZES = tuple((dim, layers) for dim in (32, 64, 128) for layers in ((28, 10), (40, 28)))
CONSTRAINTS = ("none", "sparsity", "symmetry", "all")
SMALL = (32, (40, 28))  # the size at which the notebooks compare constraints
SHIPPED: dict[tuple, str] = {
    (128, (40, 28), "none"): "thesis",
    (*SMALL, "none"): "small",
    (*SMALL, "sparsity"): "sparse",
}


@dataclass(frozen=True)
class Profile:
    name: str
    store: Store
    tables: Path
    figures: Path
    data: Data = Data()
    epochs: int = Config().epochs
    sizes: tuple[tuple[int, tuple[int, ...]], ...] = SIZES  # those that it must train, smallest first

    def run(self, dim: int, layers: tuple[int, ...], constraints: str = "none", seed: int = 0) -> Run:
        """One seed of one row of Table 6.1."""
        config = Config(dim=dim, layers=layers, constraints=constraints, seed=seed, epochs=self.epochs)
        return Run(config, self.data, keep_as=None if seed else SHIPPED.get((dim, config.layers, constraints)))

    @property
    def showcase(self) -> Run:
        """The model in the figures: the largest unconstrained one."""
        return self.run(*self.sizes[-1])

    def required(self) -> list[Run]:
        """What the notebooks need: seed 0 of the unconstrained rows and of each constraint at one size."""
        trained = [self.run(*size) for size in self.sizes] + [self.run(*SMALL, name) for name in CONSTRAINTS]
        return self.with_controls(trained)

    def grid(self) -> list[Run]:
        """Every seed of every row. The tables show whichever of these have a record."""
        return self.with_controls(
            [self.run(*size, name, seed) for name in CONSTRAINTS for size in SIZES for seed in SEEDS]
        )

    def arms(self) -> list[Arm]:
        """The settings of the experiments beside the grid."""
        return arms(self.run(*SIZES[0]), SIZES)

    def experiments(self) -> list[Run]:
        """Every seed of every arm, with its baseline and controls."""
        runs = [run for arm in self.arms() for run in arm.runs + arm.twins + self.with_controls(arm.baselines)]
        return self.named(runs)

    def questions(self) -> list[Run]:
        """The runs behind the open questions."""
        return self.named(questions.runs())

    def named(self, runs: list[Run]) -> list[Run]:
        """`runs`, each once. Rows of the grid among them get the names under which their weights are kept."""
        rows = {run: run for run in self.grid()}
        return [rows.get(run, run) for run in dict.fromkeys(runs)]

    def current(self) -> list[Run]:
        """The required runs and all others that have a record. Those of the grid come with their controls."""
        recorded = [run for run in self.grid() if run.config.epochs and self.store.holder(run)]
        others = filter(self.store.holder, self.grid() + self.experiments() + trees.runs() + self.questions())
        return list(dict.fromkeys([*self.with_controls(self.required() + recorded), *others]))

    def with_controls(self, runs: list[Run]) -> list[Run]:
        """`runs`, their untrained twins, and the raw-pixel control of each seed, each once."""
        controls = [control for run in runs if run.config.epochs for control in run.controls]
        return list(dict.fromkeys(runs + controls))


def profile(name: str | None = None) -> Profile:
    """The profile called `name`, else the one in `APN_PROFILE`, else "full".

    "full" writes to results/ and figures/. With `APN_OUTPUT` set, it only reads them and writes there.
    """
    name = name or os.environ.get("APN_PROFILE") or "full"
    if name not in NAMES:
        raise ValueError(f"the profile must be one of {NAMES}, not {name!r}")
    folder = paths.build() / name
    own = Profile(
        name, Store(folder / "results", folder / "scratch"), folder / "results" / "tables", folder / "figures"
    )
    if name == "quick":
        return replace(own, data=Data(4096, 1024), epochs=3, sizes=SIZES[:2])
    shipped = Store(paths.RESULTS, folder / "scratch")
    if os.environ.get("APN_OUTPUT"):  # such as a folder on Google Drive, where the checkout is thrown away
        return replace(own, store=replace(own.store, shipped=shipped))
    return Profile(name, shipped, paths.RESULTS / "tables", paths.FIGURES)
