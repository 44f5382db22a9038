"""How fast the original recipe trains and scores, beside the same with attention written out.

`python -m benchmarks.step` writes results/step_speed.json.
All times are CPU time on one thread, and the two sides take turns.
"""

import json
from collections.abc import Callable
from importlib.metadata import version

import torch

import apn_core as apn
from apn_core import fast_attention
from apn_core.config import Config
from apn_core.contexts import seeded
from apn_lab.data.pixel_file import Pixels
from apn_lab.measure import measures
from apn_lab.runs.store import Record
from apn_lab.runs.worker import commit
from apn_lab.system import devices, paths
from apn_lab.system.files import write_atomically
from apn_lab.train import loop
from apn_lab.train.reconstruction import Reconstruction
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


def main() -> None:
    devices.tune_process()
    train, _ = apn.Data(measures.BATCH, measures.BATCH).load()
    record = {
        "device": devices.describe(torch.device("cpu")),
        "torch": version("torch"),
        "numba": version("numba"),
        "commit": commit(),
        "turns": TURNS,
        "rows": [measure(config, train.pixels) for config in CONFIGS],
    }
    text = json.dumps(record, indent=1)
    print(text)
    write_atomically(paths.RESULTS / "step_speed.json", text + "\n")


if __name__ == "__main__":
    main()
