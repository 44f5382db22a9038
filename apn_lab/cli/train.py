"""`make train`."""

import ast
import shlex
from typing import Any

import apn_core as apn
from apn_core.config import Config
from apn_core.grammar.config import GrammarConfig
from apn_lab import names

RECIPES = ("tree", "original", "grammar")  # each has a public function, such as `tree_config`


def literal(text: str) -> Any:
    """A number, a tuple or the like if `text` spells one, else the text."""
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError):
        return text


def settings(text: str) -> dict[str, Any]:
    """Fields of `Config` from words such as "dim=32 layers=16,8 constraints=all"."""
    found = {}
    for word in shlex.split(text):
        name, equals, value = word.partition("=")
        if not equals or name not in {
            "recipe",
            *names.CONFIGS,
            *vars(Config()),
            *vars(GrammarConfig()),
        }:
            raise ValueError(
                f"{word!r} is not a field of Config and its value, such as dim=32, nor recipe=tree"
            )
        found[name] = literal(value + "," * (name == "layers" and value.isdecimal()))
    return found


def train(data: str, output: str | None, set: str, label: str = "", scale: str = "") -> None:
    """Train an APN on your own images, or a grammar on your sentences or pen strokes."""
    from apn_lab.fitting.fit import fit

    if not data:
        raise ValueError("say which images to train on: make train DATA=path")
    chosen = settings(set)
    if (recipe := chosen.pop("recipe", None)) not in (None, *RECIPES):
        raise ValueError(f"recipe must be one of {list(RECIPES)}, not {recipe!r}")
    config = getattr(apn, f"{recipe}_config")() if recipe else None
    fit(
        data,
        config,
        output=output,
        label=literal(label or "None"),
        scale=literal(scale or "None"),
        **chosen,
    )
