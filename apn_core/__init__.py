"""Attentional parsing networks (Karr, 2020): the networks and their losses.

There are two networks, and neither knows the other: the thesis's (model.py) and the grammar
(grammar/). docs/library.md shows their use, and docs/code.md is a map of the source.
"""

from importlib import import_module
from typing import Any

from apn_core.config import Config, original_config
from apn_core.grammar.config import GrammarConfig, grammar_config
from apn_core.grammar.model import Grammar
from apn_core.losses import reconstruction_loss, sparsity_loss, symmetry_loss, training_losses
from apn_core.model import APN
from apn_core.parse import Parse
from apn_core.patches import patchify, unpatchify

__version__ = "0.2.0"

# The other public names, such as `load`, `train` and `parse_tree`, live in apn_lab. It is imported
# only when one of them is asked for, so that `import apn_core` needs nothing but torch.
_lab_names = import_module("apn_lab.names")

__all__ = [
    "APN",
    "Config",
    "Grammar",
    "GrammarConfig",
    "Parse",
    "grammar_config",
    "original_config",
    "patchify",
    "reconstruction_loss",
    "sparsity_loss",
    "symmetry_loss",
    "training_losses",
    "unpatchify",
]
__all__ += list(_lab_names.PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _lab_names.PUBLIC:
        raise AttributeError(f"module 'apn_core' has no attribute {name!r}")
    return _lab_names.find(_lab_names.PUBLIC[name])
