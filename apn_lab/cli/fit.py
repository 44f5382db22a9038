"""`make train` and `make parse`."""

import ast
import shlex
from pathlib import Path
from typing import Any

from apn_core import weights
from apn_core.config import Config
from apn_core.files import write_atomically
from apn_core.values import as_path
from apn_lab.system.console import say_now

TREES = "apn-runs/trees"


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
        if not equals or name not in vars(Config()):
            raise ValueError(f"{word!r} is not a field of Config and its value, such as dim=32 or layers=16,8")
        found[name] = literal(value + "," * (name == "layers" and value.isdecimal()))
    return found


def train(data: str, output: str | None, set: str, label: str = "", scale: str = "") -> None:
    """Train an APN on your own images."""
    from apn_lab.own.fitting import fit

    if not data:
        raise ValueError("say which images to train on: make train DATA=path")
    fit(data, output=output, label=literal(label or "None"), scale=literal(scale or "None"), **settings(set))


def parse(data: str, output: str | None, model: str) -> None:
    """Parse a picture, or each in a folder, and write its tree as a figure and as JSON."""
    from apn_lab.own import pictures
    from apn_lab.own.parsing import parse_tree

    if not data:
        raise ValueError("say which pictures to parse: make parse DATA=path")
    network, path, folder = weights.load(model or "tree"), as_path("DATA", data), as_path("OUT", output or TREES)
    files, refused = pictures.find(path), 0
    for file in files:
        name = file.relative_to(path) if path.is_dir() else Path(file.name)
        try:
            tree = parse_tree(file, network, name=str(name))
        except ValueError as error:
            refused += 1
            say_now(str(error))
            continue
        write_atomically(folder / f"{name}{pictures.TREE_SUFFIX}.json", tree.to_json() + "\n")
        write_atomically(folder / f"{name}{pictures.TREE_SUFFIX}.png", tree.to_png())
        say_now(f"{name}: {tree}")
    if refused < len(files):
        say_now(f"The trees are in {folder}")
    if refused:
        raise ValueError(f"{refused} of {len(files)} pictures gave no tree")
