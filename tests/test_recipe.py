"""The recipe cannot change without its version.

If a test here fails on purpose, raise RECIPE_VERSION.
"""

from dataclasses import replace

import pytest
import torch
from helpers import tiny_tree

import apn_core as apn
from apn_lab.data.digits import Data
from apn_lab.extras.digit_trees import scenes
from apn_lab.measure import scoring
from apn_lab.runs.run import RECIPE_VERSION, Run

# For each version: the loss terms of three short epochs, then some scores of the model that they
# give.
REPLAY = {
    1: (
        {
            "reconstruction": [1.03892, 1.00907, 0.984758],
            "symmetry": [0.0239496, 0.0240381, 0.0250538],
            "sparsity": [0.26499, 0.227828, 0.20272],
        },
        {
            "mse": 0.094236,
            "swapped_mse": 0.094392,
            "level1_spread": 0.24739,
            "level2_variation": 0.02794,
            "top_difference": 0.052917,
            "attention_mlp": 79.102,
            "attention_linear": 81.055,
            "top_mlp": 66.992,
        },
    )
}
# A key leaves out the fields that are at their defaults, so a default that changes would keep old
# keys.
DEFAULTS = {
    1: {
        "dim": 64,
        "layers": (40, 28),
        "constraints": "none",
        "seed": 0,
        "image_size": (28, 28),
        "channels": 1,
        "patch": (4, 4),
        "stride": None,
        "positions": "index",
        "pixel_mean": 0.1307,
        "pixel_std": 0.3081,
        "heads": 4,
        "expansion": 2,
        "sharpness": 3.0,
        "shared_weights": True,
        "leaky": False,
        "sparsity": "reweighted",
        "symmetry": "literal",
        "sparsity_weight": 1.0,
        "symmetry_weight": 1.0,
        "epochs": 5,
        "batch_size": 32,
        "learning_rate": 0.0005,
        "weight_decay": 0.01,
        "gradient_clip": 1.0,
        "start": "sharp",
    }
}
# A tree's defaults, and the loss terms of its first step.
TREE = {
    1: (
        {
            "objects": 1,
            "context": 1,
            "depth": 1,
            "rounds": 2,
            "kinship": 8.0,
            "reconstruction": 20.0,
            "edges": 0.2,
            "strokes": 1.0,
            "branching": 2.0,
            "crispness": 1.0,
            "variety": 0.3,
            "contrast": 1.0,
            "roots": 1.0,
            "warp": 1.0,
            "smudge": 0.3,
            "neighbours": 0.7,
            "muon_rate": 0.01,
        },
        {
            "reconstruction": 2.6847,
            "edges": 2.3728,
            "strokes": 2.2998,
            "crispness": -1.1811,
            "variety": -0.89696,
            "contrast": 4.7001,
            "roots": 3.754,
        },
    )
}
# For each objective of a tree: some loss terms and the validation error, after two short epochs.
OBJECTIVES = {
    1: {
        "contrast": {
            "contrast": 3.1878,
            "roots": 2.0743,
            "crispness": 0.11682,
            "validation_mse": 0.15915,
        },
        "matching": {"roots": 1.8952, "crispness": 0.12642, "validation_mse": 0.15549},
        "separation": {"roots": 5.0761, "crispness": 0.15469, "validation_mse": 0.13368},
    }
}


def replay():
    train, validation = Data(512, 512).load()
    config = apn.Config(dim=32, layers=(28, 10), constraints="all", epochs=3)
    model, curves = apn.train(
        config, train.pixels[:128], validation.pixels[:32], torch.device("cpu")
    )
    losses = {
        name: [row[name] for row in curves] for name in ("reconstruction", "symmetry", "sparsity")
    }
    return losses, scoring.score(model, train, validation)


def test_a_replay_gives_the_stored_losses_and_scores(monkeypatch):
    monkeypatch.setenv("APN_PRECISION", "float32")
    (losses, scores), (stored_losses, stored_scores) = replay(), REPLAY[RECIPE_VERSION]
    for name, stored in stored_losses.items():
        assert losses[name] == pytest.approx(stored, rel=2e-4), name
    for name, stored in stored_scores.items():
        assert scores[name] == pytest.approx(
            stored, rel=0.01 if name.endswith(("mlp", "linear")) else 1e-3
        ), name


def test_defaults_stay_as_they_are():
    assert apn.Config().to_dict().items() >= DEFAULTS[RECIPE_VERSION].items()


def test_a_trees_defaults_and_losses_stay_as_they_are():
    options, stored = TREE[RECIPE_VERSION]
    assert vars(apn.Tree()).items() >= options.items()
    pixels = Data(64, 32).load()[0].pixels
    _, curves = apn.train(apn.tree_config(epochs=2), pixels, pixels, torch.device("cpu"))
    assert {name: curves[0][name] for name in stored} == pytest.approx(stored, rel=2e-3)


@pytest.mark.parametrize("objective", OBJECTIVES[RECIPE_VERSION])
def test_each_objective_of_a_tree_gives_its_stored_losses(objective):
    short, pixels = {"dim": 32, "epochs": 2, "batch_size": 8}, Data(32, 32).load()[0].pixels
    config = tiny_tree(**short, tree=apn.Tree(matches=6 if objective == "matching" else 0))
    if objective == "separation":
        config, pixels = (
            replace(config, image_size=48, patch=6, tree=apn.Tree(objects=2)),
            scenes.two_shapes(16).pixels,
        )
    last, stored = (
        apn.train(config, pixels, pixels[:4], "cpu")[1][-1],
        OBJECTIVES[RECIPE_VERSION][objective],
    )
    assert config.objective == objective
    assert {name: last[name] for name in stored} == pytest.approx(stored, rel=2e-3)


def test_keys_stay_as_they_are():
    assert Run(apn.Config(dim=128)).key == {1: "d128-40x28-none-s0-48437115a4"}[RECIPE_VERSION]


def test_whatever_decides_a_result_changes_its_key():
    changes = [
        {},
        {"seed": 1},
        {"epochs": 6},
        {"leaky": True},
        {"learning_rate": 1e-3},
        {"epochs": 0},
    ]
    runs = [Run(apn.Config(**change)) for change in changes] + [
        Run(apn.Config(), Data(64)),
        Run.on_pixels(Data()),
    ]
    assert len({run.key.rpartition("-")[2] for run in runs}) == len(runs)


def test_a_twin_has_its_runs_initial_weights():
    run = Run(apn.Config(dim=32, constraints="all", seed=3, learning_rate=0.1))
    torch.testing.assert_close(
        apn.APN(run.twin.config).state_dict(), apn.APN(run.config).state_dict(), rtol=0, atol=0
    )
    assert run.twin.config.epochs == 0
