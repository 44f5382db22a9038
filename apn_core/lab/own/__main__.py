"""The command line behind `make train`: `python -m apn_core.lab.own DATA`."""

import argparse
import ast
import shlex
import sys
from typing import Any

from apn_core.config import Config
from apn_core.lab.own.fitting import fit
from apn_core.lab.training import DivergedError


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


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m apn_core.lab.own", description="Train an APN on your own images.")
    parser.add_argument("data", help="a folder of pictures, a .npy, .npz or .csv file, or torchvision:NAME")
    parser.add_argument("--output", help="the folder for the results (default: a new one in ./apn-runs)")
    parser.add_argument("--set", default="", help='fields of Config, such as "dim=32 layers=16,8 epochs=20"')
    arguments = parser.parse_args()
    try:
        if not arguments.data:
            raise ValueError("say which images to train on: make train DATA=path")
        fit(arguments.data, output=arguments.output, **settings(arguments.set))
    except KeyboardInterrupt:
        print("\nInterrupted. The same command resumes from the last epoch.", file=sys.stderr)
        return 130
    except (DivergedError, OSError, ValueError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
