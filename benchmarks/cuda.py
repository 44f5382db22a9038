"""Training speed on a CUDA GPU: `python -m benchmarks.cuda > results/cuda.json`."""

import json
import statistics
from typing import Any

import torch

import apn_core as apn
from apn_lab.runs.worker import commit
from apn_lab.system import devices
from benchmarks.report import markdown

DATA, EPOCHS = apn.Data(2048, 64), 4  # the first epoch warms up, and is not counted
CONFIGS = {
    "original, 32/28x10": apn.original_config(dim=32, layers=(28, 10), epochs=EPOCHS),
    "original, 128/40x28": apn.original_config(dim=128, epochs=EPOCHS),
    "tuned, 128/40x28": apn.Config(dim=128, epochs=EPOCHS),
    "tree": apn.tree_config(epochs=EPOCHS),
}


def speed(given: apn.Config | apn.APN) -> float:
    """Images a second, in the median epoch."""
    _, curves = apn.train(given, *DATA.load(), "cuda")
    return DATA.train / statistics.median(row["seconds"] for row in curves[1:])


def measure() -> dict[str, Any]:
    """A model that is handed in takes plain steps, and so does a tree. Any other config is replayed."""
    rows = {
        name: {"plain": speed(apn.APN(config))} | ({} if config.tree else {"replayed": speed(config)})
        for name, config in CONFIGS.items()
    }
    return {
        "device": devices.describe(torch.device("cuda")),
        "torch": torch.__version__,
        "commit": commit(),
        "rows": rows,
    }


def report(record: dict[str, Any]) -> str:
    lines = [
        {"network": name} | {way: f"{row[way]:,.0f}" if way in row else "" for way in ("plain", "replayed")}
        for name, row in record["rows"].items()
    ]
    return markdown(lines) + "\n"


if __name__ == "__main__":
    print(json.dumps(measure(), indent=1))
