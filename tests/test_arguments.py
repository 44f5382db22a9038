"""Whatever is passed to a public function, it either works or raises `ValueError`."""

from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import tiny, tiny_tree
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

import apn_core as apn

CONFIG = tiny(epochs=1)
MODEL, TREE = apn.APN(CONFIG), apn.APN(tiny_tree())
GRAMMAR = apn.grammar_config(inner=2, leaves=2, dim=4, vocabulary=4, epochs=0)
PEN = apn.Grammar(apn.grammar_config(tokens="strokes", inner=2, leaves=2, dim=4))
IMAGES = torch.rand(4, 1, 28, 28, generator=torch.Generator().manual_seed(0))
PIXELS, PARSE, LABELS = (255 * IMAGES).byte(), MODEL(IMAGES), torch.tensor([0, 1, 0, 1])
FEATURES, QUIET = IMAGES.flatten(1), {"say": lambda text: None}
ODD = [
    None,
    True,
    -1,
    0,
    1.5,
    float("nan"),
    "",
    "word",
    "a\0b",
    "x" * 5000,
    "~nobody-here/x",
    b"bytes",
    Path("absent"),
]
ODD += [
    [],
    [None],
    [[1], [1, 2]],
    (1, 2),
    {},
    {"x": 1},
    {1},
    object(),
    len,
    dict,
    1j,
    CONFIG,
    MODEL,
    pd.DataFrame(),
]
ODD += [
    np.zeros(()),
    np.zeros((0, 3)),
    np.array(["a", "b"]),
    np.ones((2, 3)),
    Image.new("L", (0, 0)),
]
ODD += [
    torch.zeros(()),
    torch.zeros(0),
    torch.ones(4, 3),
    torch.ones(4),
    -LABELS,
    torch.ones(2, 1, 3, 3),
]

