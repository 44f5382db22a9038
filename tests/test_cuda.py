"""What only a real GPU can show. Without one these are skipped."""

import pytest
import torch
from helpers import tiny
from test_training import interrupt_at

import apn_core as apn
from apn_lab.train.training import DivergedError

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="it needs a CUDA GPU")

# 512 images in batches of 48 leave a short one.
ORIGINAL = apn.original_config(dim=32, layers=(6, 4), patch=7, constraints="all", batch_size=48, epochs=2)


def distance(first, second):
    one, other = (torch.nn.utils.parameters_to_vector(model.parameters()).cpu() for model in (first, second))
    return (one - other).norm().item()


@pytest.mark.parametrize("config", [tiny(constraints="all", stride=3, batch_size=48, epochs=2), ORIGINAL])
def test_a_replayed_step_trains_like_a_plain_one(digits, config):
    replayed, curves = apn.train(config, *digits, "cuda")
    plain, plain_curves = apn.train(apn.APN(config), *digits, "cuda")  # a model that is handed in is never replayed
    assert distance(replayed, plain) < 0.01 * distance(plain, apn.APN(config))
    for row, wanted in zip(curves, plain_curves, strict=True):
        assert row | {"seconds": 0} == pytest.approx(wanted | {"seconds": 0}, rel=1e-4)


def test_a_resumed_run_draws_the_same_dropout(digits, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        apn.train(ORIGINAL, *digits, "cuda", tmp_path / "checkpoint", interrupt_at(1.5))
    resumed, _ = apn.train(ORIGINAL, *digits, "cuda", tmp_path / "checkpoint")
    unbroken, _ = apn.train(ORIGINAL, *digits, "cuda")
    assert distance(resumed, unbroken) < 0.01 * distance(unbroken, apn.APN(ORIGINAL))


def test_a_replayed_run_stops_when_it_diverges(digits):
    with pytest.raises(DivergedError, match="loss became NaN or infinite"):
        apn.train(tiny(learning_rate=1e30), *digits, "cuda")
