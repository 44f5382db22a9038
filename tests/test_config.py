import dataclasses
import json

import numpy as np
import pytest

import apn_core as apn
from apn_core import Config
from apn_lab.extras.digit_trees.options import USES


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"dim": 0}, "dim"),
        ({"dim": 30}, "multiple of heads"),
        ({"dim": "64"}, "dim"),
        ({"dim": True}, "dim"),
        ({"layers": ()}, "layers"),
        ({"layers": "40x28"}, "layers"),
        ({"layers": (40, 0)}, "layers"),
        ({"constraints": "Sparse"}, "constraints"),
        ({"positions": None}, "positions"),
        ({"patch": 5}, "does not cover"),
        ({"patch": 32}, "does not cover"),
        ({"patch": 4, "stride": 6}, "does not cover"),
        ({"patch": (1, 2, 3)}, "patch"),
        ({"seed": -1}, "seed"),
        ({"learning_rate": 0}, "learning_rate"),
        ({"learning_rate": float("nan")}, "learning_rate"),
        ({"sparsity_weight": -1}, "sparsity_weight"),
        ({"leaky": "no"}, "leaky"),
        ({"sparsity_weight": 0.01, "constraints": "symmetry"}, "no use for .'sparsity_weight'"),
        ({"symmetry_weight": 2, "constraints": "sparsity"}, "no use for .'symmetry_weight'"),
        ({"sharpness": 2, "start": "tutorial"}, "no use for .'sharpness'"),
        ({"leaky_middle": True, "leaky": True}, "no use for .'leaky_middle'"),
    ],
)
def test_a_bad_setting_is_named(settings, named):
    with pytest.raises(ValueError, match=named):
        Config(**settings)


@pytest.mark.parametrize(
    ("tree", "named"),
    [
        ({"objects": 2, "warp": 0.5}, "'separation' has no use for .'warp'"),
        ({"matches": 6, "contrast": 2}, "'matching' has no use for .'contrast'"),
        ({"shapes": 1}, "'contrast' has no use for .'shapes'"),
    ],
)
def test_a_bad_option_of_a_tree_is_named(tree, named):
    with pytest.raises(ValueError, match=named):
        apn.tree_config(tree=tree)


@pytest.mark.parametrize(
    "weight", ["strokes", "branching", "crispness", "variety", "contrast", "roots", "rent"]
)
def test_a_tree_of_pieces_refuses_the_losses_of_digits(weight):
    with pytest.raises(ValueError, match=f"'pieces' has no use for .'{weight}'"):
        apn.Tree(pieces=1, **{weight: 0.5})


def test_each_field_of_a_tree_is_used_by_some_objective():
    assert set().union(*USES.values()) == set(vars(apn.Tree()))


def test_a_default_that_was_given_is_told_from_one_that_was_not():
    assert Config().given() == {} and dataclasses.replace(Config(), seed=1).given() == {"seed": 1}
    explicit = {
        "epochs": 5,
        "channels": 1,
        "image_size": (28, 28),
        "patch": (4, 4),
        "pixel_std": 0.3081,
    }
    assert (
        Config(**explicit).given() == explicit == dataclasses.replace(Config(), **explicit).given()
    )
    assert Config(**explicit) == Config() and apn.tree_config(epochs=5).given()["epochs"] == 5
    assert apn.load("small").config.given() == {"dim": 32}


def test_spellings_of_one_config_are_equal():
    spelt = Config(dim=np.int64(64), layers=[40, 28], patch=4, stride=(4, 4), sharpness=3)
    assert spelt == Config() and hash(spelt) == hash(Config())


def test_it_survives_json():
    config = Config(dim=32, layers=(9, 5, 2), patch=(8, 4), stride=4, leaky=True)
    assert Config.from_dict(json.loads(json.dumps(config.to_dict()))) == config


def test_an_unknown_field_is_named():
    with pytest.raises(ValueError, match="dims"):
        Config.from_dict({"dims": 32})


def test_it_is_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        Config().dim = 32
