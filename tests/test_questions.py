"""The measures and data behind the open questions."""

import math
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import torch
from helpers import store_in, tiny, tiny_run

import apn_core as apn
from apn_lab.cli import commands
from apn_lab.measure.measures import mean_image_error
from apn_lab.runs.profiles import profile
from apn_lab.studies.questions import compression, images, labels, recall, tables
from apn_lab.studies.questions import runs as plan
from apn_lab.sweep import sweep
from apn_lab.system import paths

needs_clothes = pytest.mark.skipif(
    not Path(images.DEBIAN_FASHION).is_dir(), reason="needs dataset-fashion-mnist"
)


def test_few_labels_are_balanced_and_differ_by_seed(digits):
    known = digits[0].labels
    first, second = (labels.labelled(known, 100, seed) for seed in (0, 1))
    assert known[first].bincount().tolist() == [10] * 10 and len(first.unique()) == 100
    assert set(first.tolist()) != set(second.tolist())


def test_fine_tuning_learns_and_leaves_the_model_alone(digits, monkeypatch):
    monkeypatch.setattr(labels, "LEAST_STEPS", 80)
    model = apn.APN(tiny())
    assert labels.fine_tuned(model, *digits, 100, seed=0) > 30
    torch.testing.assert_close(model.state_dict(), apn.APN(tiny()).state_dict(), rtol=0, atol=0)


def test_bits_are_those_of_the_frequencies():
    dice = torch.arange(8000)[:, None] % torch.tensor([8, 2, 1]) - 3
    assert compression.bits(dice, dice) == pytest.approx(3 + 1 + 0, abs=0.01)
    assert 12 < compression.bits(dice, torch.tensor([[40, -3, -3]])) < math.inf


def test_more_bits_give_less_distortion(digits):
    found = compression.scores(None, digits[0].pixels, digits[1].pixels)
    bits, errors = (
        [value for name, value in found.items() if name.endswith(kind)] for kind in ("bits", "mse")
    )
    assert (
        bits == sorted(bits)
        and errors == sorted(errors, reverse=True)
        and errors[-1] < errors[0] / 10
    )


def test_a_finely_coded_tree_comes_back_as_well_as_an_uncoded_one(digits):
    found = compression.scores(apn.load("tree"), digits[0].pixels, digits[1].pixels)
    assert found[f"coded{len(compression.STEPS) - 1}_mse"] < 0.025 < found["coded0_mse"]


@pytest.mark.parametrize("damage", recall.DAMAGES)
def test_the_hopfield_network_recalls_what_it_stores(digits, damage):
    stored = digits[0].images(50)
    state = recall.damaged(stored, damage, seed=0)
    assert (
        recall.errors(recall.hopfield(stored, 4), stored, state)[1]
        < (state - stored).square().mean() / 2
    )


def test_an_unknown_damage_is_named(digits):
    with pytest.raises(ValueError, match="damage must be one of .* not 'noise'"):
        recall.damaged(digits[0].images(2), "noise", seed=0)


def test_outlines_are_the_same_each_time_and_validation_is_new():
    (train, validation), (again, _) = (
        images.outlines(apn.Data(40, 32)),
        images.outlines(apn.Data(32, 32)),
    )
    assert train.pixels.shape == (40, 3, 64, 64) and train.labels.bincount().tolist() == [4] * 10
    assert torch.equal(train.pixels[:32], again.pixels) and not torch.equal(
        again.pixels, validation.pixels
    )


def test_missing_or_wrong_clothes_are_named(tmp_path, monkeypatch):
    monkeypatch.setenv("APN_FASHION", str(tmp_path))
    with pytest.raises(ValueError, match="dataset-fashion-mnist"):
        images.clothes(apn.Data())
    (tmp_path / "train-images-idx3-ubyte").write_bytes(b"digits")
    with pytest.raises(ValueError, match="FashionMNIST's checksum"):
        images.clothes(apn.Data())


@needs_clothes
def test_retraining_leaves_out_what_needs_clothes_only_when_they_are_missing(
    tmp_path, monkeypatch, capsys
):
    without = [tiny_run(), plan.OVERLAPPING[0]]
    runs = [*without, plan.BASE[0].twin, plan.TREE[0], plan.CLOTHES[0]]
    assert commands.trainable(runs) == runs
    monkeypatch.setenv("APN_FASHION", str(tmp_path))
    assert (
        commands.trainable(runs) == without
        and "3 runs keep their records" in capsys.readouterr().out
    )


def test_an_answer_follows_the_records_and_waits_for_missing_seeds():
    store, runs = profile("full").store, plan.BASE
    trained, untrained = (runs, "mse"), (tables.twins(runs), "mse")
    assert [
        tables.exceeds(store, *pair) for pair in ((untrained, trained), (trained, untrained))
    ] == ["Yes", "No"]
    more = [*runs, replace(runs[0], config=replace(runs[0].config, seed=99))]
    assert tables.exceeds(store, (tables.twins(more), "mse"), (more, "mse")) == "Too few seeds"
    assert (
        tables.readable(tables.table(store, {"APN": {"MSE": (more, "mse")}}), "model").seeds[0]
        == "3 of 4"
    )


def test_every_run_has_its_record_and_is_in_the_committed_tables():
    full = profile("full")
    assert [run.key for run in plan.runs() if not full.store.find(run)] == []
    committed = [pd.read_csv(path) for path in (paths.RESULTS / "tables").glob("question_*.csv")]
    seeded = pd.concat(table for table in committed if "planned" in table)
    assert (seeded.n == seeded.planned).all()


@pytest.mark.slow
@pytest.mark.usefixtures("no_processes")
@needs_clothes
def test_a_sweep_records_every_kind_of_study(tmp_path):
    shapes = {
        "seams": {"patch": 14, "stride": 7},
        "outlines": {"image_size": 64, "channels": 3, "patch": 16},
    }
    runs = [
        replace(tiny_run(**shapes.get(it, {})), study=it)
        for it in ("questions", "seams", "clothes", "outlines")
    ]
    store, pixels = store_in(tmp_path), runs[0].controls[1]
    sweep([*runs, pixels], store)
    questions, seams, clothes, outlines = (store.record(run)["scores"] for run in runs)
    assert min(questions["tuned_100_mlp"], clothes["top_mlp"]) > 30  # chance is 10
    assert (
        seams["real_seams"] == pytest.approx(1, abs=0.5)
        and seams["generated_seams"] != seams["real_seams"]
    )
    for found, load in (
        (clothes, images.clothes),
        (outlines, images.outlines),
    ):  # each saw its own images
        assert found["mean_image_mse"] == pytest.approx(
            mean_image_error(*(it.pixels for it in load(runs[0].data)))
        )
    found = store.record(pixels)["scores"]
    assert (
        found["clothes_mlp"] > 40
        and found["noisy_beta"] in recall.BETAS
        and "tuned_100_mlp" not in found
    )
