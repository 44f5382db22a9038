"""Naming what a frozen network sees, by labelled examples that had no part in its training."""

import functools
from pathlib import Path

import numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

from apn_core.model import APN
from apn_lab.parsing.picture_parsing import Edges as Edges
from apn_lab.parsing.picture_parsing import up as up
from apn_lab.system.weights import digest

EXAMPLES = Path(__file__).with_name("examples.npz")  # from apn_lab/extras/pages/teach.py


@functools.cache
def examples() -> tuple[np.ndarray, np.ndarray]:
    with np.load(EXAMPLES) as found:
        return found["pixels"] / np.float32(255), found["labels"]


class Namer:
    """Kernel ridge regression from features to a score for each digit: like examples count for their label."""

    def __init__(self, features: np.ndarray) -> None:
        labels, ridge = examples()[1], KernelRidge(alpha=0.3, kernel="rbf", gamma=1)
        steps = make_pipeline(StandardScaler(with_std=False), Normalizer(), ridge)
        self.scores = steps.fit(features, np.eye(10, dtype=np.float32)[labels]).predict
        # How often an example's nearest neighbour is the same digit.
        self.skill = cross_val_score(
            KNeighborsClassifier(1), steps[:-1].transform(features), labels
        ).mean()


_namers: dict[tuple, Namer] = {}


def namer_of(model: APN) -> Namer:
    """Making one takes half a second, so the last few are kept, each by what its model computes."""
    key = (model.config, model.routing, digest(model.state_dict()))
    if key not in _namers:
        if len(_namers) > 3:
            _namers.clear()
        _namers[key] = Namer(up(model, examples()[0])[0])
    return _namers[key]
