"""How fast the original recipe trains and scores, beside the same with attention written out.

It also times runs that are stacked, as on a GPU's fast path, to see whether a CPU gains by that.

`python -m benchmarks.step` writes results/step_speed.json.
All times are CPU time on one thread, and the two sides take turns.
"""

from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import version

import torch

import apn_core as apn
from apn_core import fast_attention
from apn_core.config import Config
from apn_core.contexts import seeded
from apn_lab.data.pixel_file import Pixels
from apn_lab.measure import measures
from apn_lab.runs.store import Record
from apn_lab.system import devices
from apn_lab.train import loop
from apn_lab.train.reconstruction import Reconstruction
from apn_lab.train.stacking import StackedStep
from benchmarks import records
from benchmarks.grammar import median_seconds

TURNS = 21  # timed calls of each side
SIDES = {"plain": False, "ours": True}  # whether each may use the fast attention
CONFIGS = [
    apn.original_config(dim=32),
    apn.original_config(dim=32, constraints="all"),
    apn.original_config(dim=32, layers=(28, 10)),
    apn.original_config(dim=64),
    apn.original_config(dim=128),
]
STACKED = 12  # runs
STACKED_TURNS = 5
# The table's smallest size, at which stacking has the most to gain.
STACKED_CONFIGS = {
    "original": apn.original_config(dim=32, layers=(28, 10)),
    "tuned": Config(dim=32, layers=(28, 10)),
}

Job = Callable[[], float]  # it returns a loss


def training_step(config: Config, pixels: Pixels, fast: bool) -> Job:
    """Make a function that takes one whole step of training, with clipping and AdamW."""
    objective = Reconstruction(apn.APN(config), pixels)
    objective.plain = not fast
    optimisers = objective.optimisers()
    batch = torch.arange(config.batch_size)

    def job() -> float:
        terms = loop.step(objective, optimisers, batch, torch.default_generator)
        return sum(term.item() for term in terms.values())

    return job


def scoring_pass(config: Config, pixels: Pixels, fast: bool) -> Job:
    """Make a function that draws `pixels` again, with no dropout and no gradients."""
    model = apn.APN(config).eval()

    def job() -> float:
        with fast_attention.allowed(fast):
            return measures.reconstruction_error(model, pixels)

    return job


def milliseconds(jobs: dict[str, Job]) -> dict[str, float]:
    """Time both sides, after checking that they give the same loss under the same masks."""
    losses = {}
    for side, job in jobs.items():
        with seeded(0):
            job()
            losses[side] = job()  # in training, this one also depends on the first gradient
    torch.testing.assert_close(losses["ours"], losses["plain"], rtol=1e-3, atol=0)
    return {side: 1000 * seconds for side, seconds in median_seconds(jobs, TURNS).items()}


def measure(config: Config, pixels: Pixels) -> Record:
    steps = {side: training_step(config, pixels, fast) for side, fast in SIDES.items()}
    passes = {side: scoring_pass(config, pixels, fast) for side, fast in SIDES.items()}
    return {
        "size": f"{config.dim}/{config.layers_name}",
        "constraints": config.constraints,
        "step_ms": milliseconds(steps),
        "scoring_ms": milliseconds(passes),
    }


def stacking(recipe: str, config: Config, pixels: Pixels) -> Record:
    """A step of each of `STACKED` runs, in milliseconds a run: one after another, and stacked."""
    runs = []
    for seed in range(STACKED):
        objective = Reconstruction(apn.APN(replace(config, seed=seed)), pixels)
        runs.append(loop.Training(objective, None, None))
    stacked_step = StackedStep(runs)
    batch = torch.arange(config.batch_size)
    jobs = {
        "in turn": lambda: [run.step(batch, run.random) for run in runs],
        "stacked": lambda: stacked_step([batch] * STACKED, [run.random for run in runs]),
    }
    seconds = median_seconds(dict(jobs), STACKED_TURNS)
    return {
        "recipe": recipe,
        "size": f"{config.dim}/{config.layers_name}",
        "step_ms": {side: 1000 * total / STACKED for side, total in seconds.items()},
    }


def main() -> None:
    devices.tune_process()
    train, _ = apn.Data(measures.BATCH, measures.BATCH).load()
    record = {
        **records.origin(),
        "numba": version("numba"),
        "turns": TURNS,
        "rows": [measure(config, train.pixels) for config in CONFIGS],
        "stacked_runs": STACKED,
        "stacking": [stacking(*entry, train.pixels) for entry in STACKED_CONFIGS.items()],
    }
    records.write("step_speed", record)


if __name__ == "__main__":
    main()
