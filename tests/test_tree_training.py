"""A tree's losses, its training, and its runs."""

import math
from dataclasses import replace

import pandas as pd
import pytest
import torch
from helpers import store_in, tiny_tree

import apn_core as apn
from apn_lab.extras.digit_trees import clusters, pasting, scenes, tables
from apn_lab.extras.digit_trees import runs as plan
from apn_lab.extras.digit_trees.muon import orthogonalise
from apn_lab.extras.digit_trees.network import geometry, losses, root_losses
from apn_lab.extras.digit_trees.network.tokens import Choice, Layer
from apn_lab.measure.scoring import matched_accuracy
from apn_lab.runs.profiles import profile
from apn_lab.runs.run import Run
from apn_lab.sweep import sweep
from apn_lab.system import paths, weights

CPU = torch.device("cpu")
TILE = torch.arange(49)[None]  # the number of each tile of one image


def letter_l():
    image = torch.zeros(1, 1, 28, 28)
    image[..., :, 1:3] = 1
    image[..., 25:27, :] = 1
    return image


def seeded():
    return torch.Generator().manual_seed(0)


def choosing(image, parents, nodes=8):
    """The choice in which the tiles of each 28x28 image go to `parents`."""
    config = apn.tree_config()
    patches = apn.patchify(image, config)
    moments = torch.einsum("btv,tvm->btm", patches, geometry.pixel_moments(config))
    index = TILE.expand(len(image), -1)
    tiles = Layer(49, index, used=moments[..., 0] > 0, values=moments, moments=moments)
    scores = 50.0 * torch.nn.functional.one_hot(parents, nodes).mT
    return Choice(tiles, scores, scores.softmax(dim=1), parents, torch.zeros(len(image), 49, 49))


def test_each_shape_loss_charges_its_cheat():
    ell = letter_l()
    by_stroke = choosing(ell, (TILE % 7 > 0).long())
    one_part = choosing(ell, torch.zeros_like(TILE))
    scattered = choosing(ell, TILE % 2)
    assert losses.stroke_loss(by_stroke) < losses.stroke_loss(one_part)
    assert losses.stroke_loss(one_part) < losses.stroke_loss(scattered)

    assert losses.branching_loss(one_part) > 1
    assert losses.branching_loss(choosing(ell, TILE % 5)) == 0
    uniform = replace(one_part, attention=torch.full((1, 8, 49), 1 / 8))
    assert losses.branching_loss(uniform) > 1
    assert losses.indecision(uniform).item() == pytest.approx(math.log(8), 1e-3)

    batch = ell.expand(8, -1, -1, -1)
    fixed_grid = choosing(batch, (TILE % 8).expand(8, -1))
    varied = choosing(batch, (TILE + torch.arange(8)[:, None]) % 8)
    assert losses.variety_loss(fixed_grid) > losses.variety_loss(varied) + 1


def test_rent_is_charged_once_for_each_part_in_use():
    blank_tile_apart = (TILE == 6).long()
    for parents, parts in ((torch.zeros_like(TILE), 1), (TILE % 7, 7), (blank_tile_apart, 1)):
        choice = choosing(letter_l(), parents)
        charge = losses.stroke_loss(choice, rent=0.5) - losses.stroke_loss(choice)
        assert charge == pytest.approx(parts / 2, abs=1e-4)


def test_pieces_may_take_any_roots_but_not_the_same_one():
    is_left = TILE % 7 < 3
    lowest = choosing(torch.ones(1, 1, 28, 28), is_left.long())
    sources = torch.stack([is_left, ~is_left], dim=2).float()

    def loss(*roots):
        attention = torch.nn.functional.one_hot(torch.tensor([roots]), 4).mT.float()
        parts = Layer(8, torch.tensor([[0, 1]]), torch.ones(1, 2, dtype=torch.bool), None, None)
        upper = Choice(parts, None, attention, None, None)
        return root_losses.separation_loss([lowest, upper], sources).item()

    assert loss(0, 1) == pytest.approx(loss(3, 2))
    assert loss(1, 1) > loss(0, 1) + 5


def test_the_graph_cut_finds_rings_that_are_one_inside_the_other():
    angles = 2 * math.pi * torch.rand(900, generator=seeded())
    ring = torch.arange(900) % 3
    radius = ring + 1
    height = torch.full((900,), 5.0)
    points = torch.stack([radius * angles.cos(), radius * angles.sin(), height], dim=1)
    classes = clusters.cut_graph(clusters.neighbours_of(points), 3, seed=0)
    assert matched_accuracy(classes.numpy(), ring.numpy()) == 100


def test_muon_evens_out_the_singular_values():
    matrix = torch.randn(96, 32, generator=seeded()) * torch.logspace(0, -1, 32)
    values = torch.linalg.svdvals(orthogonalise(matrix))
    assert values.min() > 0.6 and values.max() < 1.3