# Each function with arguments that work.
CALLS = {
    "APN": (apn.APN, {"config": CONFIG, "routing": None}),
    "tree APN": (apn.APN, {"config": TREE.config, "routing": None}),
    "Config": (apn.Config, {field.name: field.default for field in fields(apn.Config)}),
    "Tree": (apn.Tree, {field.name: field.default for field in fields(apn.Tree)}),
    "Data": (apn.Data, {"train": 32, "validation": 32}),
    "model": (MODEL, {"images": IMAGES}),
    "tree": (TREE, {"images": IMAGES}),
    "down": (MODEL.down, {"top": PARSE.top}),
    "tree down": (TREE.down, {"top": TREE(IMAGES).top}),
    "draw": (TREE.draw, {"top": TREE(IMAGES).top, "parents": TREE(IMAGES).parents}),
    "generate": (MODEL.generate, {"top": [0], "middle": None, "lower": ()}),
    "tree generate": (TREE.generate, {"top": [0], "middle": None}),
    "load": (apn.load, {"name": "small", "routing": None, "into": None}),
    "save": (apn.save, {"model": MODEL, "path": "model"}),
    "patchify": (apn.patchify, {"images": IMAGES, "config": CONFIG}),
    "unpatchify": (apn.unpatchify, {"patches": apn.patchify(IMAGES, CONFIG), "config": CONFIG}),
    "reconstruction_loss": (
        apn.reconstruction_loss,
        {"reconstruction": IMAGES, "images": IMAGES, "config": CONFIG},
    ),
    "sparsity_loss": (apn.sparsity_loss, {"attention": PARSE.attention[0], "reading": "literal"}),
    "symmetry_loss": (
        apn.symmetry_loss,
        {"up": PARSE.attention[0], "down": PARSE.attention_down[0], "reading": "literal"},
    ),
    "training_losses": (apn.training_losses, {"parse": PARSE, "images": IMAGES, "config": CONFIG}),
    "make_probe": (apn.make_probe, {"kind": "mlp", "features": 4, "classes": 2, "width": 4}),
    "fit_probe": (
        apn.fit_probe,
        {"features": FEATURES, "labels": LABELS, "kind": "mlp", "seed": 0, "epochs": 1},
    ),
    "probe_accuracy": (
        apn.probe_accuracy,
        {"probe": apn.make_probe("linear", 784, 2), "features": FEATURES, "labels": LABELS},
    ),
    "train": (
        apn.train,
        {
            "config": CONFIG,
            "pixels": PIXELS,
            "validation": PIXELS,
            "device": "cpu",
            "checkpoint": None,
            "progress": str,
            "extra_loss": None,
            "say": None,
        },
    ),
    "Run": (
        apn.Run,
        {
            "config": CONFIG,
            "data": apn.Data(),
            "routing": None,
            "model_class": None,
            "extra_loss": None,
        },
    ),
    "TreeObjective": (apn.TreeObjective, {"model": TREE, "pixels": PIXELS.repeat(4, 1, 1, 1)}),
    "Features": (
        lambda X, **options: apn.Features(**options).transform(X),
        {"X": IMAGES, "model": MODEL, "kind": "top"},
    ),
    "load_images": (apn.load_images, {"path": "one.png", "like": MODEL, "digit": None}),
    "parse_tree": (
        apn.parse_tree,
        {"picture": "one.png", "model": "tree-two-shapes", "name": None},
    ),
    "parse words": (
        apn.parse_tree,
        {"picture": "A cat.", "model": apn.Grammar(GRAMMAR), "name": None},
    ),
    "parse strokes": (apn.parse_tree, {"picture": [[(0, 0), (1, 1)]], "model": PEN, "name": None}),
    "train a grammar": (
        apn.train,
        {"config": GRAMMAR, "pixels": [["a", "cat"]], "validation": [["a"]]},
    ),
    "fit a grammar": (apn.fit, {"data": ["a cat"], "config": GRAMMAR, "label": None, **QUIET}),
    "read_images": (apn.read_images, {"data": PIXELS, "label": None, "scale": None, **QUIET}),
    "read a table": (
        apn.read_images,
        {"data": pd.DataFrame(FEATURES.numpy()), "label": None, **QUIET},
    ),
    "fit": (
        apn.fit,
        {"data": PIXELS[:1], "config": CONFIG, "output": None, "runs": "runs", **QUIET},
    ),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(np.pad(np.full((20, 4), 255, np.uint8), 12)).save("one.png")


def faults_of(function, sound):
    faults = []
    for argument in sound:
        # The errors of a user's function are the user's.
        called = argument in ("extra_loss", "progress") or (function, argument) == (
            apn.train,
            "say",
        )
        for value in (it for it in ODD if not (called and callable(it))):
            try:
                with suppress(ValueError):
                    function(**sound | {argument: value})
            except Exception as error:
                faults.append(f"{argument}={value!r:.20}: {error!r:.70}")
    return faults


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", CALLS)
def test_one_odd_argument(name):
    function, sound = CALLS[name]
    if not name.startswith("fit"):  # one input is too few, which keeps it quick
        function(**sound)
    faults = faults_of(function, sound)
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("bug", [TypeError, IndexError, RuntimeError])
def test_a_bug_of_ours_is_not_passed_off_as_a_bad_argument(monkeypatch, bug):
    monkeypatch.setattr(torch.nn.functional, "mse_loss", Mock(side_effect=bug))
    for name in ("reconstruction_loss", "symmetry_loss", "training_losses"):
        function, sound = CALLS[name]
        with pytest.raises(bug):
            function(**sound)


def test_a_missing_check_is_found(monkeypatch):
    monkeypatch.setattr("apn_core.patches.check_shape", Mock())
    assert faults_of(*CALLS["patchify"])


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.lists(
            st.sampled_from(["", "0", "1", "255", "-1", "0,5", "x", "label", "id", '"']), max_size=7
        ),
        max_size=5,
    ),
    st.sampled_from(",; "),
)
def test_any_small_table(rows, separator):
    Path("a.csv").write_text("\n".join(map(separator.join, rows)))
    with suppress(ValueError):
        assert 0 < len(apn.read_images("a.csv", **QUIET)) <= len(rows)
