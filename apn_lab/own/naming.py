"""Naming what a frozen network sees, by labelled examples that had no part in its training."""

import copy
import functools
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from apn_core.base import Network, in_mode
from apn_core.weights import behaviour

EXAMPLES = Path(__file__).with_name("examples.npz")  # from scripts/draw_examples.py
SHARPNESS, RIDGE = 2.0, 0.3


@functools.cache
def examples() -> tuple[Tensor, Tensor]:
    with np.load(EXAMPLES) as found:
        return torch.from_numpy(found["pixels"])[:, None] / 255, torch.from_numpy(found["labels"]).long()


class Namer:
    """Kernel ridge regression from a root's activation to its digit: like examples count for their label."""

    def __init__(self, model: Network) -> None:
        images, labels = examples()
        self.model = model
        known = self.activations(images)
        self.centre = known.mean(dim=0)
        self.known = F.normalize(known - self.centre, dim=1)
        kernel = (SHARPNESS * (self.known @ self.known.T - 1)).exp() + RIDGE * torch.eye(len(known))
        self.weights = torch.cholesky_solve(F.one_hot(labels).float(), torch.linalg.cholesky(kernel))

    @torch.no_grad()
    def activations(self, images: Tensor) -> Tensor:
        with in_mode(self.model, training=False):
            top = torch.cat([self.model.up(chunk.to(self.model.embedding))[0][-1] for chunk in images.split(256)])
        return (top.sum(dim=1) if self.model.config.tree else top.flatten(1)).cpu().float()

    def __call__(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Each image's digit, and a confidence from 0 to 1: low if another digit is close, or no example is."""
        likeness = F.normalize(self.activations(images) - self.centre, dim=1) @ self.known.T
        best = ((SHARPNESS * (likeness - 1)).exp() @ self.weights).topk(2, dim=1)
        clear = (10 * (best.values[:, 0] - best.values[:, 1]) - 1.5).sigmoid()
        familiar = (30 * (likeness.amax(dim=1) - 0.77)).sigmoid()
        return best.indices[:, 0], clear * familiar


_namers: dict[tuple, Namer] = {}


def namer_of(model: Network) -> Namer:
    """Making one takes half a second, so the last few are kept, each by what its model computes."""
    key = (model.config, *behaviour(model))
    if key not in _namers:
        if len(_namers) > 3:
            _namers.clear()
        _namers[key] = Namer(copy.deepcopy(model))
    return _namers[key]
