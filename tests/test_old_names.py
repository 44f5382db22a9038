"""Programs written against release 0.1 (commit 68ab3bc) keep working."""

import sys
from functools import reduce
from importlib import import_module
from pathlib import Path

import pytest
from helpers import finish

from apn_core.lab import NEW_NAMES

# A line a module, with those of its names that the release's `__all__`, docs or notebooks mention.
LINES = (Path(__file__).parent / "fixtures" / "names_0.1.txt").read_text().splitlines()


def test_every_name_is_still_there():
    found = [
        reduce(getattr, name.split("."), import_module(module))
        for module, *names in map(str.split, LINES)
        for name in names
    ]
    assert len(found) > 200


def test_an_old_path_is_the_very_module_that_it_became():
    assert [old for old, new in NEW_NAMES.items() if import_module(old) is not import_module(new)] == []
    with pytest.raises(ModuleNotFoundError):
        import_module("apn_core.lab.never")


@pytest.mark.parametrize(("module", "mentions"), [("apn_core.lab", "reproduce"), ("apn_core.lab.own", "--output")])
def test_the_old_command_lines_start(module, mentions):
    status, output = finish([sys.executable, "-m", module, "--help"])
    assert status == 0 and mentions in output
