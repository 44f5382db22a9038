"""The studies and the extras stand apart, and one table of names joins them."""

import os
import re
import shutil
import sys

import pytest
import torch
from helpers import finish, tiny, tiny_tree

import apn_core as apn
from apn_lab import names
from apn_lab.runs.run import Run
from apn_lab.studies import catalogue
from apn_lab.system import paths

WITHOUT_EXTRAS = """
import numpy as np
import apn_core as apn
from apn_lab.cli.main import main
from apn_lab.runs.run import Run
from apn_lab.sweep import launch

assert apn.__file__.startswith(sys.argv[1]), apn.__file__
config = apn.Config(dim=16, layers=(6, 4), patch=7, epochs=2)
data = apn.Data(512, 128)
model, curves = apn.train(config, *data.load())
assert curves[-1]["reconstruction"] < curves[0]["reconstruction"]
record, _ = launch.make(Run(config, data))
assert record["scores"]["attention_mlp"] > 30
assert apn.load("original").generate(top=[3]).shape == (1, 1, 28, 28)
assert apn.fit(np.random.rand(20, 8, 8), dim=8, epochs=1).errors
assert "a cat" in [node.label for node in apn.parse_tree("The dog chased a cat.", "english").root]
assert main(["parse", "The dog chased a cat.", "--model=english"]) == 0
try:
    apn.load("tree")
except ModuleNotFoundError as error:
    print(error)
"""


def test_the_thesis_and_the_grammar_work_without_the_extras(tmp_path):
    left_out = shutil.ignore_patterns("extras", "__pycache__")
    for package in ("apn_core", "apn_lab"):
        shutil.copytree(paths.ROOT / package, tmp_path / package, ignore=left_out)
    shutil.copytree(paths.RESULTS / "weights", tmp_path / "results" / "weights")
    # An editable install would find the checkout's extras, if Python let it look.
    script = "import sys; sys.modules['apn_lab.extras'] = None" + WITHOUT_EXTRAS
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    command = [sys.executable, "-c", script, tmp_path]
    status, output = finish(command, cwd=tmp_path, env=environment)
    assert status == 0, output
    assert "apn_lab.extras" in output.splitlines()[-1]


def test_only_the_table_of_names_refers_to_an_extra():
    sources = [path for path in paths.ROOT.glob("apn_*/**/*.py") if "extras" not in path.parts]
    naming = [path.name for path in sources if re.search(r"extras\.\w", path.read_text("utf-8"))]
    assert naming == ["names.py"]


def test_every_entry_of_the_table_of_names_leads_somewhere():
    tables = (names.PUBLIC, names.BORROWED, names.CONFIGS, names.OBJECTIVES, names.PARSERS)
    for table in tables:
        for address in table.values():
            assert callable(names.find(address)), address
    for entry in names.STUDIES.values():
        assert names.find(entry.runs).runs()
        assert names.find(entry.scores).STUDIES


def test_the_widgets_of_the_digit_trees_are_where_the_manual_says():
    from apn_lab.show.editor import SubtreeEditor
    from apn_lab.show.subtrees import ImageTree

    assert [SubtreeEditor.__name__, ImageTree.__name__] == ["SubtreeEditor", "ImageTree"]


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
