"""The benchmark's measurements. Each is made in a new process, and saved so that the benchmark can resume."""

import json
import multiprocessing
import operator
import os
import tempfile
import threading
import time
import timeit
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from apn_core.config import Config
from apn_core.files import write_atomically
from apn_core.model import APN
from apn_lab.data.digits import Data
from apn_lab.runs.run import Run
from apn_lab.runs.store import Store
from apn_lab.runs.worker import commit, peak_megabytes
from apn_lab.speed import fast
from apn_lab.sweep.dispatch import say_now, sweep
from apn_lab.sweep.executors import LocalExecutor
from apn_lab.system import devices
from apn_lab.train.training import train
from benchmarks.baseline import baseline_cell

BENCH_FORMAT = 1
CPU = torch.device("cpu")
SMALL, LARGE = Config(dim=32, layers=(28, 10)), Config(dim=128, layers=(40, 28))
TENTH = Data(4200, 1800)
# A round is one baseline run, then a sweep of one run a core. The rounds on a tenth of the split show seed noise.
CELLS = ((Run(SMALL, TENTH), 3), (Run(LARGE, TENTH), 2), (Run(SMALL), 1), (Run(LARGE), 1))


@contextmanager
def environment(settings: dict[str, str]) -> Iterator[None]:
    """For the processes that start meanwhile."""
    before = dict(os.environ)
    os.environ.update(settings)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def exit_with_parent() -> None:
    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with multiprocessing.get_context("spawn").Pool(1, exit_with_parent) as pool:
        return pool.apply(function, arguments)


def matmul_peak(precision: str) -> float:
    """GFLOPS on all cores, of torch or NumPy, whichever is faster."""
    square = torch.randn(2048, 2048).to(getattr(torch, precision))
    products = [
        partial(operator.matmul, x, x) for x in ((square, square.numpy()) if precision == "float32" else (square,))
    ]
    return 2 * len(square) ** 3 / min(min(timeit.repeat(it, number=1, repeat=30)) for it in products) / 1e9


def flops_per_image(config: Config) -> float:
    """Multiplications and additions in the matrix products of one training step, with no repeated work."""
    images = torch.zeros(config.batch_size, config.channels, *config.image_size)
    with FlopCounterMode(display=False) as counter:
        APN(config).parse(images).reconstruction.sum().backward()
    return counter.get_total_flops() / len(images)


def train_from_file(path: Path) -> dict[str, float]:
    fast.tune_process()
    pixels = torch.from_numpy(np.load(path))
    _, (epoch,) = train(replace(SMALL, epochs=1), pixels, pixels[:32], CPU)
    return {
        "images": len(pixels),
        "data_megabytes": pixels.numel() / 2**20,
        "seconds": epoch["seconds"],
        "peak_megabytes": peak_megabytes(),
    }


def one_epoch(data: Data) -> dict[str, float]:
    """Time and memory of a process that holds only these images, and trains on them once."""
    with tempfile.TemporaryDirectory() as folder, environment(fast.ONE_THREAD):
        np.save(path := Path(folder, "pixels.npy"), data.load()[0].pixels.numpy())
        return in_new_process(train_from_file, path)


def with_seed(run: Run, seed: int) -> Run:
    return replace(run, config=replace(run.config, seed=seed))


def baseline_round(run: Run, number: int) -> dict[str, Any]:
    started = time.perf_counter()
    result = in_new_process(baseline_cell, with_seed(run, number))
    return {"runs": [result], "seconds": time.perf_counter() - started}


def tuned_round(run: Run, number: int) -> dict[str, Any]:
    """The very sweep that `make reproduce` uses, checkpoints and all."""
    cores = devices.cores()
    runs = [with_seed(run, number * cores + core) for core in range(cores)]
    with tempfile.TemporaryDirectory() as folder, environment({"APN_DEVICE": "cpu"}):
        store, started = Store(Path(folder), Path(folder)), time.perf_counter()
        sweep(runs, store, LocalExecutor(cores), say=lambda line: None)
        return {"runs": [store.record(run) for run in runs], "seconds": time.perf_counter() - started}


def measure(
    folder: Path, cells: tuple[tuple[Run, int], ...] = CELLS, scaling: tuple[Data, Data] = (TENTH, Data())
) -> dict[str, Any]:
    """The benchmark's record. Measurements that `folder` already holds are not repeated."""

    def once(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
        path = folder / f"{name}.json"
        if not path.exists():
            say_now(f"Measuring {name}")
            write_atomically(path, json.dumps(function(*arguments)))
        return json.loads(path.read_text())

    record: dict[str, Any] = {"format": BENCH_FORMAT, "device": devices.describe(CPU), "cores": devices.cores()}
    record |= {"torch": version("torch"), "commit": commit()}
    precisions = sorted({"float32", *(fast.precision(run.config, CPU) for run, _ in cells)}, reverse=True)
    record["peak_gflops"] = {name: once(f"the {name} peak", in_new_process, matmul_peak, name) for name in precisions}
    record["scaling"] = [once(f"one epoch of {data.train} images", one_epoch, data) for data in scaling]
    record["cells"] = []
    for run, rounds in cells:
        size = f"{run.config.dim}/{run.config.layers_name}"
        cell: dict[str, Any] = {"size": size, **asdict(run.data), "flops_per_image": flops_per_image(run.config)}
        for number in range(rounds):
            for side, function in (("baseline", baseline_round), ("tuned", tuned_round)):
                name = f"{side} {size.replace('/', '-')} on {run.data.train} images, round {number + 1}"
                cell.setdefault(side, []).append(once(name, function, run, number))
        record["cells"].append(cell)
    return record
