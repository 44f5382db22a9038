"""`make train`."""

import ast
import shlex
from typing import Any

from apn_core.config import Config


def settings(text: str) -> dict[str, Any]:
    """Fields of `Config` from words such as "dim=32 layers=16,8 constraints=all"."""
    found = {}
    for word in shlex.split(text):
        name, equals, value = word.partition("=")
        if not equals or name not in vars(Config()):
            raise ValueError(f"{word!r} is not a field of Config and its value, such as dim=32 or layers=16,8")
        try:
            found[name] = ast.literal_eval(value + "," * (name == "layers" and value.isdecimal()))
        except (SyntaxError, ValueError):
            found[name] = value
    return found


def train(data: str, output: str | None, set: str) -> None:
    """Train an APN on your own images."""
    from apn_lab.own.fitting import fit

    if not data:
        raise ValueError("say which images to train on: make train DATA=path")
    fit(data, output=output, **settings(set))
