"""What a researcher changes: the routing, the class, the loss and the loop."""

import numpy as np
import pytest
import torch
from helpers import tiny, tiny_tree
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from torch import nn

import apn_core as apn
from apn_lab.system import weights

CONFIGS = [
    tiny(epochs=1),
    tiny_tree(epochs=2),
    apn.original_config(dim=32, layers=(6, 4), patch=7, epochs=1),
]


def cold(scores):
    return (4 * scores).softmax(dim=-1)


class Doubled(apn.APN):
    def up(self, images, **options):
        return super().up(2 * images, **options)


@pytest.mark.parametrize("config", CONFIGS)
def test_a_routing_is_trained_with_saved_and_asked_for(digits, images, tmp_path, config):
    calls = []

    def counted(scores):
        calls.append(scores.requires_grad)
        return cold(scores)

    model, _ = apn.train(apn.APN(config, routing=counted), *digits)
    assert sum(calls) >= 2 * len(digits[0]) // config.batch_size
    path = tmp_path / "model"
    apn.save(model, path)
    with pytest.raises(ValueError, match="needs the routing .*counted"):
        apn.load(path)
    assert apn.load(path, routing=cold)(images).top.equal(model.cpu()(images).top)


def test_a_routing_that_is_the_softmax_changes_nothing(images):
    for config in CONFIGS:
        same = apn.APN(config, routing=lambda scores: scores.softmax(dim=-1)).eval()
        torch.testing.assert_close(same(images).attention, apn.APN(config).eval()(images).attention)
    with pytest.raises(ValueError, match="shaped like its scores"):
        apn.APN(tiny(), routing=torch.sum)(images)


def test_a_subclass_is_trained_as_it_is_and_never_loads_as_another_network(
    digits, images, tmp_path
):
    given = Doubled(CONFIGS[0])
    model, _ = apn.train(given, *digits)
    assert model is given and not model.embedding.equal(apn.train(CONFIGS[0], *digits)[0].embedding)
    path = tmp_path / "model"
    apn.save(model, path)
    with pytest.raises(ValueError, match="needs the class Doubled"):
        apn.load(path)
    with pytest.raises(ValueError, match="needs the class Doubled"):
        apn.load(path, into=apn.APN(CONFIGS[0]))
    assert apn.load(path, into=Doubled(CONFIGS[0]))(images).top.equal(model.cpu()(images).top)


def test_a_replaced_part_survives_training_and_is_noticed_by_saving(digits, tmp_path):
    model = apn.APN(CONFIGS[0])
    mine = model.layers.output_norm = nn.Tanh()
    apn.save(apn.train(model, *digits)[0], tmp_path / "model")
    assert model.layers.output_norm is mine
    with pytest.raises(ValueError, match="needs the class Tanh"):
        apn.load(tmp_path / "model")
    assert apn.load(tmp_path / "model", into=model) is model


def test_a_part_that_would_overwrite_another_in_the_file_is_refused(tmp_path):
    model = apn.APN(tiny())
    model.output_norm = nn.LayerNorm(16)
    with pytest.raises(ValueError, match="set it on model.layers"):
        apn.save(model, tmp_path / "model")


def test_saving_runs_nothing(tmp_path):
    apn.save(apn.APN(tiny(), routing=pytest.fail), tmp_path / "model")
    assert apn.load(tmp_path / "model", routing=pytest.fail).routing is pytest.fail


@pytest.mark.parametrize("config", CONFIGS[:2])
def test_an_extra_loss_is_minimised(digits, images, config):
    def size(parse, images):
        return 10 * parse.top.square().mean()

    (model, curves), (plain, _) = (
        apn.train(config, *digits, extra_loss=size),
        apn.train(config, *digits),
    )
    assert curves[0]["extra"] > 0 and size(model(images), None) < 0.9 * size(plain(images), None)
    assert weights.custom_parts(model) == []


@pytest.mark.parametrize("config", CONFIGS[:2])
def test_one_subclass_serves_either_network(images, config):
    assert Doubled(config)(images / 2).top.equal(apn.APN(config)(images).top)


def test_features_work_in_a_pipeline_from_rows_or_images(digits):
    (train, held), features = digits, clone(apn.Features("tree"))
    rows = held.pixels.flatten(1).numpy()
    for same in (held.images(), held.pixels[:, 0].numpy(), rows / 255):
        np.testing.assert_allclose(features.transform(same), features.transform(rows), atol=1e-4)
    pipeline = make_pipeline(features, LogisticRegression()).fit(
        train.pixels.flatten(1).numpy(), train.labels
    )
    assert pipeline.score(rows, held.labels) > 0.93
    with pytest.raises(ValueError, match="flat rows"):
        features.transform(rows[:, 1:])
