"""What the C++ attention kernel is worth: a whole run with it, beside the same run without it."""

import os
import time
from multiprocessing.pool import ThreadPool
from typing import Any

from apn_lab.runs.run import Run
from apn_lab.runs.worker import commit, execute
from apn_lab.speed import fast
from apn_lab.system import devices
from benchmarks.measure import CPU, LARGE, SMALL, TENTH, environment, in_new_process
from benchmarks.report import markdown

RUNS = (Run(SMALL, TENTH), Run(LARGE, TENTH))


def seconds(run: Run, without: str) -> float:
    """Processor time to train and score."""
    os.environ["APN_WITHOUT_KERNEL"] = without
    fast.tune_process()
    started = time.process_time()
    execute(run, CPU, None, None, lambda share: None)
    return time.process_time() - started


def measure(runs: tuple[Run, ...] = RUNS) -> dict[str, Any]:
    """The two sides of a comparison run at the same time, so that a machine's drift affects them alike."""
    rows, sides = [], {"with": "0", "without": "1"}
    with environment(fast.ONE_THREAD), ThreadPool(len(sides)) as pool:
        for run in runs:
            times = pool.starmap(in_new_process, [(seconds, run, without) for without in sides.values()])
            size, precision = f"{run.config.dim}/{run.config.layers_name}", fast.precision(run.config, CPU)
            rows.append({"size": size, "precision": precision, "seconds": dict(zip(sides, times, strict=True))})
    return {"device": devices.describe(CPU), "commit": commit(), "rows": rows}


def report(record: dict[str, Any]) -> str:
    lines = [
        {"size": row["size"], "precision": row["precision"]}
        | {f"{side} the kernel": f"{taken:.0f} s" for side, taken in row["seconds"].items()}
        | {"speed-up": f"{row['seconds']['without'] / row['seconds']['with']:.2f}×"}
        for row in record["rows"]
    ]
    return markdown(lines) + "\n"
