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
    first, second = (labels.choose_labelled(known, 100, seed) for seed in (0, 1))
    assert known[first].bincount().tolist() == [10] * 10 and len(first.unique()) == 100
    assert set(first.tolist()) != set(second.tolist())


def test_fine_tuning_learns_and_leaves_the_model_alone(digits, monkeypatch):
    monkeypatch.setattr(labels, "LEAST_STEPS", 80)
    model = apn.APN(tiny())
    assert labels.fine_tuned_accuracy(model, *digits, 100, seed=0) > 30
    torch.testing.assert_close(model.state_dict(), apn.APN(tiny()).state_dict(), rtol=0, atol=0)


def test_bits_are_those_of_the_frequencies():
    dice = torch.arange(8000)[:, None] % torch.tensor([8, 2, 1]) - 3
    assert compression.bits(dice, dice) == pytest.approx(3 + 1 + 0, abs=0.01)
    assert 12 < compression.bits(dice, torch.tensor([[40, -3, -3]])) < math.inf


def test_more_bits_give_less_distortion(digits):
    curve = compression.scores(None, digits[0].pixels, digits[1].pixels)
    bits = [value for name, value in curve.items() if name.endswith("bits")]
    errors = [value for name, value in curve.items() if name.endswith("mse")]
    assert bits == sorted(bits)
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < errors[0] / 10


def test_a_finely_coded_tree_comes_back_as_well_as_an_uncoded_one(digits):
    found = compression.scores(apn.load("tree"), digits[0].pixels, digits[1].pixels)
    assert found[f"coded{len(compression.STEPS) - 1}_mse"] < 0.025 < found["coded0_mse"]


@pytest.mark.parametrize("damage", recall.DAMAGES)
def test_the_hopfield_network_recalls_what_it_stores(digits, damage):
    stored = digits[0].images(50)
    damaged = recall.add_damage(stored, damage, seed=0)
    errors = recall.errors(recall.hopfield(stored, beta=4), stored, damaged)
    assert errors[1] < (damaged - stored).square().mean() / 2


def test_an_unknown_damage_is_named(digits):
    with pytest.raises(ValueError, match="damage must be one of .* not 'noise'"):
        recall.add_damage(digits[0].images(2), "noise", seed=0)


def test_outlines_are_the_same_each_time_and_validation_is_new():
    train, validation = images.outlines(apn.Data(40, 32))
    again, _ = images.outlines(apn.Data(32, 32))
    assert train.pixels.shape == (40, 3, 64, 64)
    assert train.labels.bincount().tolist() == [4] * 10
    assert torch.equal(train.pixels[:32], again.pixels)
    assert not torch.equal(again.pixels, validation.pixels)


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
    assert commands.trainable(runs) == without
    assert "3 runs keep their records" in capsys.readouterr().out


def test_an_answer_follows_the_records_and_waits_for_missing_seeds():
    store = profile("full").store
    trained = (plan.BASE, "mse")
    untrained = (tables.twins(plan.BASE), "mse")
    assert tables.exceeds(store, untrained, trained) == "Yes"
    assert tables.exceeds(store, trained, untrained) == "No"

    more = [*plan.BASE, plan.BASE[0].changed(seed=99)]
    assert tables.exceeds(store, (tables.twins(more), "mse"), (more, "mse")) == "Too few seeds"
    lines = tables.table(store, {"APN": {"MSE": (more, "mse")}})
    assert tables.readable(lines, "model").seeds[0] == "3 of 4"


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
    runs = [
        replace(tiny_run(), study="questions"),
        replace(tiny_run(patch=14, stride=7), study="seams"),
        replace(tiny_run(), study="clothes"),
        replace(tiny_run(image_size=64, channels=3, patch=16), study="outlines"),
    ]
    _, no_network = runs[0].controls
    store = store_in(tmp_path)
    sweep([*runs, no_network], store)

    questions, seams, clothes, outlines = (store.record(run)["scores"] for run in runs)
    assert min(questions["tuned_100_mlp"], clothes["top_mlp"]) > 30  # chance is 10
    assert seams["real_seams"] == pytest.approx(1, abs=0.5)
    assert seams["generated_seams"] != seams["real_seams"]
    for scores, load in ((clothes, images.clothes), (outlines, images.outlines)):
        train, validation = load(runs[0].data)
        on_own_images = mean_image_error(train.pixels, validation.pixels)
        assert scores["mean_image_mse"] == pytest.approx(on_own_images)

    control = store.record(no_network)["scores"]
    assert control["clothes_mlp"] > 40
    assert control["noisy_beta"] in recall.BETAS
    assert "tuned_100_mlp" not in control