def test_pieces_are_whole_objects_and_pasting_makes_some_touch():
    shapes = scenes.two_shapes(30)
    apart = shapes.pixels[~shapes.touching]
    pieces = pasting.cut_pieces(shapes.pixels, 2)
    assert len(pieces) >= len(apart)
    for pair in pieces.split(2):
        assert any(torch.equal(scene, pair.amax(dim=0)) for scene in apart)

    pairs = pasting.paste(pieces, 64, 2, seeded())
    assert pairs.shape == (64, 2, 1, 48, 48)
    overlaps = pairs.amin(dim=1).flatten(1).any(dim=1)
    assert 0 < overlaps.sum() < 64
    with pytest.raises(ValueError, match="separate blots"):
        pasting.cut_pieces(torch.full((4, 1, 48, 48), 9, dtype=torch.uint8), 2)


@pytest.mark.parametrize(
    ("tree", "stop"),
    [(apn.Tree(), 2), (apn.Tree(), 3), (apn.Tree(objects=2), 1), (plan.STROKES[0].config.tree, 2)],
)
def test_it_learns_and_a_resumed_run_ends_with_the_same_weights(digits, tmp_path, tree, stop):
    if tree.objects == 1:
        pixels = digits[0].pixels[:96]
    else:
        pixels = scenes.two_digits(digits[0].pixels, 64, side=42).pixels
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
    distinct = set()
    for tree in options:
        model, _ = apn.train(tiny_tree(dim=32, epochs=2, tree=tree), pixels, pixels, CPU)
        distinct.add(model.layers.ups[0].queries.detach().numpy().tobytes())
    assert len(distinct) == len(options)


def test_too_few_images_are_named(digits):
    with pytest.raises(ValueError, match="more than 5 images, not 3"):
        apn.train(tiny_tree(), digits[0].pixels[:3], digits[0].pixels[:3], CPU)


@pytest.mark.filterwarnings("error:.*no black ground")
def test_training_doubts_dark_ink_on_light_paper_and_not_light_ink_on_black(digits, tmp_path):
    pixels = digits[0].pixels[:32]
    apn.train(tiny_tree(epochs=1), pixels, pixels, CPU)
    with pytest.warns(UserWarning, match="no black ground"):
        apn.fit(255 - pixels.numpy(), tiny_tree(epochs=1), output=tmp_path, say=lambda _: None)


def test_fit_trains_a_tree_on_your_own_images(digits, tmp_path):
    pictures = digits[0].pixels[:60, 0, 1:].numpy()  # no patch size divides 27 by 28
    made = apn.fit(pictures, apn.tree_config(dim=16, epochs=2), output=tmp_path, say=lambda _: None)
    assert apn.load(tmp_path / "weights.safetensors").config.tree == apn.Tree()
    assert math.isfinite(made.errors["mse"]) and (tmp_path / "features.csv").exists()


def test_only_final_models_meet_the_test_set_and_a_study_is_part_of_the_key():
    runs = plan.runs()
    trained = [run for run in runs if run.config.epochs]
    assert [run for run in trained if run.study == "digits-final"] == plan.FINALS
    assert [run for run in trained if run.study == "strokes"] == plan.STROKES
    assert len({run.key for run in runs}) == len(runs)
    assert all(Run.from_dict(run.to_dict()) == run for run in runs)
    assert Run(apn.tree_config()).study == "digits"


def test_the_committed_strokes_table_is_that_of_the_records():
    committed = pd.read_csv(paths.RESULTS / "tables" / "tree_strokes_test.csv", index_col="model")
    store = profile("full").store
    seeds = tables.scores(store, plan.STROKES)
    means = seeds[["test_root_classes", "test_parts", "test_single_tiles"]].mean()
    shown = committed.loc["mean of the seeds", ["classes", "parts a digit", "single tiles"]]
    assert shown.tolist() == pytest.approx(means.tolist(), 1e-4)

    _, no_network = plan.STROKES[0].controls
    teacher = store.record(no_network)["scores"]["test_matched_classes"]
    assert committed.classes["its teacher: elastic matching"] == pytest.approx(teacher)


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
    run = Run(tiny_tree(epochs=2, **changes), apn.Data(128, 64), study=study)
    store = store_in(tmp_path)
    runs = [run, *run.controls]
    sweep(runs, store)
    trained, twin, pixels = (store.record(each)["scores"] for each in runs)
    assert score in trained
    assert control in pixels
    assert trained["faithful_mse"] < twin["faithful_mse"]
    assert not any(name.startswith("test_") for name in trained)
    assert store.model(run).config == run.config


def test_one_parent_for_all_pieces_is_charged():
    ink = torch.eye(2)[None] / 2
    apart = torch.eye(2).flip(0)[None]
    together = torch.tensor([[[1.0, 1.0], [0.0, 0.0]]])
    assert root_losses.matching_loss(apart, ink) < 0.01
    assert root_losses.matching_loss(together, ink) > 3
