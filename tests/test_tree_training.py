"""A tree's losses, its training, and its runs."""

import math
from dataclasses import replace

import pandas as pd
import pytest
import torch
from helpers import store_in, tiny_tree

import apn_core as apn
from apn_lab.extras.digit_trees import clusters, objectives, scenes, tables, views
from apn_lab.extras.digit_trees import runs as plan
from apn_lab.extras.digit_trees.muon import orthogonalised
from apn_lab.extras.digit_trees.network import geometry, losses
from apn_lab.extras.digit_trees.network.layers import Choice, Layer
from apn_lab.measure.scoring import matched_accuracy
from apn_lab.runs.profiles import profile
from apn_lab.runs.run import Run
from apn_lab.sweep import sweep
from apn_lab.system import paths, weights

CPU = torch.device("cpu")


def seeded():
    return torch.Generator().manual_seed(0)


def choosing(image, parents, nodes=8):
    """The choice in which the tiles of each 28x28 image go to `parents`."""
    config = apn.tree_config()
    moments = torch.einsum(
        "btv,tvm->btm", apn.patchify(image, config), geometry.pixel_moments(config)
    )
    tiles = Layer(
        49, torch.arange(49).expand(len(image), -1), moments[..., 0] > 0, moments, moments
    )
    scores = 50.0 * torch.nn.functional.one_hot(parents, nodes).mT
    return Choice(tiles, scores, scores.softmax(dim=1), parents, torch.zeros(len(image), 49, 49))


def test_each_shape_loss_charges_its_cheat():
    ell, tile = torch.zeros(1, 1, 28, 28), torch.arange(49)[None]
    ell[..., :, 1:3] = ell[..., 25:27, :] = 1
    strokes, stick, scattered = (tile % 7 > 0).long(), 0 * tile, tile % 2
    by_stroke, as_stick, at_random = (
        losses.stroke_loss(choosing(ell, p)) for p in (strokes, stick, scattered)
    )
    assert by_stroke < as_stick < at_random
    assert (
        losses.branching_loss(choosing(ell, stick)) > 1
        and losses.branching_loss(choosing(ell, tile % 5)) == 0
    )
    uniform = replace(choosing(ell, stick), attention=torch.full((1, 8, 49), 1 / 8))
    assert losses.branching_loss(uniform) > 1 and losses.indecision(
        uniform
    ).item() == pytest.approx(math.log(8), 1e-3)
    many, grid = ell.expand(8, -1, -1, -1), (tile % 8).expand(8, -1)
    varied = (grid + torch.arange(8)[:, None]) % 8
    assert (
        losses.variety_loss(choosing(many, grid)) > losses.variety_loss(choosing(many, varied)) + 1
    )


def test_rent_is_charged_once_for_each_part_in_use():
    ell, tile = torch.zeros(1, 1, 28, 28), torch.arange(49)[None]
    ell[..., :, 1:3] = ell[..., 25:27, :] = 1
    for parents, parts in (
        (0 * tile, 1),
        (tile % 7, 7),
        ((tile == 6).long(), 1),
    ):  # tile 6 is blank
        choice = choosing(ell, parents)
        assert losses.stroke_loss(choice, 0.5) - losses.stroke_loss(choice) == pytest.approx(
            parts / 2, abs=1e-4
        )


def test_pieces_may_take_any_roots_but_not_the_same_one():
    image, left = torch.ones(1, 1, 28, 28), (torch.arange(49) % 7 < 3)[None]
    lowest, sources = choosing(image, left.long()), torch.stack([left, ~left], dim=2).float()

    def loss(*roots):
        attention = torch.nn.functional.one_hot(torch.tensor([roots]), 4).mT.float()
        parts = Layer(8, torch.tensor([[0, 1]]), torch.ones(1, 2, dtype=torch.bool), None, None)
        return objectives.separation_loss(
            [lowest, Choice(parts, None, attention, None, None)], sources
        ).item()

    assert loss(0, 1) == pytest.approx(loss(3, 2)) and loss(1, 1) > loss(0, 1) + 5


def test_the_graph_cut_finds_rings_that_are_one_inside_the_other():
    angles, ring = 2 * math.pi * torch.rand(900, generator=seeded()), torch.arange(900) % 3
    points = torch.stack(
        [(ring + 1) * angles.cos(), (ring + 1) * angles.sin(), torch.full((900,), 5.0)], dim=1
    )
    found = clusters.cut_graph(clusters.neighbours_of(points), 3, seed=0)
    assert matched_accuracy(found.numpy(), ring.numpy()) == 100


def test_muon_evens_out_the_singular_values():
    matrix = torch.randn(96, 32, generator=seeded()) * torch.logspace(0, -1, 32)
    values = torch.linalg.svdvals(orthogonalised(matrix))
    assert values.min() > 0.6 and values.max() < 1.3


def test_pieces_are_whole_objects_and_pasting_makes_some_touch():
    made = scenes.two_shapes(30)
    pieces = views.cut_pieces(made.pixels, 2)
    apart = made.pixels[~made.touching]
    assert len(pieces) >= len(apart) and all(
        (apart == pair.amax(dim=0)).all(dim=(1, 2, 3)).any() for pair in pieces.split(2)
    )
    sets = views.pasted(pieces, 64, 2, seeded())
    assert (
        sets.shape == (64, 2, 1, 48, 48) and 0 < sets.amin(dim=1).flatten(1).any(dim=1).sum() < 64
    )
    with pytest.raises(ValueError, match="separate blots"):
        views.cut_pieces(torch.full((4, 1, 48, 48), 9, dtype=torch.uint8), 2)


