"""The studies stand apart, and the catalogue joins them."""

import re

import pytest
import torch
from helpers import tiny, tiny_tree

import apn_core as apn
from apn_lab.runs.run import Run
from apn_lab.studies import catalogue
from apn_lab.system import paths

NAMES = [path.parent.name for path in (paths.ROOT / "apn_lab" / "studies").glob("*/__init__.py")]


@pytest.mark.parametrize("name", NAMES)
def test_only_the_catalogue_and_the_commands_import_a_study(name):
    imports = re.compile(rf"^\s*(from|import) apn_lab\.studies(\.| import .*\b){name}\b", re.M)
    files = [
        path
        for path in paths.ROOT.glob("apn_*/**/*.py")
        if imports.search(path.read_text(encoding="utf-8"))
    ]
    assert [path.name for path in files if path.parent.name not in (name, "cli")] == [
        "catalogue.py"
    ]


def test_an_unknown_study_is_named():
    with pytest.raises(ValueError, match="study must be one of .*kanji.* not 'kana'"):
        catalogue.study_of(Run(tiny(), study="kana"))


@pytest.mark.parametrize(("tree", "has_head"), [(apn.Tree(), True), (apn.Tree(matches=6), False)])
def test_a_loop_of_your_own_reaches_every_parameter_that_an_objective_adds(digits, tree, has_head):
    model = apn.APN(tiny_tree(tree=tree))
    objective = apn.TreeObjective(model, digits[0].pixels[:32])
    terms = objective(torch.arange(8))
    sum(terms.values()).backward()
    added = set(objective.parameters()) - set(model.parameters())
    assert bool(added) == ("contrast" in terms) == has_head and all(
        value.grad is not None for value in added
    )


def test_the_tree_objective_refuses_the_thesis_network(digits):
    with pytest.raises(ValueError, match="a model with a tree"):
        apn.TreeObjective(apn.APN(tiny()), digits[0].pixels)
