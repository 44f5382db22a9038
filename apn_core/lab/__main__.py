"""The command line behind the Makefile: `python -m apn_core.lab COMMAND`."""

import argparse
import sys

from apn_core.lab import commands, device_check
from apn_core.lab.executors import RunError, requested_workers
from apn_core.lab.notebooks import NotebookError
from apn_core.lab.sweep import SweepError

COMMANDS = {
    "reproduce": commands.reproduce,
    "retrain": commands.retrain,
    "quick": commands.quick,
    "grid": commands.grid,
    "experiments": commands.experiments,
    "trees": commands.trees,
    "questions": commands.questions,
    "verify": commands.verify,
    "report": commands.report,
    "bench": commands.bench,
    "check-device": device_check.main,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m apn_core.lab")
    choices = parser.add_subparsers(dest="command", required=True)
    for name, command in COMMANDS.items():
        choices.add_parser(name, help=command.__doc__, description=command.__doc__)
    chosen = COMMANDS[parser.parse_args().command]
    try:
        requested_workers()  # a bad value is refused even when nothing is left to train
        chosen()
    except KeyboardInterrupt:
        print("\nInterrupted. The same command takes up the work again.", file=sys.stderr)
        return 130
    except (NotebookError, OSError, RunError, SweepError, ValueError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
