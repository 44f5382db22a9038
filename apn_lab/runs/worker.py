"""One run in a process of its own: `python -m apn_lab.runs.worker`.

It reads one job as a line of JSON, and answers in lines of JSON: progress and warnings, then a
record with weights, or an error. It exits when its input closes, so it cannot outlive its parent.
"""

import base64
import itertools
import json
import os
import platform
import subprocess
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil
import torch

from apn_core import weights
from apn_lab.measure import scoring
from apn_lab.runs.run import RECIPE_VERSION, Run
from apn_lab.runs.store import RECORD_FORMAT, Record
from apn_lab.runs.studies import probed, shipped_model, study_of
from apn_lab.speed import fast
from apn_lab.system import devices, paths
from apn_lab.train.training import Curves, DivergedError, train

LIBRARIES = ("torch", "numpy", "scikit-learn", "scipy", "safetensors")


def commit() -> str | None:
    """The checkout's commit, with "-modified" if a package differs from it. None without git."""
    try:
        head, changes = (
            subprocess.run(
                ["git", *arguments],
                cwd=paths.ROOT,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                check=True,
            ).stdout.strip()
            for arguments in (["rev-parse", "HEAD"], ["status", "--porcelain", "--untracked-files=no", "apn_*"])
        )
    except (OSError, subprocess.CalledProcessError):
        return None
    return head + ("-modified" if changes else "")


def peak_megabytes() -> int:
    """The most memory that this process has held."""
    status = Path("/proc/self/status")  # unlike getrusage, it does not count the parent's peak
    if status.exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) >> 10
    memory = psutil.Process().memory_info()
    return getattr(memory, "peak_wset", memory.rss) >> 20


def execute(
    run: Run, device: torch.device, checkpoint: Path | None, trained_file: str | None, progress: Callable[[float], None]
) -> tuple[Record, bytes]:
    """Train, unless there is a `trained_file`, and score. Returns the record and the weights file.

    `progress` hears the share of the run that is done.
    """
    config, source, shipped = run.config, commit(), shipped_model(run)
    scoring_share = replace(run, config=replace(config, epochs=0)).cost / run.cost

    def trained(epochs: float) -> None:
        progress((1 - scoring_share) * epochs / max(config.epochs, 1))

    def scored(share: float) -> None:
        progress(1 - scoring_share * (1 - share))

    study = study_of(run) if run.study else probed(*run.data.load(), config.seed, scored)
    curves: Curves = []
    if run.pixels:
        model = None
    elif file := trained_file or shipped:
        model = weights.load(file).to(device)
        if shipped and model.config != config:
            raise ValueError(f"the shipped model {shipped} has another config than {run.key}")
    else:
        model, curves = train(config, study.pixels, study.validation, device, checkpoint, trained)
    started, content = time.perf_counter(), b"" if model is None else weights.to_bytes(model)
    scores = study.score(model and fast.tuned(model), device)
    record = {
        "format": RECORD_FORMAT,
        "recipe": RECIPE_VERSION,
        **run.to_dict(),
        "curves": curves,
        "scores": scores,
        "collapsed": scoring.collapse(scores) if config.epochs else [],
        "seconds": {"training": sum(row["seconds"] for row in curves), "scoring": time.perf_counter() - started},
        "hardware": {
            "device": devices.describe(device),
            "threads": torch.get_num_threads(),
            "precision": fast.precision(config, device),
            "peak_megabytes": peak_megabytes(),
        },
        "versions": {"python": platform.python_version(), **{name: version(name) for name in LIBRARIES}},
        "commit": source,
    }
    return record, content


def exit_with_parent(pipe: int) -> None:
    os.read(pipe, 1)  # returns only when the parent's end of the pipe closes
    os._exit(1)


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a library prints must not land among the answers

    def answer(**message: Any) -> None:
        print(json.dumps(message), file=answers, flush=True)

    job = json.loads(sys.stdin.readline())
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # on Windows, a pending read of stdin can block loading a library
    threading.Thread(target=exit_with_parent, args=(pipe,), daemon=True).start()
    warnings.showwarning = lambda message, *_, **__: answer(warning=str(message))
    try:
        fast.tune_process()
        device = devices.best_device()
        if device.type == "cuda":
            torch.use_deterministic_algorithms(True, warn_only=True)
        checkpoint = Path(job["checkpoint"]) if job["checkpoint"] else None
        run = Run.from_dict(job["run"])
        reports = itertools.count()  # the first one says where a checkpoint let the run start
        record, content = execute(
            run, device, checkpoint, job["weights"], lambda share: answer(progress=share, first=not next(reports))
        )
        answer(record=record, weights=base64.b64encode(content).decode())
    except (DivergedError, OSError, ValueError) as error:
        answer(error=str(error))
    except Exception:
        answer(error=traceback.format_exc())


if __name__ == "__main__":
    main()
