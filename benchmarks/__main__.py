"""`make bench`: whole runs, timed through the sweep and the plain way, into results/bench.json."""

import json
import os
import tempfile
import time
from pathlib import Path
from statistics import mean

import pandas as pd
import torch

from apn_core.config import Config
from apn_lab.data.digits import Data
from apn_lab.runs.run import Run
from apn_lab.runs.store import Record, Store
from apn_lab.runs.worker import commit
from apn_lab.sweep import sweep
from apn_lab.system import devices, paths, processes
from apn_lab.system.files import write_atomically
from benchmarks.plain import plain_run

# The smallest and the largest size of Table 6.1, the largest on a tenth of its images.
RUNS = (Run(Config(dim=32, layers=(28, 10))), Run(Config(dim=128), Data(4200, 1800)))


def plain(run: Run) -> list[Record]:
    with processes.workers(1, {}) as pool:  # a new process, so that both sides pay to start
        return [pool.submit(plain_run, run).result()]


def ours(run: Run) -> list[Record]:
    """A sweep of one seed a core, checkpoints and all."""
    runs = [run.changed(seed=seed) for seed in range(devices.cores())]
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder), Path(folder))
        sweep(runs, store, workers=len(runs))
        return [store.record(run) for run in runs]


def images_a_second(run: Run, record: Record) -> float:
    return run.data.train / mean(epoch["seconds"] for epoch in record["curves"])


def measure(run: Run) -> Record:
    """Each side's time for this run, and what it learned."""
    row: Record = {"size": f"{run.config.dim}/{run.config.layers_name}", "images": run.data.train}
    for side in (plain, ours):
        print(f"Timing {row['size']}: {side.__name__}")
        started = time.perf_counter()
        records = side(run)
        row[side.__name__] = {
            "seconds": (time.perf_counter() - started) / len(records),
            "rate": sum(images_a_second(run, record) for record in records),
            "loss": mean(record["curves"][-1]["reconstruction"] for record in records),
            "probe": mean(record["scores"]["attention_mlp"] for record in records),
            "megabytes": max(record["hardware"]["peak_megabytes"] for record in records),
            "precision": records[0]["hardware"]["precision"],
        }
    return row


if __name__ == "__main__":
    os.environ["APN_DEVICE"] = "cpu"
    rows = [measure(run) for run in RUNS]
    result = {
        "device": devices.describe(torch.device("cpu")),
        "cores": devices.cores(),
        "torch": torch.__version__,
        "commit": commit(),
        "rows": rows,
    }
    folder = paths.build() / "bench" if os.environ.get("APN_OUTPUT") else paths.RESULTS
    write_atomically(folder / "bench.json", json.dumps(result, indent=1) + "\n")
    print(pd.json_normalize(rows).T.to_string(header=False))
