"""The command line behind the Makefile: `python -m apn_lab COMMAND`."""

import argparse
import sys
from collections.abc import Callable
from functools import partial

from apn_lab import names
from apn_lab.cli import commands, device_check
from apn_lab.cli.parse import TREES
from apn_lab.cli.parse import parse as parse_command
from apn_lab.cli.train import train as train_command
from apn_lab.sweep.dispatch import EXPLAINED, SweepError
from apn_lab.sweep.launch import requested_workers


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m apn_lab")
    choices = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str, command: Callable[..., None], text: str = "") -> argparse.ArgumentParser:
        choice = choices.add_parser(
            name, help=text or command.__doc__, description=text or command.__doc__
        )
        choice.set_defaults(command=command)
        return choice

    for name in ("reproduce", "retrain", "quick", "audit", "verify", "report", "bench"):
        add(name, getattr(commands, name))
    studies = {name: entry.about for name, entry in names.STUDIES.items()}
    for name, about in (commands.THESIS_COMMANDS | studies).items():
        add(name, partial(commands.train_study, name), f"Train {about}.")
    add("check-device", device_check.main)
    train, parse = add("train", train_command), add("parse", parse_command)
    train.add_argument(
        "data", help="a folder, a .zip, a table, a file of arrays, torchvision:NAME, or sentences"
    )
    train.add_argument(
        "--output", help="the folder for the results (default: a new one in ./apn-runs)"
    )
    train.add_argument(
        "--set", default="", help='fields of Config, such as "dim=32 layers=16,8 epochs=20"'
    )
    train.add_argument(
        "--label", default="", help="a column, a key, a file of labels, or False for none"
    )
    train.add_argument(
        "--scale", default="", help="the value of white, or those of black and white, such as -1,1"
    )
    parse.add_argument(
        "data", help="a picture, InkML, SVG or text file, a folder of them, or a sentence"
    )
    parse.add_argument("--output", help=f"the folder for the trees (default: {TREES})")
    parse.add_argument(
        "--model",
        default="",
        help="a shipped model or a weights file (default: tree, pen or english)",
    )
    parse.add_argument(
        "--lines", default="", help="True if each line is a sentence, False for running text"
    )
    parse.add_argument(
        "--encoding", default="", help="that of text which is not Unicode, such as cp1252"
    )
    options = vars(parser.parse_args(arguments))
    try:
        requested_workers()  # a bad value is refused even when nothing is left to train
        options.pop("command")(**options)
    except KeyboardInterrupt:
        print("\nInterrupted. The same command resumes the work.", file=sys.stderr)
        return 130
    except (*EXPLAINED, SweepError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    return 0
