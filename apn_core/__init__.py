"""Attentional parsing networks (Karr, 2020): the model, its losses and its probe.

import apn_core as apn
model = apn.load("thesis")
parse = model(images)
"""

from typing import TYPE_CHECKING, Any

from apn_core.config import Config, tree_config
from apn_core.losses import reconstruction_loss, sparsity_loss, symmetry_loss, training_losses
from apn_core.model import APN, Parse
from apn_core.patches import patchify, unpatchify
from apn_core.probe import fit_probe, make_probe, probe_accuracy
from apn_core.tree.options import Tree

if TYPE_CHECKING:
    from apn_core.lab.data import Data
    from apn_core.lab.own.fitting import fit
    from apn_core.lab.own.loading import load_images
    from apn_core.lab.training import train
    from apn_core.lab.weights import load, save

__all__ = [
    "APN",
    "Config",
    "Data",
    "Parse",
    "Tree",
    "fit",
    "fit_probe",
    "load",
    "load_images",
    "make_probe",
    "patchify",
    "probe_accuracy",
    "reconstruction_loss",
    "save",
    "sparsity_loss",
    "symmetry_loss",
    "train",
    "training_losses",
    "tree_config",
    "unpatchify",
]

_IN_LAB = {
    "Data": "data",
    "fit": "own.fitting",
    "load": "weights",
    "load_images": "own.loading",
    "save": "weights",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    """Import `lab` only when one of its names is used."""
    if name not in _IN_LAB:
        raise AttributeError(f"module 'apn_core' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"apn_core.lab.{_IN_LAB[name]}"), name)
