"""Whole runs, timed through the sweep and the plain way."""

import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from statistics import mean
from typing import Any

import pandas as pd
import torch

from apn_core.config import Config
from apn_lab.data.digits import Data
from apn_lab.runs.run import Run
from apn_lab.runs.store import Record, Store
from apn_lab.runs.worker import commit
from apn_lab.sweep import sweep
from apn_lab.system import devices
from apn_lab.system.console import say_now
from benchmarks.baseline import baseline

# The smallest and the largest size of Table 6.1, the largest on a tenth of its images.
RUNS = (Run(Config(dim=32, layers=(28, 10))), Run(Config(dim=128), Data(4200, 1800)))
START, END = "<!-- make bench writes from here -->\n", "<!-- to here -->\n"


def plain(run: Run) -> list[Record]:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:  # a new process, so that both sides pay to start
        return [pool.submit(baseline, run).result()]


def ours(run: Run) -> list[Record]:
    """A sweep of one seed a core, checkpoints and all."""
    runs = [replace(run, config=replace(run.config, seed=seed)) for seed in range(devices.cores())]
    with tempfile.TemporaryDirectory() as folder:
        sweep(runs, store := Store(Path(folder), Path(folder)), len(runs), say=lambda line: None)
        return [store.record(run) for run in runs]


def measure(runs: tuple[Run, ...] = RUNS) -> Record:
    rows = []
    for run in runs:
        row: dict[str, Any] = {"size": f"{run.config.dim}/{run.config.layers_name}", "images": run.data.train}
        for side in (plain, ours):
            say_now(f"Timing {row['size']}: {side.__name__}")
            started, records = time.perf_counter(), side(run)
            epochs = [mean(epoch["seconds"] for epoch in record["curves"]) for record in records]
            row[side.__name__] = {
                "seconds": (time.perf_counter() - started) / len(records),
                "rate": sum(run.data.train / seconds for seconds in epochs),
                "loss": mean(record["curves"][-1]["reconstruction"] for record in records),
                "probe": mean(record["scores"]["attention_mlp"] for record in records),
                "megabytes": max(record["hardware"]["peak_megabytes"] for record in records),
                "precision": records[0]["hardware"]["precision"],
            }
        rows.append(row)
    machine = {"device": devices.describe(torch.device("cpu")), "cores": devices.cores(), "torch": torch.__version__}
    return {**machine, "commit": commit(), "rows": rows}


def table_row(size: str, images: int, plain: Record, ours: Record) -> dict[str, str]:
    def pair(name: str, style: str) -> str:
        return f"{plain[name]:{style}} → {ours[name]:{style}}"

    return {
        "size": size,
        "training images": f"{images:,}",
        "seconds a run": f"{pair('seconds', ',.0f')} ({plain['seconds'] / ours['seconds']:.1f}×)",
        "images a second": f"{pair('rate', ',.0f')} ({ours['rate'] / plain['rate']:.1f}×)",
        "precision": pair("precision", ""),
        "peak MB a process": pair("megabytes", ","),
        "last loss": pair("loss", ".3f"),
        "probe on attention": pair("probe", ".1f"),
    }


def report(record: Record) -> str:
    table = pd.DataFrame(table_row(**row) for row in record["rows"]).to_markdown(index=False, disable_numparse=True)
    machine = f"{record['device']}, {record['cores']} cores, torch {record['torch']}"
    return f"{machine}. Each pair is plain → ours.\n\n{table}\n"


def with_report(page: str, record: Record) -> str:
    """`page` with the report between its two markers."""
    return f"{page[: page.index(START)]}{START}\n{report(record)}\n{page[page.index(END) :]}"
