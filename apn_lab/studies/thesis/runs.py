"""The runs behind Tables 6.1 and 6.2, and those beside them, under each recipe."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from apn_core.config import Config, original_config
from apn_lab.data.digits import Data
from apn_lab.runs.profiles import Profile
from apn_lab.runs.run import SEEDS, Run, with_controls
from apn_lab.studies.thesis import readings
from apn_lab.studies.thesis.experiments import Arm, arms

SIZES = tuple((dim, layers) for dim in (32, 64, 128) for layers in ((28, 10), (40, 28)))
CONSTRAINTS = ("none", "sparsity", "symmetry", "all")
SMALL = (32, (40, 28))  # the size at which the notebooks compare constraints
SHIPPED: dict[str, dict[tuple, str]] = {
    "tuned": {
        (128, (40, 28), "none"): "tuned",
        (*SMALL, "none"): "small",
        (*SMALL, "sparsity"): "sparse",
    },
    "original": {(*SMALL, "none"): "original", (*SMALL, "sparsity"): "original-sparse"},
    "second": {(*SMALL, "none"): "readings/second", (*SMALL, "sparsity"): "readings/second-sparse"},
}
RECIPES: dict[str, Callable[..., Config]] = {
    "tuned": Config,
    "original": original_config,
    "second": readings.second_config,
}


@dataclass(frozen=True)
class Plan(Profile):
    """A profile with its runs of the tuned recipe. `original` and `second` are the same for the fitted recipes."""

    data: Data = Data()
    epochs: int = Config.epochs
    sizes: tuple[tuple[int, tuple[int, ...]], ...] = (
        SIZES  # those that it must train, smallest first
    )
    recipe: str = "tuned"

    @classmethod
    def of(cls, profile: Profile) -> "Plan":
        plan = cls(profile.name, profile.store, profile.tables, profile.figures)
        return (
            replace(plan, data=Data(4096, 1024), epochs=3, sizes=SIZES[:2])
            if plan.name == "quick"
            else plan
        )

    def fitted(self, recipe: str) -> "Plan":
        return replace(self, recipe=recipe, epochs=RECIPES[recipe]().epochs, sizes=(SMALL,))

    @property
    def original(self) -> "Plan":
        return self.fitted("original")

    @property
    def second(self) -> "Plan":
        return self.fitted("second")

    def recipes(self) -> list["Plan"]:
        return [self, self.original, self.second]

    def run(
        self, dim: int, layers: tuple[int, ...], constraints: str = "none", seed: int = 0
    ) -> Run:
        """One seed of one row of Table 6.1."""
        make, study = RECIPES[self.recipe], "" if self.recipe == "tuned" else self.recipe
        config = make(
            dim=dim, layers=layers, constraints=constraints, seed=seed, epochs=self.epochs
        )
        name = None if seed else SHIPPED[self.recipe].get((dim, config.layers, constraints))
        return Run(config, self.data, keep_as=name, study=study)

    @property
    def showcase(self) -> Run:
        """The model in the figures: the largest unconstrained one of `sizes`."""
        return self.run(*self.sizes[-1])

    def required(self) -> list[Run]:
        """Seed 0 of the unconstrained rows of `sizes`, and of constraints at one size."""
        constraints = CONSTRAINTS if self.recipe == "tuned" else CONSTRAINTS[:2]
        return with_controls(
            [self.run(*size) for size in self.sizes] + [self.run(*SMALL, c) for c in constraints]
        )

    def lessons(self) -> list[Run]:
        """The least that the notebooks need, of the tuned and the original recipe."""
        return with_controls([self.showcase]) + self.original.required()

    def grid(self) -> list[Run]:
        """Every seed of every row. The tables show whichever of these have a record."""
        return with_controls(
            [
                self.run(*size, name, seed)
                for name in CONSTRAINTS
                for size in SIZES
                for seed in SEEDS
            ]
        )

    def arms(self) -> list[Arm]:
        """The settings of the experiments beside the grid. The original recipe has those that decide a claim."""
        found = arms(self.run(*SIZES[0]), SIZES)
        deciding = [arm for arm in found if arm.experiment == "inputs" or arm.name == "literal L1"]
        return {"tuned": found, "original": deciding, "second": []}[self.recipe]

    def experiments(self) -> list[Run]:
        """Every seed of every arm, with its baseline and controls."""
        return self.named(
            [
                run
                for arm in self.arms()
                for run in arm.runs + arm.twins + with_controls(arm.baselines)
            ]
        )

    def named(self, runs: list[Run]) -> list[Run]:
        """`runs`, each once. Rows of the grid among them get the names under which their weights are kept."""
        rows = {run: run for run in self.grid()}
        return [rows.get(run, run) for run in dict.fromkeys(runs)]

    def current(self) -> list[Run]:
        """The required runs and all others that have a record. Those of the grids come with their controls."""
        grids = [run for plan in self.recipes() for run in plan.grid()]
        recorded = [run for run in grids if run.config.epochs and self.store.holder(run)]
        others = (
            grids + [run for plan in self.recipes() for run in plan.experiments()] + readings.runs()
        )
        return list(
            dict.fromkeys(
                [*with_controls(self.required() + recorded), *filter(self.store.holder, others)]
            )
        )
