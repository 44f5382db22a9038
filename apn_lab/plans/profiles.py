"""Profiles: which runs the notebooks use, and where their results go."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from apn_core.config import Config, original_config
from apn_lab.data.digits import Data
from apn_lab.plans import kanji, questions, search, trees
from apn_lab.plans.experiments import SEEDS, Arm, arms
from apn_lab.runs.run import Run
from apn_lab.runs.store import Store
from apn_lab.system import paths

NAMES = ("full", "quick")
SIZES = tuple((dim, layers) for dim in (32, 64, 128) for layers in ((28, 10), (40, 28)))
CONSTRAINTS = ("none", "sparsity", "symmetry", "all")
SMALL = (32, (40, 28))  # the size at which the notebooks compare constraints
SHIPPED: dict[tuple, str] = {
    (128, (40, 28), "none"): "thesis",
    (*SMALL, "none"): "small",
    (*SMALL, "sparsity"): "sparse",
}
SHIPPED_ORIGINAL: dict[tuple, str] = {(*SMALL, "none"): "original", (*SMALL, "sparsity"): "original-sparse"}


@dataclass(frozen=True)
class Profile:
    """The runs of the tuned recipe. `original` is the same profile for the other."""

    name: str
    store: Store
    tables: Path
    figures: Path
    data: Data = Data()
    epochs: int = Config().epochs
    sizes: tuple[tuple[int, tuple[int, ...]], ...] = SIZES  # those that it must train, smallest first
    recipe: str = "tuned"

    @property
    def original(self) -> "Profile":
        epochs = self.epochs if self.name == "quick" else original_config().epochs
        return replace(self, recipe="original", epochs=epochs, sizes=(SMALL,))

    def run(self, dim: int, layers: tuple[int, ...], constraints: str = "none", seed: int = 0) -> Run:
        """One seed of one row of Table 6.1."""
        make, names, study = (
            (original_config, SHIPPED_ORIGINAL, "original") if self.is_original else (Config, SHIPPED, "")
        )
        config = make(dim=dim, layers=layers, constraints=constraints, seed=seed, epochs=self.epochs)
        return Run(
            config, self.data, keep_as=None if seed else names.get((dim, config.layers, constraints)), study=study
        )

    @property
    def is_original(self) -> bool:
        return self.recipe == "original"

    @property
    def showcase(self) -> Run:
        """The model in the figures: the largest unconstrained one of `sizes`."""
        return self.run(*self.sizes[-1])

    def required(self) -> list[Run]:
        """Seed 0 of the unconstrained rows of `sizes`, and of constraints at one size."""
        constraints = CONSTRAINTS[:2] if self.is_original else CONSTRAINTS
        return self.with_controls([self.run(*size) for size in self.sizes] + [self.run(*SMALL, c) for c in constraints])

    def lessons(self) -> list[Run]:
        """The least that the notebooks need, of both recipes."""
        return self.with_controls([self.showcase]) + self.original.required()

    def grid(self) -> list[Run]:
        """Every seed of every row. The tables show whichever of these have a record."""
        return self.with_controls(
            [self.run(*size, name, seed) for name in CONSTRAINTS for size in SIZES for seed in SEEDS]
        )

    def arms(self) -> list[Arm]:
        """The settings of the experiments beside the grid. The original recipe has those that decide a claim."""
        found = arms(self.run(*SIZES[0]), SIZES)
        return [arm for arm in found if not self.is_original or arm.experiment == "inputs" or arm.name == "literal L1"]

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
        """The required runs and all others that have a record. Those of the grids come with their controls."""
        grids = self.grid() + self.original.grid()
        recorded = [run for run in grids if run.config.epochs and self.store.holder(run)]
        beside = self.experiments() + self.original.experiments() + search.runs() + trees.runs() + self.questions()
        beside += kanji.runs()
        return list(
            dict.fromkeys([*self.with_controls(self.required() + recorded), *filter(self.store.holder, grids + beside)])
        )

    def with_controls(self, runs: list[Run]) -> list[Run]:
        """`runs`, their untrained twins, and the raw-pixel control of each seed, each once."""
        controls = [control for run in runs if run.config.epochs for control in run.controls]
        return list(dict.fromkeys(runs + controls))


def profile(name: str | None = None, publish: bool | None = None) -> Profile:
    """The profile called `name`, else the one in `APN_PROFILE`, else "full".

    "full" reads the records in results/, and writes to build/ or `APN_OUTPUT`. Only with `publish`, or `APN_PUBLISH`
    as `make reproduce` sets it, and no `APN_OUTPUT`, does it write to results/ and figures/.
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
    if (os.environ.get("APN_PUBLISH") == "1" if publish is None else publish) and not os.environ.get("APN_OUTPUT"):
        return Profile(name, shipped, paths.RESULTS / "tables", paths.FIGURES)
    return replace(own, store=replace(own.store, shipped=shipped))
