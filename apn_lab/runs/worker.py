"""One run, from its study's inputs to its record."""

import platform
import subprocess
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

import psutil
import torch

from apn_lab.measure import scoring
from apn_lab.runs.run import RECIPE_VERSION, Run, Study
from apn_lab.runs.store import RECORD_FORMAT, Record
from apn_lab.system import devices, paths, weights

LIBRARIES = ("torch", "numpy", "scikit-learn", "scipy", "safetensors")

Outcome = tuple[Record, bytes]  # the record and the weights file


def commit() -> str | None:
    """The checkout's commit, with "-modified" if a package differs from it. None without git."""
    git = partial(subprocess.check_output, cwd=paths.ROOT, stderr=subprocess.DEVNULL, text=True)
    try:
        modified = git(["git", "status", "--porcelain", "--untracked-files=no", "apn_*"])
        return git(["git", "rev-parse", "HEAD"]).strip() + ("-modified" if modified else "")
    except (OSError, subprocess.CalledProcessError):
        return None


def peak_megabytes() -> int:
    """The most memory that this process has held."""
    status = Path("/proc/self/status")  # unlike getrusage, it does not count the parent's peak
    if status.exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) >> 10
    memory = psutil.Process().memory_info()
    return getattr(memory, "peak_wset", memory.rss) >> 20


def execute(run: Run, study: Study, train: Callable) -> Outcome:
    """Train, unless the study scores a shipped model or none, and score."""
    config, source, device = run.config, commit(), devices.best_device()
    model, curves = None, []
    if not run.pixels and study.shipped:
        if (model := weights.load(study.shipped).to(device)).config != config:
            raise ValueError(f"{study.shipped} has another config than {run.key}")
    elif not run.pixels:
        model, curves = train(config, study.pixels, study.validation, device)
    started, content = time.perf_counter(), b"" if model is None else weights.to_bytes(model)
    scores = study.score(model, device)
    record = {
        "format": RECORD_FORMAT,
        "recipe": RECIPE_VERSION,
        **run.to_dict(),
        "curves": curves,
        "scores": scores,
        "collapsed": scoring.collapse(scores) if config.epochs and not run.is_grammar else [],
        "seconds": {
            "training": sum(row["seconds"] for row in curves),
            "scoring": time.perf_counter() - started,
        },
        "hardware": {
            "device": devices.describe(device),
            "threads": torch.get_num_threads(),
            "precision": devices.precision(config, device),
            "peak_megabytes": peak_megabytes(),
        },
        "versions": {
            "python": platform.python_version(),
            **{name: version(name) for name in LIBRARIES},
        },
        "commit": source,
    }
    return record, content