@pytest.mark.parametrize(
    ("tree", "stop"),
    [(apn.Tree(), 2), (apn.Tree(), 3), (apn.Tree(objects=2), 1), (plan.STROKES[0].config.tree, 2)],
)
def test_it_learns_and_a_resumed_run_ends_with_the_same_weights(digits, tmp_path, tree, stop):
    pixels = (
        digits[0].pixels[:96]
        if tree.objects == 1
        else scenes.two_digits(digits[0].pixels, 64, side=42).pixels
    )
    config = tiny_tree(dim=32, epochs=4, image_size=pixels.shape[2:], batch_size=16, tree=tree)
    whole, curves = apn.train(config, pixels, pixels, CPU)
    assert curves[-1]["reconstruction"] < 0.9 * curves[0]["reconstruction"]

    def interrupt(epochs):
        if epochs > stop:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        apn.train(config, pixels, pixels, CPU, tmp_path / "checkpoint", interrupt)
    heard = []
    resumed, _ = apn.train(config, pixels, pixels, CPU, tmp_path / "checkpoint", heard.append)
    assert heard[0] == stop and weights.to_bytes(resumed) == weights.to_bytes(whole)


def test_every_ablation_changes_the_weights(digits):
    pixels = digits[0].pixels[:32]
    options = [apn.Tree(), *(run.config.tree for run in plan.ABLATIONS.values())]
    models = [
        apn.train(tiny_tree(dim=32, epochs=2, tree=tree), pixels, pixels, CPU)[0]
        for tree in options
    ]
    assert len({model.layers.ups[0].queries.detach().numpy().tobytes() for model in models}) == len(
        options
    )


def test_too_few_images_are_named(digits):
    with pytest.raises(ValueError, match="more than 5 images, not 3"):
        apn.train(tiny_tree(), digits[0].pixels[:3], digits[0].pixels[:3], CPU)


def test_fit_trains_a_tree_on_your_own_images(digits, tmp_path):
    pictures = digits[0].pixels[:60, 0, 1:].numpy()  # no patch size divides 27 by 28
    made = apn.fit(pictures, apn.tree_config(dim=16, epochs=2), output=tmp_path, say=lambda _: None)
    assert apn.load(tmp_path / "weights.safetensors").config.tree == apn.Tree()
    assert math.isfinite(made.errors["mse"]) and (tmp_path / "features.csv").exists()


def test_only_final_models_meet_the_test_set_and_a_study_is_part_of_the_key():
    tested = [run for run in plan.runs() if run.study == "digits-final" and run.config.epochs]
    assert [
        run for run in plan.runs() if run.study == "strokes" and run.config.epochs
    ] == plan.STROKES
    assert tested == plan.FINALS and len({run.key for run in plan.runs()}) == len(plan.runs())
    assert all(Run.from_dict(run.to_dict()) == run for run in plan.runs())
    assert Run(apn.tree_config()).study == "digits"


def test_the_committed_strokes_table_is_that_of_the_records():
    committed = pd.read_csv(paths.RESULTS / "tables" / "tree_strokes_test.csv", index_col="model")
    found = tables.scores(profile("full").store, [*plan.STROKES, plan.STROKES[0].controls[1]])
    means = committed.loc[
        "mean of the seeds", ["classes", "parts a digit", "single tiles"]
    ].tolist()
    assert means == pytest.approx(
        found[["test_root_classes", "test_parts", "test_single_tiles"]].mean().tolist(), 1e-4
    )
    assert committed.classes["its teacher: elastic matching"] == pytest.approx(
        found.test_matched_classes.iloc[-1]
    )


@pytest.mark.slow
@pytest.mark.usefixtures("no_processes")
@pytest.mark.parametrize(
    ("study", "changes", "score", "control"),
    [
        ("digits", {}, "root_classes", "graph_classes"),
        (
            "two-shapes",
            {"image_size": 48, "patch": 6, "tree": apn.Tree(objects=2)},
            "parts_ari",
            "kmeans_parts_ari",
        ),
    ],
)
def test_a_sweep_records_a_study_and_its_controls(tmp_path, study, changes, score, control):
    run, store = (
        Run(tiny_tree(epochs=2, **changes), apn.Data(128, 64), study=study),
        store_in(tmp_path),
    )
    sweep([run, *run.controls], store)
    trained, twin, pixels = (store.record(one)["scores"] for one in (run, *run.controls))
    assert score in trained and trained["faithful_mse"] < twin["faithful_mse"] and control in pixels
    assert (
        not any(name.startswith("test_") for name in trained)
        and store.model(run).config == run.config
    )


def test_one_parent_for_all_pieces_is_charged():
    ink = torch.eye(2)[None] / 2
    apart, together = torch.eye(2).flip(0)[None], torch.tensor([[[1.0, 1.0], [0.0, 0.0]]])
    assert (
        objectives.matching_loss(apart, ink) < 0.01 and objectives.matching_loss(together, ink) > 3
    )
