from functools import partial

import numpy as np
import pytest
import torch
from helpers import tiny

import apn_core as apn
from apn_lab.measure import measures
from apn_lab.system import weights
from apn_lab.train.loop import DivergedError

CONFIG = tiny(epochs=3, constraints="all", learning_rate=3e-3)
CPU = torch.device("cpu")


@pytest.fixture
def train(digits):
    def run(config=CONFIG, images=64, **options):
        return apn.train(config, digits[0].pixels[:images], digits[1].pixels, CPU, **options)

    return run


def interrupt_at(epochs):
    def progress(done):
        if done >= epochs:
            raise KeyboardInterrupt

    return progress


def test_it_learns_and_reports_each_term(train, digits):
    model, curves = train(images=512)
    assert [row["epoch"] for row in curves] == [1, 2, 3] and {"sparsity", "symmetry"} <= set(
        curves[0]
    )
    assert curves[0]["reconstruction"] > curves[1]["reconstruction"] > curves[2]["reconstruction"]
    assert curves[-1]["validation_mse"] == pytest.approx(
        measures.reconstruction_error(model, digits[1].pixels)
    )
    assert curves[-1]["validation_mse"] < 0.8 * measures.reconstruction_error(
        apn.APN(CONFIG), digits[1].pixels
    )


@pytest.mark.parametrize(
    "config", [CONFIG, apn.original_config(dim=32, layers=(6, 4), patch=7, epochs=3)]
)
def test_a_resumed_run_ends_with_the_same_weights(train, tmp_path, config):
    train = partial(train, config)
    checkpoint, heard = tmp_path / "checkpoint", []
    with pytest.raises(KeyboardInterrupt):
        train(checkpoint=checkpoint, progress=interrupt_at(2.5))
    resumed, curves = train(checkpoint=checkpoint, progress=heard.append)
    assert heard[0] == 2 and len(curves) == 3
    assert weights.to_bytes(resumed) == weights.to_bytes(train()[0])


@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b[:-9000] + b"?" + b[-8999:]]
)
def test_a_damaged_checkpoint_is_named_and_redone(train, tmp_path, damage):
    checkpoint = tmp_path / "checkpoint"
    unbroken, _ = train(checkpoint=checkpoint)
    checkpoint.write_bytes(damage(checkpoint.read_bytes()))
    with pytest.warns(UserWarning, match=f"damaged checkpoint.*{checkpoint}"):
        assert weights.to_bytes(train(checkpoint=checkpoint)[0]) == weights.to_bytes(unbroken)


def test_another_runs_checkpoint_is_refused_and_kept(train, digits, tmp_path):
    checkpoint = tmp_path / "checkpoint"
    train(checkpoint=checkpoint)
    before = checkpoint.read_bytes()
    with pytest.raises(ValueError, match="another config"):
        train(tiny(seed=1), checkpoint=checkpoint)
    with pytest.raises(ValueError, match="other images"):
        apn.train(CONFIG, digits[1].pixels, digits[1].pixels, checkpoint=checkpoint)
    assert checkpoint.read_bytes() == before


def test_a_non_finite_loss_stops_the_run(train):
    with pytest.raises(
        DivergedError, match="loss became NaN or infinite by step .* of epoch 1.*learning_rate"
    ):
        train(tiny(learning_rate=1e30))


def test_float_images_are_refused(digits):
    with pytest.raises(ValueError, match="pixels must be a uint8 tensor"):
        apn.train(CONFIG, digits[0].images(), digits[1].pixels)


def test_running_out_of_memory_names_the_setting_and_other_faults_stay_as_they_are(train):
    for library in (torch, np):
        with pytest.raises(MemoryError, match="lower batch_size"):
            train(extra_loss=lambda parse, images, library=library: library.empty(2**58))
    with pytest.raises(RuntimeError, match="invalid for input"):
        train(extra_loss=lambda parse, images: images.view(11, 13))
