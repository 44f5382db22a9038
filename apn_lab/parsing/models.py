"""The model that a user means: one that is loaded, or the name or path of one."""

import functools
from typing import Any

from apn_core.grammar.model import Grammar
from apn_lab.system import weights


@functools.lru_cache(maxsize=4)
def load_shipped(name: str) -> weights.Model:
    """A shipped model, kept because loading takes longer than parsing. No user gets hold of it."""
    return weights.load(name)


def model_of(model: Any) -> weights.Model:
    """A model as it is, or by its name or path."""
    if isinstance(model, weights.Model):
        return model
    if isinstance(model, str) and model in (*weights.shipped_files(), *weights.ALSO_CALLED):
        return load_shipped(model)
    return weights.load(model)


def grammar_of(model: Any, *kinds: str) -> Grammar:
    """A grammar as it is, or by its name or path. It must read one of `kinds`, if any are given."""
    if not isinstance(model, weights.Model):
        model = weights.load(model)
    if not isinstance(model, Grammar) or (kinds and model.config.tokens not in kinds):
        raise ValueError(f"this needs a grammar of {' or '.join(kinds) or 'text or strokes'}")
    return model
