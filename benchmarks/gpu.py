"""What a GPU gains in training the shipped models.

`python -m benchmarks.gpu` writes results/gpu_speed.json.
"""

import json
import sys
import time
from functools import partial

import torch

from apn_core.grammar.model import Grammar
from apn_lab.data.digits import Data
from apn_lab.runs.worker import commit
from apn_lab.sweep import launch
from apn_lab.system import devices, paths, processes, weights
from apn_lab.system.files import write_atomically
from apn_lab.train.grammar_objective import CodeLength
from apn_lab.train.loop import BaseObjective, step
from apn_lab.train.train import objective_of

MODELS = ("small", "tuned", "original", "tree", "pen", "english")
SETTINGS = (("cpu", 1), ("cuda", 1), ("cuda", 8))  # a device, and the workers that share it
TOKENS = 12  # in each input of a grammar
WARM_UP = 2  # steps
SECONDS = 2.0  # at least, for which steps are timed


def one_batch(name: str) -> BaseObjective:
    """The objective of a shipped model, with one batch of inputs."""
    model = weights.load(name).to(devices.best_device())
    size = model.config.batch_size
    if isinstance(model, Grammar):
        return CodeLength(model, [(model.generate(seed=0) * TOKENS)[:TOKENS]] * size)
    return objective_of(model.config)(model, Data(size, size).load()[0].pixels)


def rate(name: str, start: float) -> float:
    """Inputs a second. Timing begins at the clock time `start`, so that all workers compete."""
    objective = one_batch(name).train()
    random = torch.Generator().manual_seed(0)
    (batch,) = objective.batches(random)
    update = partial(step, objective, objective.optimisers(), batch, random)
    for _ in range(WARM_UP):
        update()
    while time.time() < start:
        update()
    started = time.perf_counter()
    inputs = 0
    while time.perf_counter() - started < SECONDS:
        inputs += len(batch)
        update()
    torch.get_device_module(objective.device).synchronize()
    return inputs / (time.perf_counter() - started)


def rates(device: str, workers: int) -> dict[str, float]:
    """Each model's rate, summed over workers that are set up as a sweep's are."""
    by_model = {}
    with processes.workers(workers, launch.ENVIRONMENT | {"APN_DEVICE": device}) as pool:
        for name in (MODELS[0], *MODELS):  # the first round only starts the workers
            jobs = [partial(rate, name, time.time() + SECONDS)] * workers
            by_model[name] = sum(pool.map(launch.tuned, jobs))
    return by_model


if __name__ == "__main__":
    if not torch.cuda.is_available():
        sys.exit("This benchmark needs a CUDA GPU.")
    machine = {kind: devices.describe(torch.device(kind)) for kind in ("cpu", "cuda")}
    rows = []
    for device, workers in SETTINGS:
        rows.append({"device": device, "workers": workers, **rates(device, workers)})
    result = machine | {"torch": torch.__version__, "commit": commit(), "rates": rows}
    text = json.dumps(result, indent=1)
    print(text)
    write_atomically(paths.RESULTS / "gpu_speed.json", text + "\n")
