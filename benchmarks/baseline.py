"""One run the plain way: torch.nn layers, eager float32, a DataLoader, all cores."""

import tempfile
import time
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import DataLoader, Subset
from torchvision import datasets, transforms

from apn_core.losses import training_losses
from apn_core.model import APN
from apn_lab.data import mnist
from apn_lab.data.digits import split_indices
from apn_lab.measure.scoring import score
from apn_lab.runs.run import Run
from apn_lab.runs.worker import peak_megabytes
from apn_lab.system import devices
from apn_lab.system.files import write_atomically
from benchmarks.plain import plain_model


def baseline(run: Run) -> dict[str, Any]:
    """Train and score. Returns the parts of a run record that the benchmark reads."""
    config = run.config
    with tempfile.TemporaryDirectory() as root:
        for name in mnist.MD5:
            write_atomically(Path(root, "MNIST", "raw", name), mnist.read(name))
        digits = datasets.MNIST(root, transform=transforms.ToTensor())
    torch.set_num_threads(devices.cores())
    torch.manual_seed(config.seed)
    loader = DataLoader(Subset(digits, split_indices()[0][: run.data.train].tolist()), config.batch_size, shuffle=True)
    model = plain_model(APN(config))
    optimiser = torch.optim.AdamW(model.parameters(), config.learning_rate, weight_decay=config.weight_decay)
    curves = []
    for _ in range(config.epochs):
        started, total = time.perf_counter(), 0.0
        for images, _ in loader:
            loss = training_losses(model.parse(images), images, config)["reconstruction"]
            optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), config.gradient_clip)
            optimiser.step()
            total += loss.item() * len(images)
        curves.append({"reconstruction": total / run.data.train, "seconds": time.perf_counter() - started})
    scores = score(model.eval(), *run.data.load())
    hardware = {"precision": "float32", "peak_megabytes": peak_megabytes()}
    return {"curves": curves, "scores": scores, "hardware": hardware}
